//! What a component can import. Each WIT interface has one file, which checks the grant before it
//! calls a service.

mod actions;
mod browser;
mod call;
mod catalog;
mod files;
mod http;
mod services;
mod sessions;
mod settings;
mod spawn_limit;
mod storage;
mod trace;
mod worktrees;

use std::collections::{BTreeMap, HashMap};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

pub(crate) use self::actions::Invoker;
pub(crate) use self::services::Services;
pub(crate) use self::trace::{CallId, LogLine, Progress, Trace, Tracker};
use crate::checkouts;
use crate::contract::call::Caller;
use crate::contract::sessions::Session;
use crate::contract::types;
use crate::failure::{Code, Failure, Result};
use crate::manifest::Manifest;
use crate::names::FamilyName;
use crate::policy::{Access, Grant, Limit, Limits, Place, Principal, ProjectLimit, Right};
use crate::settings::Settings;
use crate::store::Store;
use crate::text::shell_word;

/// What a host function returns to the guest.
type Answer<T> = Result<T, types::Failure>;

/// A component, with what the operator allows it.
pub(crate) struct Grantee {
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) digest: String,
    pub(crate) access: Access,
    pub(crate) limits: Limits,
    pub(crate) config: BTreeMap<String, String>,
}

impl Grantee {
    pub(crate) fn name(&self) -> &FamilyName {
        &self.manifest.name
    }

    pub(crate) fn exceeded(&self, code: Code, limit: Limit) -> Failure {
        limit.exceeded(code, self.name(), self.limits.get(limit))
    }

    pub(crate) fn holds(&self, right: Right, project: Option<&Path>) -> bool {
        self.access
            .allows(|grant| *grant == Grant::Right(right), project)
    }

    /// In some project at least.
    pub(crate) fn holds_somewhere(&self, right: Right) -> bool {
        self.access
            .covering(|grant| *grant == Grant::Right(right))
            .next()
            .is_some()
    }
}

pub(crate) struct Scope {
    pub(crate) place: Place,
    pub(crate) by_project_id: bool,
    /// The session that the input names.
    pub(crate) session: Option<Session>,
}

/// One call, as the capabilities see it.
pub(crate) struct Call {
    pub(crate) trace: Arc<Trace>,
    principal: Principal,
    scope: Option<Scope>,
    settings: Arc<Settings>,
    invoker: Option<Arc<dyn Invoker>>,
    /// Sessions read so far, for their directories.
    sessions: HashMap<String, Session>,
    places: HashMap<PathBuf, Place>,
    /// OpenCode's state must have been read after this. Every write and pause moves it.
    fresh_since: Instant,
    probes: Option<catalog::Probes>,
    bytes_written: usize,
}

impl Call {
    pub(crate) fn new(
        trace: Arc<Trace>,
        principal: Principal,
        scope: Option<Scope>,
        settings: Arc<Settings>,
        invoker: Option<Arc<dyn Invoker>>,
    ) -> Self {
        let sessions = scope
            .iter()
            .filter_map(|scope| scope.session.clone())
            .map(|session| (session.id.clone(), session))
            .collect();
        let places = scope
            .iter()
            .map(|scope| (scope.place.directory.clone(), scope.place.clone()))
            .collect();
        Self {
            places,
            trace,
            principal,
            scope,
            settings,
            invoker,
            sessions,
            fresh_since: Instant::now(),
            probes: None,
            bytes_written: 0,
        }
    }

    fn grantee(&self) -> &Grantee {
        &self.trace.grantee
    }

    fn services(&self) -> &Arc<Services> {
        &self.trace.services
    }

    fn place(&self) -> Result<&Place> {
        let Some(scope) = &self.scope else {
            return Err(Failure::invalid(format!(
                "{} has no scope; name a directory, or declare a scope for the action",
                self.trace.action
            )));
        };
        Ok(&scope.place)
    }

    fn project(&self) -> Option<&Path> {
        self.scope.as_ref()?.place.project_path()
    }

    fn directory(&self) -> Option<String> {
        let place = &self.scope.as_ref()?.place;
        Some(place.directory.to_string_lossy().into_owned())
    }

    /// In the scope's project.
    fn require(&self, right: Right) -> Result<()> {
        self.require_in(right, self.project())
    }

    fn require_in(&self, right: Right, project: Option<&Path>) -> Result<()> {
        let wanted = Grant::Right(right);
        self.require_covering(&wanted, |grant| *grant == wanted, project)
    }

    fn require_somewhere(&self, right: Right) -> Result<()> {
        if self.grantee().holds_somewhere(right) {
            return Ok(());
        }
        self.require(right)
    }

    /// `wanted` is the grant that a denial names.
    fn require_covering(
        &self,
        wanted: &dyn std::fmt::Display,
        covers: impl Fn(&Grant) -> bool,
        project: Option<&Path>,
    ) -> Result<()> {
        let access = &self.grantee().access;
        let family = self.grantee().name();
        if access.allows(&covers, project) {
            return Ok(());
        }
        let wanted = wanted.to_string();
        let command = self.grant_command(&wanted);
        if access.covering(&covers).next().is_some() {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "{family} holds the grant {wanted} only in other projects"
                ))
                .with_fix(format!("the operator can widen it with {command}")),
            ));
        }
        if access.asks_for(&covers) {
            return Err(self.trace.deny(
                Failure::denied(format!("{family} lacks the grant {wanted}"))
                    .with_fix(format!("the operator can give it with {command}")),
            ));
        }
        Err(self.trace.deny(
            Failure::denied(format!("{family} does not ask for the grant {wanted}"))
                .with_fix("its author must add that to the manifest's needs"),
        ))
    }

    /// What gives the component a grant, in backticks.
    fn grant_command(&self, grant: &str) -> String {
        let grant = shell_word(grant);
        if self.services().is_scratch {
            return format!("`--grant {grant}`");
        }
        let family = self.grantee().name();
        format!("`chamberlain component grant {family} {grant}`")
    }

    /// What a directory belongs to. It is looked up once in a call.
    async fn locate(&mut self, directory: &Path) -> Result<Place> {
        if let Some(known) = self.places.get(directory) {
            return Ok(known.clone());
        }
        let place = checkouts::look_up(directory, &self.settings).await?.place;
        self.places.insert(directory.to_owned(), place.clone());
        Ok(place)
    }

    fn require_writable(&self) -> Result<()> {
        if self.principal.read_only {
            return Err(self.trace.deny(Failure::denied(format!(
                "{} runs as read-only, so it cannot change anything",
                self.trace.action
            ))));
        }
        Ok(())
    }

    /// Runs a query on the family's own data, off the async threads.
    async fn with_store<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Store, &str) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let grantee = self.trace.grantee.clone();
        self.services()
            .with_store(move |store| query(store, grantee.name()))
            .await
    }

    fn data_limit(&self) -> usize {
        self.grantee().limits.bytes(Limit::DataMib)
    }

    fn too_much_data(&self) -> Failure {
        self.grantee().exceeded(Code::TooLarge, Limit::DataMib)
    }

    /// For data on its way to the guest, which wasmtime does not bound.
    fn check_size(&self, bytes: usize) -> Result<()> {
        if bytes > self.data_limit() {
            return Err(self.too_much_data());
        }
        Ok(())
    }

    /// Who this component is in a nested call or a wake-up: itself, with this call's scope and
    /// limits.
    fn as_component(&self, limit: &ProjectLimit) -> Principal {
        let own_directories = match &self.scope {
            Some(scope) => {
                let mut directories = vec![scope.place.directory.clone()];
                if let Some(session) = &scope.session {
                    directories.push(PathBuf::from(&session.directory));
                }
                directories
            }
            None => self.principal.own_directories.clone(),
        };
        Principal {
            caller: Caller::Component(self.grantee().name().to_string()),
            own_directories,
            projects: self.principal.projects.intersect(limit),
            actions: None,
            origin: self.principal.origin.clone(),
            depth: self.principal.depth + 1,
            read_only: self.principal.read_only,
        }
    }
}

impl types::Host for Call {}

fn parse_json(what: &str, json: &str) -> Result<serde_json::Value> {
    serde_json::from_str(json)
        .map_err(|error| Failure::invalid(format!("{what} is not JSON: {error}")))
}

/// Whether this server has what a grant opens.
pub(crate) fn is_available(grant: &Grant, settings: &Settings) -> bool {
    match grant {
        Grant::Right(Right::Browser) => crate::browser::is_available(settings),
        _ => true,
    }
}

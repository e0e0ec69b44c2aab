//! What a component can import. Each WIT interface has one file, which checks the grant before it
//! calls a service.

mod actions;
mod asks;
mod authority;
mod browser;
mod call;
mod catalog;
mod connectors;
mod environment;
mod events;
mod feeds;
mod files;
mod forwarding;
mod grant_checks;
mod grantee;
mod http;
mod inference;
mod journal;
mod lifecycle;
mod request;
mod restrictions;
mod review;
mod running;
mod services;
mod sessions;
mod settings;
mod spaces;
mod storage;
#[cfg(test)]
mod tests;
mod topics;
mod trace;
mod wakeups;
mod workspaces;
mod worktrees;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::OnceCell;

pub(crate) use self::events::{ERROR_EVENT, Event, EventSink, RESULT_EVENT};
pub(crate) use self::files::{LastLink, Removal, WriteQuota};
pub(crate) use self::forwarding::HostCall;
pub(crate) use self::grantee::Grantee;
pub(crate) use self::http::Requester;
pub(crate) use self::journal::LogLine;
pub(crate) use self::request::{Invoker, Request};
pub(crate) use self::services::{Alarm, Services};
pub(crate) use self::topics::Published;
pub(crate) use self::trace::{CallId, Progress, Trace, Tracker};
use crate::base::contract::types;
use crate::base::failure::{Code, Failure, Result};
use crate::rules::checkouts;
use crate::rules::policy::{Authority, Grant, Limit, Place, Right};
use crate::rules::settings::Settings;
use crate::services::browser::AcceptingDialogs;
use crate::services::gate::OpenSession;
use crate::services::opencode::Connection;
use crate::services::runtimes::Runtime;
use crate::services::store::WritePermit;

/// What a host function returns to the guest.
type Answer<T> = Result<T, types::Failure>;

pub(crate) struct Scope {
    pub(crate) place: Place,
    pub(crate) by_project_id: bool,
    /// The session that the input names.
    pub(crate) session: Option<OpenSession>,
}

/// What the registry has found out about a call before it begins.
pub(crate) struct Admitted {
    pub(crate) trace: Arc<Trace>,
    pub(crate) authority: Authority,
    pub(crate) permit: Arc<WritePermit>,
    pub(crate) events: EventSink,
    pub(crate) scope: Option<Scope>,
    pub(crate) settings: Arc<Settings>,
}

/// One call, as the capabilities see it.
pub(crate) struct Call {
    pub(crate) trace: Arc<Trace>,
    authority: Authority,
    permit: Arc<WritePermit>,
    scope: Option<Scope>,
    settings: Arc<Settings>,
    services: Arc<Services>,
    invoker: Option<Arc<dyn Invoker>>,
    /// Sessions read so far, for their directories.
    sessions: HashMap<String, OpenSession>,
    places: HashMap<PathBuf, Place>,
    /// OpenCode's state must have been read after this. Every write and pause moves it.
    fresh_since: Instant,
    probes: Option<catalog::Probes>,
    events: EventSink,
    /// While it is kept, the page accepts its dialogs.
    accepting_dialogs: Option<AcceptingDialogs>,
    /// Held from its first use to the call's end.
    runtime: OnceCell<Runtime>,
    listed: Option<running::Listed>,
    remote: forwarding::Remote,
}

impl Call {
    pub(crate) fn new(
        admitted: Admitted,
        services: Arc<Services>,
        invoker: Option<Arc<dyn Invoker>>,
    ) -> Self {
        let Admitted {
            trace,
            authority,
            permit,
            events,
            scope,
            settings,
        } = admitted;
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
            authority,
            permit,
            scope,
            settings,
            services,
            invoker,
            sessions,
            fresh_since: Instant::now(),
            probes: None,
            events,
            accepting_dialogs: None,
            runtime: OnceCell::new(),
            listed: None,
            remote: forwarding::Remote::default(),
        }
    }

    fn grantee(&self) -> &Grantee {
        &self.trace.grantee
    }

    pub(crate) fn has_scope(&self) -> bool {
        self.scope.is_some()
    }

    pub(crate) fn settings(&self) -> &Settings {
        &self.settings
    }

    fn user_id(&self) -> Option<&str> {
        self.authority.user().map(|user| user.id.as_str())
    }

    /// The only one that the call can reach: its user's, else the operator's.
    async fn runtime(&self) -> Result<&Runtime> {
        let runtimes = &self.services.runtimes;
        self.runtime
            .get_or_try_init(|| runtimes.of(self.authority.user()))
            .await
    }

    /// The connection to that runtime.
    async fn opencode(&self) -> Result<Arc<Connection>> {
        self.runtime().await?.connection().await
    }

    /// Its user's runtime does not run, so nothing runs in any of their sessions.
    fn is_runtime_stopped(&self) -> bool {
        let is_stopped = |user| self.services.runtimes.is_stopped(user);
        !self.runtime.initialized() && self.authority.user().is_some_and(is_stopped)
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
        self.scope
            .as_ref()
            .map_or(self.authority.mandate().project(), |scope| {
                scope.place.project_path()
            })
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
        self.trace
            .require_covering(&wanted, |grant| *grant == wanted, project)
    }

    fn require_somewhere(&self, right: Right) -> Result<()> {
        if self.grantee().holds_somewhere(right) {
            return Ok(());
        }
        self.require(right)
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

    /// For a change that follows at once.
    fn begin_change(&self) -> Result<()> {
        self.require_writable()?;
        self.permit.mark_used();
        Ok(())
    }

    fn require_writable(&self) -> Result<()> {
        if self.authority.is_read_only() {
            return Err(self.trace.deny_change());
        }
        Ok(())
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

    /// Where a nested call or a wake-up works: this call's scope, else where its caller does.
    fn working_directories(&self) -> Vec<PathBuf> {
        let Some(scope) = &self.scope else {
            return self.authority.own_directories().to_vec();
        };
        let mut directories = vec![scope.place.directory.clone()];
        if let Some(session) = &scope.session {
            directories.push(PathBuf::from(&session.directory));
        }
        directories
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
        Grant::Right(Right::Browser) => crate::services::browser::is_available(settings),
        _ => true,
    }
}

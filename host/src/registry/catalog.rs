//! A snapshot of the installed families and the tokens. A reload replaces the whole catalog and
//! never changes one that is in use.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::sync::atomic::AtomicU32;

use futures::FutureExt;
use futures::future::{BoxFuture, Shared};

use super::built_in;
use crate::capabilities::{Grantee, is_available};
use crate::failure::{Doing, Failure, Result, blocking};
use crate::home::Home;
use crate::manifest::{Action, Audience, Manifest, schema};
use crate::policy::{Access, Limit};
use crate::sandbox::{Program, Sandbox};
use crate::secret;
use crate::settings::Settings;
use crate::store::{Installation, Store, Token};

/// A family's stored state together with its manifest. It needs no engine.
pub(crate) struct Record {
    pub(crate) installation: Installation,
    pub(crate) manifest: Arc<Manifest>,
    pub(crate) digest: String,
}

impl Record {
    pub(super) fn of(name: &str, mut installation: Installation) -> Result<Self> {
        let (manifest, digest) = match (&installation.current.upload, built_in::named(name)) {
            (Some(upload), _) => (
                Arc::new(Manifest::parse(&upload.manifest).doing("read its stored manifest")?),
                upload.digest.clone(),
            ),
            (None, Some((built_in, manifest))) => {
                installation.current.grants.grant_new_needs(&manifest.needs);
                (manifest.clone(), built_in.digest.to_owned())
            }
            (None, None) => {
                return Err(Failure::not_found(format!(
                    "no component {name} is installed; \
                     `chamberlain component list` shows those that are"
                )));
            }
        };
        Ok(Self {
            installation,
            manifest,
            digest,
        })
    }

    /// The built-ins first, then the rest by name. Without a store, the built-ins as they come.
    pub(crate) fn all(store: Option<&Store>) -> Result<Vec<(String, Result<Self>)>> {
        let mut stored = store
            .map(Store::installations)
            .transpose()?
            .unwrap_or_default();
        let mut installations = Vec::new();
        for (_, manifest) in built_in::ALL.iter() {
            let installation = stored
                .remove(&*manifest.name)
                .unwrap_or(Ok(Installation::default()));
            installations.push((manifest.name.to_string(), installation));
        }
        installations.extend(stored);
        let records = installations.into_iter().map(|(name, installation)| {
            let record = installation.and_then(|installation| Self::of(&name, installation));
            (name, record)
        });
        Ok(records.collect())
    }

    pub(crate) fn is_built_in(&self) -> bool {
        self.installation.current.upload.is_none()
    }

    /// Whether its file is still the one that was installed.
    pub(crate) fn is_intact(&self, home: &Home) -> bool {
        self.is_built_in()
            || std::fs::read(home.component(&self.digest))
                .is_ok_and(|wasm| secret::digest(wasm) == self.digest)
    }

    pub(crate) fn grantee(&self) -> Grantee {
        Grantee {
            manifest: self.manifest.clone(),
            digest: self.digest.clone(),
            access: Access {
                needs: self.manifest.needs.clone(),
                granted: self.installation.current.grants.granted.clone(),
            },
            limits: self
                .manifest
                .limits
                .overridden_by(&self.installation.limits),
            config: self.installation.config.clone(),
        }
    }
}

pub(crate) struct Family {
    pub(crate) grantee: Arc<Grantee>,
    hidden: BTreeSet<String>,
    /// The operator's own limit, which beats what an action declares.
    wall_seconds: Option<u32>,
    /// Loads on first use, and only once however many wait for it.
    program: Shared<BoxFuture<'static, Result<Program>>>,
    /// Shared with the family's other versions.
    pub(super) running: Arc<AtomicU32>,
}

impl Family {
    fn new(record: Record, sandbox: &Arc<Sandbox>, data: &Home, old: Option<&Arc<Self>>) -> Self {
        let loaded = old
            .filter(|old| old.grantee.digest == record.digest && !old.is_damaged())
            .map(|old| old.program.clone());
        Self {
            program: loaded.unwrap_or_else(|| load(&record, sandbox.clone(), data).shared()),
            running: old.map(|old| old.running.clone()).unwrap_or_default(),
            grantee: Arc::new(record.grantee()),
            wall_seconds: record
                .installation
                .limits
                .0
                .get(&Limit::WallSeconds)
                .copied(),
            hidden: record.installation.hidden,
        }
    }

    pub(crate) fn manifest(&self) -> &Manifest {
        &self.grantee.manifest
    }

    pub(super) async fn program(&self) -> Result<Program> {
        match self.program.peek() {
            Some(loaded) => loaded.clone(),
            None => self.program.clone().await,
        }
    }

    pub(crate) fn is_damaged(&self) -> bool {
        self.program.peek().is_some_and(Result::is_err)
    }

    pub(super) fn wall_seconds(&self, action: &Action) -> u32 {
        self.wall_seconds
            .or(action.timeout_seconds)
            .unwrap_or(self.grantee.limits.get(Limit::WallSeconds))
    }

    /// Whether callers other than the operator and the family itself may call the action.
    pub(crate) fn is_open(&self, action: &Action) -> bool {
        action.audience == Audience::Agents && !self.hidden.contains(&action.name)
    }

    /// Whether its tool is worth an agent's context.
    pub(crate) fn is_offered(&self, settings: &Settings) -> bool {
        let manifest = self.manifest();
        let mut needs = manifest.needs.iter();
        // A family that shares a tool may have actions that need less.
        let can_work = manifest.tool.is_none() || needs.all(|need| is_available(need, settings));
        manifest.is_switched_on(settings) && can_work
    }
}

fn load(
    record: &Record,
    sandbox: Arc<Sandbox>,
    data: &Home,
) -> BoxFuture<'static, Result<Program>> {
    let name = record.manifest.name.clone();
    let digest = record.digest.clone();
    let path = data.component(&record.digest);
    let embedded = built_in::named(&name)
        .filter(|_| record.is_built_in())
        .map(|(built_in, _)| built_in.wasm);
    let load = move || {
        if let Some(wasm) = embedded {
            return sandbox.load(&digest, wasm);
        }
        let wasm = std::fs::read(path).doing("read its file")?;
        if secret::digest(&wasm) != digest {
            return Err(Failure::failed(
                "its file has changed since it was installed",
            ));
        }
        sandbox.load(&digest, &wasm)
    };
    let damaged = move |failure| {
        Failure::unavailable(format!(
            "the component {name} is damaged: {failure}; \
             install it again with `chamberlain component add`"
        ))
    };
    async move { blocking(load).await.map_err(damaged) }.boxed()
}

#[derive(Default)]
pub(crate) struct Catalog {
    pub(super) generation: Option<i64>,
    pub(super) families: Vec<Arc<Family>>,
    pub(super) by_name: HashMap<String, Arc<Family>>,
    /// Why a family that is installed takes no calls.
    pub(super) out_of_service: HashMap<String, String>,
    /// By their SHA-256.
    pub(super) tokens: HashMap<String, Token>,
}

impl Catalog {
    pub(super) fn read(
        store: &Store,
        sandbox: &Arc<Sandbox>,
        data: &Home,
        old: &Self,
    ) -> Result<Self> {
        let mut catalog = Self {
            tokens: store
                .tokens()?
                .into_iter()
                .map(|token| (token.sha256.clone(), token))
                .collect(),
            ..Self::default()
        };
        for (name, record) in Record::all(Some(store))? {
            match record {
                Ok(record) if !record.installation.disabled => {
                    let family = Arc::new(Family::new(record, sandbox, data, old.family(&name)));
                    catalog.families.push(family.clone());
                    catalog.by_name.insert(name, family);
                }
                Ok(_) => {
                    let reason = format!(
                        "is disabled; the operator can run `chamberlain component enable {name}`"
                    );
                    catalog.out_of_service.insert(name, reason);
                }
                Err(failure) => {
                    tracing::error!("the component {name} is damaged: {failure}");
                    catalog.out_of_service.insert(
                        name,
                        "is damaged; the operator must remove it and add it again".to_owned(),
                    );
                }
            }
        }
        Ok(catalog)
    }

    pub(crate) fn families(&self) -> impl Iterator<Item = &Arc<Family>> {
        self.families.iter()
    }

    pub(super) fn family(&self, name: &str) -> Option<&Arc<Family>> {
        self.by_name.get(name)
    }

    pub(crate) fn actions(&self) -> impl Iterator<Item = (&Family, &Action)> {
        self.families().flat_map(|family| {
            family
                .manifest()
                .actions
                .iter()
                .map(|action| (&**family, action))
        })
    }

    /// What agents and MCP clients are shown.
    pub(crate) fn offered(&self, settings: &Settings) -> Vec<(&Manifest, &Action)> {
        let mut offered = Vec::new();
        for family in self.families().filter(|family| family.is_offered(settings)) {
            let manifest = family.manifest();
            for action in &manifest.actions {
                if family.is_open(action) {
                    offered.push((manifest, action));
                }
            }
        }
        offered
    }

    pub(crate) fn tools(&self, settings: &Settings) -> Vec<schema::Tool> {
        schema::tools(self.offered(settings).into_iter())
    }

    /// Only hashes are compared, so the time taken tells nothing about a token.
    pub(crate) fn token(&self, presented: &str) -> Option<&Token> {
        self.tokens.get(&secret::digest(presented))
    }
}

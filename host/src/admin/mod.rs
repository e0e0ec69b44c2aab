//! What the operator changes and looks up: projects, components, tokens, users, hooks, connectors,
//! hosts and the audit.
//!
//! Each request is an [`Operation`]. The CLI runs one on the home or sends it to a server, whose
//! route runs the same code. A change is one transaction, and is recorded in the audit.

pub(crate) mod audit;
pub(crate) mod components;
pub(crate) mod connectors;
pub(crate) mod deliveries;
pub(crate) mod download;
pub(crate) mod grants;
pub(crate) mod hooks;
pub(crate) mod hosts;
pub(crate) mod install;
pub(crate) mod members;
pub(crate) mod projects;
mod prune;
pub(crate) mod review;
pub(crate) mod secrets;
pub(crate) mod settings;
pub(crate) mod sign_in;
pub(crate) mod tokens;
pub(crate) mod users;

use std::sync::Arc;

use reqwest::Method;
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::sync::OnceCell;

use crate::base::failure::{Code, Failure, Result};
use crate::base::names::is_name;
use crate::capabilities::Services;
use crate::registry::{Installations, Record};
use crate::rules::home::Home;
use crate::rules::manifest::Manifest;
use crate::rules::policy::Authority;
use crate::rules::private_variables::{KEY_VARIABLE, database_url};
use crate::sandbox::Sandbox;
use crate::services::audit::{Attribution, Audit, Entry, Kind};
use crate::services::hosts::Hosts;
use crate::services::store::{self, Configuration, Edit, Installation, Store};

/// The most that any request holds, unless its operation says otherwise.
pub(crate) const MAX_BODY_BYTES: usize = 1 << 20;

/// One request of the operator's. Its members are its route's parameters.
pub(crate) trait Operation:
    Serialize + DeserializeOwned + JsonSchema + Send + 'static
{
    /// Anything but `GET` is a change.
    const METHOD: Method;
    /// `{name}` stands for the member of that name.
    const PATH: &str;
    const MAX_BODY_BYTES: usize = MAX_BODY_BYTES;

    type Output: Serialize + DeserializeOwned + JsonSchema + Send;

    fn run(self, admin: &Admin) -> impl Future<Output = Result<Self::Output>> + Send;
}

/// Whether a request of that method has its members in a JSON body, and not in its query.
pub(crate) fn has_body(method: &Method) -> bool {
    [Method::POST, Method::PUT].contains(method)
}

/// For the name of a new `kind` of thing, such as a hook.
fn check_name(kind: &str, name: &str) -> Result<()> {
    if !is_name(name) {
        return Err(Failure::invalid(format!(
            "a {kind}'s name is up to 30 lower-case letters, digits and dashes"
        )));
    }
    Ok(())
}

/// The answer to a change that has no other result.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Done {
    /// What was done, for a person to read.
    pub(crate) message: String,
}

#[derive(Clone)]
pub(crate) struct Admin {
    home: Home,
    store: Arc<dyn Store>,
    hosts: Option<Arc<Hosts>>,
    audit: Arc<Audit>,
    /// Started on first use, since only an install needs it.
    sandbox: OnceCell<Arc<Sandbox>>,
    by: Attribution,
}

/// Opening the store must not change it so that the running server can no longer use it.
async fn check_server_keeps_store(home: &Home) -> Result<()> {
    if store::needs_migration(&home.database()).await? {
        let cause = "the running server is of an older release, whose database this would migrate";
        return Err(Code::Conflict
            .because(cause)
            .with_fix("restart the server first"));
    }
    if store::needs_encryption(&home.database()).await? {
        let cause = "the running server has no key, and this would encrypt its secrets";
        return Err(Code::Conflict
            .because(cause)
            .with_fix(format!("restart the server with {KEY_VARIABLE} first")));
    }
    Ok(())
}

impl Admin {
    /// For a command, beside a running server or without one.
    pub(crate) async fn open(home: &Home) -> Result<Self> {
        let has_own_store = database_url().is_none() && !home.shares_store();
        if has_own_store && home.server_address().is_some() {
            check_server_keeps_store(home).await?;
        }
        let store = store::open(home).await?;
        if let Some(shared) = store.shared() {
            shared
                .fetch_files(&store.configuration().await?, home)
                .await?;
        }
        Ok(Self {
            home: home.clone(),
            hosts: Hosts::open(home, &*store).await?,
            audit: Audit::open(&home.audit(), store.shared()).await?,
            store,
            sandbox: OnceCell::new(),
            by: Attribution::of(&Authority::of_home()),
        })
    }

    /// For a server's routes, which only the operator's token passes.
    pub(crate) fn of_server(home: &Home, services: &Services, sandbox: Arc<Sandbox>) -> Self {
        Self {
            home: home.clone(),
            store: services.store.clone(),
            hosts: services.hosts.clone(),
            audit: services.audit.clone(),
            sandbox: sandbox.into(),
            by: Attribution::of(&Authority::of_operator()),
        }
    }

    /// The same, with the audit naming that caller.
    pub(crate) fn acting_as(&self, operator: &Authority) -> Self {
        Self {
            by: Attribution::of(operator),
            ..self.clone()
        }
    }

    pub(crate) fn store(&self) -> &dyn Store {
        &*self.store
    }

    pub(crate) async fn installations(&self) -> Result<Installations> {
        Ok(self.store.configuration().await?.installations)
    }

    /// Makes the record of the changes durable. They stand even if this fails.
    pub(crate) async fn flush_audit(&self) -> Result<()> {
        self.audit.flush_or_set_aside().await
    }

    /// `what` must hold no secret.
    fn audit_change(&self, subject: &str, digest: &str, what: &str) {
        self.audit.record(Entry {
            kind: Kind::Change,
            by: self.by.clone(),
            action: subject.into(),
            digest: digest.into(),
            outcome: what.into(),
            ..Entry::default()
        });
    }

    /// Applies the edits that `plan` makes. It runs again if another change came between.
    async fn reconfigure<T>(
        &self,
        plan: impl Fn(&Configuration) -> Result<(Vec<Edit>, T)>,
    ) -> Result<T> {
        loop {
            let configuration = self.store.configuration().await?;
            let (edits, output) = plan(&configuration)?;
            if self
                .store
                .reconfigure(configuration.generation, edits)
                .await?
            {
                return Ok(output);
            }
        }
    }

    /// Changes an installed family. `change` returns what it did, for the audit and the operator.
    async fn change(
        &self,
        name: &str,
        change: impl Fn(&mut Installation, &Manifest) -> Result<String>,
    ) -> Result<Done> {
        let changed = self.reconfigure(|configuration| {
            let mut record = Record::named(&configuration.installations, name)?;
            let what = change(&mut record.installation, &record.manifest)?;
            let digest = Record::of(name, record.installation.clone())?.digest;
            let edit = Edit::PutInstallation(name.to_owned(), record.installation.into());
            Ok((vec![edit], (what, digest)))
        });
        let (what, digest) = changed.await?;
        Ok(self.done(name, &digest, &what))
    }

    /// Records a change, and returns its answer.
    fn done(&self, subject: &str, digest: &str, what: &str) -> Done {
        self.audit_change(subject, digest, what);
        Done {
            message: format!("{subject}: {what}."),
        }
    }
}

//! The host as an MCP client. It holds each connector's connection and credentials, and nothing
//! that it returns names an address, a command or a secret.

mod connection;
mod http_client;
mod link;
mod local;
mod oauth;
mod records;
mod remote;
mod secrets;
mod tools;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use self::link::Link;
pub(crate) use self::oauth::{SignInRequest, begin_sign_in, check_endpoint, finish_sign_in};
pub(crate) use self::records::Records;
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, shorten};
use crate::rules::connector::{Connector, Target};
use crate::services::store::Store;

/// The most that one answer of a connector holds.
const MAX_ANSWER_BYTES: usize = 4 << 20;

pub(crate) struct Connectors {
    records: Records,
    state: Mutex<State>,
    stopping: CancellationToken,
    supervisors: TaskTracker,
}

#[derive(Default)]
struct State {
    configured: BTreeMap<String, Result<Connector>>,
    /// Only a server connects, so that a command which opens the home starts no program.
    is_started: bool,
    links: BTreeMap<String, Arc<Link>>,
}

impl Connectors {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            records: Records::new(store),
            state: Mutex::default(),
            stopping: CancellationToken::new(),
            supervisors: TaskTracker::new(),
        }
    }

    /// Fails for a connector that only the operator can mend. One that is merely down is retried.
    pub(crate) async fn start(&self) -> Result<()> {
        let configured = self.state.lock().configured.clone();
        for (name, connector) in configured {
            self.check(connector).await.map_err(|failure| {
                Failure::invalid(format!("the connector {name} is broken: {failure}")).with_fix(
                    format!("mend that, or run `chamberlain connector remove {name}`"),
                )
            })?;
        }
        let mut state = self.state.lock();
        state.is_started = true;
        self.connect_all(&mut state);
        Ok(())
    }

    async fn check(&self, connector: Result<Connector>) -> Result<()> {
        let connector = connector?;
        match &connector.target {
            Target::Local(program) => local::environment(program).map(drop),
            Target::Remote { credential, .. } => {
                remote::check(credential, &self.records.seals_of(&connector).await?)
            }
        }
    }

    /// Resolves once every local one has ended.
    pub(crate) async fn stop(&self) {
        self.stopping.cancel();
        self.supervisors.close();
        self.supervisors.wait().await;
    }

    pub(crate) fn replace(&self, configured: BTreeMap<String, Result<Connector>>) {
        let mut state = self.state.lock();
        state.configured = configured;
        if state.is_started {
            self.connect_all(&mut state);
        }
    }

    fn connect_all(&self, state: &mut State) {
        let mut old = std::mem::take(&mut state.links);
        for connector in state.configured.values().flatten() {
            let link = match old.remove(&connector.name) {
                Some(link) if link.update(connector) => link,
                outdated => {
                    outdated.inspect(|link| link.end());
                    self.connect(connector)
                }
            };
            state.links.insert(connector.name.clone(), link);
        }
        for removed in old.values() {
            removed.end();
        }
    }

    fn connect(&self, connector: &Connector) -> Arc<Link> {
        let ending = self.stopping.child_token();
        let link = Arc::new(Link::new(connector.clone(), self.records.clone(), ending));
        self.supervisors.spawn(link.clone().supervise());
        link
    }

    /// Those that work in the project, by name. Without a project, those that work everywhere.
    pub(crate) fn in_project(&self, project: Option<&Path>) -> Vec<Arc<Link>> {
        let state = self.state.lock();
        let links = state.links.values();
        links.filter(|link| link.serves(project)).cloned().collect()
    }

    /// Another project's connector is as one that does not exist.
    pub(crate) fn named(&self, name: &str, project: Option<&Path>) -> Result<Arc<Link>> {
        let links = self.in_project(project);
        if let Some(link) = links.iter().find(|link| link.name == name) {
            return Ok(link.clone());
        }
        let missing =
            Failure::not_found(format!("there is no connector {} here", shorten(name, 80)));
        if links.is_empty() {
            return Err(
                missing.with_fix("the operator can add one with `chamberlain connector add`")
            );
        }
        let names = listed(links.iter().map(|link| &link.name));
        Err(missing.with_fix(format!("there is {names}")))
    }
}

//! Which OpenCode serves whom. The operator has one. Each user gets one of their own, confined
//! whole, which starts on first use and stops when it is idle.

pub(crate) mod bridge;
mod launcher;
mod memory;
mod summary;
mod supervisor;
mod trial;
mod turns;

use std::collections::HashMap;
use std::ops::Deref;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::net::UnixListener;
use tokio::sync::{OnceCell, broadcast};

use self::launcher::Launcher;
pub(crate) use self::launcher::{AGENT_TOOL, RELAY};
pub(crate) use self::summary::summary_of;
use self::supervisor::UserRuntime;
pub(crate) use self::trial::Menu;
use crate::base::failure::{Code, Failure, Result};
use crate::base::metrics;
use crate::base::text::one_line;
use crate::rules::home::Home;
use crate::rules::models::ModelFile;
use crate::rules::policy::UserRef;
use crate::rules::settings::SettingsFile;
use crate::services::accounts::Accounts;
use crate::services::hosts::Hosts;
use crate::services::http::OwnPorts;
use crate::services::ledger::Ledger;
use crate::services::opencode::OpenCode;
use crate::services::store::Store;
use crate::services::workspaces::Workspaces;

/// An OpenCode that is in use. A user's does not stop for idleness while one of these exists.
pub(crate) struct Runtime {
    opencode: Arc<OpenCode>,
    users: Option<Arc<UserRuntime>>,
}

impl Runtime {
    fn of_user(runtime: &Arc<UserRuntime>) -> Self {
        runtime.hold();
        Self {
            opencode: runtime.opencode.clone(),
            users: Some(runtime.clone()),
        }
    }
}

impl Deref for Runtime {
    type Target = Arc<OpenCode>;

    fn deref(&self) -> &Arc<OpenCode> {
        &self.opencode
    }
}

impl Clone for Runtime {
    fn clone(&self) -> Self {
        match &self.users {
            Some(runtime) => Self::of_user(runtime),
            None => Self {
                opencode: self.opencode.clone(),
                users: None,
            },
        }
    }
}

impl Drop for Runtime {
    fn drop(&mut self) {
        if let Some(runtime) = &self.users {
            runtime.release();
        }
    }
}

/// What came of one attempt to get a user's runtime.
enum Attempt {
    Held(Runtime),
    /// This one is stopping, and has to be gone first.
    WaitFor(Arc<UserRuntime>),
}

/// What runtimes are made from.
pub(crate) struct Parts {
    pub(crate) home: Home,
    pub(crate) operators: Arc<OpenCode>,
    pub(crate) settings: Arc<SettingsFile>,
    pub(crate) models: Option<Arc<ModelFile>>,
    pub(crate) store: Arc<dyn Store>,
    pub(crate) accounts: Arc<Accounts>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) workspaces: Arc<Workspaces>,
    pub(crate) own_ports: Arc<OwnPorts>,
    pub(crate) hosts: Option<Arc<Hosts>>,
}

pub(crate) struct Runtimes {
    parts: Parts,
    /// Set once a trial runtime has shown that users can be served.
    proven: OnceCell<(Arc<Launcher>, Menu)>,
    /// By the user's id. Each takes itself out once its processes are gone.
    running: Mutex<HashMap<String, Arc<UserRuntime>>>,
    /// The socket on which runtimes call the server, until the server takes it.
    listener: Mutex<Option<UnixListener>>,
    listener_made: tokio::sync::Notify,
    turn_starts: broadcast::Sender<(UserRef, String)>,
}

impl Runtimes {
    pub(crate) fn new(parts: Parts) -> Arc<Self> {
        Arc::new(Self {
            parts,
            proven: OnceCell::new(),
            running: Mutex::default(),
            listener: Mutex::default(),
            listener_made: Default::default(),
            turn_starts: broadcast::Sender::new(64),
        })
    }

    /// Sets up what users need, and tries it out, unless that has been done.
    ///
    /// # Errors
    /// Each names its cause and its fix, for the operator.
    pub(crate) async fn prove(&self) -> Result<()> {
        self.set_up_once().await.map(drop)
    }

    async fn set_up_once(&self) -> Result<&(Arc<Launcher>, Menu)> {
        let set_up = || async {
            let (launcher, listener) = Launcher::set_up(&self.parts).await?;
            let menu = trial::run(&self.parts, &launcher).await?;
            *self.listener.lock() = Some(listener);
            self.listener_made.notify_one();
            Ok((launcher, menu))
        };
        self.proven.get_or_try_init(|| Box::pin(set_up())).await
    }

    /// As [`Self::prove`], for a user, who is told nothing about this machine.
    async fn ready(&self) -> Result<&(Arc<Launcher>, Menu)> {
        self.set_up_once().await.map_err(|failure| {
            tracing::error!("users cannot be served: {}", one_line(&failure.to_string()));
            Failure::unavailable("this server is not set up for users")
                .with_fix("the operator finds why in its log")
        })
    }

    /// What every user's runtime offers. It starts none.
    pub(crate) async fn menu(&self) -> Result<&Menu> {
        Ok(&self.ready().await?.1)
    }

    /// Resolves once there can be runtimes, which may be never.
    pub(crate) async fn listener(&self) -> UnixListener {
        loop {
            self.listener_made.notified().await;
            if let Some(listener) = self.listener.lock().take() {
                return listener;
            }
        }
    }

    /// That user's, which is started if need be, or else the operator's.
    ///
    /// # Errors
    /// `busy` if as many run as may, and none is idle.
    pub(crate) async fn of(self: &Arc<Self>, user: Option<&UserRef>) -> Result<Runtime> {
        let Some(user) = user else {
            return Ok(self.operators());
        };
        self.require_here(Some(user)).await?;
        let (launcher, _) = self.ready().await?;
        loop {
            match self.hold_or_make_room(user, launcher)? {
                Attempt::Held(runtime) => return Ok(runtime),
                Attempt::WaitFor(stopping) => stopping.until_gone().await,
            }
        }
    }

    /// Fails if the user's folder is on another host.
    pub(crate) async fn require_here(&self, user: Option<&UserRef>) -> Result<()> {
        match self.parts.hosts.as_ref().zip(user) {
            Some((hosts, user)) => Box::pin(hosts.require_user(&user.id)).await,
            None => Ok(()),
        }
    }

    /// Whether it is certain that the user's runtime runs on no host.
    pub(crate) fn is_stopped(&self, user: &UserRef) -> bool {
        let hosts = self.parts.hosts.as_ref();
        hosts.is_none_or(|hosts| hosts.has_user(&user.id)) && self.if_running(Some(user)).is_none()
    }

    /// As [`Self::of`], and None rather than start one.
    pub(crate) fn if_running(&self, user: Option<&UserRef>) -> Option<Runtime> {
        let Some(user) = user else {
            return Some(self.operators());
        };
        let running = self.running.lock();
        running
            .get(&user.id)
            .filter(|runtime| !runtime.is_stopping())
            .map(Runtime::of_user)
    }

    pub(crate) fn operators(&self) -> Runtime {
        Runtime {
            opencode: self.parts.operators.clone(),
            users: None,
        }
    }

    fn hold_or_make_room(
        self: &Arc<Self>,
        user: &UserRef,
        launcher: &Arc<Launcher>,
    ) -> Result<Attempt> {
        let most = self.parts.settings.current().users.max_runtimes;
        let Some(account) = self.parts.accounts.user(&user.id) else {
            return Err(Failure::not_found(format!(
                "there is no user {}",
                user.name
            )));
        };
        let mut running = self.running.lock();
        match running.get(&user.id) {
            Some(own) if own.is_stopping() => return Ok(Attempt::WaitFor(own.clone())),
            Some(own) => return Ok(Attempt::Held(Runtime::of_user(own))),
            None => {}
        }
        if running.len() < most {
            let runtime = Arc::new(UserRuntime::new(&account));
            running.insert(user.id.clone(), runtime.clone());
            let held = Runtime::of_user(&runtime);
            tokio::spawn(self.clone().supervise(runtime, launcher.clone()));
            return Ok(Attempt::Held(held));
        }

        let stopping = running.values().find(|other| other.is_stopping());
        let idle = running
            .values()
            .filter_map(|other| Some((other.idle_for()?, other)));
        let longest_idle = idle.max_by_key(|(time, _)| *time).map(|(_, other)| other);
        let Some(leaving) = stopping.or(longest_idle) else {
            metrics::server_limit_hit("users.maxRuntimes");
            return Err(Code::Busy
                .because(format!("all {most} runtimes are at work for other users"))
                .with_fix("try again later, or have the operator raise users.maxRuntimes"));
        };
        leaving.stop(Failure::unavailable(
            "the runtime has made room for another",
        ));
        Ok(Attempt::WaitFor(leaving.clone()))
    }

    /// How many users have a runtime, be it starting or stopping.
    pub(crate) fn users_running(&self) -> usize {
        self.running.lock().len()
    }

    /// The user whose running runtime has that token.
    pub(crate) fn user_of_token(&self, presented: &str) -> Option<UserRef> {
        let running = self.running.lock();
        let runtime = running
            .values()
            .find(|runtime| runtime.token.matches(presented))?;
        (!runtime.is_stopping()).then(|| runtime.user.clone())
    }

    /// Each turn that starts in a user's session, with the session's id.
    pub(crate) fn turn_starts(&self) -> broadcast::Receiver<(UserRef, String)> {
        self.turn_starts.subscribe()
    }

    /// Has users' agents see the tools that the operator's do.
    pub(crate) async fn refresh_tools(&self) -> Result<()> {
        let Some((launcher, _)) = self.proven.get() else {
            return Ok(());
        };
        launcher.copy_tools(&self.parts.home).await?;
        for runtime in self.all() {
            // One that has just stopped has no tools to refresh.
            if let Ok(connection) = runtime.opencode.connection().await {
                _ = connection.client.refresh_tools().await;
            }
        }
        Ok(())
    }

    /// Returns once no process of any user is left.
    pub(crate) async fn stop_all(&self) {
        let all = self.all();
        for runtime in &all {
            runtime.stop(Failure::unavailable("the server is stopping"));
        }
        for runtime in &all {
            runtime.until_gone().await;
        }
        if let Some((launcher, _)) = self.proven.get() {
            launcher.remove_sockets();
        }
    }

    fn all(&self) -> Vec<Arc<UserRuntime>> {
        self.running.lock().values().cloned().collect()
    }
}

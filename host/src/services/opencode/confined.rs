//! Runs one user's OpenCode, once. It is 2.x, and is reached through a Unix socket.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;
use tokio::process::Command;

use super::launch::{self, Access, Process};
use super::supervisor::TICK;
use super::transport::{Transport, exchange};
use super::{Client, Connection, Hint, Line, OpenCode, State};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::policy::UserRef;

const RESUBSCRIBE_DELAY: Duration = Duration::from_millis(250);
/// One that answers nothing for this long is ended, so that the next call starts another.
const HANG_TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct ConfinedLaunch {
    pub(crate) command: Command,
    /// Called once it listens. Returns where.
    pub(crate) find_socket: Box<dyn FnOnce() -> Result<PathBuf> + Send>,
}

/// Dropping it ends the process.
pub(crate) struct Confined {
    process: Process,
    connection: Arc<Connection>,
}

impl Confined {
    /// That of the process which all of it descends from.
    pub(crate) fn pid(&self) -> Option<u32> {
        self.process.child.guardian.id()
    }

    pub(crate) async fn stop(self) {
        self.process.child.stop().await;
    }
}

impl OpenCode {
    /// Calls wait for it until it is launched or has ended.
    pub(crate) fn of_user(user: UserRef) -> Self {
        let opencode = Self {
            user: Some(user),
            ..Self::default()
        };
        opencode.state.send_replace(State::Starting);
        opencode
    }

    pub(crate) async fn launch_confined(&self, mut launch: ConfinedLaunch) -> Result<Confined> {
        let password = Secret::random();
        let launched_at = clock::of_machine();
        launch.command.envs(Access::environment(password.expose()));
        let (process, url) = launch::spawn(&mut launch.command).await?;
        let transport = Transport::over_socket((launch.find_socket)()?, url, password)?;
        let connection = Arc::new(Connection {
            client: Line::Two.client(transport),
            line: Line::Two,
            launched_at,
        });
        self.state.send_replace(State::Ready(connection.clone()));
        Ok(Confined {
            process,
            connection,
        })
    }

    /// Follows its events, and returns why it no longer runs.
    pub(crate) async fn attend(&self, confined: &mut Confined) -> Failure {
        let client = &*confined.connection.client;
        let follow_events = async {
            loop {
                _ = self.events.follow(client).await;
                tokio::time::sleep(RESUBSCRIBE_DELAY).await;
            }
        };
        let tick = async {
            loop {
                tokio::time::sleep(TICK).await;
                self.events.tick();
            }
        };
        tokio::select! {
            ended = confined.process.ended() => ended,
            hung = until_hung(client) => hung,
            never = follow_events => never,
            never = tick => never,
        }
    }

    /// Every call that waits on it fails with that reason.
    pub(crate) fn end(&self, reason: Failure) {
        self.state.send_replace(State::Ended(reason));
        self.events.hint(Hint::All);
    }
}

async fn until_hung(client: &dyn Client) -> Failure {
    loop {
        tokio::time::sleep(TICK).await;
        let request = client
            .transport()
            .open(Method::GET, Line::Two.health_route());
        let checked = exchange(request.timeout(HANG_TIMEOUT)).await;
        if checked.is_err_and(|failure| failure.code == Code::Timeout) {
            return Failure::unavailable("OpenCode has answered nothing for a minute");
        }
    }
}

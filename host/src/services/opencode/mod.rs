//! OpenCode, 1.x or 2.x, behind one version-neutral interface.

mod activity;
mod asks;
mod client;
mod commands;
mod confined;
mod declared;
mod diff;
mod events;
#[cfg(test)]
pub(crate) mod fake;
mod feed;
mod launch;
mod plugin;
mod probe;
mod program;
mod redact;
mod settled;
mod supervisor;
mod transcript;
mod transport;
mod turn;
mod v1;
mod v2;
mod version;
mod wire;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;

pub(crate) use self::client::{Client, OfferedModel, Overview, StoredSession};
pub(crate) use self::confined::ConfinedLaunch;
pub(crate) use self::declared::{Reaching, configuration_of};
pub(crate) use self::events::Hint;
pub(crate) use self::launch::{Access, Managed, binary};
pub(crate) use self::plugin::{Definitions, install_in as install_plugin, require_tool_checks};
pub(crate) use self::probe::Prober;
pub(crate) use self::program::{Program, has_configuration};
pub(crate) use self::redact::{scrub, without_urls};
pub(crate) use self::supervisor::{Source, Supervisor};
pub(crate) use self::transcript::{StepUsage, tool_bytes};
pub(crate) use self::turn::is_over;
pub(crate) use self::version::{Line, Version};
use crate::base::contract::types::ModelRef;
use crate::base::failure::{Doing, Failure, Result};
use crate::rules::policy::UserRef;

/// How long a call waits for an OpenCode that is starting or restarting.
const READY_TIMEOUT: Duration = Duration::from_secs(20);

/// One run of OpenCode.
pub(crate) struct Connection {
    pub(crate) client: Box<dyn Client>,
    line: Line,
    /// A turn that was unfinished by then will never end. It is 0 for an attached OpenCode.
    launched_at: u64,
}

impl Connection {
    pub(crate) fn is_managed(&self) -> bool {
        self.launched_at > 0
    }

    pub(crate) fn is_managed_two(&self) -> bool {
        self.line == Line::Two && self.is_managed()
    }

    /// Providers quote keys and addresses in their errors.
    async fn scrub(&self, directory: Option<&str>, reason: &str) -> String {
        let Ok(models) = self.client.models(directory).await else {
            return "the reason is withheld, because it could not be checked for secrets; \
                    OpenCode shows it"
                .to_owned();
        };
        let secrets: Vec<&str> = models
            .iter()
            .flat_map(|offered| offered.endpoint.secrets())
            .collect();
        redact::scrub(reason, &secrets)
    }
}

#[derive(Clone)]
enum State {
    /// Nothing will ever connect, as in `component run`.
    Absent,
    Starting,
    Ready(Arc<Connection>),
    /// It runs, and answers nothing.
    Unresponsive,
    /// A user's, which is not started again.
    Ended(Failure),
}

pub(crate) struct OpenCode {
    /// Whose it is, if it is not the operator's.
    user: Option<UserRef>,
    state: watch::Sender<State>,
    events: events::Events,
    activities: activity::Activities,
    asks: asks::Asks,
}

impl Default for OpenCode {
    fn default() -> Self {
        Self {
            user: None,
            state: watch::Sender::new(State::Absent),
            events: events::Events::default(),
            activities: activity::Activities::default(),
            asks: asks::Asks::default(),
        }
    }
}

impl OpenCode {
    pub(crate) fn user(&self) -> Option<&UserRef> {
        self.user.as_ref()
    }

    /// No OpenCode goes with this process.
    pub(crate) fn is_absent(&self) -> bool {
        matches!(*self.state.borrow(), State::Absent)
    }

    pub(crate) fn is_ready(&self) -> bool {
        matches!(*self.state.borrow(), State::Ready(_))
    }

    pub(crate) fn is_unresponsive(&self) -> bool {
        matches!(*self.state.borrow(), State::Unresponsive)
    }

    pub(crate) async fn until_ready(&self) {
        let mut state = self.state.subscribe();
        _ = state
            .wait_for(|state| matches!(state, State::Ready(_)))
            .await;
    }

    /// Waits briefly if OpenCode is not ready.
    pub(crate) async fn connection(&self) -> Result<Arc<Connection>> {
        let mut state = self.state.subscribe();
        _ = tokio::time::timeout(
            READY_TIMEOUT,
            state.wait_for(|state| !matches!(state, State::Starting)),
        )
        .await;
        match &*state.borrow() {
            State::Ready(connection) => Ok(connection.clone()),
            State::Starting => Err(Failure::unavailable(
                "OpenCode is not running now; try again, and see the server's log for why",
            )),
            State::Ended(reason) => Err(reason.clone()),
            State::Unresponsive => Err(transport::not_responding()),
            State::Absent => Err(Failure::unavailable(
                "there is no OpenCode here; install the component and call it through a server",
            )),
        }
    }

    /// One model call with no tools.
    pub(crate) async fn generate(
        &self,
        directory: Option<String>,
        prompt: String,
        model: Option<ModelRef>,
    ) -> Result<String> {
        let connection = self.connection().await?;
        // In a task of its own, so that a temporary session is removed even if the caller hangs up.
        let generating = tokio::spawn(async move {
            let directory = directory.as_deref();
            let answer = connection
                .client
                .generate(directory, &prompt, model.as_ref())
                .await;
            match answer {
                Ok(text) => Ok(text),
                Err(failure) => {
                    let reason = connection.scrub(directory, &failure.to_string()).await;
                    Err(failure.code.because(reason))
                }
            }
        });
        generating.await.doing("call the model")?
    }
}

/// Where OpenCode keeps its sessions, logins and worktrees, on every platform.
pub(crate) fn data_folder() -> Result<PathBuf> {
    own_folder("XDG_DATA_HOME", ".local/share")
}

/// The folders that hold OpenCode's logins, keys and transcripts.
pub(crate) fn secret_folders() -> Result<Vec<PathBuf>> {
    let mut folders = vec![
        data_folder()?,
        own_folder("XDG_CONFIG_HOME", ".config")?,
        own_folder("XDG_STATE_HOME", ".local/state")?,
    ];
    folders.extend(
        ["OPENCODE_CONFIG", "OPENCODE_CONFIG_DIR", "OPENCODE_DB"]
            .into_iter()
            .filter_map(std::env::var_os)
            .map(PathBuf::from),
    );
    Ok(folders
        .into_iter()
        .filter(|folder| folder.is_absolute())
        .collect())
}

fn own_folder(variable: &str, below_home: &str) -> Result<PathBuf> {
    let named = std::env::var_os(variable)
        .map(PathBuf::from)
        .filter(|path| path.is_absolute());
    let base = named.or_else(|| Some(dirs::home_dir()?.join(below_home)));
    let Some(base) = base else {
        return Err(Failure::failed(format!(
            "this user has no home folder; set {variable}"
        )));
    };
    Ok(base.join("opencode"))
}

//! A connector that is a program on this machine. It runs under a guardian, so it ends with the
//! server.

use std::ffi::OsString;
use std::process::Stdio;

use futures::StreamExt;
use rmcp::transport::async_rw::AsyncRwTransport;
use tokio::process::ChildStderr;
use tokio::task::JoinHandle;
use tokio_util::codec::{FramedRead, LinesCodec};

use super::MAX_ANSWER_BYTES;
use super::connection::{Connection, Problem};
use super::secrets::Secrets;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::connector::Local;
use crate::services::guard::{self, Guarded};

/// Their values are in many answers, and are no secrets.
const PLAIN_VARIABLES: [&str; 8] = [
    "HOME", "LANG", "LC_ALL", "PATH", "SHELL", "TMPDIR", "TZ", "USER",
];
const MAX_LOGGED_BYTES: usize = 4096;

/// Its variables with their values. It fails if the program could not be started as it was added.
pub(super) fn environment(local: &Local) -> Result<Vec<(&str, OsString)>> {
    if which::which(&local.program).is_err() {
        return Err(Failure::invalid(
            "its program is missing, or is not executable",
        ));
    }
    let mut variables = Vec::new();
    for name in &local.variables {
        let Some(value) = std::env::var_os(name) else {
            return Err(Failure::invalid(format!(
                "the server's environment lacks {name}"
            )));
        };
        variables.push((name.as_str(), value));
    }
    Ok(variables)
}

/// Dropping it ends the program.
pub(super) struct Program {
    child: Guarded,
    last_line: JoinHandle<String>,
    secrets: Secrets,
}

impl Program {
    /// The program stays in `running` even if it does not answer, so that it can be waited for.
    pub(super) async fn connect(
        local: &Local,
        running: &mut Option<Self>,
    ) -> Result<Connection, Problem> {
        let variables = environment(local)?;
        let confidential = variables
            .iter()
            .filter(|(name, _)| !PLAIN_VARIABLES.contains(name));
        let secrets: Secrets = confidential
            .map(|(_, value)| Secret::new(value.to_string_lossy()))
            .collect();

        let (mut command, socket) =
            guard::duplex_command(&local.program).doing("start its program")?;
        command.args(&local.arguments).current_dir("/");
        command.env_clear().envs(variables).stderr(Stdio::piped());
        let mut child = Guarded::spawn(&mut command).doing("start its program")?;
        // It holds the program's end of the socket open.
        drop(command);
        *running = Some(Self {
            last_line: tokio::spawn(last_line_of(child.guardian.stderr.take())),
            child,
            secrets: secrets.clone(),
        });

        let (reader, writer) = socket.into_split();
        let transport =
            AsyncRwTransport::new_client(reader, writer).with_max_line_length(MAX_ANSWER_BYTES);
        Connection::open(transport, secrets).await
    }

    /// Cancel safe.
    pub(super) async fn ended(&mut self) {
        _ = self.child.ended().await;
    }

    /// Returns its last line on stderr. That is for the server's log, since it may name a path.
    pub(super) async fn stop(self) -> String {
        self.child.stop().await;
        self.secrets
            .scrubbed(&self.last_line.await.unwrap_or_default())
    }
}

async fn last_line_of(stderr: Option<ChildStderr>) -> String {
    let mut last = String::new();
    let Some(stderr) = stderr else {
        return last;
    };
    let mut lines = FramedRead::new(stderr, LinesCodec::new_with_max_length(MAX_LOGGED_BYTES));
    while let Some(Ok(line)) = lines.next().await {
        if !line.trim().is_empty() {
            last = line;
        }
    }
    // After a line that cannot be read, the program must still be able to write.
    _ = tokio::io::copy(&mut lines.into_inner(), &mut tokio::io::sink()).await;
    last
}

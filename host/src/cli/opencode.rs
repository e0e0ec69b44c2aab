//! `chamberlain attach` and `chamberlain opencode`: open or restart the server's OpenCode.

use std::os::unix::process::CommandExt;

use super::Context;
use super::client::Client;
use crate::base::failure::{Doing, Failure, Result};
use crate::cli::help::example;
use crate::services::opencode::{Access, Line};

#[derive(clap::Subcommand)]
pub(super) enum Command {
    /// Start OpenCode anew, with the current tools and settings. Running turns are cut
    #[command(after_help = example("opencode restart"))]
    Restart,
}

#[derive(clap::Args)]
pub(super) struct Attach {
    /// The whole id of the session to open. Default: a new one
    session: Option<String>,
}

pub(super) async fn run(context: &Context, Command::Restart: Command) -> Result<()> {
    Client::find(context)?
        .post::<serde::de::IgnoredAny>("/api/opencode/restart")
        .await?;
    context.output.done("OpenCode has restarted.");
    Ok(())
}

/// Becomes OpenCode's terminal UI.
pub(super) async fn attach(context: &Context, Attach { session }: Attach) -> Result<()> {
    let home = context.local_home()?;
    Client::of_home(&home)?;
    let access = std::fs::read(Access::path(&home))
        .ok()
        .and_then(|json| serde_json::from_slice::<Access>(&json).ok());
    let access = access.ok_or_else(|| {
        Failure::unavailable(
            "the server runs no OpenCode of its own now; \
             with OPENCODE_HOST, use `opencode attach` there",
        )
    })?;
    let directory = match &session {
        Some(id) => access.directory_of(id).await?.into(),
        None => std::env::current_dir().doing("read the working directory")?,
    };
    let mut command = std::process::Command::new(&access.binary);
    let url = access.url.as_str().trim_end_matches('/');
    match access.line {
        Line::One => command.args(["attach", url, "--dir"]).arg(directory),
        Line::Two => command.args(["--server", url]).arg(directory),
    };
    // In the environment, because anyone can read a command line.
    command
        .args(session.iter().flat_map(|id| ["--session", id]))
        .envs(Access::environment(&access.password));
    for name in ["NO_PROXY", "no_proxy"] {
        let hosts = match std::env::var(name) {
            Ok(others) => format!("{others},127.0.0.1"),
            Err(_) => "127.0.0.1".to_owned(),
        };
        command.env(name, hosts);
    }
    Err(command.exec()).doing("start OpenCode's terminal UI")
}

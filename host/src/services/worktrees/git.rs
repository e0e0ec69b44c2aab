//! Runs the `git` command. While agents have the confined shell, no hook, filter or remote command
//! of the repository runs outside it.

use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::Stdio;

use crate::base::failure::Result;
use crate::rules::checkouts::WITHOUT_HOOKS;
use crate::services::subprocess::{self, Printed};

#[derive(Clone)]
pub(crate) struct Git {
    pub(crate) directory: PathBuf,
    /// The confined shell, if agents have it. They can then write hooks, filters and remote
    /// commands into the repository.
    pub(crate) confined_shell: Option<PathBuf>,
}

impl Git {
    pub(super) async fn run(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Printed> {
        let mut git = tokio::process::Command::new("git");
        git.current_dir(&self.directory)
            .env("GIT_TERMINAL_PROMPT", "0");
        if self.confined_shell.is_some() {
            // With no protocol allowed, a partial clone cannot start a fetch by itself.
            git.envs(WITHOUT_HOOKS).env("GIT_ALLOW_PROTOCOL", "none");
        }
        run(git.args(arguments)).await
    }

    /// Such as `refs/heads/main`. It has no colon or star, so it is no refspec.
    pub(super) async fn is_ref_name(&self, name: &str) -> Result<bool> {
        Ok(self.run(["check-ref-format", name]).await?.is_ok())
    }

    pub(super) async fn has_revision(&self, revision: &str) -> Result<bool> {
        let arguments = [
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            revision,
        ];
        Ok(self.run(arguments).await?.is_ok())
    }
}

/// For a command that is git, or a shell that runs it.
pub(crate) async fn run(command: &mut tokio::process::Command) -> Result<Printed> {
    subprocess::run("git", command, Stdio::null()).await
}

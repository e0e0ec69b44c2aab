//! Runs the `git` command. While agents have the confined shell, no hook, filter or remote command
//! of the repository runs outside it.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek};
use std::path::PathBuf;
use std::process::Stdio;
use std::time::Duration;

use crate::base::failure::{Code, Doing, Result, blocking};
use crate::base::text::shorten;
use crate::rules::checkouts::WITHOUT_HOOKS;
use crate::services::opencode::without_urls;

/// Long enough for a checkout with its hook, or for a fetch.
const GIT_TIMEOUT: Duration = Duration::from_secs(120);

/// Only a hook prints more.
const MAX_OUTPUT_BYTES: u64 = 1 << 20;

/// What git printed, or what it complained of.
pub(crate) type Printed = Result<String, String>;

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

pub(crate) async fn run(command: &mut tokio::process::Command) -> Result<Printed> {
    run_on(command, Stdio::null()).await
}

/// The output goes to files: a pipe would stay open for as long as a hook's background job runs.
pub(crate) async fn run_on(command: &mut tokio::process::Command, input: Stdio) -> Result<Printed> {
    let (stdout, stderr) = blocking(|| Ok((output_file()?, output_file()?))).await?;
    command
        .stdin(input)
        .stdout(stdout.try_clone().doing("run git")?)
        .stderr(stderr.try_clone().doing("run git")?)
        .kill_on_drop(true);
    let status = tokio::time::timeout(GIT_TIMEOUT, command.status())
        .await
        .map_err(|_| Code::Timeout.because("git did not finish in two minutes"))?
        .doing("run git")?;
    if status.success() {
        return blocking(|| read_output(stdout)).await.map(Ok);
    }
    let complaint = blocking(|| read_output(stderr)).await?;
    // A remote's URL may hold a password.
    Ok(Err(without_urls(&shorten(&complaint, 1000))))
}

fn output_file() -> Result<File> {
    tempfile::tempfile().doing("make a file for git's output")
}

fn read_output(mut file: File) -> Result<String> {
    let mut bytes = Vec::new();
    file.rewind().doing("read git's output")?;
    file.take(MAX_OUTPUT_BYTES)
        .read_to_end(&mut bytes)
        .doing("read git's output")?;
    Ok(String::from_utf8_lossy(&bytes).trim().to_owned())
}

//! The confined shell: OpenCode runs each shell command through this program, under Landlock and
//! seccomp. Setting it up fails unless a probe shows that commands are really confined.

#[cfg(target_os = "linux")]
mod devices;
#[cfg(target_os = "linux")]
mod linux;
mod policy;
mod shell;

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use self::policy::Policy;
pub(crate) use self::shell::{COMMAND, DIRECTORY, PROBE, run};
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::shell_word;
use crate::rules::home::{Home, replace_file};
use crate::rules::settings::Settings;

/// What OpenCode's `shell` is set to.
pub(crate) fn shell_of(home: &Home) -> PathBuf {
    home.agent_tool().join("confined-shell")
}

/// The confined shell, as a session in that directory has it.
pub(crate) fn command(shell: &Path, directory: &Path) -> tokio::process::Command {
    let mut command = tokio::process::Command::new(shell);
    command
        .env(shell::DIRECTORY, directory)
        .current_dir(directory);
    command
}

/// The shell and its policy, written under the home. Dropping it deletes the shells' temporary
/// files.
pub(crate) struct Confinement {
    home: Home,
    scratch: tempfile::TempDir,
}

impl Confinement {
    /// Fails unless a command is really confined.
    pub(crate) async fn set_up(home: &Home, settings: &Settings) -> Result<Self> {
        let scratch = tempfile::Builder::new()
            .prefix("chamberlain-shell-")
            .tempdir()
            .doing("make the shells' temporary folder")?;
        let confinement = Self {
            home: home.clone(),
            scratch,
        };
        confinement.update(settings)?;
        write_git_identity(&confinement.scratch.path().join(policy::GIT_CONFIG)).await;

        let own = quoted_path(&own_path()?);
        let policy = quoted_path(&confinement.policy_path());
        replace_file(
            &confinement.shell(),
            format!("#!/bin/sh\nexec {own} {COMMAND} {policy} \"$@\"\n"),
        )?;
        std::fs::set_permissions(confinement.shell(), PermissionsExt::from_mode(0o700))
            .doing("make the shell runnable")?;
        confinement.probe().await?;
        Ok(confinement)
    }

    /// The next command runs under these settings.
    pub(crate) fn update(&self, settings: &Settings) -> Result<()> {
        let policy = Policy::new(&self.home, settings, self.scratch.path())?;
        replace_file(
            &self.policy_path(),
            serde_json::to_vec(&policy).doing("encode the shell's policy")?,
        )
    }

    pub(crate) fn shell(&self) -> PathBuf {
        shell_of(&self.home)
    }

    fn policy_path(&self) -> PathBuf {
        self.home.agent_tool().join("shell.json")
    }

    async fn probe(&self) -> Result<()> {
        let directory =
            tempfile::tempdir_in(self.scratch.path()).doing("make a folder to probe in")?;
        for arguments in [&[shell::PROBE][..], &["-c", "true"]] {
            let output = command(&self.shell(), directory.path())
                .args(arguments)
                .output()
                .await
                .doing("run the shell")?;
            if !output.status.success() {
                let stderr = String::from_utf8_lossy(&output.stderr);
                return Err(Failure::failed(format!(
                    "shellSandbox is enabled, and does not work here: {}",
                    stderr.trim()
                )));
            }
        }
        Ok(())
    }
}

/// The policy of the shell in users' runtimes. Each path is as they see it: `private` is OpenCode's
/// own folder, `shared` holds git's configuration, and `path` is the commands' `PATH`.
pub(crate) fn runtime_policy(
    private: &Path,
    shared: &Path,
    read: &[PathBuf],
    path: &str,
) -> Result<Vec<u8>> {
    serde_json::to_vec(&Policy::of_runtime(private, shared, read, path))
        .doing("encode the shell's policy")
}

fn quoted_path(path: &Path) -> String {
    shell_word(&path.to_string_lossy()).into_owned()
}

/// Linux marks the path of a program that an upgrade has replaced.
pub(crate) fn own_path() -> Result<PathBuf> {
    let path = std::env::current_exe().doing("find this program")?;
    if let Some(original) = path
        .to_str()
        .and_then(|text| text.strip_suffix(" (deleted)"))
    {
        return Ok(PathBuf::from(original));
    }
    Ok(path)
}

/// The user's own git configuration is closed, since it may hold tokens, and commits need an
/// author.
async fn write_git_identity(file: &Path) {
    _ = std::fs::write(file, "");
    for key in ["user.name", "user.email"] {
        let found = tokio::process::Command::new("git")
            .args(["config", "--global", "--includes", key])
            .output()
            .await;
        let Ok(found) = found else {
            continue;
        };
        if !found.status.success() {
            continue;
        }
        let value = String::from_utf8_lossy(&found.stdout);
        _ = tokio::process::Command::new("git")
            .args(["config", "--file"])
            .arg(file)
            .args(["--", key, value.trim()])
            .output()
            .await;
    }
}

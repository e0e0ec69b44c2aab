//! Creates worktrees with the `git` command. While agents have the confined shell, no hook, filter
//! or remote command of the repository runs outside it.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use crate::checkouts::WITHOUT_HOOKS;
use crate::confine;
use crate::contract::worktrees::{Plan, Worktree};
use crate::failure::{Code, Doing, Failure, Result};
use crate::opencode::{data_folder, without_urls};
use crate::text::shorten;

/// Long enough for a checkout with its hook, or for a fetch.
const GIT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) struct Repository<'a> {
    pub(crate) directory: &'a Path,
    /// The confined shell, if agents have it. They can then write hooks, filters and remote
    /// commands into the repository, so nothing that would run those may run outside it.
    pub(crate) confined_shell: Option<&'a Path>,
}

impl Repository<'_> {
    pub(crate) async fn add_worktree(&self, plan: &Plan) -> Result<Worktree> {
        let start = plan.start_ref.as_deref().unwrap_or("HEAD");
        self.check_names(plan, start).await?;
        let path = self.worktrees_folder().await?.join(&plan.name);
        if path.symlink_metadata().is_ok() {
            return Err(Code::Conflict.because(format!("a worktree named {} exists", plan.name)));
        }
        if self
            .has_revision(&format!("refs/heads/{}", plan.branch))
            .await?
        {
            return Err(Code::Conflict.because(format!(
                "the branch {} exists; a worktree needs a new one",
                plan.branch
            )));
        }
        self.fetch_if_remote(start).await?;
        if !self.has_revision(&format!("{start}^{{commit}}")).await? {
            return Err(Failure::invalid(format!(
                "startRef \"{start}\" is no commit, branch or tag of this repository"
            )));
        }
        let track = if plan.set_upstream {
            "--track"
        } else {
            "--no-track"
        };
        let checkout = if self.confined_shell.is_some() {
            "--no-checkout"
        } else {
            "--checkout"
        };
        let words = [
            "worktree",
            "add",
            "--quiet",
            checkout,
            track,
            "-b",
            &plan.branch,
            "--",
        ]
        .map(OsStr::new);
        self.git(words.into_iter().chain([path.as_os_str(), start.as_ref()]))
            .await?
            .map_err(Failure::failed)?;

        let path = path.canonicalize().doing("find the new worktree")?;
        if let Some(shell) = self.confined_shell {
            let mut command = confine::command(shell, &path);
            run_git(command.args(["-c", "git reset --quiet --hard"]))
                .await?
                .map_err(Failure::failed)?;
        }
        let worktree = Repository {
            directory: &path,
            ..*self
        };
        let head = worktree
            .git(["rev-parse", "HEAD"])
            .await?
            .map_err(Failure::failed)?;
        Ok(Worktree {
            path: path.to_string_lossy().into_owned(),
            head,
        })
    }

    async fn check_names(&self, plan: &Plan, start: &str) -> Result<()> {
        let plain = plan
            .name
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c));
        if !plain || !(1..=100).contains(&plan.name.len()) || plan.name.starts_with(['.', '-']) {
            return Err(Failure::invalid(format!(
                "the worktree name {:?} must be up to 100 of A-Za-z0-9._-",
                shorten(&plan.name, 100)
            )));
        }
        if !is_safe_argument(&plan.branch) || !self.is_ref_name(&plan.branch).await? {
            return Err(Failure::invalid(format!(
                "branch {:?} is no name that git accepts",
                shorten(&plan.branch, 100)
            )));
        }
        if !is_safe_argument(start) {
            return Err(Failure::invalid(format!(
                "startRef {:?} is no name that git accepts",
                shorten(start, 100)
            )));
        }
        Ok(())
    }

    /// Where OpenCode and OpenChamber keep this repository's worktrees.
    async fn worktrees_folder(&self) -> Result<PathBuf> {
        let roots = self
            .git(["rev-list", "--max-parents=0", "HEAD"])
            .await?
            .map_err(|reason| {
                Failure::invalid(format!(
                    "a worktree needs a git repository with a commit in {}: {reason}",
                    self.directory.display()
                ))
            })?;
        let root_commit = roots.lines().min().unwrap_or_default();
        Ok(data_folder()?.join("worktree").join(root_commit))
    }

    async fn fetch_if_remote(&self, start: &str) -> Result<()> {
        let name = start
            .trim_start_matches("refs/")
            .trim_start_matches("remotes/");
        let remotes = self.git(["remote"]).await?.unwrap_or_default();
        let Some((remote, branch)) = name.split_once('/') else {
            return Ok(());
        };
        if !remotes.lines().any(|known| known == remote) {
            return Ok(());
        }
        // With a colon or a star it would be a refspec that writes other refs.
        if self.confined_shell.is_none() && branch != "HEAD" && self.is_ref_name(branch).await? {
            let refspec = format!("+refs/heads/{branch}:refs/remotes/{remote}/{branch}");
            let fetched = self
                .git(["fetch", "--quiet", "--", remote, &refspec])
                .await?;
            fetched
                .map_err(|reason| Failure::failed(format!("could not fetch {start}: {reason}")))?;
        }
        Ok(())
    }

    async fn is_ref_name(&self, branch: &str) -> Result<bool> {
        let name = format!("refs/heads/{branch}");
        Ok(self.git(["check-ref-format", &name]).await?.is_ok())
    }

    async fn has_revision(&self, revision: &str) -> Result<bool> {
        let arguments = [
            "rev-parse",
            "--quiet",
            "--verify",
            "--end-of-options",
            revision,
        ];
        Ok(self.git(arguments).await?.is_ok())
    }

    /// What git printed, or what it complained of.
    async fn git(
        &self,
        arguments: impl IntoIterator<Item = impl AsRef<OsStr>>,
    ) -> Result<Result<String, String>> {
        let mut git = tokio::process::Command::new("git");
        git.current_dir(self.directory)
            .env("GIT_TERMINAL_PROMPT", "0");
        if self.confined_shell.is_some() {
            // With no protocol allowed, a partial clone cannot start a fetch by itself.
            git.envs(WITHOUT_HOOKS).env("GIT_ALLOW_PROTOCOL", "none");
        }
        run_git(git.args(arguments)).await
    }
}

/// Whether git can be given the text as a name, without taking it for an option.
fn is_safe_argument(text: &str) -> bool {
    text.len() <= 255 && !text.starts_with('-') && !text.contains(char::is_control)
}

async fn run_git(command: &mut tokio::process::Command) -> Result<Result<String, String>> {
    command.stdin(Stdio::null()).kill_on_drop(true);
    let output = tokio::time::timeout(GIT_TIMEOUT, command.output())
        .await
        .map_err(|_| Code::Timeout.because("git did not finish in two minutes"))?
        .doing("run git")?;
    if output.status.success() {
        return Ok(Ok(trimmed_text(&output.stdout)));
    }
    let stderr = trimmed_text(&output.stderr);
    // A remote's URL may hold a password.
    Ok(Err(without_urls(&shorten(&stderr, 1000))))
}

fn trimmed_text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).trim().to_owned()
}

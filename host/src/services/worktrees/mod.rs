//! Creates, surveys and removes git worktrees. A new one that cannot be handed to its caller is
//! removed again, with its branch.

mod git;
mod start;
mod tidy;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use tokio::sync::{OwnedMutexGuard, oneshot};

pub(crate) use self::git::{Git, run as run_git};
use crate::base::contract::worktrees::{NewCheckout, Plan, Worktree};
use crate::base::failure::{Code, Doing, Failure, Reason, Result};
use crate::base::locks::NamedLocks;
use crate::base::text::shorten;
use crate::rules::checkouts;
use crate::services::confine;
use crate::services::opencode::data_folder;

/// Asks for the folder that all worktrees of a repository share.
const COMMON_FOLDER: [&str; 3] = ["rev-parse", "--path-format=absolute", "--git-common-dir"];

impl Git {
    /// With `project`, it fails unless the start has that folder too.
    ///
    /// # Cancel safety
    /// git is never stopped halfway. If the future is dropped, the worktree is made and removed.
    pub(crate) async fn add_worktree(
        self,
        plan: Plan,
        project: Option<PathBuf>,
        locks: &NamedLocks,
    ) -> Result<NewCheckout> {
        self.check_names(&plan).await?;
        let path = self.worktrees_folder().await?.join(&plan.name);
        let lock = self.lock_repository(locks).await?;
        let (sender, receiver) = oneshot::channel();
        tokio::spawn(async move {
            let made = self.make(&plan, &path, project.as_deref()).await;
            if let Err(Ok(_)) = sender.send(made) {
                self.remove(&path, &plan.branch).await;
            }
            drop(lock);
        });
        receiver.await.doing("make the worktree")?
    }

    /// Changes to one repository take turns, since git fails at its own locks and does not wait.
    async fn lock_repository(&self, locks: &NamedLocks) -> Result<OwnedMutexGuard<()>> {
        let folder = self.run(COMMON_FOLDER).await?.map_err(Failure::failed)?;
        Ok(locks.lock(folder).await)
    }

    async fn make(&self, plan: &Plan, path: &Path, project: Option<&Path>) -> Result<NewCheckout> {
        self.check_free(plan, path).await?;
        let start = plan.start_ref.as_deref().unwrap_or("HEAD");
        let start = self.resolve_start(start, plan.set_upstream).await?;
        // git still knows a worktree whose folder was deleted by hand.
        self.unregister(path).await;
        let made = self.check_out(plan, path, &start, project).await;
        if made.is_err() {
            self.remove(path, &plan.branch).await;
        }
        made
    }

    async fn check_free(&self, plan: &Plan, path: &Path) -> Result<()> {
        if tokio::fs::symlink_metadata(path).await.is_ok() {
            return Err(Code::Conflict.because(format!("a worktree named {} exists", plan.name)));
        }
        let branch = &plan.branch;
        if self.has_revision(&format!("refs/heads/{branch}")).await? {
            let cause = format!("the branch {branch} exists; a worktree needs a new one");
            return Err(Code::Conflict
                .because(cause)
                .with_reason(Reason::BranchTaken));
        }
        Ok(())
    }

    async fn check_out(
        &self,
        plan: &Plan,
        path: &Path,
        start: &str,
        project: Option<&Path>,
    ) -> Result<NewCheckout> {
        let track = if plan.set_upstream {
            "--track"
        } else {
            "--no-track"
        };
        let fill = if self.confined_shell.is_some() {
            "--no-checkout"
        } else {
            "--checkout"
        };
        let words = [
            "worktree",
            "add",
            "--quiet",
            fill,
            track,
            "-b",
            &plan.branch,
            "--",
        ];
        let arguments = words
            .map(OsStr::new)
            .into_iter()
            .chain([path.as_os_str(), start.as_ref()]);
        self.run(arguments).await?.map_err(not_made)?;

        let top = tokio::fs::canonicalize(path)
            .await
            .doing("find the new worktree")?;
        if let Some(shell) = &self.confined_shell {
            let mut command = confine::command(shell, &top);
            git::run(command.args(["-c", "git reset --quiet --hard"]))
                .await?
                .map_err(not_made)?;
        }
        let head = self
            .at(&top)
            .run(["rev-parse", "HEAD"])
            .await?
            .map_err(not_made)?;
        let directory = self.start_directory(&top, project).await?;
        Ok(NewCheckout {
            worktree: Worktree {
                path: top.to_string_lossy().into_owned(),
                head,
            },
            directory: directory.to_string_lossy().into_owned(),
        })
    }

    /// This directory's counterpart in the worktree, else that of the project's folder.
    async fn start_directory(&self, top: &Path, project: Option<&Path>) -> Result<PathBuf> {
        if let Some(same) = self.counterpart(top).await? {
            return Ok(same);
        }
        let Some(project) = project else {
            return Ok(top.to_owned());
        };
        self.at(project).counterpart(top).await?.ok_or_else(|| {
            Failure::invalid(format!(
                "the worktree's first commit has no folder for the project {}; \
                 commit that folder, or start from another ref",
                project.display()
            ))
        })
    }

    /// None if the worktree has no such directory.
    async fn counterpart(&self, top: &Path) -> Result<Option<PathBuf>> {
        // A bare repository, or a folder outside the repository, stands for the top.
        let within = self
            .run(["rev-parse", "--show-prefix"])
            .await?
            .unwrap_or_default();
        let real = checkouts::existing(&top.join(within).join(".")).await;
        Ok(real.filter(|real| real.starts_with(top)))
    }

    /// Takes back what [`Self::check_out`] did, however far it got.
    async fn remove(&self, path: &Path, branch: &str) {
        self.unregister(path).await;
        _ = self.delete_branch(branch).await;
    }

    /// False if git keeps it, as it does one that is checked out.
    async fn delete_branch(&self, branch: &str) -> Result<bool> {
        Ok(self
            .run(["branch", "--quiet", "-D", "--", branch])
            .await?
            .is_ok())
    }

    async fn unregister(&self, path: &Path) {
        let words = ["worktree", "remove", "--force", "--"].map(OsStr::new);
        _ = self.run(words.into_iter().chain([path.as_os_str()])).await;
    }

    fn at(&self, directory: &Path) -> Self {
        Self {
            directory: directory.to_owned(),
            ..self.clone()
        }
    }

    async fn check_names(&self, plan: &Plan) -> Result<()> {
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
        let branch = format!("refs/heads/{}", plan.branch);
        if !is_safe_argument(&plan.branch) || !self.is_ref_name(&branch).await? {
            return Err(Failure::invalid(format!(
                "branch {:?} is no name that git accepts",
                shorten(&plan.branch, 100)
            )));
        }
        if let Some(start) = &plan.start_ref
            && !is_safe_argument(start)
        {
            return Err(Failure::invalid(format!(
                "startRef {:?} is no name that git accepts",
                shorten(start, 100)
            )));
        }
        Ok(())
    }

    /// Where OpenCode and OpenChamber keep this repository's worktrees.
    async fn worktrees_folder(&self) -> Result<PathBuf> {
        let roots = self.run(["rev-list", "--max-parents=0", "HEAD"]).await?;
        let roots = roots.map_err(|reason| {
            Failure::invalid(format!(
                "a worktree needs a git repository with a commit in {}: {reason}",
                self.directory.display()
            ))
        })?;
        let root_commit = roots.lines().min().unwrap_or_default();
        Ok(data_folder()?.join("worktree").join(root_commit))
    }
}

fn not_made(complaint: String) -> Failure {
    Failure::failed(format!(
        "git or its post-checkout hook failed, so no worktree is made: {complaint}"
    ))
}

/// Whether git can be given the text as a name, without taking it for an option.
fn is_safe_argument(text: &str) -> bool {
    text.len() <= 255 && !text.starts_with('-') && !text.contains(char::is_control)
}

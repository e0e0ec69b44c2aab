//! `worktrees`: git worktrees of the scope's repository.

use std::sync::atomic::Ordering;

use super::{Answer, Call};
use crate::contract::worktrees::{Host, Plan, Worktree};
use crate::git::Repository;
use crate::policy::Right;

impl Host for Call {
    async fn create(&mut self, plan: Plan) -> Answer<Worktree> {
        self.require(Right::Worktrees)?;
        self.require_writable()?;
        // A worktree is for a session, so one that would be refused leaves none behind.
        self.admit_birth(false).await?;
        let confined = self.settings.shell_sandbox.enabled || self.services().shell_is_confined.load(Ordering::Relaxed);
        let worktree =
            Repository { directory: &self.place()?.directory, run_hooks: !confined }.add_worktree(&plan).await?;
        self.principal.own_directories.push(worktree.path.clone().into());
        Ok(worktree)
    }
}

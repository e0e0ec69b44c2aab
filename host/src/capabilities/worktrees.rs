//! `worktrees`: git worktrees of the scope's repository.

use std::sync::atomic::Ordering;

use super::{Answer, Call};
use crate::confine;
use crate::contract::worktrees::{Host, Plan, Worktree};
use crate::policy::Right;
use crate::worktrees::Repository;

impl Host for Call {
    async fn create(&mut self, plan: Plan) -> Answer<Worktree> {
        self.require(Right::Worktrees)?;
        self.require_writable()?;
        // A worktree is for a session, so one that would be refused leaves none behind.
        self.admit_birth(false).await?;
        let shell = self
            .services()
            .shell_is_confined
            .load(Ordering::Relaxed)
            .then(|| confine::shell_of(&self.services().home));
        let worktree = Repository {
            directory: &self.place()?.directory,
            confined_shell: shell.as_deref(),
        }
        .add_worktree(&plan)
        .await?;
        self.principal
            .own_directories
            .push(worktree.path.clone().into());
        Ok(worktree)
    }
}

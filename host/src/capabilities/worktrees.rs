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
        self.check_spawn_limit(false).await?;
        let services = self.services();
        let is_confined = services.shell_is_confined.load(Ordering::Relaxed);
        let shell = is_confined.then(|| confine::shell_of(&services.home));
        let repository = Repository {
            directory: &self.place()?.directory,
            confined_shell: shell.as_deref(),
        };
        let worktree = repository.add_worktree(&plan).await?;
        self.principal
            .own_directories
            .push(worktree.path.clone().into());
        Ok(worktree)
    }
}

//! `worktrees`: git worktrees of the scope's repository.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::{Answer, Call};
use crate::base::contract::worktrees::{Checkout, Host, Plan, Worktree};
use crate::base::failure::Result;
use crate::rules::policy::Right;
use crate::services::confine;
use crate::services::worktrees::Git;

impl Call {
    async fn add_worktree(&mut self, plan: Plan, project: Option<PathBuf>) -> Result<Checkout> {
        self.require(Right::Worktrees)?;
        self.require_writable()?;
        // A worktree is for a session, so one that would be refused leaves none behind.
        let services = &self.services;
        let caps = &self.settings.agent_sessions;
        self.trace.audited(
            services
                .gate
                .check_spawn(self.authority.mandate(), caps)
                .await,
        )?;
        let is_confined = services.shell_is_confined.load(Ordering::Relaxed);
        let git = Git {
            directory: self.place()?.directory.clone(),
            confined_shell: is_confined.then(|| confine::shell_of(&services.home)),
        };
        let checkout = git
            .add_worktree(plan, project, &services.repository_locks)
            .await?;
        let made = [&checkout.worktree.path, &checkout.directory];
        self.authority = self.authority.clone().working_in(made.map(PathBuf::from));
        Ok(checkout)
    }
}

impl Host for Call {
    async fn create(&mut self, plan: Plan) -> Answer<Worktree> {
        Ok(self.add_worktree(plan, None).await?.worktree)
    }

    async fn check_out(&mut self, plan: Plan) -> Answer<Checkout> {
        let place = self.place()?;
        let project = place.project.is_some().then(|| place.root.clone());
        Ok(self.add_worktree(plan, project).await?)
    }
}

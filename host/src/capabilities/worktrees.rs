//! `worktrees`: git worktrees of the scope's repository.

use std::path::PathBuf;
use std::sync::atomic::Ordering;

use super::{Answer, Call};
use crate::base::contract::worktrees::{Host, NewCheckout, Plan, Survey, Worktree};
use crate::base::failure::{Failure, Result};
use crate::rules::policy::Right;
use crate::services::confine;
use crate::services::worktrees::Git;

impl Call {
    /// In the scope's directory, if the component holds the right there.
    fn git(&self, right: Right) -> Result<Git> {
        self.require(right)?;
        if self.authority.user().is_some() {
            return Err(Failure::invalid("users have no worktrees")
                .with_fix("each of their sessions has a workspace of its own"));
        }
        let is_confined = self.services.shell_is_confined.load(Ordering::Relaxed);
        Ok(Git {
            directory: self.place()?.directory.clone(),
            confined_shell: is_confined.then(|| confine::shell_of(&self.services.home)),
        })
    }

    async fn add_worktree(&mut self, plan: Plan, project: Option<PathBuf>) -> Result<NewCheckout> {
        let git = self.git(Right::Worktrees)?;
        self.begin_change()?;
        // A worktree is for a session, so one that would be refused leaves none behind.
        let services = &self.services;
        let caps = &self.settings.agent_sessions;
        self.trace.audited(
            services
                .gate
                .check_spawn(self.authority.mandate(), caps)
                .await,
        )?;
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

    async fn check_out(&mut self, plan: Plan) -> Answer<NewCheckout> {
        let place = self.place()?;
        let project = place.project.is_some().then(|| place.root.clone());
        Ok(self.add_worktree(plan, project).await?)
    }

    async fn list_worktrees(&mut self) -> Answer<Vec<Survey>> {
        Ok(self.git(Right::Worktrees)?.survey_worktrees().await?)
    }

    async fn remove(
        &mut self,
        name: String,
        force: bool,
        branch_prefix: String,
    ) -> Answer<Option<String>> {
        self.begin_change()?;
        let git = self.git(Right::RemoveWorktrees)?;
        Ok(git
            .remove_worktree(
                &name,
                force,
                &branch_prefix,
                &self.services.repository_locks,
            )
            .await?)
    }

    async fn remove_merged_branches(&mut self, prefix: String, before: u64) -> Answer<Vec<String>> {
        self.begin_change()?;
        let git = self.git(Right::RemoveWorktrees)?;
        Ok(git
            .remove_merged_branches(&prefix, before, &self.services.repository_locks)
            .await?)
    }

    async fn latest_of(&mut self, branch: String) -> Answer<String> {
        Ok(self.git(Right::Worktrees)?.latest_of(&branch).await?)
    }
}

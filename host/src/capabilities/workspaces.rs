//! `workspaces`, and the workspace that `files` works in for a user.

use super::{Answer, Call};
use crate::base::contract::workspaces::{Host, Published};
use crate::base::failure::{Doing, Failure, Result};
use crate::rules::policy::Right;
use crate::services::files::Root;

impl Call {
    /// The scope's. Work that an agent began has that agent's own workspace, and no other.
    pub(super) async fn open_workspace(&self) -> Result<Root> {
        let Some((user_id, workspace)) = self.user_id().zip(self.place()?.workspace()) else {
            return Err(Failure::not_found(
                "a user's files are in a session's workspace, and this call names no session",
            ));
        };
        if let Some(agent) = self.authority.mandate().origin() {
            let own = self.services.store.user_session(agent).await?;
            if own.is_none_or(|own| own.workspace != workspace) {
                return Err(self.trace.deny(Failure::denied(
                    "an agent has only its own session's workspace",
                )));
            }
        }
        self.services
            .runtimes
            .require_here(self.authority.user())
            .await?;
        self.services.workspaces.open(user_id, workspace).await
    }
}

impl Host for Call {
    async fn publish(&mut self, id: String, name: String) -> Answer<Published> {
        let session = self.session(&id, Right::Publish).await?;
        let Some(kept) = session.users().cloned() else {
            return Err(Failure::invalid("only a user's session has a workspace").into());
        };
        let workspaces = self.services.workspaces.clone();
        // In a task of its own, so that a caller who hangs up leaves nothing half done in the project.
        let published = tokio::spawn(async move { workspaces.publish(&kept, &name).await });
        Ok(published.await.doing("publish the commits")??)
    }
}

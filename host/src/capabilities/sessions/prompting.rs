//! Sends a prompt. Its turn's authority is recorded before OpenCode hears of it.

use tokio::sync::OwnedMutexGuard;

use super::wait_in_task;
use crate::base::contract::lifecycle::Delivery;
use crate::base::contract::sessions::{Prompt, Session};
use crate::base::failure::{Code, Failure, Result};
use crate::capabilities::Call;
use crate::rules::checkouts;
use crate::rules::policy::{Right, Route};
use crate::services::gate::{OpenSession, TurnTerms};

fn is_prompt_id(id: &str) -> bool {
    let Some(rest) = id.strip_prefix("msg_") else {
        return false;
    };
    (1..=60).contains(&rest.len()) && rest.chars().all(|c| c.is_ascii_alphanumeric())
}

pub(in crate::capabilities) async fn check_directory_exists(session: &OpenSession) -> Result<()> {
    if session.users().is_none()
        && checkouts::existing(session.directory.as_ref())
            .await
            .is_none()
    {
        return Err(Code::Conflict.because(format!(
            "the directory of {}, {}, is gone",
            session.id, session.directory
        )));
    }
    Ok(())
}

impl Call {
    pub(in crate::capabilities) async fn send_prompt(
        &mut self,
        id: &str,
        prompt: &Prompt,
        delivery: Delivery,
        terms: TurnTerms,
    ) -> Result<String> {
        let session = self.session(id, Right::Write).await?;
        if !is_prompt_id(&prompt.id) {
            return Err(Failure::invalid(
                "a prompt's id must be msg_ and then up to 60 letters and digits",
            ));
        }
        check_directory_exists(&session).await?;
        self.check_command(Some(&session.directory), &prompt.content)
            .await?;

        self.check_restrictions(&session, prompt).await?;
        self.check_users_limits().await?;
        let mut place_in_queue = None;
        if delivery == Delivery::Queue && !self.opencode().await?.client.has_queue() {
            place_in_queue = Some(self.wait_until_free(&session).await?);
        }
        let services = &self.services;
        let opencode = self.runtime().await?;
        let _place = services.runtimes.place_for_turn(opencode, &session).await?;
        if session.overview().tokens > 0 && services.gate.changes_label(&session.id, &terms).await?
        {
            // What it has used so far does not belong under the new label.
            let sessions = opencode.with_descendants(&session.id.parse()?).await?;
            services.ledger.catch_up(opencode, &sessions).await?;
        }
        services
            .gate
            .record_turn(&self.authority, &session, &prompt.id, &terms)
            .await?;
        let sent = opencode
            .send(&session, prompt, delivery == Delivery::Steer)
            .await?;
        drop(place_in_queue);
        // A deletion that began meanwhile may have found the session quiet.
        if let Err(deleted) = services.gate.check_not_deleted(&session).await
            && deleted.code == Code::NotFound
        {
            opencode.abort(&session).await?;
            return Err(deleted);
        }

        self.announce_agents_prompt(session).await;
        Ok(sent)
    }

    /// A user whose budget or disk is used up begins no further turn.
    pub(super) async fn check_users_limits(&self) -> Result<()> {
        let Some(user) = self.authority.user() else {
            return Ok(());
        };
        self.services.relay.check_budget(user).await?;
        self.services.workspaces.check_room(&user.id, 0).await
    }

    /// Until the session's turn has ended, and those of the prompts that waited before this one.
    async fn wait_until_free(&self, session: &Session) -> Result<OwnedMutexGuard<()>> {
        if let Route::Agent(agent) = self.authority.route()
            && *self
                .services
                .gate
                .top_session(None, &agent.parse()?)
                .await?
                == session.id
        {
            return Err(Failure::invalid(
                "on OpenCode 1.x an agent cannot queue a prompt behind its own turn",
            ));
        }
        let place = self.services.prompt_queues.lock(session.id.clone()).await;
        let opencode = self.services.opencode.clone();
        let session = session.clone();
        wait_in_task(
            async move { opencode.wait_until_over(&session, false).await },
            u32::MAX,
        )
        .await?;
        Ok(place)
    }

    async fn announce_agents_prompt(&self, prompted: OpenSession) {
        if let Some(agent) = self.authority.mandate().origin()
            && let Some(invoker) = self.invoker.clone()
            && let Ok(agent) = agent.parse()
        {
            let top = self
                .services
                .gate
                .top_session(self.authority.user(), &agent)
                .await;
            let agent = top.unwrap_or(agent);
            // In a task of its own, as a nested call is.
            _ = tokio::spawn(invoker.announce_prompt(prompted, agent)).await;
        }
    }
}

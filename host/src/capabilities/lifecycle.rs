//! `lifecycle`: prompting with more say, renaming, archiving and deleting.

use super::forwarding::{Function, on_its_host};
use super::{Answer, Call};
use crate::base::contract::lifecycle::{Approval, Host, Terms};
use crate::base::contract::sessions::Prompt;
use crate::base::failure::{Failure, Result};
use crate::rules::policy::{Right, Route};
use crate::services::gate::TurnTerms;

/// It is stored with every model call.
const MAX_LABEL_BYTES: usize = 400;

impl Call {
    fn check_may_approve_round(&self) -> Result<()> {
        self.require(Right::Approve)?;
        if self.authority.user().is_none() {
            return Err(Failure::invalid(
                "a round can be approved in advance only in a user's session",
            )
            .with_fix("the operator's follow OpenCode's own permission rules"));
        }
        // The operator has written a hook's input.
        let is_hooks = matches!(self.authority.route(), Route::Hook(_));
        if !self.authority.is_person() && !is_hooks {
            return Err(self.trace.deny(Failure::denied(
                "only a person may approve a round in advance",
            )));
        }
        Ok(())
    }

    async fn note_change(&self, id: &str) -> Result<()> {
        let runtimes = &self.services.runtimes;
        runtimes
            .refresh_summary(self.runtime().await?, id, None)
            .await
            .map(drop)
    }
}

impl Host for Call {
    async fn send_with(&mut self, id: String, prompt: Prompt, terms: Terms) -> Answer<String> {
        on_its_host!(self, id, Function::SendWith(prompt, terms));
        let Terms {
            delivery,
            label,
            approval,
        } = terms;
        if label
            .as_ref()
            .is_some_and(|label| label.len() > MAX_LABEL_BYTES)
        {
            return Err(
                Failure::invalid(format!("a label has at most {MAX_LABEL_BYTES} bytes")).into(),
            );
        }
        let is_approved = approval == Approval::Always;
        if is_approved {
            self.check_may_approve_round()?;
        }
        let terms = TurnTerms {
            label: Some(label),
            is_approved,
        };
        let sent = self.send_prompt(&id, &prompt, delivery, terms).await;
        self.after_write(sent)
    }

    async fn rename(&mut self, id: String, title: String) -> Answer<()> {
        on_its_host!(self, id, Function::Rename(title));
        let session = self.session(&id, Right::Write).await?;
        self.sessions.remove(&session.id);
        let opencode = self.opencode().await?;
        opencode.client.rename(&session, &title).await?;
        Ok(self.note_change(&session.id).await?)
    }

    async fn set_archived(&mut self, id: String, archived: bool) -> Answer<()> {
        on_its_host!(self, id, Function::SetArchived(archived));
        let session = self.session(&id, Right::Write).await?;
        self.sessions.remove(&session.id);
        let opencode = self.opencode().await?;
        opencode.client.set_archived(&session, archived).await?;
        Ok(self.note_change(&session.id).await?)
    }

    async fn delete(&mut self, id: String) -> Answer<String> {
        on_its_host!(self, id, Function::Delete);
        self.require_somewhere(Right::Delete)?;
        self.begin_change()?;
        let services = self.services.clone();
        let opened = services
            .gate
            .open_to_delete(&self.authority, &id.parse()?, &self.settings)
            .await;
        let session = self.trace.audited(opened)?;
        self.require_in(Right::Delete, session.place().project_path())?;

        self.sessions.clear();
        services
            .gate
            .delete(&session, &services.ledger, &services.browsers)
            .await?;
        Ok(session.id.clone())
    }
}

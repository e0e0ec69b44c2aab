//! `lifecycle`: prompting with more say, renaming, archiving and deleting.

use super::{Answer, Call};
use crate::base::contract::lifecycle::{Delivery, Host};
use crate::base::contract::sessions::Prompt;
use crate::base::failure::Failure;
use crate::rules::policy::Right;

/// It is stored with every model call.
const MAX_LABEL_BYTES: usize = 400;

impl Host for Call {
    async fn send_with(
        &mut self,
        id: String,
        prompt: Prompt,
        delivery: Delivery,
        label: Option<String>,
    ) -> Answer<String> {
        if label
            .as_ref()
            .is_some_and(|label| label.len() > MAX_LABEL_BYTES)
        {
            return Err(
                Failure::invalid(format!("a label has at most {MAX_LABEL_BYTES} bytes")).into(),
            );
        }
        let sent = self.send_prompt(&id, &prompt, delivery, Some(label)).await;
        self.after_write(sent)
    }

    async fn rename(&mut self, id: String, title: String) -> Answer<()> {
        let session = self.session(&id, Right::Write).await?;
        self.sessions.remove(&session.id);
        let opencode = self.services.opencode.connection().await?;
        Ok(opencode.client.rename(&session, &title).await?)
    }

    async fn set_archived(&mut self, id: String, archived: bool) -> Answer<()> {
        let session = self.session(&id, Right::Write).await?;
        self.sessions.remove(&session.id);
        let opencode = self.services.opencode.connection().await?;
        Ok(opencode.client.set_archived(&session, archived).await?)
    }

    async fn delete(&mut self, id: String) -> Answer<String> {
        self.require_somewhere(Right::Delete)?;
        self.require_writable()?;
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
            .delete(&session, &services.ledger, &services.browser)
            .await?;
        Ok(session.id.clone())
    }
}

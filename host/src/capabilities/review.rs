//! `review`: what sessions did, and what they cost.

use super::forwarding::{Function, on_its_host};
use super::sessions::check_directory_exists;
use super::{Answer, Call};
use crate::base::contract::feeds::ToolCall;
use crate::base::contract::review::{Details, FileChange, Host, Spending};
use crate::base::contract::sessions::{Message, MessageQuery};
use crate::base::failure::Result;
use crate::rules::policy::Right;
use crate::services::opencode::{Overview, tool_bytes};
use crate::services::store::Spender;

impl Call {
    pub(super) async fn details_of(&mut self, id: String) -> Answer<Details> {
        if let Some(overview) = self.remote.overviews.get(&id) {
            return Ok(self.operators_details(&id, overview).await?);
        }
        on_its_host!(self, id, Function::Details);
        let session = self.session(&id, Right::Read).await?;
        let Some(kept) = session.users() else {
            return Ok(self
                .operators_details(&session.id, session.overview())
                .await?);
        };
        // It has no subagents, so its own cost is all.
        Ok(Details {
            selection: session.overview().selection.clone(),
            cost: session.overview().cost,
            started_by: kept.started_by.clone(),
        })
    }

    async fn operators_details(&self, id: &str, overview: &Overview) -> Result<Details> {
        let spender = Spender::Session(id.to_owned());
        let recorded = self.services.ledger.spending(spender, 0).await?;
        let recorded: f64 = recorded.iter().map(|spending| spending.cost).sum();
        Ok(Details {
            selection: overview.selection.clone(),
            // The ledger has nothing yet of a session that ran while no server did.
            cost: recorded.max(overview.cost),
            started_by: self.services.gate.starter_of(id).await?,
        })
    }

    /// The scope's project, else its directory, with the ledger up to date since that time.
    async fn scope_as_spender(&mut self, since: u64) -> Result<Spender> {
        self.require(Right::Read)?;
        let own = self.place()?.account();
        // A user's is brought up to date at the end of each turn.
        if self.authority.user().is_some() {
            return Ok(Spender::Place(own));
        }
        let mut within = Vec::new();
        for stored in self.services.opencode.updated_since(since).await? {
            if self
                .locate(stored.session.directory.as_ref())
                .await?
                .account()
                == own
            {
                within.push(stored);
            }
        }
        self.services
            .ledger
            .catch_up(&self.services.opencode, &within)
            .await?;
        Ok(Spender::Place(own))
    }
}

impl Host for Call {
    async fn get_details(&mut self, ids: Vec<String>) -> Answer<Vec<Details>> {
        let mut details = Vec::with_capacity(ids.len());
        for id in ids {
            details.push(self.details_of(id).await?);
        }
        Ok(details)
    }

    async fn messages_with_tools(
        &mut self,
        id: String,
        query: MessageQuery,
    ) -> Answer<Vec<(Message, Vec<ToolCall>)>> {
        on_its_host!(self, id, Function::MessagesWithTools(query));
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        let messages = opencode
            .client
            .messages(&session, &query, true, self.data_limit())
            .await?;
        let sizes = messages.iter().map(|(message, tools)| {
            message.text.len() + tools.iter().map(tool_bytes).sum::<usize>()
        });
        self.check_size(sizes.sum())?;
        Ok(messages)
    }

    async fn diff(&mut self, id: String) -> Answer<Vec<FileChange>> {
        on_its_host!(self, id, Function::Diff);
        let session = self.session(&id, Right::Read).await?;
        let opencode = self.opencode().await?;
        let changes = opencode.client.diff(&session).await;
        if changes.is_err() {
            // OpenCode 2 needs the directory, and does not say so.
            check_directory_exists(&session).await?;
        }
        let changes = changes?;
        self.check_size(changes.iter().map(|change| change.patch.len()).sum())?;
        Ok(changes)
    }

    async fn usage(&mut self, id: Option<String>, since: u64) -> Answer<Vec<Spending>> {
        let spender = match id {
            Some(id) => {
                on_its_host!(self, id, Function::Usage(since));
                let session = self.session(&id, Right::Read).await?;
                let opencode = self.runtime().await?;
                let sessions = opencode.with_descendants(&session.id.parse()?).await?;
                self.services.ledger.catch_up(opencode, &sessions).await?;
                Spender::Session(session.id.clone())
            }
            None => self.scope_as_spender(since).await?,
        };
        Ok(self.services.ledger.spending(spender, since).await?)
    }
}

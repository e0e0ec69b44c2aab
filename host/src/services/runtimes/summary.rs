//! The host's copy of what lists show of a user's session, so that listing starts no runtime.

use super::Runtimes;
use crate::base::contract::sessions::Turn;
use crate::base::failure::Result;
use crate::base::names::no_such;
use crate::services::opencode::{OpenCode, StoredSession};
use crate::services::store::{LastTurn, Summary};

impl Runtimes {
    /// Brings what lists show of a user's session up to date. It does nothing for the operator's.
    pub(crate) async fn refresh_summary(
        &self,
        opencode: &OpenCode,
        id: &str,
        last_turn: Option<LastTurn>,
    ) -> Result<Option<StoredSession>> {
        let Some(user) = opencode.user() else {
            return Ok(None);
        };
        let kept = self.parts.store.session_owned_by(&user.id, id).await?;
        let kept = kept.ok_or_else(|| no_such("session", id))?;
        let stored = opencode
            .connection()
            .await?
            .client
            .get(&id.parse()?)
            .await?;
        let summary = summary_of(&stored, last_turn.unwrap_or(kept.summary.last_turn));
        self.parts.store.set_summary(id, summary).await?;
        Ok(Some(stored))
    }
}

pub(crate) fn summary_of(
    StoredSession {
        session, overview, ..
    }: &StoredSession,
    last_turn: LastTurn,
) -> Summary {
    let selection = overview.selection.clone();
    Summary {
        title: session.title.clone(),
        created_at: session.created_at,
        updated_at: session.updated_at,
        archived_at: session.archived_at,
        model: selection.model.map(|model| (model.provider, model.model)),
        agent: selection.agent,
        cost: overview.cost,
        tokens: overview.tokens,
        last_turn,
    }
}

pub(super) fn last_turn_of(turn: Turn) -> LastTurn {
    match turn {
        Turn::Absent => LastTurn::None,
        Turn::Succeeded => LastTurn::Succeeded,
        Turn::Failed(reason) => LastTurn::Failed(reason),
        Turn::Aborted => LastTurn::Aborted,
        Turn::Interrupted | Turn::Starting | Turn::Running | Turn::Waiting(_) => {
            LastTurn::Unfinished
        }
    }
}

impl From<LastTurn> for Turn {
    /// As it stands while the runtime is stopped.
    fn from(last: LastTurn) -> Self {
        match last {
            LastTurn::None => Self::Absent,
            LastTurn::Unfinished => Self::Interrupted,
            LastTurn::Succeeded => Self::Succeeded,
            LastTurn::Failed(reason) => Self::Failed(reason),
            LastTurn::Aborted => Self::Aborted,
        }
    }
}

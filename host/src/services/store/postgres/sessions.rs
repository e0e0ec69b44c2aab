//! The hosts' record of each session, as JSON by the session's id.

use async_trait::async_trait;

use super::Postgres;
use crate::base::failure::Result;
use crate::services::store::{SessionRecord, SessionStore, from_json, to_json};

const RECORD: &str = "SELECT record FROM sessions WHERE id = $1";

#[async_trait]
impl SessionStore for Postgres {
    async fn session(&self, id: &str) -> Result<Option<SessionRecord>> {
        let json: Option<String> = self.value(RECORD, &[&id]).await?;
        json.as_deref().map(from_json).transpose()
    }

    async fn replace_session(
        &self,
        id: &str,
        expected: Option<SessionRecord>,
        record: SessionRecord,
    ) -> Result<bool> {
        let json = to_json(&record)?;
        let Some(expected) = expected else {
            let insert = "INSERT INTO sessions VALUES ($1, $2) ON CONFLICT DO NOTHING RETURNING id";
            return self.finds(insert, &[&id, &json]).await;
        };
        // An older release may have written the same record with other text.
        let stored: Option<String> = self.value(RECORD, &[&id]).await?;
        if stored.as_deref().map(from_json).transpose()? != Some(expected) {
            return Ok(false);
        }
        let replace = "UPDATE sessions SET record = $2 WHERE id = $1 AND record = $3 RETURNING id";
        self.finds(replace, &[&id, &json, &stored]).await
    }

    async fn recorded_sessions(&self) -> Result<Vec<String>> {
        let query = "SELECT id FROM sessions WHERE NOT EXISTS (SELECT FROM user_sessions WHERE id = sessions.id)";
        self.values(query, &[]).await
    }

    async fn forget_session(&self, id: &str) -> Result<()> {
        let forget = "WITH record AS (DELETE FROM sessions WHERE id = $1),
            of_user AS (DELETE FROM user_sessions WHERE id = $1)
            DELETE FROM deletions WHERE session = $1";
        self.execute(forget, &[&id]).await
    }

    async fn mark_deleted(&self, id: &str) -> Result<()> {
        self.execute(
            "INSERT INTO deletions VALUES ($1) ON CONFLICT DO NOTHING",
            &[&id],
        )
        .await
    }

    async fn marked_deleted(&self) -> Result<Vec<String>> {
        self.values("SELECT session FROM deletions", &[]).await
    }
}

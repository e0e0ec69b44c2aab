//! The host's record of each session, as JSON by the session's id.

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::{Sqlite, from_json, to_json};
use crate::base::failure::Result;
use crate::services::store::{SessionRecord, SessionStore};

#[async_trait]
impl SessionStore for Sqlite {
    async fn session(&self, id: &str) -> Result<Option<SessionRecord>> {
        let id = id.to_owned();
        self.read(move |database| record_of(database, &id)).await
    }

    async fn replace_session(
        &self,
        id: &str,
        expected: Option<SessionRecord>,
        record: SessionRecord,
    ) -> Result<bool> {
        let id = id.to_owned();
        self.write(move |database| {
            if record_of(database, &id)? != expected {
                return Ok(false);
            }
            database.execute(
                "REPLACE INTO sessions VALUES (?, ?)",
                [id, to_json(&record)?],
            )?;
            Ok(true)
        })
        .await
    }

    async fn recorded_sessions(&self) -> Result<Vec<String>> {
        self.read(|database| {
            let mut query =
                database.prepare("SELECT id FROM sessions EXCEPT SELECT id FROM user_sessions")?;
            let ids = query.query_map([], |row| row.get(0))?;
            Ok(ids.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn forget_session(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.write(|database| {
            database.execute("DELETE FROM sessions WHERE id = ?", [&id])?;
            database.execute("DELETE FROM user_sessions WHERE id = ?", [&id])?;
            database.execute("DELETE FROM deletions WHERE session = ?", [id])?;
            Ok(())
        })
        .await
    }

    async fn mark_deleted(&self, id: &str) -> Result<()> {
        let id = id.to_owned();
        self.write(|database| {
            database.execute("INSERT OR IGNORE INTO deletions VALUES (?)", [id])?;
            Ok(())
        })
        .await
    }

    async fn marked_deleted(&self) -> Result<Vec<String>> {
        self.read(|database| {
            let mut query = database.prepare_cached("SELECT session FROM deletions")?;
            let ids = query.query_map([], |row| row.get(0))?;
            Ok(ids.collect::<Result<_, _>>()?)
        })
        .await
    }
}

fn record_of(database: &Connection, id: &str) -> Result<Option<SessionRecord>> {
    let mut query = database.prepare_cached("SELECT record FROM sessions WHERE id = ?")?;
    let json: Option<String> = query.query_row([id], |row| row.get(0)).optional()?;
    json.as_deref().map(from_json).transpose()
}

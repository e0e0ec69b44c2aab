//! Users' sessions, and the relay's records.

use async_trait::async_trait;
use rusqlite::{Connection, Params, params};

use super::{Sqlite, from_json, to_json};
use crate::base::failure::Result;
use crate::services::store::users::scope_column;
use crate::services::store::{Relayed, Summary, UserSession, UserSessionQuery, UserStore};

#[async_trait]
impl UserStore for Sqlite {
    async fn add_user_session(&self, session: UserSession) -> Result<()> {
        self.write(move |database| {
            database.execute(
                "INSERT INTO user_sessions VALUES (?, ?, ?, ?, ?, ?)",
                params![
                    session.id,
                    session.user.id,
                    scope_column(session.project.as_deref()),
                    session.summary.updated_at as i64,
                    session.summary.archived_at.is_some(),
                    to_json(&session)?
                ],
            )?;
            Ok(())
        })
        .await
    }

    async fn set_summary(&self, id: &str, summary: Summary) -> Result<()> {
        let id = id.to_owned();
        self.write_lazily(move |database| {
            let mut update = database.prepare_cached(
                "UPDATE user_sessions SET updated_at = ?, is_archived = ?, \
                 session = json_set(session, '$.summary', json(?)) WHERE id = ?",
            )?;
            let is_archived = summary.archived_at.is_some();
            update.execute((
                summary.updated_at as i64,
                is_archived,
                to_json(&summary)?,
                id,
            ))?;
            Ok(())
        })
        .await
    }

    async fn user_session(&self, id: &str) -> Result<Option<UserSession>> {
        let id = id.to_owned();
        self.read(|database| Ok(sessions_where(database, "id = ?", [id])?.pop()))
            .await
    }

    async fn user_sessions_starting(&self, user_id: &str, start: &str) -> Result<Vec<UserSession>> {
        let wanted = [
            start.to_owned(),
            format!("{start}{}", char::MAX),
            user_id.to_owned(),
        ];
        // The plus has SQLite search by the id.
        let condition = "id >= ? AND id < ? AND +user = ? LIMIT 3";
        self.read(|database| sessions_where(database, condition, wanted))
            .await
    }

    async fn user_sessions(&self, query: UserSessionQuery) -> Result<Vec<UserSession>> {
        let project = scope_column(query.project.as_deref());
        let wanted = (query.user_id, project, query.include_archived, query.limit);
        let condition = "user = ? AND project = ? AND is_archived <= ? \
                         AND id NOT IN (SELECT session FROM deletions) \
                         ORDER BY updated_at DESC LIMIT ?";
        self.read(|database| sessions_where(database, condition, wanted))
            .await
    }

    async fn add_relayed(&self, used: Relayed) -> Result<()> {
        self.write_lazily(move |database| {
            let mut insert = database.prepare_cached(
                "INSERT INTO relayed VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT DO UPDATE SET \
                 requests = requests + excluded.requests, input = input + excluded.input, \
                 output = output + excluded.output, cost = cost + excluded.cost",
            )?;
            insert.execute(params![
                used.user_id,
                used.day,
                used.model,
                used.requests as i64,
                used.input as i64,
                used.output as i64,
                used.cost
            ])?;
            Ok(())
        })
        .await
    }

    async fn relayed(&self, user_id: &str, first_day: &str) -> Result<Vec<Relayed>> {
        let wanted = [user_id.to_owned(), first_day.to_owned()];
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT * FROM relayed WHERE user = ? AND day >= ? ORDER BY day, model",
            )?;
            let rows = query.query_map(wanted, |row| {
                let count = |index| row.get(index).map(i64::unsigned_abs);
                Ok(Relayed {
                    user_id: row.get(0)?,
                    day: row.get(1)?,
                    model: row.get(2)?,
                    requests: count(3)?,
                    input: count(4)?,
                    output: count(5)?,
                    cost: row.get(6)?,
                })
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }
}

fn sessions_where(
    database: &Connection,
    condition: &'static str,
    wanted: impl Params,
) -> Result<Vec<UserSession>> {
    let mut query = database.prepare_cached(&format!(
        "SELECT session FROM user_sessions WHERE {condition}"
    ))?;
    let rows = query.query_map(wanted, |row| row.get::<_, String>(0))?;
    rows.map(|json| from_json(&json?)).collect()
}

/// Deletes the user, and every row that is theirs.
pub(super) fn purge(database: &Connection, id: &str) -> Result<()> {
    const STATEMENTS: [&str; 9] = [
        "DELETE FROM sessions WHERE id IN (SELECT id FROM user_sessions WHERE user = ?)",
        "DELETE FROM deletions WHERE session IN (SELECT id FROM user_sessions WHERE user = ?)",
        "DELETE FROM user_sessions WHERE user = ?",
        "DELETE FROM steps WHERE place LIKE 'user:' || ? || '%'",
        "DELETE FROM keys WHERE user = ?",
        "DELETE FROM wakeups WHERE user = ?",
        "DELETE FROM usage WHERE user = ?",
        "DELETE FROM relayed WHERE user = ?",
        "DELETE FROM users WHERE id = ?",
    ];
    for statement in STATEMENTS {
        database.execute(statement, [id])?;
    }
    Ok(())
}

//! Users' sessions, and the relay's records.

use async_trait::async_trait;

use super::connection::{Connection, Parameters};
use super::{Postgres, count, storable};
use crate::base::failure::Result;
use crate::services::store::users::scope_column;
use crate::services::store::{
    Relayed, Summary, UserSession, UserSessionQuery, UserStore, from_json, to_json,
};

#[async_trait]
impl UserStore for Postgres {
    async fn add_user_session(&self, session: UserSession) -> Result<()> {
        self.execute(
            "INSERT INTO user_sessions VALUES ($1, $2, $3, $4, $5, $6)",
            &[
                &session.id,
                &session.user.id,
                &scope_column(session.project.as_deref()),
                &(session.summary.updated_at as i64),
                &session.summary.archived_at.is_some(),
                &to_json(&session)?,
            ],
        )
        .await
    }

    async fn set_summary(&self, id: &str, summary: Summary) -> Result<()> {
        let update = "UPDATE user_sessions SET updated_at = $2, is_archived = $3, summary = $4 WHERE id = $1";
        let updated_at = summary.updated_at as i64;
        let is_archived = summary.archived_at.is_some();
        self.execute(
            update,
            &[&id, &updated_at, &is_archived, &to_json(&summary)?],
        )
        .await
    }

    async fn user_session(&self, id: &str) -> Result<Option<UserSession>> {
        Ok(self
            .sessions_where("id = $1", &[&storable(id)])
            .await?
            .pop())
    }

    async fn user_sessions_starting(&self, user_id: &str, start: &str) -> Result<Vec<UserSession>> {
        let start = storable(start);
        let end = format!("{start}{}", char::MAX);
        let condition = "id >= $1 AND id < $2 AND user_id = $3 LIMIT 3";
        self.sessions_where(condition, &[&start, &end, &user_id])
            .await
    }

    async fn user_sessions(&self, query: UserSessionQuery) -> Result<Vec<UserSession>> {
        let condition = "user_id = $1 AND project = $2 AND is_archived <= $3 \
                         AND id NOT IN (SELECT session FROM deletions) \
                         ORDER BY updated_at DESC LIMIT $4";
        let project = scope_column(query.project.as_deref());
        let limit = i64::from(query.limit);
        self.sessions_where(
            condition,
            &[&query.user_id, &project, &query.include_archived, &limit],
        )
        .await
    }

    async fn add_relayed(&self, used: Relayed) -> Result<()> {
        self.execute(
            "INSERT INTO relayed AS r VALUES ($1, $2, $3, $4, $5, $6, $7)
            ON CONFLICT (user_id, day, model) DO UPDATE
            SET requests = r.requests + $4, input = r.input + $5, output = r.output + $6, cost = r.cost + $7",
            &[
                &used.user_id,
                &used.day,
                &used.model,
                &(used.requests as i64),
                &(used.input as i64),
                &(used.output as i64),
                &used.cost,
            ],
        )
        .await
    }

    async fn relayed(&self, user_id: &str, first_day: &str) -> Result<Vec<Relayed>> {
        let query = "SELECT * FROM relayed WHERE user_id = $1 AND day >= $2 ORDER BY day, model";
        let rows = self.rows(query, &[&user_id, &first_day]).await?;
        let records = rows.iter().map(|row| {
            Ok(Relayed {
                user_id: row.try_get(0)?,
                day: row.try_get(1)?,
                model: row.try_get(2)?,
                requests: count(row, 3)?,
                input: count(row, 4)?,
                output: count(row, 5)?,
                cost: row.try_get(6)?,
            })
        });
        records.collect()
    }
}

impl Postgres {
    async fn sessions_where(
        &self,
        condition: &'static str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<UserSession>> {
        let query = format!("SELECT session, summary FROM user_sessions WHERE {condition}");
        let mut sessions = Vec::new();
        for row in self.rows(&query, parameters).await? {
            let mut session: UserSession = from_json(row.try_get(0)?)?;
            if let Some(summary) = row.try_get(1)? {
                session.summary = from_json(summary)?;
            }
            sessions.push(session);
        }
        Ok(sessions)
    }
}

pub(super) async fn forget_sessions(database: &mut Connection<'_>, id: &str) -> Result<()> {
    let forget = "WITH theirs AS (DELETE FROM user_sessions WHERE user_id = $1 RETURNING id),
        records AS (DELETE FROM sessions WHERE id IN (SELECT id FROM theirs))
        DELETE FROM deletions WHERE session IN (SELECT id FROM theirs)";
    database.execute(forget, &[&id]).await
}

/// Deletes the user, and every row that is theirs.
pub(super) async fn purge(database: &mut Connection<'_>, id: &str) -> Result<()> {
    const STATEMENTS: [&str; 6] = [
        "DELETE FROM steps WHERE starts_with(place, 'user:' || $1)",
        "DELETE FROM keys WHERE starts_with(space, 'user:' || $1)",
        "DELETE FROM wakeups WHERE user_id = $1",
        "DELETE FROM usage WHERE user_id = $1",
        "DELETE FROM relayed WHERE user_id = $1",
        "DELETE FROM users WHERE id = $1",
    ];
    forget_sessions(database, id).await?;
    for statement in STATEMENTS {
        database.execute(statement, &[&id]).await?;
    }
    Ok(())
}

//! One row for each model call.

use async_trait::async_trait;
use tokio_postgres::Row;

use super::{Postgres, count, storable};
use crate::base::contract::review::Tokens;
use crate::base::failure::Result;
use crate::services::store::{Spender, SpendingStore, Spent, StepRecord};

/// It returns the earlier record, if there is one.
const RECORD_STEP: &str = "WITH recorded AS (
        INSERT INTO steps VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13)
        ON CONFLICT (id) DO UPDATE
        SET input = $8, output = $9, reasoning = $10, cache_read = $11, cache_write = $12, cost = $13
    ) SELECT at, model, label, input, output, reasoning, cache_read, cache_write, cost FROM steps WHERE id = $1";

#[async_trait]
impl SpendingStore for Postgres {
    async fn record_steps(&self, steps: Vec<StepRecord>) -> Result<Vec<Spent>> {
        let mut transaction = self.pool.transaction().await?;
        transaction
            .execute("SET LOCAL synchronous_commit = off", &[])
            .await?;
        let mut added = Vec::new();
        for step in steps {
            let Spent { tokens, .. } = &step.spent;
            let earlier = transaction
                .rows(
                    RECORD_STEP,
                    &[
                        &step.id,
                        &step.session,
                        &step.top,
                        &step.place.to_string_lossy(),
                        &step.spent.label.as_deref().map(storable),
                        &storable(&step.spent.model),
                        &(step.spent.at as i64),
                        &(tokens.input as i64),
                        &(tokens.output as i64),
                        &(tokens.reasoning as i64),
                        &(tokens.cache_read as i64),
                        &(tokens.cache_write as i64),
                        &step.spent.cost,
                    ],
                )
                .await?;
            added.push(
                step.spent
                    .beyond(earlier.first().map(spent_from_row).transpose()?),
            );
        }
        transaction.commit().await?;
        Ok(added)
    }

    async fn recorded_tokens(&self, sessions: Vec<String>) -> Result<Vec<u64>> {
        let query = "SELECT (
                SELECT coalesce(sum(input + output + reasoning + cache_read + cache_write), 0)::bigint
                FROM steps WHERE session = wanted.id
            ) FROM unnest($1::text[]) WITH ORDINALITY AS wanted (id, number) ORDER BY number";
        let rows = self.rows(query, &[&sessions]).await?;
        rows.iter().map(|row| count(row, 0)).collect()
    }

    async fn spending(&self, spender: Spender, since: u64) -> Result<Vec<Spent>> {
        let (steps, wanted) = match spender {
            Spender::Session(id) => (
                "SELECT * FROM steps WHERE top = $1 UNION ALL SELECT * FROM steps WHERE session = $1 AND top <> $1",
                id,
            ),
            Spender::Place(path) => (
                "SELECT * FROM steps WHERE place = $1",
                path.to_string_lossy().into_owned(),
            ),
        };
        let query = format!(
            "SELECT min(at), model, label, sum(input)::bigint, sum(output)::bigint, sum(reasoning)::bigint,
                sum(cache_read)::bigint, sum(cache_write)::bigint, sum(cost)
            FROM ({steps}) steps WHERE at >= $2 GROUP BY at / 900000, model, label"
        );
        let rows = self.rows(&query, &[&wanted, &(since as i64)]).await?;
        rows.iter().map(spent_from_row).collect()
    }
}

fn spent_from_row(row: &Row) -> Result<Spent> {
    Ok(Spent {
        at: count(row, 0)?,
        model: row.try_get(1)?,
        label: row.try_get(2)?,
        tokens: Tokens {
            input: count(row, 3)?,
            output: count(row, 4)?,
            reasoning: count(row, 5)?,
            cache_read: count(row, 6)?,
            cache_write: count(row, 7)?,
        },
        cost: row.try_get(8)?,
    })
}

//! One row for each model call.

use async_trait::async_trait;
use rusqlite::{OptionalExtension, Row, params};

use super::Sqlite;
use crate::base::contract::review::Tokens;
use crate::base::failure::Result;
use crate::services::store::{Spender, SpendingStore, Spent, StepRecord};

const INSERT: &str = "INSERT INTO steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)
    ON CONFLICT DO UPDATE SET input = excluded.input, output = excluded.output,
        reasoning = excluded.reasoning, cache_read = excluded.cache_read,
        cache_write = excluded.cache_write, cost = excluded.cost";
const SELECT_STEP: &str =
    "SELECT at, model, label, input, output, reasoning, cache_read, cache_write, cost
    FROM steps WHERE id = ?";

#[async_trait]
impl SpendingStore for Sqlite {
    async fn record_steps(&self, steps: Vec<StepRecord>) -> Result<Vec<Spent>> {
        self.write_lazily(move |database| {
            let mut insert = database.prepare_cached(INSERT)?;
            let mut select = database.prepare_cached(SELECT_STEP)?;
            let mut added = Vec::new();
            for StepRecord {
                id,
                session,
                top,
                place,
                spent,
            } in steps
            {
                let earlier = select.query_row([&id], spent_from_row).optional()?;
                let tokens = spent.tokens;
                insert.execute(params![
                    id,
                    session,
                    top,
                    place.to_string_lossy(),
                    spent.label,
                    spent.model,
                    spent.at as i64,
                    tokens.input as i64,
                    tokens.output as i64,
                    tokens.reasoning as i64,
                    tokens.cache_read as i64,
                    tokens.cache_write as i64,
                    spent.cost
                ])?;
                added.push(spent.beyond(earlier));
            }
            Ok(added)
        })
        .await
    }

    async fn recorded_tokens(&self, sessions: Vec<String>) -> Result<Vec<u64>> {
        self.read(move |database| {
            let mut query = database.prepare_cached(
                "SELECT coalesce(sum(input + output + reasoning + cache_read + cache_write), 0)
                 FROM steps WHERE session = ?",
            )?;
            let sums = sessions
                .iter()
                .map(|id| Ok(query.query_row([id], |row| count(row, 0))?));
            sums.collect()
        })
        .await
    }

    async fn spending(&self, spender: Spender, since: u64) -> Result<Vec<Spent>> {
        let (condition, wanted) = match spender {
            Spender::Session(id) => ("(top = ?1 OR session = ?1)", id),
            Spender::Place(path) => ("place = ?1", path.to_string_lossy().into_owned()),
        };
        self.read(move |database| {
            let mut query = database.prepare_cached(&format!(
                "SELECT min(at), model, label, sum(input), sum(output), sum(reasoning),
                    sum(cache_read), sum(cache_write), sum(cost)
                 FROM steps WHERE {condition} AND at >= ?2 GROUP BY at / 900000, model, label"
            ))?;
            let rows = query.query_map((wanted, since as i64), spent_from_row)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }
}

fn count(row: &Row<'_>, index: usize) -> rusqlite::Result<u64> {
    Ok(row.get::<_, i64>(index)?.unsigned_abs())
}

fn spent_from_row(row: &Row<'_>) -> rusqlite::Result<Spent> {
    Ok(Spent {
        at: count(row, 0)?,
        model: row.get(1)?,
        label: row.get(2)?,
        tokens: Tokens {
            input: count(row, 3)?,
            output: count(row, 4)?,
            reasoning: count(row, 5)?,
            cache_read: count(row, 6)?,
            cache_write: count(row, 7)?,
        },
        cost: row.get(8)?,
    })
}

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
                added.push(beyond(spent, earlier));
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

/// What a step has used beyond its earlier record.
fn beyond(spent: Spent, earlier: Option<Spent>) -> Spent {
    let Some(earlier) = earlier else {
        return spent;
    };
    let now = spent.tokens;
    let before = earlier.tokens;
    Spent {
        tokens: Tokens {
            input: now.input.saturating_sub(before.input),
            output: now.output.saturating_sub(before.output),
            reasoning: now.reasoning.saturating_sub(before.reasoning),
            cache_read: now.cache_read.saturating_sub(before.cache_read),
            cache_write: now.cache_write.saturating_sub(before.cache_write),
        },
        cost: (spent.cost - earlier.cost).max(0.0),
        ..spent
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

#[cfg(test)]
mod tests {
    use super::*;

    fn step(output: u64) -> StepRecord {
        let tokens = Tokens {
            input: 100,
            output,
            reasoning: 0,
            cache_read: 0,
            cache_write: 0,
        };
        StepRecord {
            id: "step".to_owned(),
            session: "session".to_owned(),
            top: "session".to_owned(),
            place: "/app".into(),
            spent: Spent {
                at: 1,
                model: "team/chat".to_owned(),
                label: None,
                tokens,
                cost: output as f64,
            },
        }
    }

    #[tokio::test]
    async fn a_step_that_is_read_again_adds_only_what_is_new() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("chamberlain.db");
        let store = crate::services::store::open(&path).await.unwrap();
        for (output, expected) in [(4, (100, 4, 4.0)), (4, (0, 0, 0.0)), (9, (0, 5, 5.0))] {
            let added = store.record_steps(vec![step(output)]).await.unwrap();
            let Spent { tokens, cost, .. } = &added[0];
            assert_eq!((tokens.input, tokens.output, *cost), expected);
        }
    }
}

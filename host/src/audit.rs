//! The record of calls, denials and grant changes. It holds no input and no result.
//!
//! It has its own database, written in batches, so that a call never waits for it. A crash loses
//! the last fraction of a second.

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, params};
use serde::Serialize;

use crate::clock;
use crate::failure::Result;
use crate::store::open_database;

/// For each kind apart, so that a flood of calls cannot push out a change of grants.
const MAX_ENTRIES_PER_KIND: i64 = 100_000;
/// Bounds the queue's memory. More entries are dropped, so that a call never waits.
const MAX_QUEUED: usize = 50_000;
/// About as much of the record as a crash can lose.
pub(crate) const FLUSH_EVERY: Duration = Duration::from_millis(200);

const MIGRATIONS: [&str; 1] = ["CREATE TABLE entries (
    kind TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, call_id TEXT NOT NULL, \
    who TEXT NOT NULL,
    action TEXT NOT NULL, digest TEXT NOT NULL, outcome TEXT NOT NULL, \
    duration_us INTEGER NOT NULL,
    PRIMARY KEY (kind, number)
) STRICT, WITHOUT ROWID"];

#[derive(Clone, Copy, PartialEq, Default, Serialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    Call,
    Denial,
    Change,
}

const KINDS: [(Kind, &str); 3] = [
    (Kind::Call, "call"),
    (Kind::Denial, "denial"),
    (Kind::Change, "change"),
];

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entry {
    pub(crate) kind: Kind,
    pub(crate) time: u64,
    pub(crate) call_id: String,
    pub(crate) who: String,
    /// For a change, the family or token that it is about.
    pub(crate) action: String,
    pub(crate) digest: String,
    /// `ok` or a failure's code; what was denied; or what changed.
    pub(crate) outcome: String,
    pub(crate) duration_us: i64,
}

#[derive(clap::Args, Default)]
pub(crate) struct Filter {
    /// Only this kind of entry
    #[arg(long)]
    kind: Option<Kind>,
    /// Only actions that start with this, such as `session.`
    #[arg(long)]
    action: Option<String>,
    /// Only callers that start with this: operator, agent, client or component
    #[arg(long)]
    who: Option<String>,
    /// Only this outcome: ok, or an error code
    #[arg(long)]
    outcome: Option<String>,
    /// Only the call with this id
    #[arg(long)]
    call: Option<String>,
}

/// How far a reader has come in each kind.
#[derive(Default)]
pub(crate) struct Position([i64; KINDS.len()]);

pub(crate) struct Audit {
    database: Mutex<Connection>,
    queue: Mutex<Vec<Entry>>,
}

impl Audit {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            database: Mutex::new(open_database(path, &MIGRATIONS, "NORMAL")?),
            queue: Mutex::default(),
        })
    }

    /// Queues the entry, with the current time.
    pub(crate) fn record(&self, entry: Entry) {
        let entry = Entry {
            time: clock::now(),
            ..entry
        };
        let mut queue = self.queue.lock();
        if queue.len() < MAX_QUEUED {
            queue.push(entry);
        }
    }

    pub(crate) fn has_queued(&self) -> bool {
        !self.queue.lock().is_empty()
    }

    /// Writes what is queued, and drops the oldest entries beyond the bound. This blocks.
    pub(crate) fn flush(&self) -> Result<()> {
        let mut database = self.database.lock();
        let entries = std::mem::take(&mut *self.queue.lock());
        let transaction =
            database.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
        for (kind, name) in KINDS {
            let mut number = last_number(&transaction, name)?;
            let mut insert = transaction
                .prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
            for entry in entries.iter().filter(|entry| entry.kind == kind) {
                number += 1;
                insert.execute(params![
                    name,
                    number,
                    entry.time as i64,
                    entry.call_id,
                    entry.who,
                    entry.action,
                    entry.digest,
                    entry.outcome,
                    entry.duration_us
                ])?;
            }
            transaction.execute(
                "DELETE FROM entries WHERE kind = ? AND number <= ?",
                params![name, number - MAX_ENTRIES_PER_KIND],
            )?;
        }
        Ok(transaction.commit()?)
    }

    /// The newest `limit` entries past `position`, oldest first. It moves `position` to the end.
    pub(crate) fn read(
        &self,
        filter: &Filter,
        since: u64,
        limit: usize,
        position: &mut Position,
    ) -> Result<Vec<Entry>> {
        let database = self.database.lock();
        let mut query = database.prepare_cached(
            "SELECT time, call_id, who, action, digest, outcome, duration_us FROM entries
             WHERE kind = ?1 AND number > ?2 AND number <= ?3 AND time >= ?4
               AND (?5 IS NULL OR instr(action, ?5) = 1) AND (?6 IS NULL OR instr(who, ?6) = 1)
               AND (?7 IS NULL OR outcome = ?7) AND (?8 IS NULL OR call_id = ?8)
             ORDER BY number DESC",
        )?;
        let mut entries = Vec::new();
        for (kind, name) in KINDS {
            if filter.kind.is_some_and(|wanted| wanted != kind) {
                continue;
            }
            let last = last_number(&database, name)?;
            let seen = std::mem::replace(&mut position.0[kind as usize], last);
            let parameters = params![
                name,
                seen,
                last,
                since as i64,
                filter.action,
                filter.who,
                filter.outcome,
                filter.call
            ];
            let rows = query.query_map(parameters, |row| entry_from_row(kind, row))?;
            for entry in rows.take(limit) {
                entries.push(entry?);
            }
        }
        entries.reverse();
        entries.sort_by_key(|entry| entry.time);
        Ok(entries.split_off(entries.len().saturating_sub(limit)))
    }
}

fn entry_from_row(kind: Kind, row: &rusqlite::Row<'_>) -> rusqlite::Result<Entry> {
    let time: i64 = row.get(0)?;
    Ok(Entry {
        kind,
        time: time as u64,
        call_id: row.get(1)?,
        who: row.get(2)?,
        action: row.get(3)?,
        digest: row.get(4)?,
        outcome: row.get(5)?,
        duration_us: row.get(6)?,
    })
}

fn last_number(database: &Connection, kind: &str) -> Result<i64> {
    let mut query = database.prepare_cached("SELECT max(number) FROM entries WHERE kind = ?")?;
    let last: Option<i64> = query.query_row([kind], |row| row.get(0))?;
    Ok(last.unwrap_or(0))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn calls_are_bounded_and_push_out_no_change() {
        let audit = Audit::open(Path::new(":memory:")).unwrap();
        audit.record(Entry {
            kind: Kind::Change,
            ..Entry::default()
        });
        for _ in 0..3 {
            (0..40_000).for_each(|_| audit.record(Entry::default()));
            audit.flush().unwrap();
        }
        let mut position = Position::default();
        let entries = audit
            .read(&Filter::default(), 0, usize::MAX, &mut position)
            .unwrap();
        assert_eq!(entries.len(), MAX_ENTRIES_PER_KIND as usize + 1);
        assert!(entries[0].kind == Kind::Change);
        let later = audit
            .read(&Filter::default(), 0, usize::MAX, &mut position)
            .unwrap();
        assert!(later.is_empty());
    }
}

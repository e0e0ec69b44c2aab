//! The record of calls, denials and grant changes. It holds no input and no result.
//!
//! It has its own database, written in batches, so that a call never waits for it. A crash loses
//! the last fraction of a second. Entries that cannot be written are kept for the next try, and
//! any that are lost all the same leave a mark.

mod backlog;
mod entry;
mod refusals;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior, params};

use self::backlog::Backlog;
use self::entry::KINDS;
pub(crate) use self::entry::{Attribution, Cursor, Entry, Filter, Kind};
use self::refusals::Refusals;
use crate::base::clock;
use crate::base::failure::{Result, blocking};
use crate::services::store::Schema;

/// For each kind apart, so that a flood of calls cannot push out a change of grants.
const MAX_ENTRIES_PER_KIND: i64 = 100_000;
/// About as much of the record as a crash can lose.
pub(crate) const FLUSH_INTERVAL: Duration = Duration::from_millis(200);

const SCHEMA: Schema = Schema {
    migrations: &[SCHEMA_1, SCHEMA_2],
    synchronous: "NORMAL",
    repair: "move it away; a new audit then begins, and nothing else is lost",
};

const SCHEMA_1: &str = "CREATE TABLE entries (
    kind TEXT NOT NULL, number INTEGER NOT NULL, time INTEGER NOT NULL, call_id TEXT NOT NULL, \
    who TEXT NOT NULL,
    action TEXT NOT NULL, digest TEXT NOT NULL, outcome TEXT NOT NULL, \
    duration_us INTEGER NOT NULL,
    PRIMARY KEY (kind, number)
) STRICT, WITHOUT ROWID";
const SCHEMA_2: &str = "
    ALTER TABLE entries ADD COLUMN actor TEXT NOT NULL DEFAULT '';
    ALTER TABLE entries ADD COLUMN actor_id TEXT NOT NULL DEFAULT '';
    ALTER TABLE entries ADD COLUMN route TEXT NOT NULL DEFAULT '';";

pub(crate) struct Audit {
    database: Mutex<Connection>,
    backlog: Backlog,
    refusals: Mutex<Option<Refusals>>,
}

impl Audit {
    pub(crate) async fn open(path: &Path) -> Result<Arc<Self>> {
        let path = path.to_owned();
        blocking(move || Self::open_blocking(&path))
            .await
            .map(Arc::new)
    }

    fn open_blocking(path: &Path) -> Result<Self> {
        Ok(Self {
            database: Mutex::new(SCHEMA.open(path)?),
            backlog: Backlog::new(path.with_extension("pending")),
            refusals: Mutex::default(),
        })
    }

    pub(crate) fn check_integrity(path: &Path) -> Result<()> {
        SCHEMA.check_integrity(path)
    }

    /// Queues the entry, with the current time.
    pub(crate) fn record(&self, entry: Entry) {
        self.backlog.push(Entry {
            time: clock::now(),
            ..entry
        });
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.backlog.has_queued()
    }

    /// Writes what is queued or was set aside. After a failure, all of it is still queued.
    /// This blocks.
    pub(crate) fn flush(&self) -> Result<()> {
        if !self.has_queued() && !self.backlog.has_set_aside() {
            return Ok(());
        }
        let mut database = self.database.lock();
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Under the database's lock, so that no two processes take the same files.
        let entries = self.backlog.take();
        let written = insert(transaction, &entries);
        if written.is_err() {
            self.backlog.put_back(entries);
        }
        written
    }

    /// For a process that is about to end. What it cannot write waits in a file for the next flush.
    pub(crate) fn flush_or_set_aside(&self) -> Result<()> {
        self.flush().or_else(|_| self.backlog.set_aside())
    }

    /// The newest `limit` entries past `cursor`, oldest first. It moves `cursor` to the end.
    /// This blocks.
    pub(crate) fn read(
        &self,
        filter: &Filter,
        since: u64,
        limit: usize,
        cursor: &mut Cursor,
    ) -> Result<Vec<Entry>> {
        let database = self.database.lock();
        let mut query = database.prepare_cached(
            "SELECT time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route
             FROM entries
             WHERE kind = ?1 AND number > ?2 AND number <= ?3 AND time >= ?4
               AND (?5 IS NULL OR instr(action, ?5) = 1) AND (?6 IS NULL OR instr(who, ?6) = 1)
               AND (?7 IS NULL OR outcome = ?7) AND (?8 IS NULL OR call_id = ?8)
               AND (?9 IS NULL OR actor = ?9) AND (?10 IS NULL OR instr(route, ?10) = 1)
             ORDER BY number DESC",
        )?;
        let mut entries = Vec::new();
        for (kind, name) in KINDS {
            if filter.kind.is_some_and(|wanted| wanted != kind) {
                continue;
            }
            let last = last_number(&database, name)?;
            let seen = std::mem::replace(&mut cursor.0[kind as usize], last);
            let parameters = params![
                name,
                seen,
                last,
                since as i64,
                filter.action,
                filter.who,
                filter.outcome,
                filter.call,
                filter.actor,
                filter.route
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

/// Also drops the oldest entries beyond the bound.
fn insert(transaction: Transaction<'_>, entries: &[Entry]) -> Result<()> {
    for (kind, name) in KINDS {
        let mut number = last_number(&transaction, name)?;
        let mut insert = transaction
            .prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for entry in entries.iter().filter(|entry| entry.kind == kind) {
            number += 1;
            insert.execute(params![
                name,
                number,
                entry.time as i64,
                entry.call_id,
                entry.by.who,
                entry.action,
                entry.digest,
                entry.outcome,
                entry.duration_us,
                entry.by.actor,
                entry.by.actor_id,
                entry.by.route
            ])?;
        }
        transaction.execute(
            "DELETE FROM entries WHERE kind = ? AND number <= ?",
            params![name, number - MAX_ENTRIES_PER_KIND],
        )?;
    }
    Ok(transaction.commit()?)
}

fn entry_from_row(kind: Kind, row: &rusqlite::Row<'_>) -> rusqlite::Result<Entry> {
    let time: i64 = row.get(0)?;
    Ok(Entry {
        kind,
        time: time as u64,
        call_id: row.get(1)?,
        by: Attribution {
            who: row.get(2)?,
            actor: row.get(7)?,
            actor_id: row.get(8)?,
            route: row.get(9)?,
        },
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
        let folder = tempfile::tempdir().unwrap();
        let audit = Audit::open_blocking(&folder.path().join("audit.db")).unwrap();
        audit.record(Entry {
            kind: Kind::Change,
            ..Entry::default()
        });
        for _ in 0..3 {
            (0..40_000).for_each(|_| audit.record(Entry::default()));
            audit.flush().unwrap();
        }
        let mut position = Cursor::default();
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

    #[test]
    fn entries_outlast_a_failed_flush_and_their_process_and_a_gap_is_marked() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("audit.db");
        let audit = Audit::open_blocking(&path).unwrap();
        audit
            .database
            .lock()
            .pragma_update(None, "max_page_count", 1)
            .unwrap();
        for _ in 0..backlog::MAX_QUEUED + 7 {
            audit.record(Entry::default());
        }
        assert!(audit.flush().is_err());
        audit.flush_or_set_aside().unwrap();

        let audit = Audit::open_blocking(&path).unwrap();
        audit.flush().unwrap();
        let entries = audit
            .read(&Filter::default(), 0, usize::MAX, &mut Cursor::default())
            .unwrap();
        assert_eq!(entries.len(), backlog::MAX_QUEUED + 1);
        let mark = entries
            .iter()
            .find(|entry| entry.kind == Kind::Change)
            .unwrap();
        assert!(
            mark.outcome.starts_with("7 entries were lost"),
            "{}",
            mark.outcome
        );
    }
}

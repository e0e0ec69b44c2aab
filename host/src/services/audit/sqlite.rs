//! The audit in a file of the home, apart from the store. Every call here blocks.

use std::path::Path;

use parking_lot::Mutex;
use rusqlite::{Connection, TransactionBehavior, params};

use super::{Attribution, Entry, Kind, MAX_ENTRIES_PER_KIND, Page, Wanted};
use crate::base::failure::Result;
use crate::services::store::Schema;

pub(super) const SCHEMA: Schema = Schema {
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

pub(super) struct AuditFile(pub(super) Mutex<Connection>);

impl AuditFile {
    pub(super) fn open(path: &Path) -> Result<Self> {
        Ok(Self(SCHEMA.open(path)?.into()))
    }

    /// Also drops the oldest entries beyond the bound.
    pub(super) fn append(&self, kind: Kind, entries: &[Entry]) -> Result<()> {
        let mut database = self.0.lock();
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let mut number = last_number(&transaction, kind.as_str())?;
        let mut insert = transaction
            .prepare_cached("INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)")?;
        for entry in entries {
            number += 1;
            insert.execute(params![
                kind.as_str(),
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
        drop(insert);
        transaction.execute(
            "DELETE FROM entries WHERE kind = ? AND number <= ?",
            params![kind.as_str(), number - MAX_ENTRIES_PER_KIND],
        )?;
        Ok(transaction.commit()?)
    }

    pub(super) fn newest(&self, wanted: &Wanted) -> Result<Page> {
        let Wanted { kind, filter, .. } = wanted;
        let database = self.0.lock();
        let mut query = database.prepare_cached(
            "SELECT time, call_id, who, action, digest, outcome, duration_us, actor, actor_id, route
             FROM entries
             WHERE kind = ?1 AND number > ?2 AND number <= ?3 AND time >= ?4
               AND (?5 IS NULL OR instr(action, ?5) = 1) AND (?6 IS NULL OR instr(who, ?6) = 1)
               AND (?7 IS NULL OR outcome = ?7) AND (?8 IS NULL OR call_id = ?8)
               AND (?9 IS NULL OR actor = ?9) AND (?10 IS NULL OR instr(route, ?10) = 1)
             ORDER BY number DESC",
        )?;
        let last = last_number(&database, kind.as_str())?;
        let parameters = params![
            kind.as_str(),
            wanted.after,
            last,
            wanted.since as i64,
            filter.action,
            filter.who,
            filter.outcome,
            filter.call,
            filter.actor,
            filter.route
        ];
        let rows = query.query_map(parameters, |row| entry_from_row(*kind, row))?;
        let entries = rows.take(wanted.limit).collect::<Result<_, _>>()?;
        Ok(Page { entries, last })
    }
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

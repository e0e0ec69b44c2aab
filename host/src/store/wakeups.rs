//! Calls that components have asked for, kept until they have succeeded.

use std::path::PathBuf;

use rusqlite::{Connection, params};
use serde::{Deserialize, Serialize};

use super::{Store, from_json, to_json};
use crate::failure::Result;
use crate::policy::ProjectLimit;

#[derive(Serialize, Deserialize)]
pub(crate) struct Wakeup {
    /// The earliest time. It is 0 for one that waits for a session.
    pub(crate) at: u64,
    pub(crate) session: Option<String>,
    /// The session being blocked fires it too.
    pub(crate) on_block: bool,
    pub(crate) action: String,
    pub(crate) input: serde_json::Value,
    pub(crate) context: WakeupContext,
}

/// What a wake-up keeps of the call that set it.
#[derive(Serialize, Deserialize)]
pub(crate) struct WakeupContext {
    pub(crate) directory: Option<PathBuf>,
    pub(crate) project: Option<PathBuf>,
    pub(crate) own_directories: Vec<PathBuf>,
    pub(crate) projects: ProjectLimit,
    pub(crate) origin: Option<String>,
}

/// A stored wake-up. Setting its name again makes one with another id.
pub(crate) struct Pending {
    pub(crate) id: i64,
    pub(crate) name: String,
    pub(crate) attempts: u32,
}

pub(super) fn set(database: &Connection, family: &str, name: &str, wakeup: &Wakeup) -> Result<()> {
    cancel(database, family, name)?;
    let due_at = i64::try_from(wakeup.at).unwrap_or(i64::MAX);
    let mut insert = database.prepare_cached(
        "INSERT INTO wakeups (family, name, due_at, watches_session, wakeup) \
         VALUES (?, ?, ?, ?, ?)",
    )?;
    insert.execute(params![
        family,
        name,
        due_at,
        wakeup.session.is_some(),
        to_json(wakeup)?
    ])?;
    Ok(())
}

pub(super) fn cancel(database: &Connection, family: &str, name: &str) -> Result<()> {
    database
        .prepare_cached("DELETE FROM wakeups WHERE family = ? AND name = ?")?
        .execute([family, name])?;
    Ok(())
}

fn pending_from_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Pending> {
    Ok(Pending {
        id: row.get(0)?,
        name: row.get(1)?,
        attempts: row.get(2)?,
    })
}

impl Store {
    /// The family's wake-ups of one kind whose time has come, the oldest first.
    pub(crate) fn due_wakeups(
        &self,
        family: &str,
        watching: bool,
        now: u64,
        limit: Option<u32>,
    ) -> Result<Vec<Pending>> {
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT id, name, attempts FROM wakeups \
                 WHERE family = ? AND watches_session = ? AND due_at <= ? \
                 ORDER BY due_at LIMIT ?",
            )?;
            // SQLite takes a negative limit as none.
            let limit = limit.map_or(-1, i64::from);
            let parameters = params![family, watching, now as i64, limit];
            let rows = query.query_map(parameters, pending_from_row)?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn next_wakeup_after(&self, family: &str, now: u64) -> Result<Option<u64>> {
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT min(due_at) FROM wakeups \
                 WHERE family = ? AND watches_session = 0 AND due_at > ?",
            )?;
            let next: Option<i64> =
                query.query_row(params![family, now as i64], |row| row.get(0))?;
            Ok(next.map(|at| at as u64))
        })
    }

    /// None if it was replaced or cancelled meanwhile.
    pub(crate) fn wakeup(&self, id: i64) -> Result<Option<Wakeup>> {
        self.read(|database| {
            let mut query = database.prepare_cached("SELECT wakeup FROM wakeups WHERE id = ?")?;
            let json = query
                .query_map([id], |row| row.get::<_, String>(0))?
                .next()
                .transpose()?;
            json.as_deref().map(from_json).transpose()
        })
    }

    pub(crate) fn finish_wakeup(&self, id: i64) -> Result<()> {
        self.write(|database| {
            database.execute("DELETE FROM wakeups WHERE id = ?", [id])?;
            Ok(())
        })
    }

    /// Makes a timed wake-up due by `now` at the latest. False if there is none of that name.
    pub(crate) fn advance_wakeup(&self, family: &str, name: &str, now: u64) -> Result<bool> {
        let update = "UPDATE wakeups SET due_at = min(due_at, ?) \
                      WHERE family = ? AND name = ? AND watches_session = 0";
        self.write(|database| Ok(database.execute(update, params![now as i64, family, name])? > 0))
    }

    pub(crate) fn postpone_wakeup(&self, id: i64, until: u64) -> Result<()> {
        let update = "UPDATE wakeups SET due_at = ?, attempts = attempts + 1 WHERE id = ?";
        self.write(|database| {
            database.execute(update, [until as i64, id])?;
            Ok(())
        })
    }
}

//! Which sessions agents created, and how far down.

use rusqlite::{OptionalExtension, params};

use super::Store;
use crate::failure::Result;

impl Store {
    /// The session's root and its depth below it, if an agent created it.
    pub(crate) fn lineage(&self, session: &str) -> Result<Option<(String, u32)>> {
        let query = "SELECT root, depth FROM lineage WHERE session = ?";
        self.read(|database| {
            Ok(database
                .query_row(query, [session], |row| row.try_into())
                .optional()?)
        })
    }

    pub(crate) fn record_lineage(&self, session: &str, root: &str, depth: u32) -> Result<()> {
        self.write(|database| {
            database.execute(
                "REPLACE INTO lineage VALUES (?, ?, ?)",
                params![session, root, depth],
            )?;
            Ok(())
        })
    }

    /// Every session that has a lineage.
    pub(crate) fn spawned_sessions(&self) -> Result<Vec<String>> {
        self.read(|database| {
            let mut query = database.prepare("SELECT session FROM lineage")?;
            let sessions = query.query_map([], |row| row.get(0))?;
            Ok(sessions.collect::<Result<_, _>>()?)
        })
    }

    pub(crate) fn forget_lineage(&self, session: &str) -> Result<()> {
        self.write(|database| {
            database.execute("DELETE FROM lineage WHERE session = ?", [session])?;
            Ok(())
        })
    }
}

//! Claims on work that must happen once. A lease holds exactly as long as its row is there.

use std::time::Duration;

use rusqlite::Connection;

use super::now;
use crate::base::failure::{Failure, Result};
use crate::services::store::Lease;

/// None while another holder's lease on that work has not expired.
pub(super) fn claim(
    database: &Connection,
    (family, name): (&str, &str),
    holder: &str,
    term: Duration,
) -> Result<Option<Lease>> {
    database
        .prepare_cached(
            "DELETE FROM leases WHERE family = ? AND name = ? AND (holder = ? OR expires_at <= ?)",
        )?
        .execute((family, name, holder, now()))?;
    let inserted = database
        .prepare_cached(
            "INSERT OR IGNORE INTO leases (family, name, holder, expires_at) VALUES (?, ?, ?, ?)",
        )?
        .execute((family, name, holder, expiry(term)))?;
    Ok((inserted > 0).then(|| Lease(database.last_insert_rowid())))
}

/// False if it is lost.
pub(super) fn renew(database: &Connection, lease: Lease, term: Duration) -> Result<bool> {
    let mut update = database.prepare_cached("UPDATE leases SET expires_at = ? WHERE fence = ?")?;
    Ok(update.execute((expiry(term), lease.0))? > 0)
}

/// False if it was lost.
pub(super) fn release(database: &Connection, lease: Lease) -> Result<bool> {
    let mut delete = database.prepare_cached("DELETE FROM leases WHERE fence = ?")?;
    Ok(delete.execute([lease.0])? > 0)
}

pub(super) fn require(database: &Connection, lease: Lease) -> Result<()> {
    let mut query = database.prepare_cached("SELECT 1 FROM leases WHERE fence = ?")?;
    if !query.exists([lease.0])? {
        return Err(Failure::unavailable(
            "another host has taken this work over",
        ));
    }
    Ok(())
}

fn expiry(term: Duration) -> i64 {
    now() + term.as_millis() as i64
}

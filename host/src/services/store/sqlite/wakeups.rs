//! Stored wake-ups. One is deleted only by a commit, or by the holder of its lease.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::{Sqlite, begin, commit_under, from_json, leases, now, to_json};
use crate::base::failure::Result;
use crate::rules::policy::Basis;
use crate::services::store::{
    Due, Lease, Pending, Settlement, Wakeup, WakeupId, WakeupStore, WritePermit,
};

/// SQLite takes a negative limit as none.
const NO_LIMIT: i64 = -1;

#[async_trait]
impl WakeupStore for Sqlite {
    async fn due_wakeups(&self, family: &str, holder: &str, max_timed: u32) -> Result<Due> {
        let family = family.to_owned();
        let holder = holder.to_owned();
        self.read(move |database| {
            let now = now();
            let mut query = database.prepare_cached(
                "SELECT id, name, attempts FROM wakeups \
                 WHERE family = ?1 AND watches_session = ?2 AND due_at <= ?3 AND name NOT IN \
                     (SELECT name FROM leases WHERE family = ?1 AND holder != ?4 AND expires_at > ?3) \
                 ORDER BY due_at LIMIT ?5",
            )?;
            let mut pending = Vec::new();
            for (watches_session, limit) in [(false, max_timed.into()), (true, NO_LIMIT)] {
                let wanted = (&family, watches_session, now, &holder, limit);
                for row in query.query_map(wanted, pending_from_row)? {
                    pending.push(row?);
                }
            }
            let next_in = next_after(database, &family, now)?;
            Ok(Due { pending, next_in })
        })
        .await
    }

    async fn wakeup(&self, id: WakeupId) -> Result<Option<Wakeup>> {
        self.read(move |database| {
            let mut query = database.prepare_cached("SELECT wakeup FROM wakeups WHERE id = ?")?;
            let json: Option<String> = query.query_row([id.0], |row| row.get(0)).optional()?;
            json.as_deref().map(from_json).transpose()
        })
        .await
    }

    async fn claim_wakeup(
        &self,
        id: WakeupId,
        holder: &str,
        term: Duration,
    ) -> Result<Option<Lease>> {
        let holder = holder.to_owned();
        self.write_lazily(move |database| {
            let due: Option<(String, String)> = database
                .prepare_cached("SELECT family, name FROM wakeups WHERE id = ? AND due_at <= ?")?
                .query_row([id.0, now()], |row| row.try_into())
                .optional()?;
            let Some((family, name)) = due else {
                return Ok(None);
            };
            leases::claim(database, (&family, &name), &holder, term)
        })
        .await
    }

    async fn renew(&self, lease: Lease, term: Duration) -> Result<bool> {
        self.write_lazily(move |database| leases::renew(database, lease, term))
            .await
    }

    async fn settle_wakeup(&self, id: WakeupId, lease: Lease, outcome: Settlement) -> Result<bool> {
        self.write(move |database| {
            if !leases::release(database, lease)? {
                return Ok(false);
            }
            match outcome {
                Settlement::Done => database.execute("DELETE FROM wakeups WHERE id = ?", [id.0])?,
                Settlement::RetryAfter(pause) => database.execute(
                    "UPDATE wakeups SET due_at = ?, attempts = attempts + 1 WHERE id = ?",
                    [now() + pause.as_millis() as i64, id.0],
                )?,
            };
            Ok(true)
        })
        .await
    }

    async fn advance_wakeup(
        &self,
        family: &str,
        name: &str,
        permit: Arc<WritePermit>,
    ) -> Result<bool> {
        let wanted = (now(), family.to_owned(), name.to_owned());
        self.with_writer(move |database| {
            let transaction = begin(database)?;
            let advanced = transaction.execute(
                "UPDATE wakeups SET due_at = min(due_at, ?) \
                 WHERE family = ? AND name = ? AND watches_session = 0",
                wanted,
            )?;
            commit_under(&permit, transaction)?;
            Ok(advanced > 0)
        })
        .await
    }

    async fn bases_of_wakeups(&self) -> Result<Vec<Basis>> {
        self.read(|database| {
            let mut query = database.prepare_cached(
                "SELECT DISTINCT basis.value FROM wakeups, json_each(rests_on) AS basis \
                 WHERE rests_on IS NOT NULL",
            )?;
            let bases = query.query_map([], |row| row.get::<_, String>(0))?;
            bases.map(|json| from_json(&json?)).collect()
        })
        .await
    }

    async fn advance_wakeups_of(&self, basis: &Basis) -> Result<()> {
        let wanted = (now(), basis.id.clone());
        self.write(|database| {
            database.execute(
                "UPDATE wakeups SET due_at = min(due_at, ?) WHERE rests_on IS NOT NULL \
                 AND ? IN (SELECT basis.value ->> 'id' FROM json_each(rests_on) AS basis)",
                wanted,
            )?;
            Ok(())
        })
        .await
    }
}

pub(super) fn set(
    database: &Connection,
    family: &str,
    user_id: &str,
    name: &str,
    wakeup: &Wakeup,
) -> Result<()> {
    cancel(database, family, name)?;
    let mut insert = database.prepare_cached(
        "INSERT INTO wakeups (family, user, name, due_at, watches_session, rests_on, wakeup) \
         VALUES (?, ?, ?, ?, ?, ?, ?)",
    )?;
    insert.execute((
        family,
        user_id,
        name,
        wakeup.due_at(),
        wakeup.session.is_some(),
        wakeup.bases_json()?,
        to_json(wakeup)?,
    ))?;
    Ok(())
}

pub(super) fn cancel(database: &Connection, family: &str, name: &str) -> Result<()> {
    database
        .prepare_cached("DELETE FROM wakeups WHERE family = ? AND name = ?")?
        .execute([family, name])?;
    Ok(())
}

fn next_after(database: &Connection, family: &str, now: i64) -> Result<Option<Duration>> {
    let mut query = database.prepare_cached(
        "SELECT min(due_at) FROM wakeups WHERE family = ? AND watches_session = 0 AND due_at > ?",
    )?;
    let next: Option<i64> = query.query_row((family, now), |row| row.get(0))?;
    Ok(next.map(|due_at| Duration::from_millis(due_at.abs_diff(now))))
}

fn pending_from_row(row: &rusqlite::Row<'_>) -> rusqlite::Result<Pending> {
    Ok(Pending {
        id: WakeupId(row.get(0)?),
        name: row.get(1)?,
        attempts: row.get(2)?,
    })
}

//! Stored deliveries. One is `running` only under a lease, and is `interrupted` once that has expired.

use std::time::Duration;

use async_trait::async_trait;
use rusqlite::{Connection, OptionalExtension};

use super::{Sqlite, from_json, leases, now};
use crate::base::failure::Result;
use crate::rules::hook::signature::Identity;
use crate::services::store::deliveries::{KEPT_BODIES, MAX_RUNNING_PER_HOOK, REMEMBERED_FOR};
use crate::services::store::{
    ClaimedDelivery, Delivery, DeliveryEnd, DeliveryStore, Lease, NewDelivery,
};

/// It stands where a wake-up's lease has its family, and is no family's name.
const LEASES: &str = ":deliveries";

#[async_trait]
impl DeliveryStore for Sqlite {
    async fn find_delivery(&self, hook_id: &str, identity: &Identity) -> Result<Option<i64>> {
        let hook_id = hook_id.to_owned();
        let identity = identity.clone();
        self.read(move |database| find(database, &hook_id, &identity))
            .await
    }

    async fn add_delivery(&self, new: NewDelivery) -> Result<Option<i64>> {
        self.write(move |database| {
            let mut insert = database.prepare_cached(
                "INSERT OR IGNORE INTO deliveries \
                 (hook, sender_id, digest, event, received_at, state, due_at, body, outcome) \
                 SELECT id, ?2, ?3, ?4, ?5, ?6, ?5, ?7, ?8 FROM hooks WHERE id = ?1",
            )?;
            let Identity { id, digest } = &new.identity;
            let row = (
                &new.hook_id,
                id,
                digest,
                &new.event,
                now(),
                new.state().as_str(),
                &new.body,
                &new.why_ignored,
            );
            let id = (insert.execute(row)? > 0).then(|| database.last_insert_rowid());
            prune(database, &new.hook_id)?;
            Ok(id)
        })
        .await
    }

    async fn count_queued_deliveries(&self, hook_id: &str) -> Result<u32> {
        let hook_id = hook_id.to_owned();
        self.read(move |database| {
            let query = "SELECT count(*) FROM deliveries WHERE state = 'queued' AND hook = ?";
            let mut query = database.prepare_cached(query)?;
            Ok(query.query_row([hook_id], |row| row.get(0))?)
        })
        .await
    }

    async fn claim_delivery(
        &self,
        holder: &str,
        term: Duration,
    ) -> Result<Option<ClaimedDelivery>> {
        // Mostly there is none, and a read does not wait for writers.
        if self.read(next_due).await?.is_none() {
            return Ok(None);
        }
        let holder = holder.to_owned();
        // Durably, so that no power cut makes a call that has begun look queued.
        self.write(move |database| {
            let Some(id) = next_due(database)? else {
                return Ok(None);
            };
            let Some(lease) = leases::claim(database, (LEASES, &id.to_string()), &holder, term)?
            else {
                return Ok(None);
            };
            let start =
                "UPDATE deliveries SET state = 'running', attempts = attempts + 1 WHERE id = ?";
            database.execute(start, [id])?;
            let query = "SELECT hooks.id, name, event, body, attempts FROM deliveries \
                         JOIN hooks ON hooks.id = deliveries.hook WHERE deliveries.id = ?";
            let (hook_id, hook_name, event, body, attempts) =
                database.query_row(query, [id], |row| row.try_into())?;
            Ok(Some(ClaimedDelivery {
                id,
                lease,
                hook_id,
                hook_name,
                event,
                body,
                attempts,
            }))
        })
        .await
    }

    async fn settle_delivery(&self, id: i64, lease: Lease, end: DeliveryEnd) -> Result<bool> {
        self.write(move |database| {
            if !leases::release(database, lease)? {
                return Ok(false);
            }
            let due_at = now() + end.retry_after.as_millis() as i64;
            database.execute(
                "UPDATE deliveries SET state = ?, outcome = ?, due_at = ? WHERE id = ?",
                (end.state.as_str(), &end.outcome, due_at, id),
            )?;
            Ok(true)
        })
        .await
    }

    async fn interrupt_abandoned_deliveries(&self) -> Result<usize> {
        if self.read(abandoned).await?.is_empty() {
            return Ok(0);
        }
        self.write(|database| {
            let ids = abandoned(database)?;
            for id in &ids {
                let end =
                    "UPDATE deliveries SET state = 'interrupted', outcome = NULL WHERE id = ?";
                database.execute(end, [id])?;
                let release = "DELETE FROM leases WHERE family = ? AND name = ?";
                database.execute(release, (LEASES, id.to_string()))?;
            }
            Ok(ids.len())
        })
        .await
    }

    async fn deliveries(&self, hook_id: &str, limit: u32) -> Result<Vec<Delivery>> {
        let wanted = (hook_id.to_owned(), limit);
        self.read(move |database| {
            let mut query = database.prepare_cached(
                "SELECT json_object('id', id, 'senderId', sender_id, 'event', event, \
                     'receivedAt', received_at, 'state', state, 'attempts', attempts, \
                     'outcome', outcome, 'replayable', json(iif(body IS NULL, 'false', 'true'))) \
                 FROM deliveries WHERE hook = ? ORDER BY received_at DESC, id DESC LIMIT ?",
            )?;
            let rows = query.query_map(wanted, |row| row.get::<_, String>(0))?;
            rows.map(|json| from_json(&json?)).collect()
        })
        .await
    }

    async fn requeue_delivery(&self, hook_id: &str, id: i64) -> Result<bool> {
        let wanted = (now(), hook_id.to_owned(), id);
        self.write(move |database| {
            let changed = database.execute(
                "UPDATE deliveries SET state = 'queued', due_at = ?, attempts = 0, outcome = NULL \
                 WHERE hook = ? AND id = ? AND body IS NOT NULL AND state != 'running'",
                wanted,
            )?;
            Ok(changed > 0)
        })
        .await
    }
}

fn find(database: &Connection, hook_id: &str, identity: &Identity) -> Result<Option<i64>> {
    let mut query = database.prepare_cached(
        "SELECT id FROM deliveries WHERE hook = ?1 AND sender_id = ?2 \
         UNION ALL SELECT id FROM deliveries WHERE hook = ?1 AND digest = ?3",
    )?;
    let wanted = (hook_id, &identity.id, &identity.digest);
    Ok(query.query_row(wanted, |row| row.get(0)).optional()?)
}

fn next_due(database: &Connection) -> Result<Option<i64>> {
    let mut query = database.prepare_cached(
        "SELECT min(id) FROM deliveries WHERE state = 'queued' AND due_at <= ? AND hook NOT IN \
         (SELECT hook FROM deliveries WHERE state = 'running' GROUP BY hook HAVING count(*) >= ?)",
    )?;
    Ok(query.query_row((now(), MAX_RUNNING_PER_HOOK), |row| row.get(0))?)
}

fn abandoned(database: &Connection) -> Result<Vec<i64>> {
    let mut query = database.prepare_cached(
        "SELECT id FROM deliveries WHERE state = 'running' AND CAST(id AS TEXT) NOT IN \
         (SELECT name FROM leases WHERE family = ? AND expires_at > ?)",
    )?;
    let ids = query.query_map((LEASES, now()), |row| row.get(0))?;
    Ok(ids.collect::<Result<_, _>>()?)
}

/// What is still to run is left alone.
fn prune(database: &Connection, hook_id: &str) -> Result<()> {
    database
        .prepare_cached(
            "DELETE FROM deliveries \
             WHERE hook = ? AND received_at < ? AND state NOT IN ('queued', 'running')",
        )?
        .execute((hook_id, now() - REMEMBERED_FOR.as_millis() as i64))?;
    // Ignored ones are counted apart, so that they push out none that has failed.
    for is_ignored in [false, true] {
        database
            .prepare_cached(
                "UPDATE deliveries SET body = NULL WHERE id IN (SELECT id FROM deliveries \
                 INDEXED BY deliveries_with_body WHERE hook = ? AND body IS NOT NULL \
                 AND state NOT IN ('queued', 'running') AND (state = 'ignored') = ? \
                 ORDER BY id DESC LIMIT -1 OFFSET ?)",
            )?
            .execute((hook_id, is_ignored, KEPT_BODIES))?;
    }
    Ok(())
}

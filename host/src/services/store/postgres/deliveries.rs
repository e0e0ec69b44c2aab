//! Stored deliveries. One is `running` only under a lease, and is `interrupted` once that has expired.

use std::time::Duration;

use async_trait::async_trait;

use super::{Notice, Postgres, count, milliseconds, storable};
use crate::base::failure::Result;
use crate::rules::hook::signature::Identity;
use crate::services::store::deliveries::{KEPT_BODIES, MAX_RUNNING_PER_HOOK, REMEMBERED_FOR};
use crate::services::store::{
    ClaimedDelivery, Delivery, DeliveryEnd, DeliveryStore, Lease, NewDelivery, from_json,
};

#[async_trait]
impl DeliveryStore for Postgres {
    async fn find_delivery(&self, hook_id: &str, identity: &Identity) -> Result<Option<i64>> {
        let query = "SELECT id FROM deliveries WHERE hook = $1 AND sender_id = $2 \
                     UNION ALL SELECT id FROM deliveries WHERE hook = $1 AND digest = $3";
        self.value(query, &[&hook_id, &identity.id, &identity.digest])
            .await
    }

    async fn add_delivery(&self, new: NewDelivery) -> Result<Option<i64>> {
        let insert = "INSERT INTO deliveries
            (hook, sender_id, digest, event, received_at, state, due_at, body, outcome)
            SELECT id, $2, $3, $4, now_ms(), $5, now_ms(), $6, $7 FROM hooks WHERE id = $1 FOR KEY SHARE
            ON CONFLICT DO NOTHING RETURNING id";
        let Identity { id, digest } = &new.identity;
        let state = new.state().as_str();
        let event = new.event.as_deref().map(storable);
        let outcome = new.why_ignored.as_deref().map(storable);
        let added = self
            .value(
                insert,
                &[
                    &new.hook_id,
                    id,
                    digest,
                    &event,
                    &state,
                    &new.body,
                    &outcome,
                ],
            )
            .await?;
        // The delivery is stored, so a failure here must not have its sender repeat it.
        _ = self.prune_deliveries(&new.hook_id).await;
        Ok(added)
    }

    async fn count_queued_deliveries(&self, hook_id: &str) -> Result<u32> {
        let query = "SELECT count(*) FROM deliveries WHERE state = 'queued' AND hook = $1";
        Ok(self.value::<i64>(query, &[&hook_id]).await?.unwrap_or(0) as u32)
    }

    /// Only for a host that takes work and has the hook's project.
    async fn claim_delivery(
        &self,
        holder: &str,
        term: Duration,
    ) -> Result<Option<ClaimedDelivery>> {
        let claim = "WITH next AS MATERIALIZED (
                SELECT d.id, hooks.name FROM deliveries d JOIN hooks ON hooks.id = d.hook
                WHERE state = 'queued' AND due_at <= now_ms()
                AND d.hook NOT IN (
                    SELECT hook FROM deliveries WHERE state = 'running' GROUP BY hook HAVING count(*) >= $3)
                AND NOT EXISTS (
                    SELECT FROM hosts WHERE id = $1
                    AND (is_draining OR hooks.project IS NOT NULL AND hooks.project <> ALL (projects)))
                ORDER BY d.id LIMIT 1 FOR UPDATE OF d SKIP LOCKED
            ), claimed AS MATERIALIZED (
                SELECT id, name, claim(':deliveries', int8send(id), $1, $2) AS fence FROM next
            ) UPDATE deliveries d SET state = 'running', attempts = attempts + 1
            FROM claimed WHERE d.id = claimed.id AND fence IS NOT NULL
            RETURNING d.id, fence, hook, name, event, body, attempts";
        let most = i64::from(MAX_RUNNING_PER_HOOK);
        let Some(row) = self
            .rows(claim, &[&holder, &milliseconds(term), &most])
            .await?
            .pop()
        else {
            return Ok(None);
        };
        Ok(Some(ClaimedDelivery {
            id: row.try_get(0)?,
            lease: Lease(row.try_get(1)?),
            hook_id: row.try_get(2)?,
            hook_name: row.try_get(3)?,
            event: row.try_get(4)?,
            body: row.try_get(5)?,
            attempts: count(&row, 6)? as u32,
        }))
    }

    async fn settle_delivery(&self, id: i64, lease: Lease, end: DeliveryEnd) -> Result<bool> {
        let settle = "WITH released AS (DELETE FROM leases WHERE fence = $2 RETURNING fence),
            settled AS (
                UPDATE deliveries SET state = $3, outcome = $4, due_at = now_ms() + $5 FROM released WHERE id = $1
            ) SELECT FROM released";
        let outcome = storable(&end.outcome);
        let pause = milliseconds(end.retry_after);
        self.finds(
            settle,
            &[&id, &lease.0, &end.state.as_str(), &outcome, &pause],
        )
        .await
    }

    async fn interrupt_abandoned_deliveries(&self) -> Result<usize> {
        let interrupt = "WITH expired AS (
                DELETE FROM leases WHERE family = ':deliveries' AND expires_at <= now_ms() RETURNING digest
            ) UPDATE deliveries SET state = 'interrupted', outcome = NULL
            WHERE state = 'running' AND int8send(id) IN (SELECT digest FROM expired) RETURNING id";
        Ok(self.rows(interrupt, &[]).await?.len())
    }

    async fn deliveries(&self, hook_id: &str, limit: u32) -> Result<Vec<Delivery>> {
        let query = "SELECT json_build_object('id', id, 'senderId', sender_id, 'event', event,
                'receivedAt', received_at, 'state', state, 'attempts', attempts,
                'outcome', outcome, 'replayable', body IS NOT NULL)::text
            FROM deliveries WHERE hook = $1 ORDER BY received_at DESC, id DESC LIMIT $2";
        let rows: Vec<String> = self.values(query, &[&hook_id, &i64::from(limit)]).await?;
        rows.iter().map(|json| from_json(json)).collect()
    }

    async fn requeue_delivery(&self, hook_id: &str, id: i64) -> Result<bool> {
        let requeue = "UPDATE deliveries SET state = 'queued', due_at = now_ms(), attempts = 0, outcome = NULL
            WHERE hook = $1 AND id = $2 AND body IS NOT NULL AND state <> 'running' RETURNING id";
        let is_queued = self.finds(requeue, &[&hook_id, &id]).await?;
        self.announce(Notice::Work).await;
        Ok(is_queued)
    }
}

impl Postgres {
    /// What is still to run is left alone. Ignored ones are counted apart, so that they push out
    /// none that has failed.
    async fn prune_deliveries(&self, hook_id: &str) -> Result<()> {
        let forget = "DELETE FROM deliveries
            WHERE hook = $1 AND received_at < now_ms() - $2 AND state NOT IN ('queued', 'running')";
        self.execute(forget, &[&hook_id, &milliseconds(REMEMBERED_FOR)])
            .await?;
        let drop_bodies = "UPDATE deliveries SET body = NULL
            WHERE state NOT IN ('queued', 'running') AND id = ANY (ARRAY(
                SELECT id FROM (
                    SELECT id, row_number() OVER (PARTITION BY state = 'ignored' ORDER BY id DESC) AS number
                    FROM deliveries WHERE hook = $1 AND body IS NOT NULL AND state NOT IN ('queued', 'running')
                ) ended WHERE number > $2))";
        self.execute(drop_bodies, &[&hook_id, &i64::from(KEPT_BODIES)])
            .await
    }
}

//! Stored wake-ups. One is deleted only by a commit, or by the holder of its lease.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use async_trait::async_trait;

use super::{Postgres, count, milliseconds, under_permit};
use crate::base::failure::Result;
use crate::rules::policy::Basis;
use crate::services::store::{
    Due, Lease, Pending, Settlement, Wakeup, WakeupId, WakeupStore, WritePermit, from_json,
};

// These are about the wake-up `w` of the family `$1`, and the host `$2`.

/// `OFFSET 0` keeps the planner from reading every lease to find one.
const IS_UNCLAIMED: &str = "NOT EXISTS (SELECT FROM leases
    WHERE family = $1 AND digest = w.digest AND holder <> $2 AND expires_at > now_ms() OFFSET 0)";
/// A host keeps its own while it is up, and those that wait for its sessions until it is removed.
const IS_FOR_ANY_HOST: &str = "NOT EXISTS (SELECT FROM hosts
    WHERE id = w.host AND (w.watches_session OR expires_at > now_ms()))";
const HOST_TAKES_WORK: &str = "NOT EXISTS (SELECT FROM hosts WHERE id = $2 AND is_draining)";
const HOST_HAS_PROJECT: &str = "(w.project IS NULL
    OR coalesce(w.project = ANY ((SELECT projects FROM hosts WHERE id = $2)::text[]), true))";

/// The last row has no id, and says how long it is until the next one is due.
static DUE: LazyLock<String> = LazyLock::new(|| {
    let is_due_here = format!(
        "w.family = $1 AND w.due_at <= now_ms() AND {IS_UNCLAIMED}
        AND (w.host = $2 OR {IS_FOR_ANY_HOST} AND {HOST_TAKES_WORK} AND {HOST_HAS_PROJECT})"
    );
    format!(
        "(SELECT id, name, attempts, 0::bigint FROM wakeups w
            WHERE NOT watches_session AND {is_due_here} ORDER BY due_at LIMIT $3)
        UNION ALL (SELECT id, name, attempts, 0 FROM wakeups w WHERE watches_session AND {is_due_here})
        UNION ALL (SELECT NULL, NULL, NULL, due_at - now_ms() FROM wakeups
            WHERE family = $1 AND NOT watches_session AND due_at > now_ms() ORDER BY due_at LIMIT 1)"
    )
});

#[async_trait]
impl WakeupStore for Postgres {
    async fn due_wakeups(&self, family: &str, holder: &str, max_timed: u32) -> Result<Due> {
        let mut due = Due {
            pending: Vec::new(),
            next_in: None,
        };
        for row in self
            .rows(&DUE, &[&family, &holder, &i64::from(max_timed)])
            .await?
        {
            let Some(id) = row.try_get(0)? else {
                due.next_in = Some(Duration::from_millis(count(&row, 3)?));
                continue;
            };
            due.pending.push(Pending {
                id: WakeupId(id),
                name: String::from_utf8_lossy(row.try_get(1)?).into_owned(),
                attempts: count(&row, 2)? as u32,
            });
        }
        Ok(due)
    }

    async fn wakeup(&self, id: WakeupId) -> Result<Option<Wakeup>> {
        let query = "SELECT wakeup, host FROM wakeups WHERE id = $1";
        let Some(row) = self.rows(query, &[&id.0]).await?.pop() else {
            return Ok(None);
        };
        Ok(Some(Wakeup {
            host: row.try_get(1)?,
            ..from_json(row.try_get(0)?)?
        }))
    }

    async fn claim_wakeup(
        &self,
        id: WakeupId,
        holder: &str,
        term: Duration,
    ) -> Result<Option<Lease>> {
        let claim = "WITH due AS MATERIALIZED (
                SELECT family, digest FROM wakeups WHERE id = $1 AND due_at <= now_ms() FOR UPDATE SKIP LOCKED
            ) SELECT claim(family, digest, $2, $3) FROM due";
        let fence = self
            .value(claim, &[&id.0, &holder, &milliseconds(term)])
            .await?;
        Ok(fence.map(Lease))
    }

    async fn renew(&self, lease: Lease, term: Duration) -> Result<bool> {
        let renew = "UPDATE leases SET expires_at = now_ms() + $2 WHERE fence = $1 RETURNING fence";
        self.finds(renew, &[&lease.0, &milliseconds(term)]).await
    }

    async fn settle_wakeup(&self, id: WakeupId, lease: Lease, outcome: Settlement) -> Result<bool> {
        let retry_after = match outcome {
            Settlement::Done => None,
            Settlement::RetryAfter(pause) => Some(milliseconds(pause)),
        };
        let settle = "SELECT settle_wakeup($1, $2, $3)";
        Ok(self.value(settle, &[&id.0, &lease.0, &retry_after]).await? == Some(true))
    }

    async fn advance_wakeup(
        &self,
        family: &str,
        name: &str,
        permit: Arc<WritePermit>,
    ) -> Result<bool> {
        let advance = "WITH advanced AS (
                UPDATE wakeups SET due_at = least(due_at, now_ms())
                WHERE family = $1 AND digest = sha256($2) AND NOT watches_session RETURNING id
            ) SELECT require_lease($3) FROM advanced";
        let store = self.clone();
        let family = family.to_owned();
        let name = name.as_bytes().to_vec();
        let fence = permit.lease().map(|lease| lease.0);
        under_permit(permit, async move {
            store.finds(advance, &[&family, &name, &fence]).await
        })
        .await
    }

    async fn bases_of_wakeups(&self) -> Result<Vec<Basis>> {
        let query = "SELECT DISTINCT jsonb_array_elements(rests_on::jsonb)::text \
                     FROM (SELECT DISTINCT rests_on FROM wakeups WHERE rests_on IS NOT NULL) lists";
        let bases: Vec<String> = self.values(query, &[]).await?;
        bases.iter().map(|json| from_json(json)).collect()
    }

    async fn advance_wakeups_of(&self, basis: &Basis) -> Result<()> {
        // Every host does this, and one that is locked is being advanced or replaced.
        let advance = "UPDATE wakeups SET due_at = now_ms() WHERE id IN (
                SELECT id FROM wakeups WHERE rests_on IS NOT NULL AND due_at > now_ms()
                AND rests_on::jsonb @> jsonb_build_array(jsonb_build_object('id', $1::text))
                FOR UPDATE SKIP LOCKED)";
        self.execute(advance, &[&basis.id]).await
    }
}

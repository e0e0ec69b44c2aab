//! The hosts that share the database, and the one that each user's folder is on.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Notice, Postgres, count, milliseconds, users};
use crate::base::failure::Result;
use crate::services::store::{from_json, to_json};

/// A host that is removed and joins again has another, so what was known of it no longer holds.
#[derive(Clone, Copy, PartialEq, Eq, Hash, Debug)]
pub(crate) struct HostNumber(pub(crate) i64);

#[derive(Clone)]
pub(crate) struct Host {
    /// Its home's `host-id`.
    pub(crate) id: String,
    pub(crate) number: HostNumber,
    pub(crate) is_up: bool,
    pub(crate) is_draining: bool,
    pub(crate) report: Report,
}

/// What a host says of itself.
#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Report {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) version: String,
    pub(crate) phase: Phase,
    pub(crate) runtimes: u32,
    pub(crate) calls: u32,
    /// For the path of each of its projects, and under `""` for all, since when some host with
    /// that project has been up.
    pub(crate) awake_since: BTreeMap<String, u64>,
    /// A digest of each member of its own files, by a name such as `settings.json: projects`.
    pub(crate) files: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Phase {
    #[default]
    Starting,
    Serving,
    Stopping,
}

impl Host {
    pub(crate) fn is_serving(&self) -> bool {
        self.is_up && self.report.phase == Phase::Serving
    }

    pub(crate) fn takes_work(&self) -> bool {
        self.is_serving() && !self.is_draining
    }
}

impl Postgres {
    /// From now on only that process reports for the host.
    pub(crate) async fn join(&self, id: &str, process: &str, report: &Report) -> Result<()> {
        let join =
            "INSERT INTO hosts (id, process, expires_at, is_serving, runtimes, projects, report)
            VALUES ($1, $2, 0, false, 0, '{}', $3)
            ON CONFLICT (id) DO UPDATE SET process = $2, is_serving = false, report = $3";
        self.execute(join, &[&id, &process, &to_json(report)?])
            .await
    }

    /// The host counts as up for `term`. False if it was removed, or another process has joined as it.
    pub(crate) async fn report(
        &self,
        id: &str,
        process: &str,
        report: &Report,
        term: Duration,
    ) -> Result<bool> {
        self.finds(
            "UPDATE hosts SET expires_at = now_ms() + $3, is_serving = $4, runtimes = $5, projects = $6, report = $7
            WHERE id = $1 AND process = $2 RETURNING id",
            &[
                &id,
                &process,
                &milliseconds(term),
                &(report.phase == Phase::Serving),
                &i64::from(report.runtimes),
                &Vec::from_iter(report.awake_since.keys()),
                &to_json(report)?,
            ],
        )
        .await
    }

    /// In the order in which they joined.
    pub(crate) async fn hosts(&self) -> Result<Vec<Host>> {
        let query = "SELECT id, number, expires_at > now_ms(), is_draining, report FROM hosts ORDER BY number";
        let rows = self.rows(query, &[]).await?;
        let hosts = rows.iter().map(|row| {
            Ok(Host {
                id: row.try_get(0)?,
                number: HostNumber(row.try_get(1)?),
                is_up: row.try_get(2)?,
                is_draining: row.try_get(3)?,
                report: from_json(row.try_get(4)?)?,
            })
        });
        hosts.collect()
    }

    /// By the database's clock.
    pub(crate) async fn now(&self) -> Result<u64> {
        let now: Option<i64> = self.value("SELECT now_ms()", &[]).await?;
        Ok(now.unwrap_or(0).unsigned_abs())
    }

    pub(crate) async fn set_draining(&self, id: &str, is_draining: bool) -> Result<()> {
        self.execute(
            "UPDATE hosts SET is_draining = $2 WHERE id = $1",
            &[&id, &is_draining],
        )
        .await?;
        self.announce(Notice::Hosts).await;
        Ok(())
    }

    /// Forgets the host and its users' sessions, and frees what it had claimed. Returns how many
    /// users it had, or None if it is up.
    pub(crate) async fn remove_host(&self, id: &str) -> Result<Option<usize>> {
        let mut transaction = self.pool.transaction().await?;
        let lock = "SELECT FROM hosts WHERE id = $1 AND expires_at <= now_ms() FOR UPDATE";
        if !transaction.finds(lock, &[&id]).await? {
            return Ok(None);
        }
        let placed = transaction
            .rows("SELECT user_id FROM placements WHERE host = $1", &[&id])
            .await?;
        for user in &placed {
            users::forget_sessions(&mut transaction, user.try_get(0)?).await?;
        }
        transaction
            .execute("UPDATE leases SET expires_at = 0 WHERE holder = $1", &[&id])
            .await?;
        transaction
            .execute("DELETE FROM hosts WHERE id = $1", &[&id])
            .await?;
        transaction.commit().await?;
        self.announce(Notice::Hosts).await;
        Ok(Some(placed.len()))
    }

    pub(crate) async fn host_of_user(&self, user_id: &str) -> Result<Option<HostNumber>> {
        let query =
            "SELECT number FROM placements JOIN hosts ON hosts.id = host WHERE user_id = $1";
        Ok(self.value(query, &[&user_id]).await?.map(HostNumber))
    }

    /// Gives a user who has no host the preferred one, or else the one with the fewest runtimes.
    /// It does nothing if no host takes work.
    pub(crate) async fn place_user(&self, user_id: &str, preferred: Option<&str>) -> Result<()> {
        // The runtime of a user who was placed just now is not in the host's report yet.
        let place = "INSERT INTO placements SELECT $1, id, now_ms() FROM hosts
            WHERE expires_at > now_ms() AND is_serving AND NOT is_draining
            ORDER BY id IS DISTINCT FROM $2,
                runtimes + (SELECT count(*) FROM placements WHERE host = id AND placed_at > now_ms() - 1500),
                (SELECT count(*) FROM placements WHERE host = id)
            LIMIT 1 ON CONFLICT DO NOTHING";
        self.execute(place, &[&user_id, &preferred]).await
    }

    /// By the host's id.
    pub(crate) async fn count_users(&self) -> Result<BTreeMap<String, u64>> {
        let rows = self
            .rows("SELECT host, count(*) FROM placements GROUP BY host", &[])
            .await?;
        rows.iter()
            .map(|row| Ok((row.try_get(0)?, count(row, 1)?)))
            .collect()
    }
}

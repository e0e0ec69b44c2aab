//! Caps the sessions that agents create, whose agents can create more. Depth and rate are both
//! counted from the root session, so a new session brings no new allowance.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::{Call, Services};
use crate::contract::sessions::Session;
use crate::failure::{Code, Failure, Result, if_found};
use crate::store::Store;

/// The minute of the `per_minute` setting.
const WINDOW: Duration = Duration::from_secs(60);

/// When sessions were created within the last minute, by their root session.
#[derive(Default)]
pub(super) struct SpawnLimiter(Mutex<HashMap<String, Vec<Instant>>>);

impl Call {
    /// The root and depth of a session that this call would create. None if no agent is behind the
    /// call. `count` takes one from the minute's allowance.
    pub(super) async fn check_spawn_limit(&self, count: bool) -> Result<Option<(String, u32)>> {
        let Some(origin) = &self.principal.origin else {
            return Ok(None);
        };
        let services = self.services();
        let caps = &self.settings.agent_sessions;
        let parent = services
            .opencode
            .top_session(&origin.parse()?)
            .await?
            .to_string();
        let (root, depth) = services
            .with_store(move |store| Ok(store.lineage(&parent)?.unwrap_or((parent, 0))))
            .await?;
        if depth >= caps.max_depth {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "sessions that agents create may nest {} deep",
                    caps.max_depth
                ))
                .with_fix("do this work here, or ask the user"),
            ));
        }
        let mut by_root = services.spawn_limiter.0.lock();
        by_root.retain(|_, times| {
            times.retain(|time| time.elapsed() < WINDOW);
            !times.is_empty()
        });
        let recent = by_root.entry(root.clone()).or_default();
        if recent.len() >= caps.per_minute as usize {
            return Err(Code::Busy.because(format!(
                "agents may create {} sessions a minute from one session; try again later",
                caps.per_minute
            )));
        }
        if count {
            recent.push(Instant::now());
        }
        Ok(Some((root, depth + 1)))
    }

    /// Runs `create` if the limit allows it, and records where the new session came from.
    pub(super) async fn with_spawn_limit(
        &self,
        create: impl Future<Output = Result<Session>>,
    ) -> Result<Session> {
        let lineage = self.check_spawn_limit(true).await?;
        let session = create.await?;
        if let Some((root, depth)) = lineage {
            let id = session.id.clone();
            self.services()
                .with_store(move |store| store.record_lineage(&id, &root, depth))
                .await?;
        }
        Ok(session)
    }
}

impl Services {
    /// Deletes the lineage of sessions that OpenCode no longer has.
    pub(crate) async fn prune_lineage(self: &Arc<Self>) -> Result<()> {
        for id in self.with_store(Store::spawned_sessions).await? {
            let connection = self.opencode.connection().await?;
            if if_found(connection.client.get(&id.parse()?).await)?.is_none() {
                self.with_store(move |store| store.forget_lineage(&id))
                    .await?;
            }
        }
        Ok(())
    }
}

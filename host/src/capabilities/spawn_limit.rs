//! Caps the sessions that agents create, whose agents can create more. Depth and rate are both
//! counted from the root session, so a new session brings no new allowance.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Call;
use crate::contract::sessions::Session;
use crate::failure::{Code, Result, blocking};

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
        // A subagent stands for the session that started it.
        let mut ancestors = services.opencode.lineage(origin).await?;
        let parent = ancestors.pop().unwrap_or_default();
        let (root, depth) = services.store.lineage(&parent)?.unwrap_or((parent, 0));
        if depth >= caps.max_depth {
            return Err(self.trace.deny(format!(
                "sessions that agents create may nest {} deep; do this work here, or ask the user",
                caps.max_depth
            )));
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
            let services = self.services().clone();
            let id = session.id.clone();
            blocking(move || services.store.record_lineage(&id, &root, depth)).await?;
        }
        Ok(session)
    }
}

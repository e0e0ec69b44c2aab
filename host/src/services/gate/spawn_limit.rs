//! Caps the sessions that agents create, whose agents can create more. Depth and rate are both
//! counted from the root session, so a new session brings no new allowance.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::SessionGate;
use crate::base::failure::{Code, Failure, Result};
use crate::base::metrics;
use crate::rules::policy::Mandate;
use crate::rules::settings::AgentSessions;
use crate::services::store::{Lineage, SessionRecord};

/// The minute of the `per_minute` setting.
const WINDOW: Duration = Duration::from_secs(60);

/// When sessions were created within the last minute, by their root session.
#[derive(Default)]
pub(super) struct SpawnLimiter(Mutex<HashMap<String, Vec<Instant>>>);

impl SpawnLimiter {
    fn check(&self, root: &str, per_minute: u32, counts: bool) -> Result<()> {
        let mut by_root = self.0.lock();
        by_root.retain(|_, times| {
            times.retain(|time| time.elapsed() < WINDOW);
            !times.is_empty()
        });
        let recent = by_root.entry(root.to_owned()).or_default();
        if recent.len() >= per_minute as usize {
            metrics::server_limit_hit("agentSessions.perMinute");
            return Err(Code::Busy.because(format!(
                "agents may create {per_minute} sessions a minute from one session; try again later"
            )));
        }
        if counts {
            recent.push(Instant::now());
        }
        Ok(())
    }
}

/// Leave to create one session.
pub(crate) struct Spawn {
    owner: Mandate,
    lineage: Option<Lineage>,
}

impl Spawn {
    pub(super) fn into_record(self) -> SessionRecord {
        SessionRecord {
            owner: self.owner,
            lineage: self.lineage,
            turn: None,
            label: None,
            approved: Vec::new(),
            had_others_prompt: false,
        }
    }
}

impl SessionGate {
    /// Takes one from the minute's allowance, if an agent began the work.
    pub(crate) async fn allow_spawn(&self, owner: &Mandate, caps: &AgentSessions) -> Result<Spawn> {
        let lineage = self.next_lineage(owner, caps).await?;
        if let Some(lineage) = &lineage {
            self.spawn_limiter
                .check(&lineage.root, caps.per_minute, true)?;
        }
        let owner = owner.clone();
        Ok(Spawn { owner, lineage })
    }

    /// Fails as [`Self::allow_spawn`] would, and takes nothing.
    pub(crate) async fn check_spawn(&self, owner: &Mandate, caps: &AgentSessions) -> Result<()> {
        match self.next_lineage(owner, caps).await? {
            Some(Lineage { root, .. }) => self.spawn_limiter.check(&root, caps.per_minute, false),
            None => Ok(()),
        }
    }

    async fn next_lineage(&self, owner: &Mandate, caps: &AgentSessions) -> Result<Option<Lineage>> {
        let Some(origin) = owner.origin() else {
            return Ok(None);
        };
        let parent = self.top_session(owner.user(), &origin.parse()?).await?;
        let record = self.store.session(&parent).await?;
        let Lineage { root, depth } = record.and_then(|record| record.lineage).unwrap_or(Lineage {
            root: parent.to_string(),
            depth: 0,
        });
        if depth >= caps.max_depth {
            let cause = format!(
                "sessions that agents create may nest {} deep",
                caps.max_depth
            );
            return Err(Failure::denied(cause).with_fix("do this work here, or ask the user"));
        }
        let depth = depth + 1;
        Ok(Some(Lineage { root, depth }))
    }
}

//! Deletes sessions. One is marked first, and from then on the gate lets nothing through to it, so
//! nothing revives it however far the rest gets. The mark goes only when OpenCode has lost it.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::{OpenSession, SessionGate};
use crate::base::contract::sessions::Session;
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::{SessionId, no_such};
use crate::rules::policy::{Authority, WORKSPACES};
use crate::rules::settings::Settings;
use crate::services::browser::Browsers;
use crate::services::ledger::Ledger;
use crate::services::opencode::{OpenCode, StoredSession};

const STOP_TRIES: u32 = 50;
/// A turn with no recorded end counts as over only a while after the newest abort.
const TRIES_PER_ABORT: u32 = 10;
const STOP_INTERVAL: Duration = Duration::from_millis(200);

impl SessionGate {
    pub(crate) async fn deleted(&self) -> Result<HashSet<String>> {
        Ok(self.store.marked_deleted().await?.into_iter().collect())
    }

    /// A subagent's session goes with the one that it works for.
    pub(crate) async fn check_not_deleted(&self, session: &Session) -> Result<()> {
        let deleted = self.deleted().await?;
        let mut is_deleted = deleted.contains(&session.id);
        if !deleted.is_empty() && session.parent_id.is_some() {
            let ancestry = self
                .runtimes
                .operators()
                .whole_ancestry(&session.id.parse()?)
                .await?;
            is_deleted |= ancestry.iter().any(|id| deleted.contains(&**id));
        }
        if is_deleted {
            return Err(no_such("session", &session.id));
        }
        Ok(())
    }

    /// As [`Self::open`], and also one whose deletion has begun.
    pub(crate) async fn open_to_delete(
        &self,
        authority: &Authority,
        id: &SessionId,
        settings: &Arc<Settings>,
    ) -> Result<OpenSession> {
        self.open_even_if_deleted(authority, id, settings).await
    }

    /// # Errors
    /// Once the session is marked, any failure is `unavailable`.
    pub(crate) async fn delete(
        &self,
        session: &OpenSession,
        ledger: &Ledger,
        browsers: &Browsers,
    ) -> Result<()> {
        self.store.mark_deleted(&session.id).await?;
        self.remove(&session.id.parse()?, ledger, browsers)
            .await
            .map_err(|failure| {
                Failure::unavailable(format!(
                    "{} is closed for good, and not removed yet: {failure}",
                    session.id
                ))
                .with_fix("delete it again, or leave that to the server")
            })
    }

    /// For those that a failure or a crash has left marked.
    pub(crate) async fn finish_deletions(
        &self,
        ledger: &Ledger,
        browsers: &Browsers,
    ) -> Result<()> {
        let mut outcome = Ok(());
        for id in self.deleted().await? {
            self.refresh_hosts().await?;
            if self.may_be_elsewhere(&id).await? {
                continue;
            }
            outcome = outcome.and(self.remove(&id.parse()?, ledger, browsers).await);
        }
        outcome
    }

    async fn remove(&self, id: &SessionId, ledger: &Ledger, browsers: &Browsers) -> Result<()> {
        let users = self.store.user_session(id).await?;
        let user = users.as_ref().map(|kept| &kept.user);
        let opencode = self.runtimes.of(user).await?;
        if let Some(sessions) = if_found(stop(&opencode, id).await)? {
            ledger.catch_up(&opencode, &sessions).await?;
            for stored in &sessions {
                browsers.of(user).close_pages_of(&stored.session.id).await;
            }
            let connection = opencode.connection().await?;
            if_found(connection.client.delete(&sessions[0].session).await)?;
        }
        // 1.x answers that it has deleted one, whatever became of it.
        let connection = opencode.connection().await?;
        if if_found(connection.client.get(id).await)?.is_some() {
            return Err(Failure::failed("OpenCode still has it"));
        }
        if let Some(kept) = &users {
            // That also ends the commands which it has left running there.
            let directory = Path::new(WORKSPACES).join(&kept.workspace);
            if_found(
                connection
                    .client
                    .release(&directory.to_string_lossy())
                    .await,
            )?;
            self.workspaces
                .remove(&kept.user.id, &kept.workspace)
                .await?;
        }
        self.store.forget_session(id).await
    }
}

/// Returns the session and its subagents' once none works. On 1.x a shell outlives its session.
async fn stop(opencode: &OpenCode, id: &SessionId) -> Result<Vec<StoredSession>> {
    for tried in 0..STOP_TRIES {
        let sessions = opencode.with_descendants(id).await?;
        if opencode.is_quiet(&sessions[0].session).await? {
            return opencode.with_descendants(id).await;
        }
        if tried % TRIES_PER_ABORT == 0 {
            for stored in &sessions {
                opencode.abort(&stored.session).await?;
            }
        }
        tokio::time::sleep(STOP_INTERVAL).await;
    }
    Err(Failure::failed("its turn does not stop"))
}

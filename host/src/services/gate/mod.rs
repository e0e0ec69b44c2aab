//! The one gate to sessions, and the host's records of whose they are.
//!
//! An [`OpenSession`] is made nowhere else, so whoever holds one has passed the check.

mod spawn_limit;
mod turns;

use std::collections::HashSet;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::spawn_limit::Spawn;
use self::spawn_limit::SpawnLimiter;
use crate::base::contract::sessions::Session;
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::SessionId;
use crate::rules::checkouts;
use crate::rules::policy::{Authority, Place};
use crate::rules::settings::Settings;
use crate::services::opencode::OpenCode;
use crate::services::store::{SessionRecord, Store};
use crate::services::tokens::Tokens;

/// A list this long tells which sessions still exist. The rest are asked for one by one.
const PRUNE_LIST_LIMIT: u32 = 10_000;

/// A session that some authority was found to reach.
#[derive(Clone)]
pub(crate) struct OpenSession {
    session: Session,
    place: Place,
}

impl Deref for OpenSession {
    type Target = Session;

    fn deref(&self) -> &Session {
        &self.session
    }
}

impl OpenSession {
    pub(crate) fn place(&self) -> &Place {
        &self.place
    }

    pub(crate) fn into_session(self) -> Session {
        self.session
    }
}

pub(crate) struct SessionGate {
    store: Arc<dyn Store>,
    opencode: Arc<OpenCode>,
    spawn_limiter: SpawnLimiter,
}

impl SessionGate {
    pub(crate) fn new(store: Arc<dyn Store>, opencode: Arc<OpenCode>) -> Self {
        Self {
            store,
            opencode,
            spawn_limiter: SpawnLimiter::default(),
        }
    }

    /// Its directory may be gone, as a deleted worktree is, and it can still be opened.
    ///
    /// # Errors
    /// `not-found` if there is no such session, and `denied` if the authority does not reach it.
    pub(crate) async fn open(
        &self,
        authority: &Authority,
        id: &SessionId,
        settings: &Arc<Settings>,
    ) -> Result<OpenSession> {
        let connection = self.opencode.connection().await?;
        let session = connection.client.get(id).await?.session;
        let found = checkouts::look_up(Path::new(&session.directory), settings).await?;
        self.admit(authority, session, found.place)
    }

    /// For a session that OpenCode has just listed or made. `place` is its directory's.
    pub(crate) fn admit(
        &self,
        authority: &Authority,
        session: Session,
        place: Place,
    ) -> Result<OpenSession> {
        if !authority.reaches(&place) {
            return Err(Failure::denied(format!(
                "the session {} is outside this caller's own directory and projects",
                session.id
            )));
        }
        Ok(OpenSession { session, place })
    }

    /// Records whose a new session is.
    pub(crate) async fn record_new(&self, session: &Session, spawn: Spawn) -> Result<()> {
        let record = spawn.into_record();
        // So that an operator alone pays nothing for the records.
        if record != SessionRecord::OPERATORS {
            self.store
                .replace_session(&session.id, None, record)
                .await?;
        }
        Ok(())
    }

    /// Deletes the records of sessions that OpenCode no longer has. A live token's stay, since its
    /// sessions may be those of another OpenCode, which will be back.
    pub(crate) async fn prune(&self, tokens: &Tokens) -> Result<()> {
        let recorded = self.store.recorded_sessions().await?;
        if recorded.is_empty() {
            return Ok(());
        }
        let connection = self.opencode.connection().await?;
        let listed = connection.client.list(None, true, PRUNE_LIST_LIMIT).await?;
        let existing: HashSet<String> = listed.into_iter().map(|kept| kept.session.id).collect();
        for id in recorded.iter().filter(|id| !existing.contains(*id)) {
            let record = self
                .store
                .session(id)
                .await?
                .unwrap_or(SessionRecord::OPERATORS);
            let is_live_tokens =
                record.owner.is_bound() && tokens.check(record.owner.rests_on()).is_ok();
            if !is_live_tokens && if_found(connection.client.get(&id.parse()?).await)?.is_none() {
                self.store.forget_session(id).await?;
            }
        }
        Ok(())
    }
}

//! The one gate to sessions, and the host's records of whose they are.
//!
//! An [`OpenSession`] is made nowhere else, so whoever holds one has passed the check.

mod deletion;
mod locating;
mod spawn_limit;
mod turns;
mod users;

use std::collections::HashSet;
use std::ops::Deref;
use std::path::Path;
use std::sync::Arc;

pub(crate) use self::spawn_limit::Spawn;
use self::spawn_limit::SpawnLimiter;
pub(crate) use self::turns::TurnTerms;
pub(crate) use self::users::{NamedScope, Origin};
use crate::base::contract::sessions::Session;
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::SessionId;
use crate::base::text::listed;
use crate::rules::checkouts;
use crate::rules::policy::{Authority, Place};
use crate::rules::settings::Settings;
use crate::services::accounts::Accounts;
use crate::services::hosts::Hosts;
use crate::services::opencode::{Overview, StoredSession};
use crate::services::runtimes::{Runtime, Runtimes};
use crate::services::store::{SessionRecord, Store, UserSession};
use crate::services::workspaces::Workspaces;

/// A list this long tells which sessions still exist. The rest are asked for one by one.
const PRUNE_LIST_LIMIT: u32 = 10_000;
/// A short id is looked for among this many of the newest sessions.
const SEARCH_LIST_LIMIT: u32 = 5000;
/// From `ses_` and four more characters, up to the length of OpenCode's own.
const SHORT_ID_BYTES: std::ops::Range<usize> = 8..30;

/// A session that some authority was found to reach.
#[derive(Clone)]
pub(crate) struct OpenSession {
    session: Session,
    overview: Overview,
    place: Place,
    /// The host's record, if it is a user's.
    users: Option<Arc<UserSession>>,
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

    pub(crate) fn overview(&self) -> &Overview {
        &self.overview
    }

    pub(crate) fn users(&self) -> Option<&UserSession> {
        self.users.as_deref()
    }

    pub(crate) fn into_session(self) -> Session {
        self.session
    }
}

pub(crate) struct SessionGate {
    store: Arc<dyn Store>,
    runtimes: Arc<Runtimes>,
    accounts: Arc<Accounts>,
    workspaces: Arc<Workspaces>,
    hosts: Option<Arc<Hosts>>,
    spawn_limiter: SpawnLimiter,
}

impl SessionGate {
    pub(crate) fn new(
        store: Arc<dyn Store>,
        runtimes: Arc<Runtimes>,
        accounts: Arc<Accounts>,
        workspaces: Arc<Workspaces>,
        hosts: Option<Arc<Hosts>>,
    ) -> Self {
        Self {
            store,
            runtimes,
            accounts,
            workspaces,
            hosts,
            spawn_limiter: SpawnLimiter::default(),
        }
    }

    async fn runtime_of(&self, session: &OpenSession) -> Result<Runtime> {
        self.runtimes.of(session.place.user.as_ref()).await
    }

    /// Its directory may be gone, as a deleted worktree is, and it can still be opened.
    /// The start of an id is enough, if it is that of only one session within reach.
    ///
    /// # Errors
    /// `not-found` if there is no such session, and `denied` if the authority does not reach it.
    /// To a user, a session that is not theirs does not exist.
    pub(crate) async fn open(
        &self,
        authority: &Authority,
        id: &SessionId,
        settings: &Arc<Settings>,
    ) -> Result<OpenSession> {
        let session = self.open_even_if_deleted(authority, id, settings).await?;
        self.check_not_deleted(&session).await?;
        Ok(session)
    }

    async fn open_even_if_deleted(
        &self,
        authority: &Authority,
        id: &SessionId,
        settings: &Arc<Settings>,
    ) -> Result<OpenSession> {
        if authority.user().is_some() {
            return self.open_users(authority, id, settings).await;
        }
        let client = &self.runtimes.operators().connection().await?.client;
        let admit = async |stored: StoredSession| {
            let found = checkouts::look_up(Path::new(&stored.session.directory), settings).await?;
            self.admit(authority, stored, found.place)
        };
        match if_found(client.get(id).await)? {
            Some(stored) => return admit(stored).await,
            None if SHORT_ID_BYTES.contains(&id.len()) => {}
            None => return Err(self.not_here(id).await),
        }

        let mut matches = Vec::new();
        for stored in client.list(None, true, SEARCH_LIST_LIMIT).await? {
            if stored.session.id.starts_with(&**id) {
                matches.extend(admit(stored).await);
            }
        }
        if matches.len() > 1 {
            return Err(Failure::invalid(format!(
                "{id} is the start of {} sessions' ids, such as {}; give more of it",
                matches.len(),
                listed(matches.iter().take(3).map(|session| &session.id))
            )));
        }
        match matches.pop() {
            Some(session) => Ok(session),
            None => Err(self.not_here(id).await),
        }
    }

    /// For a session that OpenCode has just listed. `place` is its directory's.
    pub(crate) fn admit(
        &self,
        authority: &Authority,
        stored: StoredSession,
        place: Place,
    ) -> Result<OpenSession> {
        let StoredSession {
            session, overview, ..
        } = stored;
        if !authority.reaches(&place) {
            return Err(Failure::denied(format!(
                "the session {} is outside this caller's own directory and projects",
                session.id
            )));
        }
        Ok(OpenSession {
            session,
            overview,
            place,
            users: None,
        })
    }

    /// Records whose a new session is.
    pub(crate) async fn record_new(&self, session: &Session, spawn: Spawn) -> Result<()> {
        if let Some(hosts) = &self.hosts
            && let Some(own) = hosts.own()
        {
            hosts.note_session(&session.id, &own);
        }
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
    pub(crate) async fn prune(&self) -> Result<()> {
        let recorded = self.store.recorded_sessions().await?;
        if recorded.is_empty() {
            return Ok(());
        }
        self.refresh_hosts().await?;
        let connection = self.runtimes.operators().connection().await?;
        let listed = connection.client.list(None, true, PRUNE_LIST_LIMIT).await?;
        let existing: HashSet<String> = listed.into_iter().map(|kept| kept.session.id).collect();
        for id in recorded.iter().filter(|id| !existing.contains(*id)) {
            let owner = self.record_by_id(id).await?.owner;
            let is_live_tokens = owner.is_bound() && self.accounts.check(owner.rests_on()).is_ok();
            if is_live_tokens || self.may_be_elsewhere(id).await? {
                continue;
            }
            if if_found(connection.client.get(&id.parse()?).await)?.is_none() {
                self.store.forget_session(id).await?;
            }
        }
        Ok(())
    }
}

//! Which sessions of a directory are busy or blocked. One read serves everyone who waits for it.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::asks::Asks;
use super::client::PendingRequest;
use super::{Client, OpenCode, StoredSession, is_over};
use crate::base::contract::sessions::{Request, RequestDetail, Retry, Session, Status};
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::SessionId;

/// With no hint and no write since, a read this young is as good as a new one.
pub(super) const MAX_READ_AGE: Duration = Duration::from_millis(100);
const SLOT_TTL: Duration = Duration::from_secs(60);
const MAX_ANCESTORS: usize = 16;

pub(super) struct Activity {
    busy: HashMap<String, Option<Retry>>,
    /// Each with the session that asks and its ancestors, which it blocks too.
    requests: Vec<(PendingRequest, Vec<SessionId>)>,
}

impl Activity {
    async fn read(client: &dyn Client, asks: &Asks, directory: &str) -> Result<Self> {
        let running = client.running(directory).await?;
        let mut requests = Vec::new();
        for pending in running.requests {
            let blocked = lineage(client, &pending.request.session_id.parse()?).await?;
            requests.push((pending, blocked));
        }
        requests.extend(asks.requests());
        Ok(Self {
            busy: running.busy,
            requests,
        })
    }

    fn blocking(&self, session: &str) -> impl Iterator<Item = &PendingRequest> {
        let requests = self.requests.iter();
        requests
            .filter(move |(_, blocked)| blocked.iter().any(|id| &**id == session))
            .map(|(pending, _)| pending)
    }

    pub(super) fn status_of(&self, session: &str) -> Status {
        let blocking = self.blocking(session);
        let requests: Vec<Request> = blocking.map(|pending| pending.request.clone()).collect();
        if !requests.is_empty() {
            return Status::Waiting(requests);
        }
        match self.busy.get(session) {
            Some(Some(retry)) => Status::Retrying(retry.clone()),
            Some(None) => Status::Busy,
            None => Status::Idle,
        }
    }
}

/// The session, its parent if it is a subagent's, and so on.
async fn lineage(client: &dyn Client, session: &SessionId) -> Result<Vec<SessionId>> {
    let mut ids = Vec::new();
    let mut next = Some(session.clone());
    while let Some(id) = next.filter(|_| ids.len() < MAX_ANCESTORS) {
        let parent = if_found(client.get(&id).await)?.and_then(|stored| stored.session.parent_id);
        next = parent.map(|parent| parent.parse()).transpose()?;
        ids.push(id);
    }
    Ok(ids)
}

/// A read, with the time at which it began.
type Slot = tokio::sync::Mutex<Option<(Instant, Result<Arc<Activity>>)>>;

/// A slot that is in use has not expired.
fn is_expired(slot: &Slot) -> bool {
    let Ok(read) = slot.try_lock() else {
        return false;
    };
    read.as_ref()
        .is_some_and(|(began, _)| began.elapsed() > SLOT_TTL)
}

#[derive(Default)]
pub(super) struct Activities(Mutex<HashMap<String, Arc<Slot>>>);

impl Activities {
    fn slot(&self, directory: &str) -> Arc<Slot> {
        let mut slots = self.0.lock();
        if !slots.contains_key(directory) {
            slots.retain(|_, slot| !is_expired(slot));
        }
        slots.entry(directory.to_owned()).or_default().clone()
    }
}

impl OpenCode {
    /// From a read that began after `since`.
    pub(super) async fn activity(
        &self,
        client: &dyn Client,
        session: &Session,
        since: Instant,
    ) -> Result<Arc<Activity>> {
        let since = since
            .max(self.events.last_hint())
            .max(Instant::now() - MAX_READ_AGE);
        let slot = self.activities.slot(&session.directory);
        let mut slot = slot.lock().await;
        if let Some((_, read)) = slot.as_ref().filter(|(began, _)| *began >= since) {
            return read.clone();
        }
        let began = Instant::now();
        let read = Activity::read(client, &self.asks, &session.directory)
            .await
            .map(Arc::new);
        *slot = Some((began, read.clone()));
        read
    }

    /// Whether the directory's last read found none, and no event has told of one since.
    pub(super) fn is_known_to_have_no_requests(&self, session: &Session) -> bool {
        let slot = self.activities.slot(&session.directory);
        let Ok(read) = slot.try_lock() else {
            return false;
        };
        let Some((began, Ok(activity))) = &*read else {
            return false;
        };
        *began >= self.events.last_hint_for_all()
            && activity.requests.is_empty()
            && self.asks.requests().is_empty()
    }

    /// The session itself, or for a subagent the session that it works for.
    pub(crate) async fn top_session(&self, session: &SessionId) -> Result<SessionId> {
        let mut ancestors = lineage(&*self.connection().await?.client, session).await?;
        Ok(ancestors.pop().unwrap_or_else(|| session.clone()))
    }

    /// The sessions of every directory, archived ones and subagents' included.
    pub(crate) async fn updated_since(&self, time: u64) -> Result<Vec<StoredSession>> {
        let client = &self.connection().await?.client;
        let mut limit = 256;
        loop {
            let mut listed = client.list(None, true, limit).await?;
            listed.retain(|stored| stored.session.updated_at >= time);
            if listed.len() < limit as usize {
                return Ok(listed);
            }
            limit = limit.saturating_mul(4);
        }
    }

    /// The session and all its subagents', each after its parent.
    pub(crate) async fn with_descendants(&self, session: &SessionId) -> Result<Vec<StoredSession>> {
        let client = &self.connection().await?.client;
        let mut all = vec![client.get(session).await?];
        let mut next = 0;
        while let Some(parent) = all.get(next) {
            let children = client.children(&parent.session).await?;
            all.extend(children);
            next += 1;
        }
        Ok(all)
    }

    /// The session, its parent if it is a subagent's, and so on. Rights rest on this list, so it
    /// is an error if any of them cannot be read.
    pub(crate) async fn whole_ancestry(&self, session: &SessionId) -> Result<Vec<SessionId>> {
        let connection = self.connection().await?;
        let mut ids = Vec::new();
        let mut next = Some(session.clone());
        while let Some(id) = next {
            if ids.len() == MAX_ANCESTORS {
                return Err(Failure::denied(format!(
                    "a subagent that is nested {MAX_ANCESTORS} deep can call nothing"
                )));
            }
            let parent = connection.client.get(&id).await?.session.parent_id;
            next = parent.map(|parent| parent.parse()).transpose()?;
            ids.push(id);
        }
        Ok(ids)
    }

    /// Whether nothing runs or is queued in the session, or in any of its subagents'.
    pub(crate) async fn is_quiet(&self, session: &Session) -> Result<bool> {
        let connection = self.connection().await?;
        let client = &*connection.client;
        if !client.queued(session).await?.is_empty() {
            return Ok(false);
        }
        if !is_over(&self.turn(session, None, Instant::now()).await?) {
            return Ok(false);
        }
        let activity = self.activity(client, session, Instant::now()).await?;
        for busy in activity.busy.keys() {
            let ancestors = lineage(client, &busy.parse()?).await?;
            if ancestors.iter().any(|id| **id == session.id) {
                return Ok(false);
            }
        }
        Ok(true)
    }

    /// None unless the session waits on that request.
    pub(crate) async fn request_detail(
        &self,
        session: &Session,
        request_id: &str,
        since: Instant,
    ) -> Result<Option<RequestDetail>> {
        let connection = self.connection().await?;
        let activity = self.activity(&*connection.client, session, since).await?;
        let found = activity
            .blocking(&session.id)
            .find(|pending| pending.request.id == request_id);
        Ok(found.map(|pending| pending.detail.clone()))
    }
}

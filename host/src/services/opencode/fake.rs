//! An OpenCode in memory, for unit tests. It has sessions, and each is busy from a prompt until the
//! test ends its turn.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use serde_json::{Map, Value};

use super::client::{Running, StoredSession, TurnEnd};
use super::diff::FileDiff;
use super::events::Event;
use super::feed::Progress;
use super::transcript::{Entry, Page};
use super::transport::Transport;
use super::{Client, Connection, Line, OfferedModel, OpenCode, State};
use crate::base::contract::catalog::Agent;
use crate::base::contract::sessions::{Decision, Prompt, Request, Retry, Session};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Failure, Result};
use crate::base::names::{SessionId, no_such};

#[derive(Clone, Default)]
pub(crate) struct Fake(Arc<Mutex<Sessions>>);

#[derive(Default)]
struct Sessions {
    by_id: BTreeMap<String, Session>,
    busy: BTreeSet<String>,
    prompt_ids: BTreeSet<String>,
}

impl Fake {
    pub(crate) fn connected_to(opencode: &OpenCode) -> Self {
        let fake = Self::default();
        let connection = Connection {
            client: Box::new(fake.clone()),
            line: Line::Two,
            launched_at: 0,
        };
        opencode
            .state
            .send_replace(State::Ready(Arc::new(connection)));
        fake
    }

    /// As if it were made outside Chamberlain, or by a parent for its subagent.
    pub(crate) fn add_session(&self, directory: &str, parent: Option<&str>) -> Session {
        let mut sessions = self.0.lock();
        let session = Session {
            id: format!("ses_{}", sessions.by_id.len() + 1),
            title: String::new(),
            directory: directory.to_owned(),
            parent_id: parent.map(str::to_owned),
            created_at: 0,
            updated_at: 0,
            archived_at: None,
        };
        sessions.by_id.insert(session.id.clone(), session.clone());
        session
    }

    pub(crate) fn set_busy(&self, session: &str, is_busy: bool) {
        let busy = &mut self.0.lock().busy;
        busy.remove(session);
        busy.extend(is_busy.then(|| session.to_owned()));
    }
}

fn stored(session: &Session) -> StoredSession {
    StoredSession::new(session.clone())
}

fn not_faked<T>() -> Result<T> {
    Err(Failure::unavailable("the fake OpenCode has only sessions"))
}

#[async_trait]
impl Client for Fake {
    async fn list(&self, directory: Option<&str>, _: bool, _: u32) -> Result<Vec<StoredSession>> {
        let sessions = self.0.lock();
        let is_there = |session: &&Session| directory.is_none_or(|path| path == session.directory);
        Ok(sessions
            .by_id
            .values()
            .filter(is_there)
            .map(stored)
            .collect())
    }

    async fn get(&self, id: &SessionId) -> Result<StoredSession> {
        let found = self.0.lock().by_id.get(&**id).map(stored);
        found.ok_or_else(|| no_such("session", id))
    }

    async fn running(&self, _: &str) -> Result<Running> {
        let busy = self
            .0
            .lock()
            .busy
            .iter()
            .map(|id| (id.clone(), None))
            .collect();
        Ok(Running {
            busy,
            requests: Vec::new(),
        })
    }

    async fn create(&self, directory: &str, _: Option<&str>) -> Result<Session> {
        Ok(self.add_session(directory, None))
    }

    async fn fork(&self, session: &Session, _: Option<&str>) -> Result<Session> {
        Ok(self.add_session(&session.directory, None))
    }

    async fn send(&self, session: &Session, prompt: &Prompt, _: bool) -> Result<String> {
        self.set_busy(&session.id, true);
        self.0.lock().prompt_ids.insert(prompt.id.clone());
        Ok(prompt.id.clone())
    }

    async fn has_message(&self, _: &Session, id: &str) -> Result<bool> {
        Ok(self.0.lock().prompt_ids.contains(id))
    }

    async fn page(&self, _: &Session, _: u32, _: Option<&str>) -> Result<Page> {
        Ok(Page {
            entries: Vec::new(),
            next: None,
        })
    }

    async fn queued(&self, _: &Session) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    async fn retry(&self, _: &Session) -> Result<Option<Retry>> {
        Ok(None)
    }

    fn turn_end(&self, _: &[Entry]) -> TurnEnd {
        TurnEnd::Open
    }

    fn transport(&self) -> &Transport {
        unreachable!("only the supervisor asks for it")
    }

    fn parse_progress(&self, _: &Value) -> Option<Progress> {
        None
    }

    fn has_queue(&self) -> bool {
        true
    }

    fn turn_starts<'a>(&self, _: &'a [Entry]) -> Vec<&'a Entry> {
        Vec::new()
    }

    async fn children(&self, _: &Session) -> Result<Vec<StoredSession>> {
        Ok(Vec::new())
    }

    async fn turn_diff(&self, _: &Session, _: &str) -> Result<Vec<FileDiff>> {
        not_faked()
    }

    async fn rename(&self, _: &Session, _: &str) -> Result<()> {
        not_faked()
    }

    async fn set_archived(&self, _: &Session, _: bool) -> Result<()> {
        not_faked()
    }

    async fn delete(&self, _: &Session) -> Result<()> {
        not_faked()
    }

    fn events_path(&self) -> String {
        String::new()
    }

    fn parse_event(&self, _: &[u8]) -> Option<Event> {
        None
    }

    async fn refresh_tools(&self) -> Result<Vec<String>> {
        not_faked()
    }

    async fn models(&self, _: Option<&str>) -> Result<Vec<OfferedModel>> {
        not_faked()
    }

    async fn agents(&self, _: Option<&str>) -> Result<Vec<Agent>> {
        not_faked()
    }

    async fn commands(&self, _: Option<&str>) -> Result<Vec<String>> {
        not_faked()
    }

    async fn templates(&self, _: Option<&str>, _: &str) -> Result<Vec<String>> {
        not_faked()
    }

    async fn defaults(&self, _: Option<&str>) -> Result<Selection> {
        not_faked()
    }

    async fn generate(&self, _: Option<&str>, _: &str, _: Option<&ModelRef>) -> Result<String> {
        not_faked()
    }

    async fn prompt_selection(&self, _: &Session, _: &str) -> Result<Selection> {
        not_faked()
    }

    async fn set_metadata(&self, _: &Session, _: Map<String, Value>) -> Result<()> {
        not_faked()
    }

    async fn abort(&self, _: &Session) -> Result<()> {
        not_faked()
    }

    async fn reply(&self, _: &str, _: &Request, _: &Decision) -> Result<()> {
        not_faked()
    }
}

//! What both OpenCode lines can do, in the same words.

use std::collections::HashMap;

use async_trait::async_trait;
use serde_json::{Map, Value};

use super::diff::FileDiff;
use super::events::Event;
use super::feed::Progress;
use super::probe::Endpoint;
use super::transcript::{Entry, NO_SELECTION, Page};
use super::transport::Transport;
use crate::base::contract::catalog::{Agent, Model};
use crate::base::contract::sessions::{
    Decision, Prompt, Request, RequestDetail, Retry, Session, Turn,
};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Failure, Result};
use crate::base::names::SessionId;

/// Marks, in its metadata, a session that exists only for one `generate`. It is never listed.
pub(super) const TEMPORARY: &str = "chamberlainTemporary";

/// A model, with what a component must never see of it.
pub(crate) struct OfferedModel {
    pub(crate) model: Model,
    pub(super) endpoint: Endpoint,
}

pub(crate) struct StoredSession {
    pub(crate) session: Session,
    pub(crate) metadata: Map<String, Value>,
    /// On 2.x the model and agent belong to the session.
    pub(super) selection: Option<Selection>,
    pub(crate) overview: Overview,
}

impl StoredSession {
    /// One that has just been made.
    pub(crate) fn new(session: Session) -> Self {
        let overview = Overview {
            selection: NO_SELECTION,
            cost: 0.0,
            tokens: 0,
        };
        Self {
            session,
            metadata: Map::new(),
            selection: None,
            overview,
        }
    }

    pub(crate) fn is_temporary(&self) -> bool {
        self.metadata.contains_key(TEMPORARY)
    }
}

/// What OpenCode keeps on a session about its own steps, without its subagents'.
#[derive(serde::Serialize, serde::Deserialize, Clone)]
pub(crate) struct Overview {
    pub(crate) selection: Selection,
    pub(crate) cost: f64,
    pub(crate) tokens: u64,
}

/// What is going on in one directory.
#[derive(Default)]
pub(crate) struct Running {
    pub(super) busy: HashMap<String, Option<Retry>>,
    pub(super) requests: Vec<PendingRequest>,
}

#[derive(Clone)]
pub(crate) struct PendingRequest {
    pub(super) request: Request,
    pub(super) detail: RequestDetail,
}

impl From<Request> for PendingRequest {
    fn from(request: Request) -> Self {
        Self {
            request,
            detail: RequestDetail {
                command: None,
                diff: None,
            },
        }
    }
}

/// What a transcript says about the turn of a session that is not busy.
#[derive(PartialEq, Debug)]
pub(crate) enum TurnEnd {
    Over(Turn),
    /// The last step ended in tool calls. That is the end only if the session stays idle.
    OverIfStillIdle,
    /// It has not begun, is about to be recorded, or was cut short.
    Open,
}

/// A `directory` of `None` is OpenCode's own working directory.
#[async_trait]
pub(crate) trait Client: Send + Sync {
    fn transport(&self) -> &Transport;

    /// The path and query of the event stream.
    fn events_path(&self) -> String;
    fn parse_event(&self, json: &[u8]) -> Option<Event>;
    /// What the same event says a turn is doing.
    fn parse_progress(&self, json: &Value) -> Option<Progress>;

    /// The tools that agents are really offered. Has the plugin load its definitions again first.
    async fn refresh_tools(&self) -> Result<Vec<String>>;

    /// Frees what OpenCode would keep for good. It is called every few seconds.
    async fn release_idle(&self) {}

    async fn models(&self, directory: Option<&str>) -> Result<Vec<OfferedModel>>;
    /// Whether OpenCode may call the provider with another key than the one that it shows.
    async fn has_hidden_login(&self, _directory: Option<&str>, _provider: &str) -> Result<bool> {
        Ok(false)
    }
    async fn agents(&self, directory: Option<&str>) -> Result<Vec<Agent>>;
    async fn commands(&self, directory: Option<&str>) -> Result<Vec<String>>;
    /// Every template that may be the command's.
    async fn templates(&self, directory: Option<&str>, command: &str) -> Result<Vec<String>>;
    async fn defaults(&self, directory: Option<&str>) -> Result<Selection>;
    /// It cleans up after itself only if it is polled to its end.
    async fn generate(
        &self,
        directory: Option<&str>,
        prompt: &str,
        model: Option<&ModelRef>,
    ) -> Result<String>;

    /// The last updated first. Here `None` is every directory. It may give archived ones unasked.
    async fn list(
        &self,
        directory: Option<&str>,
        archived: bool,
        limit: u32,
    ) -> Result<Vec<StoredSession>>;
    async fn get(&self, id: &SessionId) -> Result<StoredSession>;
    async fn running(&self, directory: &str) -> Result<Running>;
    async fn page(&self, session: &Session, limit: u32, cursor: Option<&str>) -> Result<Page>;
    async fn has_message(&self, session: &Session, id: &str) -> Result<bool>;
    /// Prompts that are accepted and not yet in the transcript, oldest first.
    async fn queued(&self, session: &Session) -> Result<Vec<Entry>>;
    /// Whether this id from `send` stands for a command that finished at once.
    fn has_no_turn(&self, _prompt_id: &str) -> bool {
        false
    }
    /// What a prompt that was just sent runs with.
    async fn prompt_selection(&self, session: &Session, prompt_id: &str) -> Result<Selection>;
    /// `entries` are the prompt and all that follows it.
    fn turn_end(&self, entries: &[Entry]) -> TurnEnd;
    /// The retry of a busy session, where `running` does not tell of it.
    async fn retry(&self, session: &Session) -> Result<Option<Retry>>;

    async fn create(&self, directory: &str, title: Option<&str>) -> Result<Session>;
    async fn fork(&self, session: &Session, before: Option<&str>) -> Result<Session>;
    /// Only users' sessions are moved, and those are on 2.x.
    async fn move_to(&self, _session: &Session, _directory: &str) -> Result<()> {
        Err(Failure::failed("this OpenCode cannot move a session"))
    }
    /// Frees what it holds for the directory, until that is used again.
    async fn release(&self, _directory: &str) -> Result<()> {
        Ok(())
    }
    async fn set_metadata(&self, session: &Session, metadata: Map<String, Value>) -> Result<()>;
    /// Returns the id that the prompt's message has.
    async fn send(&self, session: &Session, prompt: &Prompt, steers: bool) -> Result<String>;
    /// Whether a prompt for a busy session can wait for the turn's end.
    fn has_queue(&self) -> bool;
    async fn rename(&self, session: &Session, title: &str) -> Result<()>;
    async fn set_archived(&self, session: &Session, archived: bool) -> Result<()>;
    /// Its subagents' sessions go too. It must not be busy.
    async fn delete(&self, session: &Session) -> Result<()>;
    /// The sessions of its own subagents.
    async fn children(&self, session: &Session) -> Result<Vec<StoredSession>>;
    /// The messages that each begin a turn with a diff of its own.
    fn turn_starts<'a>(&self, entries: &'a [Entry]) -> Vec<&'a Entry>;
    /// What changed during the turn that this message began, with whole files as context.
    async fn turn_diff(&self, session: &Session, message_id: &str) -> Result<Vec<FileDiff>>;
    async fn abort(&self, session: &Session) -> Result<()>;
    async fn reply(&self, directory: &str, request: &Request, decision: &Decision) -> Result<()>;
}

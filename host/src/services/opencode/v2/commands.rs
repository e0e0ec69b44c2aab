//! Slash commands. The route tells no id, so what a command started is whatever was not there
//! before: a prompt, a subagent's session, or nothing.
//!
//! While such a subagent works, OpenCode shows its parent as idle and empty. Here the parent counts
//! as busy, with a prompt whose id is made from the subagent's. The report that the parent gets at
//! the end takes that id over.

use std::collections::{HashMap, HashSet};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{V2, wire};
use crate::base::clock;
use crate::base::contract::sessions::Session;
use crate::base::failure::{Result, if_found};
use crate::services::opencode::client::Client;
use crate::services::opencode::transcript::{Entry, Kind};

/// A command's effect is there when its route answers. This covers one that is late all the same.
const SETTLE_TIMEOUT: Duration = Duration::from_secs(2);
const POLL_INTERVAL: Duration = Duration::from_millis(25);

/// More than one command adds.
const RECENT: u32 = 20;

/// A subagent that nobody has asked about for this long is forgotten.
const SUBTASK_TTL_MS: u64 = 24 * 60 * 60 * 1000;

const NO_TURN: &str = "_noturn";

pub(super) fn has_no_turn(prompt_id: &str) -> bool {
    prompt_id.ends_with(NO_TURN)
}

/// The subagents that commands started, until their parents have their reports.
#[derive(Default)]
pub(super) struct Subtasks(Mutex<Vec<Subtask>>);

#[derive(Clone)]
struct Subtask {
    id: String,
    parent: String,
    /// When it was last seen to run.
    active_at: u64,
}

impl Subtasks {
    /// The parents of those that are among the active sessions.
    pub(super) fn busy_parents(&self, active: &HashMap<String, IgnoredAny>) -> Vec<String> {
        let mut parents = Vec::new();
        for subtask in self.0.lock().iter_mut() {
            if active.contains_key(&subtask.id) {
                subtask.active_at = clock::of_machine();
                parents.push(subtask.parent.clone());
            }
        }
        parents
    }

    pub(super) fn forget_old(&self) {
        let now = clock::of_machine();
        self.0
            .lock()
            .retain(|subtask| subtask.active_at + SUBTASK_TTL_MS > now);
    }

    fn of(&self, parent: &Session) -> Vec<Subtask> {
        let all = self.0.lock();
        all.iter()
            .filter(|subtask| subtask.parent == parent.id)
            .cloned()
            .collect()
    }
}

impl V2 {
    /// Returns the id that stands for the command's prompt.
    pub(super) async fn start_command(
        &self,
        session: &Session,
        own_id: &str,
        body: Value,
    ) -> Result<String> {
        let old_prompts = self.recent_prompts(session).await?;
        let old_children = self.child_ids(session).await?;
        self.post(&session.id, "/command", body).await?;
        let began = Instant::now();
        while began.elapsed() < SETTLE_TIMEOUT {
            let prompts = self.recent_prompts(session).await?;
            if let Some(id) = prompts.difference(&old_prompts).next() {
                return Ok(id.clone());
            }
            let children = self.child_ids(session).await?;
            if let Some(id) = children.difference(&old_children).next() {
                self.subtasks.0.lock().push(Subtask {
                    id: id.clone(),
                    parent: session.id.clone(),
                    active_at: clock::of_machine(),
                });
                return Ok(wire::subtask_prompt_id(id));
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(format!("{own_id}{NO_TURN}"))
    }

    async fn recent_prompts(&self, session: &Session) -> Result<HashSet<String>> {
        let mut entries = self.queued(session).await?;
        entries.extend(self.page(session, RECENT, None).await?.entries);
        let prompts = entries.into_iter().filter(Entry::is_prompt);
        Ok(prompts.map(|entry| entry.id).collect())
    }

    async fn child_ids(&self, session: &Session) -> Result<HashSet<String>> {
        let children = self.children(session).await?.into_iter();
        Ok(children.map(|child| child.session.id).collect())
    }

    /// Whether the id stands for a subagent of this session.
    pub(super) async fn has_subtask(&self, session: &Session, prompt_id: &str) -> Result<bool> {
        let Some(id) = wire::subtask_of(prompt_id) else {
            return Ok(false);
        };
        let child = if_found(self.get(&id).await)?;
        Ok(child.is_some_and(|child| child.session.parent_id.as_ref() == Some(&session.id)))
    }

    /// A prompt for each subagent whose report is not in the transcript yet.
    pub(super) async fn unreported_subtasks(&self, session: &Session) -> Result<Vec<Entry>> {
        let mut unreported = Vec::new();
        for subtask in self.subtasks.of(session) {
            let id = wire::subtask_prompt_id(&subtask.id);
            let client: &dyn Client = self;
            let (_, is_reported) = client.read_back(session, |entry| entry.id == id).await?;
            if is_reported {
                self.subtasks
                    .0
                    .lock()
                    .retain(|other| other.id != subtask.id);
                continue;
            }
            unreported.push(Entry {
                id,
                created_at: subtask.active_at,
                text: String::new(),
                selection: None,
                kind: Kind::Prompt,
            });
        }
        Ok(unreported)
    }

    /// An interrupted subagent wakes its parent, so this returns once that can be interrupted too.
    pub(super) async fn interrupt_subtasks(&self, session: &Session) -> Result<()> {
        let mut was_running = false;
        for subtask in self.subtasks.of(session) {
            let request = self.session_request(Method::POST, &subtask.id, "/interrupt");
            let answer: Value = self.transport.send(request).await?.json()?;
            was_running |= answer["interrupted"] == true || answer["data"]["interrupted"] == true;
        }
        let began = Instant::now();
        while was_running && began.elapsed() < SETTLE_TIMEOUT {
            if self.active().await?.contains_key(&session.id)
                && self.unreported_subtasks(session).await?.is_empty()
            {
                break;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
        Ok(())
    }
}

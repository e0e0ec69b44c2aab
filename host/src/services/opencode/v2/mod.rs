//! OpenCode 2.x. A prompt waits in an inbox, and the model and agent belong to the session.

mod commands;
mod configuration;
mod progress;
mod requests;
mod wire;

use std::collections::HashMap;

use async_trait::async_trait;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Method, RequestBuilder};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use self::wire::Data;
use super::client::{Client, OfferedModel, Running, StoredSession, TEMPORARY, TurnEnd};
use super::diff::FileDiff;
use super::events::Event;
use super::feed::Progress;
use super::transcript::{Entry, Kind, NO_SELECTION, Page};
use super::transport::{Reply, Transport, compact};
use crate::base::contract::catalog::Agent;
use crate::base::contract::sessions::{Content, Decision, Prompt, Request, Retry, Session};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Code, Result, if_found};
use crate::base::names::{SessionId, is_id, no_such};

/// More subagents than any session starts.
const MAX_CHILDREN: u32 = 10_000;

pub(super) struct V2 {
    transport: Transport,
    subtasks: commands::Subtasks,
    unfinished: progress::Unfinished,
}

impl V2 {
    pub(super) fn new(transport: Transport) -> Self {
        Self {
            transport,
            subtasks: commands::Subtasks::default(),
            unfinished: progress::Unfinished::default(),
        }
    }

    fn request_in(&self, method: Method, path: &str, directory: Option<&str>) -> RequestBuilder {
        self.transport
            .request(method, path)
            .query(&[("location[directory]", directory)])
    }

    async fn read<T: DeserializeOwned>(&self, path: &str, directory: Option<&str>) -> Result<T> {
        let request = self.request_in(Method::GET, path, directory);
        Ok(self.transport.read::<Data<T>>(request).await?.data)
    }

    fn session_request(&self, method: Method, session: &str, rest: &str) -> RequestBuilder {
        self.transport
            .request(method, &format!("/api/session/{session}{rest}"))
    }

    async fn post(&self, session: &str, rest: &str, body: Value) -> Result<Reply> {
        self.transport
            .send(
                self.session_request(Method::POST, session, rest)
                    .json(&compact(body)),
            )
            .await
    }

    async fn patch(&self, session: &Session, body: Value) -> Result<()> {
        let request = self.session_request(Method::PATCH, &session.id, "");
        self.transport.send(request.json(&body)).await.map(drop)
    }

    async fn create_with(&self, body: Value) -> Result<Session> {
        let request = self.transport.request(Method::POST, "/api/session");
        let response = self.transport.send(request.json(&compact(body))).await?;
        created_session(&response)
    }

    async fn inbox(&self, session: &Session) -> Result<Vec<wire::Queued>> {
        let request = self.session_request(Method::GET, &session.id, "/inbox");
        Ok(self.transport.read::<Data<_>>(request).await?.data)
    }

    async fn messages(
        &self,
        session: &Session,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<wire::Paged<wire::Message>> {
        let request = self
            .session_request(Method::GET, &session.id, "/message")
            .query(&[("limit", limit)])
            .query(&[("cursor", cursor)]);
        self.transport.read(request).await
    }

    /// True if the agent is another now.
    async fn select(&self, session: &Session, wanted: &Selection) -> Result<bool> {
        let held = self.get(&session.id.parse()?).await?.selection;
        let is_new_agent =
            wanted.agent.is_some() && held.as_ref().is_none_or(|held| held.agent != wanted.agent);
        if is_new_agent {
            self.post(&session.id, "/agent", json!({"agent": wanted.agent}))
                .await?;
        }
        if let Some(model) = &wanted.model
            && held.is_none_or(|held| held.model != wanted.model || held.variant != wanted.variant)
        {
            let body = json!({"model": model_json(model, wanted.variant.as_deref())});
            self.post(&session.id, "/model", body).await?;
        }
        Ok(is_new_agent)
    }

    /// The ids of the sessions that run, in all directories.
    async fn active(&self) -> Result<HashMap<String, IgnoredAny>> {
        self.read("/api/session/active", None).await
    }

    /// For a model that only a project configures, which the route without a session does not know.
    async fn generate_in(&self, directory: &str, prompt: &str, model: Value) -> Result<String> {
        let no_tools = json!([{"action": "*", "resource": "*", "effect": "deny"}]);
        let body = json!({
            "location": {"directory": directory},
            "title": "Temporary",
            "model": model,
            "metadata": {TEMPORARY: true},
            "permissions": no_tools,
        });
        let session = self.create_with(body).await?;
        let answered = self
            .post(&session.id, "/generate", json!({"prompt": prompt}))
            .await;
        self.delete(&session).await?;
        Ok(answered?.json::<Data<wire::Generated>>()?.data.text)
    }
}

fn created_session(reply: &Reply) -> Result<Session> {
    Ok(StoredSession::from(reply.json::<Data<wire::Session>>()?.data).session)
}

fn model_json(model: &ModelRef, variant: Option<&str>) -> Value {
    compact(json!({"providerID": model.provider, "id": model.model, "variant": variant}))
}

#[async_trait]
impl Client for V2 {
    fn transport(&self) -> &Transport {
        &self.transport
    }

    fn events_path(&self) -> String {
        "/api/event".to_owned()
    }

    fn parse_event(&self, json: &[u8]) -> Option<Event> {
        serde_json::from_slice::<wire::Envelope>(json)
            .ok()?
            .into_event()
    }

    async fn refresh_tools(&self) -> Result<Vec<String>> {
        let request = self
            .transport
            .request(Method::POST, "/api/rpc/chamberlain/tools")
            .json(&json!({"input": {}}));
        Ok(self.transport.read::<wire::ToolList>(request).await?.output)
    }

    async fn release_idle(&self) {
        self.subtasks.forget_old();
    }

    async fn models(&self, directory: Option<&str>) -> Result<Vec<OfferedModel>> {
        let models: Vec<wire::Model> = self.read("/api/model", directory).await?;
        Ok(models
            .into_iter()
            .filter(|model| model.enabled != Some(false))
            .map(OfferedModel::from)
            .collect())
    }

    /// A stored login beats the key in the configuration.
    async fn has_hidden_login(&self, directory: Option<&str>, provider: &str) -> Result<bool> {
        let provider = utf8_percent_encode(provider, NON_ALPHANUMERIC);
        let path = format!("/api/integration/{provider}");
        let integration = if_found(self.read::<Value>(&path, directory).await)?.unwrap_or_default();
        Ok(integration["connections"].get(0).is_some())
    }

    async fn agents(&self, directory: Option<&str>) -> Result<Vec<Agent>> {
        let agents: Vec<wire::Agent> = self.read("/api/agent", directory).await?;
        Ok(agents.into_iter().map(Agent::from).collect())
    }

    async fn commands(&self, directory: Option<&str>) -> Result<Vec<String>> {
        // A cold directory lists no command, and the list of agents waits until it has loaded.
        self.read::<IgnoredAny>("/api/agent", directory).await?;
        let commands: Vec<wire::Named> = self.read("/api/command", directory).await?;
        Ok(commands.into_iter().map(|command| command.name).collect())
    }

    async fn templates(&self, directory: Option<&str>, command: &str) -> Result<Vec<String>> {
        self.configured_templates(directory, command).await
    }

    async fn defaults(&self, directory: Option<&str>) -> Result<Selection> {
        self.configured_defaults(directory).await
    }

    async fn generate(
        &self,
        directory: Option<&str>,
        prompt: &str,
        model: Option<&ModelRef>,
    ) -> Result<String> {
        let model = model.map_or(Value::Null, |model| model_json(model, None));
        let body = compact(json!({"prompt": prompt, "model": model}));
        let request = self
            .transport
            .request(Method::POST, "/api/experimental/generate/text");
        let answered = self.transport.send(request.json(&body)).await;
        match (answered, directory) {
            (Err(failure), Some(directory)) if failure.code == Code::NotFound => {
                self.generate_in(directory, prompt, model).await
            }
            (answered, _) => Ok(answered?.json::<Data<wire::Generated>>()?.data.text),
        }
    }

    async fn list(
        &self,
        directory: Option<&str>,
        archived: bool,
        limit: u32,
    ) -> Result<Vec<StoredSession>> {
        let request = self
            .transport
            .request(Method::GET, "/api/session")
            .query(&[("directory", directory)])
            .query(&[("limit", limit)]);
        let listed: Data<Vec<wire::Session>> = self
            .transport
            .read(request.query(&[("archived", (!archived).then_some(false))]))
            .await?;
        Ok(listed.data.into_iter().map(StoredSession::from).collect())
    }

    async fn get(&self, id: &SessionId) -> Result<StoredSession> {
        let request = self.session_request(Method::GET, id, "");
        let read = self.transport.read::<Data<wire::Session>>(request).await;
        if_found(read)?
            .map(|read| read.data.into())
            .ok_or_else(|| no_such("session", id))
    }

    async fn running(&self, directory: &str) -> Result<Running> {
        let active = self.active().await?;
        let parents = self.subtasks.busy_parents(&active);
        let mut running = Running {
            busy: active
                .into_keys()
                .chain(parents)
                .map(|id| (id, None))
                .collect(),
            requests: Vec::new(),
        };
        if !running.busy.is_empty() {
            running.requests = self.requests(directory, &running.busy).await?;
        }
        Ok(running)
    }

    async fn page(&self, session: &Session, limit: u32, cursor: Option<&str>) -> Result<Page> {
        let page = self.messages(session, limit, cursor).await?;
        // The cursor is set on the last page too.
        let next = page
            .cursor
            .next
            .filter(|_| page.data.len() >= limit as usize);
        Ok(Page {
            entries: page.data.into_iter().map(Entry::from).collect(),
            next,
        })
    }

    async fn has_message(&self, session: &Session, id: &str) -> Result<bool> {
        if !is_id(id, "msg") {
            return Ok(false);
        }
        if self.has_no_turn(id) || self.has_subtask(session, id).await? {
            return Ok(true);
        }
        let inbox = self.inbox(session).await?;
        if inbox.iter().any(|queued| queued.id == id) {
            return Ok(true);
        }
        let request = self.session_request(Method::GET, &session.id, &format!("/message/{id}"));
        self.transport.exists(request).await
    }

    async fn queued(&self, session: &Session) -> Result<Vec<Entry>> {
        let inbox = self.inbox(session).await?;
        let mut queued = self.unreported_subtasks(session).await?;
        queued.extend(inbox.into_iter().map(Entry::from));
        Ok(queued)
    }

    fn has_no_turn(&self, prompt_id: &str) -> bool {
        commands::has_no_turn(prompt_id)
    }

    async fn prompt_selection(&self, session: &Session, prompt_id: &str) -> Result<Selection> {
        let runner = if self.has_subtask(session, prompt_id).await? {
            wire::subtask_of(prompt_id)
        } else {
            None
        };
        let id = runner.map_or_else(|| session.id.parse(), Ok)?;
        Ok(self.get(&id).await?.selection.unwrap_or(NO_SELECTION))
    }

    fn turn_end(&self, entries: &[Entry]) -> TurnEnd {
        for entry in entries {
            if let Kind::End(turn) = &entry.kind {
                return TurnEnd::Over(turn.clone());
            }
        }
        TurnEnd::Open
    }

    async fn retry(&self, session: &Session) -> Result<Option<Retry>> {
        let mut newest = self.messages(session, 1, None).await?;
        Ok(newest.data.pop().and_then(wire::Message::retry))
    }

    async fn create(&self, directory: &str, title: Option<&str>) -> Result<Session> {
        self.create_with(json!({"location": {"directory": directory}, "title": title}))
            .await
    }

    async fn fork(&self, session: &Session, before: Option<&str>) -> Result<Session> {
        // OpenCode 2 refuses to fork an empty session.
        if self.messages(session, 1, None).await?.data.is_empty() {
            let title = Some(session.title.as_str()).filter(|title| !title.is_empty());
            return self.create(&session.directory, title).await;
        }
        let body = json!({"before": before});
        let fork = created_session(&self.post(&session.id, "/fork", body).await?)?;
        // A fork starts with the source's newest selection, also if that history is dropped.
        if before.is_some() {
            let client: &dyn Client = self;
            self.select(&fork, &client.recorded_selection(&fork, None).await?)
                .await?;
        }
        Ok(fork)
    }

    async fn set_metadata(&self, session: &Session, metadata: Map<String, Value>) -> Result<()> {
        self.patch(session, json!({"metadata": metadata})).await
    }

    async fn move_to(&self, session: &Session, directory: &str) -> Result<()> {
        self.post(&session.id, "/move", json!({"directory": directory}))
            .await
            .map(drop)
    }

    async fn release(&self, directory: &str) -> Result<()> {
        let request = self.request_in(Method::DELETE, "/api/debug/location", Some(directory));
        self.transport.send(request).await.map(drop)
    }

    async fn rename(&self, session: &Session, title: &str) -> Result<()> {
        self.patch(session, json!({"title": title})).await
    }

    async fn set_archived(&self, session: &Session, archived: bool) -> Result<()> {
        self.patch(session, json!({"archived": archived})).await
    }

    async fn delete(&self, session: &Session) -> Result<()> {
        self.transport
            .send(self.session_request(Method::DELETE, &session.id, ""))
            .await
            .map(drop)
    }

    async fn children(&self, session: &Session) -> Result<Vec<StoredSession>> {
        let request = self
            .transport
            .request(Method::GET, "/api/session")
            .query(&[("parentID", &session.id)])
            .query(&[("limit", MAX_CHILDREN)]);
        let children: Data<Vec<wire::Session>> = self.transport.read(request).await?;
        Ok(children.data.into_iter().map(StoredSession::from).collect())
    }

    /// Prompts that arrive while it is busy are part of the running turn.
    fn turn_starts<'a>(&self, entries: &'a [Entry]) -> Vec<&'a Entry> {
        let turns = entries.split(|entry| matches!(entry.kind, Kind::End(_)));
        turns
            .filter_map(|turn| turn.iter().find(|entry| entry.is_prompt()))
            .collect()
    }

    async fn turn_diff(&self, session: &Session, message_id: &str) -> Result<Vec<FileDiff>> {
        let request = self
            .session_request(Method::GET, &session.id, "/diff")
            .query(&[("from", message_id)]);
        Ok(self.transport.read::<Data<_>>(request).await?.data)
    }

    fn has_queue(&self) -> bool {
        true
    }

    fn parse_progress(&self, json: &Value) -> Option<Progress> {
        self.unfinished.progress(json)
    }

    async fn send(&self, session: &Session, prompt: &Prompt, steers: bool) -> Result<String> {
        let is_new_agent = self.select(session, &prompt.selection).await?;
        // OpenCode reminds the model of a switch to or from `plan`. Ahead of a queued prompt, that
        // reminder gets a model call of its own.
        let has_reminder = is_new_agent && !self.active().await?.contains_key(&session.id);
        if let Some(note) = &prompt.note {
            let body = json!({"id": format!("{}_note", prompt.id), "text": note, "resume": false});
            self.post(&session.id, "/synthetic", body).await?;
        }
        // Steering could leave an earlier prompt unanswered, but only so do a note and its prompt
        // arrive together.
        let delivery = if steers || prompt.note.is_some() || has_reminder {
            "steer"
        } else {
            "queue"
        };
        match &prompt.content {
            Content::Command((name, arguments)) => {
                let body = json!({"name": name, "text": arguments, "delivery": delivery});
                self.start_command(session, &prompt.id, body).await
            }
            Content::Text(text) => {
                let body = json!({"id": prompt.id, "text": text, "delivery": delivery});
                self.post(&session.id, "/prompt", body).await?;
                Ok(prompt.id.clone())
            }
        }
    }

    async fn abort(&self, session: &Session) -> Result<()> {
        self.interrupt_subtasks(session).await?;
        // Left there, they would run after the next prompt.
        for queued in self.inbox(session).await? {
            let path = format!("/inbox/{}", queued.id);
            _ = self
                .transport
                .send(self.session_request(Method::DELETE, &session.id, &path))
                .await;
        }
        self.transport
            .send(self.session_request(Method::POST, &session.id, "/interrupt"))
            .await
            .map(drop)
    }

    async fn reply(&self, directory: &str, request: &Request, decision: &Decision) -> Result<()> {
        self.send_decision(directory, request, decision).await
    }
}

//! OpenCode 1.x. Status, requests and catalogs are kept for each directory.

mod configuration;
mod instances;
mod progress;
mod requests;
mod turn_end;
mod wire;

use std::collections::HashMap;
use std::time::Duration;

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde_json::{Map, Value, json};

use super::client::{Client, OfferedModel, Running, StoredSession, TEMPORARY, TurnEnd};
use super::diff::FileDiff;
use super::events::Event;
use super::feed::Progress;
use super::transcript::{Entry, Kind, Page};
use super::transport::{Reply, Transport, compact};
use crate::base::clock;
use crate::base::contract::catalog::Agent;
use crate::base::contract::sessions::{
    Content, Decision, Prompt, Request, RequestKind, Retry, Session, Turn,
};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Failure, Result, if_found};
use crate::base::names::{SessionId, is_id, no_such};

pub(super) struct V1 {
    transport: Transport,
    instances: instances::Instances,
    configurations: configuration::Configurations,
    asked: requests::Asked,
}

impl V1 {
    pub(super) fn new(mut transport: Transport) -> Self {
        // A hang-up while 1.x opens a directory makes it answer 499 there until it is restarted.
        transport.never_hangs_up = true;
        Self {
            transport,
            instances: instances::Instances::default(),
            configurations: configuration::Configurations::default(),
            asked: requests::Asked::default(),
        }
    }

    fn request_in(&self, method: Method, path: &str, directory: Option<&str>) -> RequestBuilder {
        if let Some(directory) = directory {
            self.instances.touch(directory);
        }
        self.transport
            .request(method, path)
            .query(&[("directory", directory)])
    }

    async fn read<T: serde::de::DeserializeOwned>(
        &self,
        path: &str,
        directory: Option<&str>,
    ) -> Result<T> {
        self.transport
            .read(self.request_in(Method::GET, path, directory))
            .await
    }

    fn session_request(&self, method: Method, session: &Session, rest: &str) -> RequestBuilder {
        self.request_in(
            method,
            &format!("/session/{}{rest}", session.id),
            Some(&session.directory),
        )
    }

    async fn post(&self, session: &Session, rest: &str, body: Value) -> Result<Reply> {
        let request = self.session_request(Method::POST, session, rest);
        self.transport.send(request.json(&body)).await
    }

    async fn patch(&self, session: &Session, body: Value) -> Result<()> {
        let request = self.session_request(Method::PATCH, session, "");
        self.transport.send(request.json(&body)).await.map(drop)
    }

    async fn create_with(&self, directory: Option<&str>, body: Value) -> Result<Session> {
        if let Some(directory) = directory
            && has_percent_escape(directory)
        {
            return Err(Failure::invalid(format!(
                "OpenCode 1.x takes the % in {directory} for an escape, and would work elsewhere; \
                 rename the folder"
            )));
        }
        let request = self
            .request_in(Method::POST, "/session", directory)
            .json(&compact(body));
        let created: wire::Session = self.transport.send(request).await?.json()?;
        Ok(StoredSession::from(created).session)
    }

    /// The route answers only when the turn ends, and the turn survives a hang-up.
    async fn start_command(&self, session: &Session, id: &str, body: Value) -> Result<()> {
        let stored = async {
            while !self.has_message(session, id).await? {
                tokio::time::sleep(Duration::from_millis(25)).await;
            }
            Ok(())
        };
        let request = self
            .session_request(Method::POST, session, "/command")
            .json(&compact(body));
        tokio::select! {
            stored = stored => stored,
            ended = self.transport.send_until_dropped(request) => match ended {
                Err(_) if self.has_message(session, id).await? => Ok(()),
                ended => ended.map(drop),
            },
        }
    }
}

fn has_percent_escape(text: &str) -> bool {
    text.as_bytes()
        .windows(3)
        .any(|bytes| bytes[0] == b'%' && bytes[1..].iter().all(u8::is_ascii_hexdigit))
}

/// Part 0 is the prompt's text, and part 1 its note. With the parts' ids fixed like the message's,
/// a repeat adds nothing.
fn text_part(message_id: &str, number: u8, text: &str) -> Value {
    json!({
        "id": format!("prt{}{number}", &message_id[3..]),
        "type": "text",
        "text": text,
        "synthetic": number > 0,
    })
}

fn message_body(id: &str, selection: &Selection, parts: Vec<Value>, no_reply: bool) -> Value {
    compact(json!({
        "messageID": id,
        "model": model_json(selection.model.as_ref()),
        "agent": selection.agent,
        "variant": selection.variant,
        "parts": parts,
        "noReply": no_reply,
    }))
}

fn model_json(model: Option<&ModelRef>) -> Value {
    model.map_or(
        Value::Null,
        |model| json!({"providerID": model.provider, "modelID": model.model}),
    )
}

#[async_trait]
impl Client for V1 {
    fn transport(&self) -> &Transport {
        &self.transport
    }

    fn events_path(&self) -> String {
        "/global/event".to_owned()
    }

    fn parse_event(&self, json: &[u8]) -> Option<Event> {
        let payload = serde_json::from_slice::<wire::Envelope>(json).ok()?.payload;
        self.asked.follow(&payload, json);
        payload.into_event()
    }

    /// The plugin reads its definitions before every model call by itself.
    async fn refresh_tools(&self) -> Result<Vec<String>> {
        self.read("/experimental/tool/ids", None).await
    }

    async fn release_idle(&self) {
        self.instances.release_idle(&self.transport).await;
    }

    async fn models(&self, directory: Option<&str>) -> Result<Vec<OfferedModel>> {
        self.take_up_edits(directory).await;
        let listed: wire::Providers = self.read("/config/providers", directory).await?;
        Ok(listed
            .providers
            .into_iter()
            .flat_map(wire::Provider::offered)
            .collect())
    }

    async fn agents(&self, directory: Option<&str>) -> Result<Vec<Agent>> {
        let agents: Vec<wire::Agent> = self.read("/agent", directory).await?;
        Ok(agents.into_iter().map(Agent::from).collect())
    }

    async fn commands(&self, directory: Option<&str>) -> Result<Vec<String>> {
        let commands: Vec<wire::Command> = self.read("/command", directory).await?;
        Ok(commands.into_iter().map(|command| command.name).collect())
    }

    async fn templates(&self, directory: Option<&str>, name: &str) -> Result<Vec<String>> {
        let commands: Vec<wire::Command> = self.read("/command", directory).await?;
        Ok(commands
            .into_iter()
            .filter(|command| command.name == name)
            .filter_map(|command| Some(command.template.as_str()?.to_owned()))
            .collect())
    }

    async fn defaults(&self, directory: Option<&str>) -> Result<Selection> {
        let config: wire::Config = self.read("/config", directory).await?;
        let model = config
            .model
            .as_deref()
            .and_then(|model| model.split_once('/'));
        let model = model.map(|(provider, model)| ModelRef {
            provider: provider.to_owned(),
            model: model.to_owned(),
        });
        Ok(Selection {
            model,
            variant: None,
            agent: config.default_agent,
        })
    }

    async fn generate(
        &self,
        directory: Option<&str>,
        prompt: &str,
        model: Option<&ModelRef>,
    ) -> Result<String> {
        let _sending = self.configurations.begin_prompt().await;
        let no_tools = json!([{"permission": "*", "pattern": "*", "action": "deny"}]);
        let body = json!({
            "title": "Temporary",
            "metadata": {TEMPORARY: true},
            "permission": no_tools,
        });
        let session = self.create_with(directory, body).await?;
        let body = compact(
            json!({"model": model_json(model), "parts": [{"type": "text", "text": prompt}]}),
        );
        let answered = self
            .post(&session, "/message", body)
            .await
            .and_then(|reply| reply.json::<wire::Message>());
        if answered.is_err() {
            _ = self.abort(&session).await;
        }
        self.delete(&session).await?;
        let answer = Entry::from(answered?);
        if let Kind::Step(step) = answer.kind
            && let Some(Turn::Failed(reason)) = step.ending
        {
            return Err(Failure::failed(reason));
        }
        Ok(answer.text)
    }

    async fn list(
        &self,
        directory: Option<&str>,
        _: bool,
        limit: u32,
    ) -> Result<Vec<StoredSession>> {
        let request = self
            .request_in(Method::GET, "/experimental/session", directory)
            .query(&[("limit", limit)]);
        // It takes a session that was brought back from the archive for one that is still there.
        let listed: Vec<wire::Session> = self
            .transport
            .read(request.query(&[("archived", true)]))
            .await?;
        Ok(listed.into_iter().map(StoredSession::from).collect())
    }

    async fn get(&self, id: &SessionId) -> Result<StoredSession> {
        let path = format!("/session/{id}");
        let read = self.read::<wire::Session>(&path, None).await;
        if_found(read)?
            .map(StoredSession::from)
            .ok_or_else(|| no_such("session", id))
    }

    async fn running(&self, directory: &str) -> Result<Running> {
        let statuses: HashMap<String, wire::Status> =
            self.read("/session/status", Some(directory)).await?;
        let busy = statuses
            .into_iter()
            .filter(|(_, status)| status.kind != "idle");
        let mut running = Running {
            busy: busy.map(|(id, status)| (id, status.retry())).collect(),
            requests: Vec::new(),
        };
        if !running.busy.is_empty() {
            running.requests = self.requests(directory, &running.busy).await?;
        }
        Ok(running)
    }

    async fn page(&self, session: &Session, limit: u32, cursor: Option<&str>) -> Result<Page> {
        let request = self
            .session_request(Method::GET, session, "/message")
            .query(&[("limit", limit)])
            .query(&[("before", cursor)]);
        let reply = self.transport.fetch(request).await?;
        let messages: Vec<wire::Message> = reply.json()?;
        Ok(Page {
            entries: messages.into_iter().rev().map(Entry::from).collect(),
            next: reply.cursor,
        })
    }

    async fn has_message(&self, session: &Session, id: &str) -> Result<bool> {
        if !is_id(id, "msg") {
            return Ok(false);
        }
        self.transport
            .exists(self.session_request(Method::GET, session, &format!("/message/{id}")))
            .await
    }

    async fn queued(&self, _: &Session) -> Result<Vec<Entry>> {
        Ok(Vec::new())
    }

    async fn prompt_selection(&self, session: &Session, prompt_id: &str) -> Result<Selection> {
        if !is_id(prompt_id, "msg") {
            return Err(no_such("message", prompt_id));
        }
        let request = self.session_request(Method::GET, session, &format!("/message/{prompt_id}"));
        Ok(self
            .transport
            .read::<wire::Message>(request)
            .await?
            .runs_with())
    }

    fn turn_end(&self, entries: &[Entry]) -> TurnEnd {
        turn_end::of(entries)
    }

    async fn retry(&self, _: &Session) -> Result<Option<Retry>> {
        Ok(None)
    }

    async fn create(&self, directory: &str, title: Option<&str>) -> Result<Session> {
        self.take_up_edits(Some(directory)).await;
        self.create_with(Some(directory), json!({"title": title}))
            .await
    }

    async fn fork(&self, session: &Session, before: Option<&str>) -> Result<Session> {
        let body = compact(json!({"messageID": before}));
        let forked = self.post(session, "/fork", body).await?;
        Ok(StoredSession::from(forked.json::<wire::Session>()?).session)
    }

    async fn set_metadata(&self, session: &Session, metadata: Map<String, Value>) -> Result<()> {
        self.patch(session, json!({"metadata": metadata})).await
    }

    async fn rename(&self, session: &Session, title: &str) -> Result<()> {
        self.patch(session, json!({"title": title})).await
    }

    async fn set_archived(&self, session: &Session, archived: bool) -> Result<()> {
        let time = if archived { clock::of_machine() } else { 0 };
        self.patch(session, json!({"time": {"archived": time}}))
            .await
    }

    async fn delete(&self, session: &Session) -> Result<()> {
        let request = self.session_request(Method::DELETE, session, "");
        self.transport.send(request).await.map(drop)
    }

    async fn children(&self, session: &Session) -> Result<Vec<StoredSession>> {
        let request = self.session_request(Method::GET, session, "/children");
        let children: Vec<wire::Session> = self.transport.read(request).await?;
        Ok(children.into_iter().map(StoredSession::from).collect())
    }

    fn turn_starts<'a>(&self, entries: &'a [Entry]) -> Vec<&'a Entry> {
        entries
            .iter()
            .filter(|entry| !matches!(entry.kind, Kind::Step(_)))
            .collect()
    }

    async fn turn_diff(&self, session: &Session, message_id: &str) -> Result<Vec<FileDiff>> {
        let request = self.session_request(Method::GET, session, "/diff");
        self.transport
            .read(request.query(&[("messageID", message_id)]))
            .await
    }

    /// Every prompt joins the running turn at its next step.
    fn has_queue(&self) -> bool {
        false
    }

    fn parse_progress(&self, json: &Value) -> Option<Progress> {
        progress::of(json)
    }

    async fn send(&self, session: &Session, prompt: &Prompt, _: bool) -> Result<String> {
        let _sending = self.configurations.begin_prompt().await;
        let Prompt { id, selection, .. } = prompt;
        let note = prompt.note.as_deref().map(|note| text_part(id, 1, note));
        match &prompt.content {
            Content::Text(text) => {
                let mut parts = vec![text_part(id, 0, text)];
                parts.extend(note);
                let body = message_body(id, selection, parts, false);
                self.post(session, "/prompt_async", body).await?;
            }
            Content::Command((command, arguments)) => {
                if let Some(note) = note {
                    let body = message_body(&format!("{id}_note"), selection, vec![note], true);
                    self.post(session, "/message", body).await?;
                }
                let model = selection
                    .model
                    .as_ref()
                    .map(|model| format!("{}/{}", model.provider, model.model));
                let body = json!({
                    "messageID": id,
                    "model": model,
                    "agent": selection.agent,
                    "variant": selection.variant,
                    "command": command,
                    "arguments": arguments,
                });
                self.start_command(session, id, body).await?;
            }
        }
        Ok(id.clone())
    }

    async fn abort(&self, session: &Session) -> Result<()> {
        self.transport
            .send(self.session_request(Method::POST, session, "/abort"))
            .await
            .map(drop)
    }

    async fn reply(&self, directory: &str, request: &Request, decision: &Decision) -> Result<()> {
        let (kind, body) = match (request.kind, decision) {
            (RequestKind::Permission, Decision::Refuse(message)) => {
                ("permission", json!({"reply": "reject", "message": message}))
            }
            (RequestKind::Permission, _) => ("permission", json!({"reply": "once"})),
            (_, Decision::Answer(answers)) => (
                "question",
                json!({"answers": answers.iter().map(|answer| [answer]).collect::<Vec<_>>()}),
            ),
            // Rejecting a question takes no message and ends the turn, so the refusal is the
            // answer.
            (_, Decision::Refuse(message)) => (
                "question",
                json!({"answers": vec![[message]; request.summary.lines().count()]}),
            ),
            (_, Decision::AllowOnce) => return Err(Failure::invalid("a question needs an answer")),
        };
        let path = format!("/{kind}/{}/reply", request.id);
        let reply = self.request_in(Method::POST, &path, Some(directory));
        self.transport.send(reply.json(&body)).await.map(drop)
    }
}

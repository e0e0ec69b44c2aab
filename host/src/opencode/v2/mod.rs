//! OpenCode 2.x. A prompt waits in an inbox, and the model and agent belong to the session.

mod wire;

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use reqwest::{Method, RequestBuilder};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Map, Value, json};

use self::wire::Data;
use super::client::{Client, Offered, Running, Stored, TEMPORARY, Verdict};
use super::events::Event;
use super::transcript::{Entry, Kind, Page};
use super::transport::{Transport, checked_id, compact, json, no_such, send};
use crate::contract::catalog::Agent;
use crate::contract::sessions::{Content, Decision, Prompt, Request, RequestKind, Retry, Session};
use crate::contract::types::{ModelRef, Selection};
use crate::failure::{Code, Failure, Result, if_found};

/// How long to look for what OpenCode adds in the background.
const SETTLING: Duration = Duration::from_secs(10);
const POLL: Duration = Duration::from_millis(25);

pub(super) struct V2(pub(super) Transport);

impl V2 {
    fn at(&self, method: Method, path: &str, directory: Option<&str>) -> RequestBuilder {
        self.0
            .request(method, path)
            .query(&[("location[directory]", directory)])
    }

    async fn read<T: DeserializeOwned>(&self, path: &str, directory: Option<&str>) -> Result<T> {
        Ok(self
            .0
            .read::<Data<T>>(self.at(Method::GET, path, directory))
            .await?
            .data)
    }

    fn on(&self, method: Method, session: &str, rest: &str) -> RequestBuilder {
        self.0
            .request(method, &format!("/api/session/{session}{rest}"))
    }

    async fn post(&self, session: &str, rest: &str, body: Value) -> Result<reqwest::Response> {
        send(self.on(Method::POST, session, rest).json(&compact(body))).await
    }

    async fn create_with(&self, body: Value) -> Result<Session> {
        created(
            send(
                self.0
                    .request(Method::POST, "/api/session")
                    .json(&compact(body)),
            )
            .await?,
        )
        .await
    }

    async fn config(&self, directory: Option<&str>) -> Result<Vec<wire::Source>> {
        self.0
            .read(self.at(Method::GET, "/api/config", directory))
            .await
    }

    async fn inbox(&self, session: &Session) -> Result<Vec<wire::Queued>> {
        Ok(self
            .0
            .read::<Data<_>>(self.on(Method::GET, &session.id, "/inbox"))
            .await?
            .data)
    }

    async fn messages(
        &self,
        session: &Session,
        limit: u32,
        cursor: Option<&str>,
    ) -> Result<wire::Paged<wire::Message>> {
        self.0
            .read(
                self.on(Method::GET, &session.id, "/message")
                    .query(&[("limit", limit)])
                    .query(&[("cursor", cursor)]),
            )
            .await
    }

    async fn select(&self, session: &Session, wanted: &Selection) -> Result<()> {
        let held = self.get(&session.id).await?.selection;
        if wanted.agent.is_some() && held.as_ref().is_none_or(|held| held.agent != wanted.agent) {
            self.post(&session.id, "/agent", json!({"agent": wanted.agent}))
                .await?;
        }
        if let Some(model) = &wanted.model
            && held
                .is_none_or(|held| (&held.model, &held.variant) != (&wanted.model, &wanted.variant))
        {
            self.post(
                &session.id,
                "/model",
                json!({"model": model_json(model, wanted.variant.as_deref())}),
            )
            .await?;
        }
        Ok(())
    }

    /// The route tells no id, so the command's message is the prompt that was not there before.
    async fn start_command(
        &self,
        session: &Session,
        name: &str,
        text: &str,
        delivery: &str,
    ) -> Result<Option<String>> {
        let prompts = async || -> Result<Vec<String>> {
            let mut entries = self.queued(session).await?;
            entries.extend(self.page(session, 20, None).await?.entries);
            Ok(entries
                .into_iter()
                .filter(Entry::is_prompt)
                .map(|entry| entry.id)
                .collect())
        };
        let before: HashSet<String> = prompts().await?.into_iter().collect();
        self.post(
            &session.id,
            "/command",
            json!({"name": name, "text": text, "delivery": delivery}),
        )
        .await?;
        let began = Instant::now();
        loop {
            let new = prompts().await?.into_iter().find(|id| !before.contains(id));
            if new.is_some() || began.elapsed() > SETTLING {
                return Ok(new);
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// For a model that only a project configures, which the route without a session does not know.
    async fn generate_in(&self, directory: &str, prompt: &str, model: Value) -> Result<String> {
        let no_tools = json!([{"action": "*", "resource": "*", "effect": "deny"}]);
        let body = json!({"location": {"directory": directory}, "title": "Temporary", "model": model, "metadata": {TEMPORARY: true}, "permissions": no_tools});
        let session = self.create_with(body).await?;
        let answered = self
            .post(&session.id, "/generate", json!({"prompt": prompt}))
            .await;
        send(self.on(Method::DELETE, &session.id, "")).await?;
        Ok(json::<Data<wire::Generated>>(answered?).await?.data.text)
    }
}

async fn created(response: reqwest::Response) -> Result<Session> {
    Ok(Stored::from(json::<Data<wire::Session>>(response).await?.data).session)
}

fn model_json(model: &ModelRef, variant: Option<&str>) -> Value {
    compact(json!({"providerID": model.provider, "id": model.model, "variant": variant}))
}

#[async_trait]
impl Client for V2 {
    fn transport(&self) -> &Transport {
        &self.0
    }

    fn events_path(&self) -> String {
        "/api/event".to_owned()
    }

    fn parse_event(&self, json: &str) -> Option<Event> {
        serde_json::from_str::<wire::Envelope>(json).ok()?.meaning()
    }

    async fn refresh_tools(&self) -> Result<Vec<String>> {
        let request = self
            .0
            .request(Method::POST, "/api/rpc/chamberlain/tools")
            .json(&json!({"input": {}}));
        Ok(self.0.read::<wire::ToolList>(request).await?.output)
    }

    async fn models(&self, directory: Option<&str>) -> Result<Vec<Offered>> {
        let models: Vec<wire::Model> = self.read("/api/model", directory).await?;
        Ok(models
            .into_iter()
            .filter(|model| model.enabled != Some(false))
            .map(Offered::from)
            .collect())
    }

    async fn agents(&self, directory: Option<&str>) -> Result<Vec<Agent>> {
        Ok(self
            .read::<Vec<wire::Agent>>("/api/agent", directory)
            .await?
            .into_iter()
            .map(Agent::from)
            .collect())
    }

    async fn commands(&self, directory: Option<&str>) -> Result<Vec<String>> {
        // A cold directory lists no command, and the list of agents waits until it has loaded.
        self.read::<IgnoredAny>("/api/agent", directory).await?;
        Ok(self
            .read::<Vec<wire::Named>>("/api/command", directory)
            .await?
            .into_iter()
            .map(|command| command.name)
            .collect())
    }

    /// No route gives a template, so they are read where OpenCode reads them.
    async fn templates(&self, directory: Option<&str>, command: &str) -> Result<Vec<String>> {
        let mut templates = Vec::new();
        for source in self.config(directory).await? {
            templates.extend(
                source
                    .info
                    .commands
                    .get(command)
                    .and_then(|command| command.template.clone()),
            );
            for folder in ["command", "commands"]
                .into_iter()
                .filter(|_| source.kind == "directory")
            {
                let file = Path::new(source.path.as_deref().unwrap_or_default())
                    .join(folder)
                    .join(format!("{command}.md"));
                templates.extend(tokio::fs::read_to_string(file).await.ok());
            }
        }
        Ok(templates)
    }

    async fn defaults(&self, directory: Option<&str>) -> Result<Selection> {
        let mut defaults = Selection {
            model: None,
            variant: None,
            agent: None,
        };
        for source in self.config(directory).await? {
            defaults.agent = source.info.default_agent.or(defaults.agent);
            defaults.model = source
                .info
                .model
                .and_then(wire::ConfiguredModel::into_ref)
                .or(defaults.model);
        }
        Ok(defaults)
    }

    async fn generate(
        &self,
        directory: Option<&str>,
        prompt: &str,
        model: Option<&ModelRef>,
    ) -> Result<String> {
        let model = model.map_or(Value::Null, |model| model_json(model, None));
        let body = compact(json!({"prompt": prompt, "model": model}));
        match (
            send(
                self.0
                    .request(Method::POST, "/api/experimental/generate/text")
                    .json(&body),
            )
            .await,
            directory,
        ) {
            (Err(failure), Some(directory)) if failure.code == Code::NotFound => {
                self.generate_in(directory, prompt, model).await
            }
            (answered, _) => Ok(json::<Data<wire::Generated>>(answered?).await?.data.text),
        }
    }

    async fn list(
        &self,
        directory: Option<&str>,
        archived: bool,
        limit: u32,
    ) -> Result<Vec<Stored>> {
        let request = self
            .0
            .request(Method::GET, "/api/session")
            .query(&[("directory", directory)])
            .query(&[("limit", limit)]);
        let listed: Data<Vec<wire::Session>> = self
            .0
            .read(request.query(&[("archived", (!archived).then_some(false))]))
            .await?;
        Ok(listed.data.into_iter().map(Stored::from).collect())
    }

    async fn get(&self, id: &str) -> Result<Stored> {
        let read = self
            .0
            .read::<Data<wire::Session>>(self.on(
                Method::GET,
                checked_id(id, "ses", "session")?,
                "",
            ))
            .await;
        if_found(read)?
            .map(|read| read.data.into())
            .ok_or_else(|| no_such("session", id))
    }

    async fn running(&self, directory: &str) -> Result<Running> {
        let active: HashMap<String, IgnoredAny> = self.read("/api/session/active", None).await?;
        let mut running = Running {
            busy: active.into_keys().map(|id| (id, None)).collect(),
            requests: Vec::new(),
        };
        if !running.busy.is_empty() {
            // A directory that is gone is not found, and has no requests.
            let (permissions, forms): (Vec<wire::Permission>, Vec<wire::Form>) =
                if_found(tokio::try_join!(
                    self.read("/api/permission/request", Some(directory)),
                    self.read("/api/form", Some(directory))
                ))?
                .unwrap_or_default();
            let requests = permissions
                .into_iter()
                .map(Request::from)
                .chain(forms.into_iter().map(Request::from));
            running.requests = requests
                .filter(|request| running.busy.contains_key(&request.session_id))
                .collect();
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
        let Ok(id) = checked_id(id, "msg", "message") else {
            return Ok(false);
        };
        Ok(self
            .inbox(session)
            .await?
            .iter()
            .any(|queued| queued.id == id)
            || self
                .0
                .exists(self.on(Method::GET, &session.id, &format!("/message/{id}")))
                .await?)
    }

    async fn queued(&self, session: &Session) -> Result<Vec<Entry>> {
        Ok(self
            .inbox(session)
            .await?
            .into_iter()
            .map(Entry::from)
            .collect())
    }

    fn verdict(&self, entries: &[Entry]) -> Verdict {
        let end = entries.iter().find_map(|entry| {
            if let Kind::End(turn) = &entry.kind {
                Some(turn.clone())
            } else {
                None
            }
        });
        end.map_or(Verdict::Open, Verdict::Over)
    }

    async fn retry(&self, session: &Session) -> Result<Option<Retry>> {
        Ok(self
            .messages(session, 1, None)
            .await?
            .data
            .pop()
            .and_then(wire::Message::retry))
    }

    async fn create(&self, directory: &str, title: Option<&str>) -> Result<Session> {
        self.create_with(json!({"location": {"directory": directory}, "title": title}))
            .await
    }

    async fn fork(&self, session: &Session, before: Option<&str>) -> Result<Session> {
        // OpenCode 2 refuses to fork an empty session.
        if self.messages(session, 1, None).await?.data.is_empty() {
            return self
                .create(
                    &session.directory,
                    Some(&session.title)
                        .filter(|title| !title.is_empty())
                        .map(String::as_str),
                )
                .await;
        }
        created(
            self.post(&session.id, "/fork", json!({"before": before}))
                .await?,
        )
        .await
    }

    async fn set_metadata(&self, session: &Session, metadata: Map<String, Value>) -> Result<()> {
        send(
            self.on(Method::PATCH, &session.id, "")
                .json(&json!({"metadata": metadata})),
        )
        .await
        .map(drop)
    }

    async fn send(&self, session: &Session, prompt: &Prompt) -> Result<String> {
        self.select(session, &prompt.selection).await?;
        if let Some(note) = &prompt.note {
            self.post(
                &session.id,
                "/synthetic",
                json!({"id": format!("{}_note", prompt.id), "text": note, "resume": false}),
            )
            .await?;
        }
        // Steering could leave an earlier prompt unanswered, but only so do a note and its prompt arrive together.
        let delivery = if prompt.note.is_some() {
            "steer"
        } else {
            "queue"
        };
        let chosen = match &prompt.content {
            Content::Command((name, arguments)) => {
                self.start_command(session, name, arguments, delivery)
                    .await?
            }
            Content::Text(text) => self
                .post(
                    &session.id,
                    "/prompt",
                    json!({"id": prompt.id, "text": text, "delivery": delivery}),
                )
                .await
                .map(|_| None)?,
        };
        Ok(chosen.unwrap_or_else(|| prompt.id.clone()))
    }

    async fn abort(&self, session: &Session) -> Result<()> {
        // Left there, they would run after the next prompt.
        for queued in self.inbox(session).await? {
            _ = send(self.on(
                Method::DELETE,
                &session.id,
                &format!("/inbox/{}", queued.id),
            ))
            .await;
        }
        send(self.on(Method::POST, &session.id, "/interrupt"))
            .await
            .map(drop)
    }

    async fn reply(&self, directory: &str, request: &Request, decision: &Decision) -> Result<()> {
        let (session, id) = (&request.session_id, &request.id);
        let replied = match (request.kind, decision) {
            (RequestKind::Permission, Decision::Refuse(message)) => {
                self.post(
                    session,
                    &format!("/permission/{id}/reply"),
                    json!({"decision": "reject", "message": message}),
                )
                .await
            }
            (RequestKind::Permission, _) => {
                self.post(
                    session,
                    &format!("/permission/{id}/reply"),
                    json!({"decision": "once"}),
                )
                .await
            }
            (_, Decision::Refuse(message)) => {
                send(
                    self.on(Method::DELETE, session, &format!("/form/{id}"))
                        .query(&[("message", message)]),
                )
                .await
            }
            (_, Decision::Answer(answers)) => {
                let forms: Vec<wire::Form> = self.read("/api/form", Some(directory)).await?;
                let form = forms
                    .into_iter()
                    .find(|form| form.id == *id)
                    .ok_or_else(|| no_such("request", id))?;
                self.post(
                    session,
                    &format!("/form/{id}/reply"),
                    json!({"answer": form.filled(answers)}),
                )
                .await
            }
            (_, Decision::AllowOnce) => Err(Failure::invalid("a question needs an answer")),
        };
        replied.map(drop)
    }
}

//! The fields of 2.x that are read. Whatever is not named here is dropped as it is parsed.

use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::base::contract::catalog;
use crate::base::contract::feeds::{self, Outcome};
use crate::base::contract::sessions::{self, Request, RequestDetail, RequestKind, Retry, Turn};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::names::SessionId;
use crate::base::text::one_line;
use crate::services::opencode::client::{OfferedModel, Overview, PendingRequest, StoredSession};
use crate::services::opencode::events::Event;
use crate::services::opencode::probe::{self, Endpoint};
use crate::services::opencode::transcript::{Entry, Kind, Step, join_text};
use crate::services::opencode::transport::Problem;
use crate::services::opencode::wire::{self, Labelled, Times, Tokens, tool_input, tool_output};

#[derive(Deserialize)]
pub(super) struct Data<T> {
    pub(super) data: T,
}

#[derive(Deserialize)]
pub(super) struct Paged<T> {
    pub(super) data: Vec<T>,
    pub(super) cursor: Cursor,
}

#[derive(Deserialize)]
pub(super) struct Cursor {
    pub(super) next: Option<String>,
}

#[derive(Deserialize)]
struct ModelId {
    #[serde(rename = "providerID")]
    provider: String,
    id: String,
    variant: Option<String>,
}

fn selection(model: Option<ModelId>, agent: Option<String>) -> Selection {
    let variant = model
        .as_ref()
        .and_then(|model| model.variant.clone())
        .filter(|variant| variant != "default");
    Selection {
        model: model.map(|model| ModelRef {
            provider: model.provider,
            model: model.id,
        }),
        variant,
        agent,
    }
}

#[derive(Deserialize)]
pub(super) struct Session {
    id: String,
    title: Option<String>,
    location: Location,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    time: Times,
    metadata: Option<Map<String, Value>>,
    model: Option<ModelId>,
    agent: Option<String>,
    #[serde(default)]
    cost: f64,
    #[serde(default)]
    tokens: Tokens,
}

#[derive(Deserialize)]
struct Location {
    directory: String,
}

impl From<Session> for StoredSession {
    fn from(wire: Session) -> Self {
        let session = sessions::Session {
            id: wire.id,
            title: wire.title.unwrap_or_default(),
            directory: wire.location.directory,
            parent_id: wire.parent_id,
            created_at: wire.time.created,
            updated_at: wire.time.updated,
            archived_at: wire.time.archived(),
        };
        let selection = selection(wire.model, wire.agent);
        Self {
            session,
            metadata: wire.metadata.unwrap_or_default(),
            selection: Some(selection.clone()),
            overview: Overview {
                selection,
                cost: wire.cost,
                tokens: wire.tokens.all(),
            },
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Message {
    id: String,
    #[serde(rename = "type")]
    kind: String,
    time: Times,
    text: String,
    content: Vec<Block>,
    model: Option<ModelId>,
    agent: Option<String>,
    tokens: Tokens,
    cost: f64,
    outcome: String,
    error: Option<Problem>,
    retry: Option<Retrying>,
    metadata: Value,
}

#[derive(Deserialize)]
struct Block {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    text: String,
    /// A tool call has these three.
    id: Option<String>,
    name: Option<String>,
    #[serde(default)]
    state: Value,
}

impl Block {
    fn tool_call(&self) -> Option<feeds::ToolCall> {
        let outcome = match self.state["status"].as_str()? {
            "completed" => succeeded(&self.state),
            "error" => failed(&self.state),
            _ => Outcome::Running,
        };
        Some(feeds::ToolCall {
            id: self.id.clone()?,
            name: self.name.clone()?,
            input: tool_input(&self.state["input"]),
            outcome,
        })
    }
}

/// From a tool call's state, or from the event of its end.
pub(super) fn succeeded(call: &Value) -> Outcome {
    let blocks = call["content"].as_array().into_iter().flatten();
    Outcome::Succeeded(tool_output(&join_text(
        blocks.filter_map(|block| block["text"].as_str()),
    )))
}

pub(super) fn failed(call: &Value) -> Outcome {
    let error = &call["error"];
    Outcome::Failed(tool_output(
        error["message"]
            .as_str()
            .or(error.as_str())
            .unwrap_or_default(),
    ))
}

/// The id of the prompt that a subagent's session stands for.
pub(super) fn subtask_prompt_id(child: &str) -> String {
    format!("msg_{child}")
}

pub(super) fn subtask_of(prompt_id: &str) -> Option<SessionId> {
    prompt_id.strip_prefix("msg_")?.parse().ok()
}

#[derive(Deserialize)]
struct Retrying {
    attempt: u32,
    at: f64,
    error: Problem,
}

impl Message {
    /// The shell command of one of its tool calls.
    pub(super) fn command_of(self, call: &str) -> Option<String> {
        let block = self
            .content
            .into_iter()
            .find(|block| block.id.as_deref() == Some(call))?;
        Some(block.state["input"]["command"].as_str()?.to_owned())
    }

    /// A subagent's report and a round of `/goal` start a turn as a prompt does, with no text that
    /// anyone typed.
    fn untyped_prompt_id(&self) -> Option<String> {
        match (self.kind.as_str(), self.metadata["source"].as_str()?) {
            ("synthetic", "subagent") => {
                Some(subtask_prompt_id(self.metadata["childID"].as_str()?))
            }
            ("synthetic", "goal") => Some(self.id.clone()),
            _ => None,
        }
    }

    pub(super) fn retry(self) -> Option<Retry> {
        self.retry.map(|retry| Retry {
            attempt: retry.attempt,
            message: retry.error.reason(),
            next_at: retry.at as u64,
        })
    }
}

impl From<Message> for Entry {
    fn from(message: Message) -> Self {
        if let Some(id) = message.untyped_prompt_id() {
            return Self {
                id,
                created_at: message.time.created,
                text: String::new(),
                selection: None,
                kind: Kind::Prompt,
            };
        }
        let kind = match (message.kind.as_str(), message.outcome.as_str()) {
            ("user", _) => Kind::Prompt,
            ("assistant", _) => Kind::Step(Step {
                completed_at: message.time.completed,
                tokens: message.tokens.total(),
                tools: message
                    .content
                    .iter()
                    .filter_map(Block::tool_call)
                    .collect(),
                reasoning: join_text(
                    message
                        .content
                        .iter()
                        .filter(|block| block.kind == "reasoning")
                        .map(|block| block.text.as_str()),
                ),
                spent: Some((message.tokens.counted(), message.cost)),
                ..Step::default()
            }),
            ("idle", "succeeded") => Kind::End(Turn::Succeeded),
            ("idle", "interrupted") => Kind::End(Turn::Aborted),
            ("idle", outcome) => Kind::End(Turn::Failed(
                message
                    .error
                    .map_or(outcome.to_owned(), |error| error.reason()),
            )),
            _ => Kind::Injected,
        };
        let blocks = message
            .content
            .iter()
            .filter(|block| block.kind == "text")
            .map(|block| block.text.as_str());
        Self {
            id: message.id,
            created_at: message.time.created,
            text: join_text(blocks.chain([message.text.as_str()])),
            selection: matches!(kind, Kind::Step(_))
                .then(|| selection(message.model, message.agent)),
            kind,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Queued {
    pub(super) id: String,
    #[serde(rename = "type")]
    kind: String,
    time: Times,
}

impl From<Queued> for Entry {
    fn from(Queued { id, kind, time }: Queued) -> Self {
        Message {
            id,
            kind,
            time,
            ..Message::default()
        }
        .into()
    }
}

#[derive(Deserialize)]
pub(super) struct Permission {
    id: String,
    #[serde(rename = "sessionID")]
    pub(super) session: String,
    action: String,
    resources: Vec<String>,
    #[serde(default)]
    metadata: Value,
    pub(super) source: Option<ToolCall>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct ToolCall {
    #[serde(rename = "messageID")]
    pub(super) message: String,
    pub(super) id: String,
}

impl Permission {
    pub(super) fn into_pending(mut self, command: Option<String>) -> PendingRequest {
        // In a user's runtime the plugin begins each command with one that does nothing.
        if self.resources.len() > 1 && self.resources[0] == ":" {
            self.resources.remove(0);
        }
        let files = self.metadata["files"].as_array().into_iter().flatten();
        let patches: Vec<&str> = files.filter_map(|file| file["patch"].as_str()).collect();
        let diff = (!patches.is_empty()).then(|| patches.join("\n"));
        let permission = wire::Permission {
            id: self.id,
            session_id: self.session,
            name: self.action,
            resources: self.resources,
            detail: RequestDetail { command, diff },
        };
        permission.into()
    }
}

#[derive(Deserialize)]
pub(super) struct Form {
    pub(super) id: String,
    #[serde(rename = "sessionID")]
    session: String,
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Field {
    key: String,
    #[serde(rename = "type")]
    kind: String,
    title: Option<String>,
    description: Option<String>,
    #[serde(default)]
    options: Vec<Labelled>,
}

impl Field {
    fn question(&self) -> String {
        let text = self.description.as_ref().or(self.title.as_ref());
        one_line(text.unwrap_or(&self.key))
    }

    /// The answer in the field's own type.
    fn value_of(&self, answer: &str) -> Value {
        match self.kind.as_str() {
            "multiselect" => json!([answer]),
            "string" => json!(answer),
            _ => serde_json::from_str(answer).unwrap_or_else(|_| json!(answer)),
        }
    }
}

impl Form {
    pub(super) fn filled(self, answers: &[String]) -> Map<String, Value> {
        self.fields
            .iter()
            .zip(answers)
            .map(|(field, answer)| (field.key.clone(), field.value_of(answer)))
            .collect()
    }
}

impl From<Form> for Request {
    fn from(form: Form) -> Self {
        let summary = form
            .fields
            .iter()
            .map(Field::question)
            .collect::<Vec<_>>()
            .join("\n");
        let options = form
            .fields
            .into_iter()
            .flat_map(|field| field.options)
            .map(|option| option.label)
            .collect();
        Self {
            id: form.id,
            session_id: form.session,
            kind: RequestKind::Question,
            summary,
            options,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Model {
    id: String,
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    upstream: Option<String>,
    name: String,
    package: Option<String>,
    pub(super) enabled: Option<bool>,
    #[serde(default)]
    variants: Vec<Variant>,
    #[serde(default)]
    settings: Value,
    #[serde(default)]
    headers: Value,
}

#[derive(Deserialize)]
struct Variant {
    id: String,
}

impl From<Model> for OfferedModel {
    fn from(wire: Model) -> Self {
        let setting = |name: &str| {
            wire.settings[name]
                .as_str()
                .filter(|text| !text.is_empty())
                .map(str::to_owned)
        };
        let provider = probe::Provider {
            base_url: setting("baseURL"),
            key: setting("apiKey"),
            headers: probe::strings(&wire.headers).collect(),
            package: wire.package.unwrap_or_default(),
        };
        Self {
            endpoint: Endpoint {
                upstream: wire.upstream.unwrap_or_else(|| wire.id.clone()),
                provider,
            },
            model: catalog::Model {
                id: ModelRef {
                    provider: wire.provider,
                    model: wire.id,
                },
                name: wire.name,
                variants: wire
                    .variants
                    .into_iter()
                    .map(|variant| variant.id)
                    .collect(),
            },
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Agent {
    id: String,
    mode: String,
    hidden: Option<bool>,
    model: Option<ModelId>,
}

impl From<Agent> for catalog::Agent {
    fn from(agent: Agent) -> Self {
        let Selection { model, variant, .. } = selection(agent.model, None);
        Self {
            name: agent.id,
            primary: agent.mode != "subagent",
            hidden: agent.hidden == Some(true),
            model,
            variant,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) name: String,
}

#[derive(Deserialize)]
pub(super) struct Generated {
    pub(super) text: String,
}

#[derive(Deserialize)]
pub(super) struct ToolList {
    pub(super) output: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Envelope {
    #[serde(rename = "type")]
    kind: String,
    data: About,
}

#[derive(Deserialize)]
struct About {
    #[serde(rename = "sessionID")]
    session: Option<String>,
    error: Option<Problem>,
}

impl Envelope {
    pub(super) fn into_event(self) -> Option<Event> {
        let About { session, error } = self.data;
        Some(match self.kind.split_once('.')? {
            ("session", "execution.started") => Event::Started(session?),
            ("session", "execution.failed") => {
                Event::Ended(session?, Turn::Failed(error?.reason()))
            }
            ("session", "execution.succeeded" | "execution.interrupted") => Event::Idle(session?),
            ("session", "deleted") => Event::Changed(session?),
            ("session", "retry.scheduled") => Event::Retrying(session?),
            ("permission" | "form", _) => Event::Request,
            _ => return None,
        })
    }
}

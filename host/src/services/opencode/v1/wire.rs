//! The fields of 1.x that are read. Whatever is not named here is dropped as it is parsed.

use serde::Deserialize;
use serde_json::{Map, Value};

use crate::base::contract::catalog;
use crate::base::contract::feeds::{self, Outcome};
use crate::base::contract::sessions::{self, Request, RequestDetail, RequestKind, Retry, Turn};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::text::one_line;
use crate::services::opencode::client::{OfferedModel, Overview, PendingRequest, StoredSession};
use crate::services::opencode::events::Event;
use crate::services::opencode::probe::{self, Endpoint};
use crate::services::opencode::transcript::{Entry, Kind, NO_SELECTION, Step, join_text};
use crate::services::opencode::transport::Problem;
use crate::services::opencode::wire::{
    Labelled, Permission, Times, Tokens, tool_input, tool_output,
};

#[derive(Deserialize)]
pub(super) struct Session {
    id: String,
    title: String,
    directory: String,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    time: Times,
    metadata: Option<Map<String, Value>>,
    agent: Option<String>,
    #[serde(default)]
    model: Value,
    #[serde(default)]
    cost: f64,
    #[serde(default)]
    tokens: Tokens,
}

impl From<Session> for StoredSession {
    fn from(wire: Session) -> Self {
        let session = sessions::Session {
            id: wire.id,
            title: wire.title,
            directory: wire.directory,
            parent_id: wire.parent_id,
            created_at: wire.time.created,
            updated_at: wire.time.updated,
            archived_at: wire.time.archived(),
        };
        Self {
            session,
            metadata: wire.metadata.unwrap_or_default(),
            selection: None,
            overview: Overview {
                selection: Selection {
                    model: non_empty_string(&wire.model["providerID"])
                        .zip(non_empty_string(&wire.model["id"]))
                        .map(|(provider, model)| ModelRef { provider, model }),
                    variant: non_empty_string(&wire.model["variant"])
                        .filter(|variant| variant != "default"),
                    agent: wire.agent,
                },
                cost: wire.cost,
                tokens: wire.tokens.all(),
            },
        }
    }
}

#[derive(Deserialize)]
struct ModelId {
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    model: String,
    variant: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Message {
    pub(super) info: Info,
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Deserialize)]
pub(super) struct Info {
    id: String,
    role: String,
    pub(super) time: Times,
    agent: Option<String>,
    variant: Option<String>,
    /// A user message has this, and an assistant's the two ids.
    model: Option<ModelId>,
    #[serde(rename = "providerID")]
    provider_id: Option<String>,
    #[serde(rename = "modelID")]
    model_id: Option<String>,
    #[serde(rename = "parentID")]
    parent_id: Option<String>,
    finish: Option<String>,
    error: Option<Problem>,
    #[serde(default)]
    tokens: Tokens,
    #[serde(default)]
    cost: f64,
    /// True on the assistant message that holds a compaction.
    #[serde(default)]
    summary: Value,
}

#[derive(Deserialize)]
pub(super) struct Part {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    text: String,
    #[serde(default)]
    synthetic: bool,
    #[serde(default)]
    ignored: bool,
    #[serde(default)]
    metadata: Value,
    /// A tool call has these three.
    tool: Option<String>,
    #[serde(rename = "callID")]
    call_id: Option<String>,
    #[serde(default)]
    state: Value,
    /// Those of the subagent, on the part that starts one.
    agent: Option<String>,
    model: Option<ModelId>,
}

impl Message {
    /// What a user message is answered with.
    pub(super) fn runs_with(mut self) -> Selection {
        if let Some(subtask) = self.parts.iter_mut().find(|part| part.kind == "subtask") {
            self.info.agent = subtask.agent.take().or(self.info.agent);
            self.info.model = subtask.model.take().or(self.info.model);
        }
        Entry::from(self).selection.unwrap_or(NO_SELECTION)
    }
}

impl Part {
    pub(super) fn tool_call(&self) -> Option<feeds::ToolCall> {
        let text = |member: &str| tool_output(self.state[member].as_str().unwrap_or_default());
        let outcome = match self.state["status"].as_str()? {
            "running" => Outcome::Running,
            "completed" => Outcome::Succeeded(text("output")),
            "error" => Outcome::Failed(text("error")),
            // Its input is still coming.
            _ => return None,
        };
        Some(feeds::ToolCall {
            id: self.call_id.clone()?,
            name: self.tool.clone()?,
            input: tool_input(&self.state["input"]),
            outcome,
        })
    }

    fn is_nudge(&self) -> bool {
        self.metadata["compaction_continue"] == true
    }

    fn is_typed(&self) -> bool {
        !self.synthetic && !self.ignored && self.kind != "compaction"
    }
}

fn ending(problem: &Problem) -> Turn {
    if problem.name == "MessageAbortedError" {
        Turn::Aborted
    } else {
        Turn::Failed(problem.reason())
    }
}

impl Info {
    /// What an assistant's message with these parts has done.
    fn step(&self, parts: &[Part]) -> Step {
        let reasoning = parts.iter().filter(|part| part.kind == "reasoning");
        Step {
            answers: self.parent_id.clone(),
            completed_at: self.time.completed,
            ending: self.turn_ending(),
            tokens: self.tokens.total(),
            is_summary: self.summary == true,
            tools: parts.iter().filter_map(Part::tool_call).collect(),
            reasoning: join_text(reasoning.map(|part| part.text.as_str())),
            spent: Some((self.tokens.counted(), self.cost)),
        }
    }

    /// None if the turn goes on after this step.
    fn turn_ending(&self) -> Option<Turn> {
        if let Some(problem) = &self.error {
            return Some(ending(problem));
        }
        let finish = self.finish.as_deref()?;
        let goes_on = ["tool-calls", "unknown"].contains(&finish) || self.summary == true;
        if goes_on || self.time.completed.is_none() {
            return None;
        }
        Some(Turn::Succeeded)
    }
}

impl From<Message> for Entry {
    fn from(Message { info, parts }: Message) -> Self {
        let shown = parts
            .iter()
            .filter(|part| part.is_typed())
            .filter(|part| part.kind == "text" && info.summary != true);
        let text = join_text(shown.map(|part| part.text.as_str()));
        let kind = match info.role.as_str() {
            // A message is stored a moment before its parts.
            "user" if parts.is_empty() || parts.iter().any(Part::is_typed) => Kind::Prompt,
            "user" if parts.iter().any(Part::is_nudge) => Kind::Nudge,
            "user" => Kind::Injected,
            _ => Kind::Step(info.step(&parts)),
        };
        let (model, variant) = match info.model {
            Some(ModelId {
                provider,
                model,
                variant,
            }) => (Some(ModelRef { provider, model }), variant.or(info.variant)),
            None => (
                info.provider_id
                    .zip(info.model_id)
                    .map(|(provider, model)| ModelRef { provider, model }),
                info.variant,
            ),
        };
        Self {
            id: info.id,
            created_at: info.time.created,
            text,
            selection: Some(Selection {
                model,
                variant,
                agent: info.agent,
            }),
            kind,
        }
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Status {
    #[serde(rename = "type")]
    pub(super) kind: String,
    attempt: u32,
    message: String,
    next: f64,
}

impl Status {
    pub(super) fn retry(self) -> Option<Retry> {
        (self.kind == "retry").then_some(Retry {
            attempt: self.attempt,
            message: self.message,
            next_at: self.next as u64,
        })
    }
}

/// A permission request or a question.
#[derive(Deserialize, Clone)]
pub(super) struct Pending {
    pub(super) id: String,
    #[serde(default)]
    metadata: Value,
    #[serde(rename = "sessionID")]
    pub(super) session: String,
    permission: Option<String>,
    #[serde(default)]
    patterns: Vec<String>,
    #[serde(default)]
    questions: Vec<Question>,
    pub(super) tool: Option<ToolCall>,
}

#[derive(Deserialize, Clone)]
pub(super) struct ToolCall {
    #[serde(rename = "messageID")]
    pub(super) message: String,
}

#[derive(Deserialize, Clone)]
struct Question {
    question: String,
    #[serde(default)]
    options: Vec<Labelled>,
}

impl From<Pending> for PendingRequest {
    fn from(pending: Pending) -> Self {
        if let Some(name) = pending.permission {
            let detail = RequestDetail {
                command: non_empty_string(&pending.metadata["command"]),
                diff: non_empty_string(&pending.metadata["diff"]),
            };
            let permission = Permission {
                id: pending.id,
                session_id: pending.session,
                name,
                resources: pending.patterns,
                detail,
            };
            return permission.into();
        }
        let questions = pending.questions;
        let lines: Vec<String> = questions
            .iter()
            .map(|asked| one_line(&asked.question))
            .collect();
        let options = questions.into_iter().flat_map(|asked| asked.options);
        let request = Request {
            id: pending.id,
            session_id: pending.session,
            kind: RequestKind::Question,
            summary: lines.join("\n"),
            options: options.map(|option| option.label).collect(),
        };
        request.into()
    }
}

#[derive(Deserialize)]
pub(super) struct Providers {
    pub(super) providers: Vec<Provider>,
}

#[derive(Deserialize)]
pub(super) struct Provider {
    id: String,
    key: Option<String>,
    #[serde(default)]
    options: Value,
    models: Map<String, Value>,
}

/// What stands in a key's place after an OAuth login.
const OAUTH_PLACEHOLDER: &str = "opencode-oauth-dummy-key";

fn non_empty_string(value: &Value) -> Option<String> {
    value
        .as_str()
        .filter(|text| !text.is_empty())
        .map(str::to_owned)
}

impl Provider {
    pub(super) fn offered(self) -> impl Iterator<Item = OfferedModel> {
        self.models.into_iter().map(move |(id, model)| {
            let api = &model["api"];
            let provider = probe::Provider {
                package: non_empty_string(&api["npm"]).unwrap_or_default(),
                base_url: non_empty_string(&self.options["baseURL"])
                    .or_else(|| non_empty_string(&api["url"])),
                key: non_empty_string(&self.options["apiKey"])
                    .or_else(|| self.key.clone())
                    .filter(|key| key != OAUTH_PLACEHOLDER),
                headers: probe::strings(&self.options["headers"])
                    .chain(probe::strings(&model["headers"]))
                    .collect(),
            };
            let upstream = non_empty_string(&api["id"]).unwrap_or_else(|| id.clone());
            let variants = model["variants"]
                .as_object()
                .into_iter()
                .flat_map(Map::keys)
                .cloned()
                .collect();
            OfferedModel {
                endpoint: Endpoint { upstream, provider },
                model: catalog::Model {
                    name: non_empty_string(&model["name"]).unwrap_or_else(|| id.clone()),
                    variants,
                    id: ModelRef {
                        provider: self.id.clone(),
                        model: id,
                    },
                },
            }
        })
    }
}

#[derive(Deserialize)]
pub(super) struct Agent {
    name: String,
    mode: String,
    hidden: Option<bool>,
    model: Option<ModelId>,
    variant: Option<String>,
}

impl From<Agent> for catalog::Agent {
    fn from(agent: Agent) -> Self {
        let model = agent.model.map(|id| ModelRef {
            provider: id.provider,
            model: id.model,
        });
        Self {
            name: agent.name,
            primary: agent.mode != "subagent",
            hidden: agent.hidden == Some(true),
            model,
            variant: agent.variant,
        }
    }
}

#[derive(Deserialize)]
pub(super) struct Command {
    pub(super) name: String,
    /// No string for a command that an MCP server gives.
    #[serde(default)]
    pub(super) template: Value,
}

#[derive(Deserialize)]
pub(super) struct Config {
    pub(super) model: Option<String>,
    pub(super) default_agent: Option<String>,
}

#[derive(Deserialize)]
pub(super) struct Envelope<P = Properties> {
    pub(super) payload: Payload<P>,
}

#[derive(Deserialize)]
pub(super) struct Payload<P = Properties> {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) properties: P,
}

#[derive(Deserialize)]
pub(super) struct Properties {
    #[serde(rename = "sessionID")]
    pub(super) session: String,
    #[serde(rename = "requestID")]
    pub(super) request: Option<String>,
    #[serde(default)]
    status: Status,
    error: Option<Problem>,
}

impl Payload {
    pub(super) fn into_event(self) -> Option<Event> {
        let Properties {
            session,
            status,
            error,
            ..
        } = self.properties;
        Some(match self.kind.split_once('.')? {
            ("session", "status") if status.kind == "busy" => Event::Started(session),
            ("session", "status") if status.kind == "retry" => Event::Retrying(session),
            ("session", "status") if status.kind == "idle" => Event::Idle(session),
            ("session", "status" | "deleted") => Event::Changed(session),
            ("session", "error") => Event::Ended(session, ending(&error?)),
            ("permission" | "question", _) => Event::Request,
            _ => return None,
        })
    }
}

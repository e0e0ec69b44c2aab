//! The JSON shapes that several actions share.

use chamberlain_sdk::feeds::{self, Outcome};
use chamberlain_sdk::sessions::{self, RequestDetail, RequestKind, Role, Turn};
use chamberlain_sdk::{Failure, ModelRef, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::awaited;

/// What a line for people shows of a tool's input.
const MAX_SUMMARY_BYTES: usize = 200;

/// The input that names a session.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    #[schemars(extend("namesSession" = true, "flags" = ["session"]))]
    #[schemars(extend("help" = "The session's id, or the start of it"))]
    pub(crate) session_id: String,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct ModelId {
    #[serde(rename = "providerID")]
    provider: String,
    #[serde(rename = "modelID")]
    model: String,
}

impl From<ModelRef> for ModelId {
    fn from(id: ModelRef) -> Self {
        Self {
            provider: id.provider,
            model: id.model,
        }
    }
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub(crate) enum Status {
    Idle,
    Busy,
    Retry {
        attempt: u32,
        message: String,
        next: u64,
    },
    Waiting {
        requests: Vec<Request>,
    },
    Unknown,
}

impl Status {
    pub(crate) fn of(session_id: &str) -> Result<Self> {
        Ok(match with_awaited(session_id)? {
            sessions::Status::Idle => Self::Idle,
            sessions::Status::Busy => Self::Busy,
            sessions::Status::Retrying(retry) => Self::Retry {
                attempt: retry.attempt,
                message: retry.message,
                next: retry.next_at,
            },
            sessions::Status::Waiting(requests) => Self::Waiting {
                requests: requests.into_iter().map(Request::with_detail).collect(),
            },
        })
    }
}

/// A session also waits on the requests of those that its agent waits on.
pub(crate) fn with_awaited(session_id: &str) -> Result<sessions::Status> {
    let own = sessions::get_status(session_id)?;
    let theirs = awaited::requests_of(session_id)?;
    Ok(match own {
        sessions::Status::Waiting(ours) => sessions::Status::Waiting([ours, theirs].concat()),
        own if theirs.is_empty() => own,
        _ => sessions::Status::Waiting(theirs),
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Request {
    id: String,
    session_id: String,
    kind: &'static str,
    summary: String,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    options: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    /// What the application is asked to do: `name` and `input`.
    #[serde(skip_serializing_if = "Option::is_none")]
    client_action: Option<serde_json::Map<String, serde_json::Value>>,
}

impl Request {
    /// A request that was answered just now has no detail.
    fn with_detail(request: sessions::Request) -> Self {
        match sessions::get_request_detail(&request.session_id, &request.id) {
            Ok(detail) => Self::with(request, detail),
            Err(_) => request.into(),
        }
    }

    pub(crate) fn with(
        request: sessions::Request,
        RequestDetail { command, diff }: RequestDetail,
    ) -> Self {
        Self {
            command,
            diff,
            client_action: crate::client_actions::asked_by(&request),
            ..request.into()
        }
    }
}

impl From<sessions::Request> for Request {
    fn from(request: sessions::Request) -> Self {
        let kind = if request.kind == RequestKind::Permission {
            "permission"
        } else {
            "question"
        };
        Self {
            id: request.id,
            session_id: request.session_id,
            kind,
            summary: request.summary,
            options: request.options,
            command: None,
            diff: None,
            client_action: None,
        }
    }
}

/// How a session's newest turn ended.
#[derive(Serialize)]
pub(crate) struct LastTurn {
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl LastTurn {
    /// None unless the session is idle after a turn.
    pub(crate) fn of(session_id: &str, status: &Status) -> Result<Option<Self>> {
        if !matches!(status, Status::Idle) {
            return Ok(None);
        }
        Ok(Self::of_turn(&sessions::get_turn(session_id, None)?))
    }

    /// None unless it has ended.
    pub(crate) fn of_turn(turn: &Turn) -> Option<Self> {
        let outcome = match turn {
            Turn::Succeeded => "succeeded",
            Turn::Failed(_) => "failed",
            Turn::Aborted => "aborted",
            Turn::Interrupted => "interrupted",
            Turn::Absent | Turn::Starting | Turn::Running | Turn::Waiting(_) => return None,
        };
        let reason = turn.problem();
        Some(Self { outcome, reason })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Message {
    id: String,
    role: &'static str,
    created_at: u64,
    completed_at: Option<u64>,
    model: Option<String>,
    text: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) tools: Option<Vec<ToolCall>>,
}

impl From<sessions::Message> for Message {
    fn from(message: sessions::Message) -> Self {
        Self {
            id: message.id,
            role: if message.role == Role::User {
                "user"
            } else {
                "assistant"
            },
            created_at: message.created_at,
            completed_at: message.completed_at,
            model: message.model.map(|model| model.to_string()),
            text: message.text,
            tools: None,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct ToolCall {
    id: String,
    pub(crate) name: String,
    pub(crate) input: Value,
    pub(crate) outcome: &'static str,
    /// Or its error.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) output: Option<String>,
}

impl From<feeds::ToolCall> for ToolCall {
    fn from(call: feeds::ToolCall) -> Self {
        let (outcome, output) = match call.outcome {
            Outcome::Running => ("running", None),
            Outcome::Succeeded(output) => ("succeeded", Some(output)),
            Outcome::Failed(error) => ("failed", Some(error)),
        };
        let input = serde_json::from_str(&call.input).unwrap_or(Value::String(call.input));
        Self {
            id: call.id,
            name: call.name,
            input,
            outcome,
            output,
        }
    }
}

impl ToolCall {
    /// Such as `shell running: {"command":"ls"}`.
    pub(crate) fn summary(&self) -> String {
        let text = self
            .output
            .clone()
            .unwrap_or_else(|| self.input.to_string());
        let kept = &text[..text.floor_char_boundary(MAX_SUMMARY_BYTES)];
        let mark = if kept.len() < text.len() { "…" } else { "" };
        format!("{} {}: {}{mark}", self.name, self.outcome, kept.trim())
    }
}

/// Refuses the first of `inputs` that was given, when what they all need was not.
pub(crate) fn require(needed: &str, present: bool, inputs: &[(&str, bool)]) -> Result<()> {
    if present {
        return Ok(());
    }
    match inputs.iter().find(|(_, given)| *given) {
        Some((name, _)) => Err(Failure::invalid(format!("{name} needs {needed}"))),
        None => Ok(()),
    }
}

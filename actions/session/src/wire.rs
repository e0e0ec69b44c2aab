//! The JSON shapes that several actions share.

use chamberlain_sdk::sessions::{self, RequestKind, Role, Turn};
use chamberlain_sdk::{Failure, ModelRef, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The input that names a session.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    #[schemars(extend("namesSession" = true, "flags" = ["session"]))]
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
        Ok(match sessions::get_status(session_id)? {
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
}

impl Request {
    /// A request that was answered just now has no detail.
    fn with_detail(request: sessions::Request) -> Self {
        let detail = sessions::get_request_detail(&request.session_id, &request.id);
        let (command, diff) = detail
            .map(|detail| (detail.command, detail.diff))
            .unwrap_or_default();
        Self {
            command,
            diff,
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
        let turn = sessions::get_turn(session_id, None)?;
        let outcome = match turn {
            Turn::Succeeded => "succeeded",
            Turn::Failed(_) => "failed",
            Turn::Aborted => "aborted",
            Turn::Interrupted => "interrupted",
            Turn::Absent | Turn::Starting | Turn::Running | Turn::Waiting(_) => return Ok(None),
        };
        let reason = turn.problem();
        Ok(Some(Self { outcome, reason }))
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
        }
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

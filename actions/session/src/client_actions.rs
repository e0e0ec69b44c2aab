//! Actions that an application offers with a prompt. The family `client` keeps and checks them; here
//! they are passed on, and an agent's use of one is recognised.

use chamberlain_sdk::asks::{self, Standing, Subject};
use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::sessions::{Content, Prompt, Request, RequestKind};
use chamberlain_sdk::{Code, Failure, Result, actions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct ClientAction {
    name: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    description: Option<String>,
    /// The JSON Schema of its input
    #[serde(default)]
    parameters: Map<String, Value>,
}

#[derive(Deserialize)]
struct Noted {
    note: String,
}

/// Returns the note that tells the agent of them.
pub(crate) fn offer(offered: &[ClientAction], prompt: &Prompt) -> Result<String> {
    let can_reply = match call::get_caller() {
        Caller::Operator => true,
        Caller::Client(_) => call::get_user().is_some(),
        Caller::Agent(_) | Caller::Component(_) => false,
    };
    if !can_reply {
        return Err(Failure::new(
            Code::Denied,
            "clientActions need a caller who may use session.reply: the operator, or a user",
        ));
    }
    if matches!(prompt.content, Content::Command(_)) {
        return Err(Failure::invalid(
            "clientActions go with a prompt of text, and not with a /command",
        ));
    }
    let input = json!({"promptId": prompt.id, "actions": offered});
    Ok(actions::call::<Noted>("client.offer", &input)?.note)
}

/// What a pending request asks of the application, if it is one for that.
pub(crate) fn asked_by(request: &Request) -> Option<Map<String, Value>> {
    if request.kind != RequestKind::Question {
        return None;
    }
    match asks::find(&request.session_id, &request.id) {
        Ok(Some(Standing::Pending(Subject::Application(json)))) => serde_json::from_str(&json).ok(),
        _ => None,
    }
}

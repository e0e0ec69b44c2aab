//! The route that the injected plugin calls. Every outcome comes back in one envelope.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use futures::{FutureExt, stream};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::auth::Child;
use super::reply::{json_body, read_json};
use super::{App, fit};
use crate::contract::call::Caller;
use crate::failure::{Doing, Failure, Result};
use crate::manifest::SHARED_TOOL;
use crate::policy::Principal;
use crate::registry::Request;
use crate::text::{listed, shorten};

/// Bun drops a connection that is silent for five minutes. JSON may start with spaces.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// OpenCode gives the model nothing of a line above 51,200 bytes.
const MAX_BYTES: usize = 50_000;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Asked {
    #[serde(default)]
    input: Value,
    tool: Option<String>,
    #[serde(default)]
    session_id: String,
    context_directory: Option<String>,
}

pub(super) async fn call(State(app): State<Arc<App>>, _: Child, body: Body) -> Response {
    let asked = read_json(body).await;
    let answer = async move {
        let mut action = "unknown".to_owned();
        let outcome = async { invoke(&app, asked?, &mut action).await }.await;
        envelope(&action, outcome)
    };
    // A hang-up drops the body, and with it the call.
    let chunks = stream::unfold(Some(answer.boxed()), async |answer| {
        let mut answer = answer?;
        Some(match tokio::time::timeout(KEEP_ALIVE, &mut answer).await {
            Ok(envelope) => (Ok::<_, Infallible>(envelope), None),
            Err(_) => (Ok(" ".to_owned()), Some(answer)),
        })
    });
    json_body(Body::from_stream(chunks))
}

/// Sets `action` to the best name known for the envelope.
async fn invoke(app: &App, asked: Asked, action: &mut String) -> Result<Value> {
    let mut beside = if let Value::Object(members) = asked.input {
        members
    } else {
        Map::new()
    };
    let name = beside
        .shift_remove("action")
        .and_then(|name| Some(name.as_str()?.trim().to_owned()))
        .filter(|name| !name.is_empty());
    if let Some(name) = &name {
        *action = shorten(name, 80).into_owned();
    }
    *action = resolve(app, asked.tool.as_deref(), name.as_deref())?;

    let principal = Principal {
        own_directories: Vec::from_iter(
            asked
                .context_directory
                .as_deref()
                .and_then(|directory| Path::new(directory).canonicalize().ok()),
        ),
        ..Principal::new(Caller::Agent(asked.session_id))
    };
    let request = Request::new(
        action.clone(),
        parameters(beside)?,
        principal,
        asked.context_directory,
    );
    serde_json::from_str(
        &app.registry
            .invoke(Request {
                through_tool: true,
                ..request
            })
            .await?,
    )
    .doing("read the result")
}

/// A name without its family counts if only one action of the tool has it.
fn resolve(app: &App, tool: Option<&str>, name: Option<&str>) -> Result<String> {
    let catalog = app.registry.catalog();
    let in_tool = || {
        catalog
            .actions()
            .filter(|(family, _)| family.manifest().tool_name() == tool.unwrap_or(SHARED_TOOL))
    };
    let open = || {
        in_tool()
            .filter(|(family, action)| family.is_open(action))
            .map(|(family, action)| (family.manifest().full_name(action), &action.name))
    };
    // The registry says why, if it is there and closed to agents.
    if let Some(name) = name.filter(|name| {
        in_tool().any(|(family, action)| family.manifest().full_name(action) == *name)
    }) {
        return Ok(name.to_owned());
    }
    let mut by_short_name: Vec<String> = open()
        .filter(|(_, short)| Some(short.as_str()) == name)
        .map(|(full, _)| full)
        .collect();
    let problem = match (name, by_short_name.len()) {
        (_, 1) => return Ok(by_short_name.remove(0)),
        (None, _) => "action is required".to_owned(),
        (Some(name), 0) => format!("unknown action \"{}\"", shorten(name, 80)),
        (Some(name), _) => format!("the action \"{name}\" is ambiguous"),
    };
    Err(Failure::invalid(format!(
        "{problem}; this tool has {}",
        listed(open().map(|(full, _)| full))
    )))
}

/// Models send `parameters` as an object, as JSON text, or flattened beside `action`.
fn parameters(mut beside: Map<String, Value>) -> Result<Value> {
    let nested = match beside.shift_remove("parameters") {
        None | Some(Value::Null) => Some(Map::new()),
        Some(Value::Object(nested)) => Some(nested),
        Some(Value::String(text)) if text.trim().is_empty() => Some(Map::new()),
        Some(Value::String(text)) => serde_json::from_str(&text).ok(),
        Some(_) => None,
    };
    let nested = nested.ok_or_else(|| Failure::invalid("parameters must be a JSON object"))?;
    beside.extend(nested.into_iter().filter(|(_, value)| !value.is_null()));
    Ok(beside.into())
}

fn envelope(action: &str, outcome: Result<Value>) -> String {
    let mut envelope = json!({"schemaVersion": 1, "ok": outcome.is_ok(), "action": action});
    let mut data = outcome.unwrap_or_else(
        |Failure {
             code,
             message,
             details,
         }| {
            let kind = if code.status() < 499 {
                "usage"
            } else {
                "runtime"
            };
            envelope["error"] =
                json!({"message": shorten(&message, 4000), "kind": kind, "code": code.as_str()});
            Value::Object(*details)
        },
    );
    if fit::shrink(
        &mut data,
        MAX_BYTES.saturating_sub(envelope.to_string().len()),
    ) {
        envelope["truncated"] = true.into();
    }
    envelope["data"] = data;
    envelope.to_string()
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Briefed {
    context_directory: String,
}

pub(super) async fn briefing(
    State(app): State<Arc<App>>,
    _: Child,
    body: Body,
) -> Result<Json<Value>> {
    let Briefed { context_directory } = read_json(body).await?;
    Ok(Json(
        json!({"texts": app.registry.briefing(Path::new(&context_directory)).await}),
    ))
}

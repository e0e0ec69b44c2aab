//! The route that the injected plugin calls. Every outcome comes back in one envelope.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::State;
use axum::response::Response;
use futures::{FutureExt, stream};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::auth::ManagedOpenCode;
use super::reply::{json_body, read_json};
use super::{App, fit};
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::text::{listed, shorten};
use crate::registry::{Catalog, HELP, Request};
use crate::rules::checkouts;
use crate::rules::manifest::{SHARED_TOOL, attachments, tool};
use crate::rules::policy::{Authority, UserRef};

/// Bun drops a connection that is silent for five minutes. JSON may start with spaces.
const KEEP_ALIVE: Duration = Duration::from_secs(20);

/// OpenCode gives the model nothing of a line above 51,200 bytes.
const MAX_BYTES: usize = 50_000;
/// In the error for an unknown action.
const MAX_NAMED_ACTIONS: usize = 60;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct CallBody {
    #[serde(default)]
    input: Value,
    tool: Option<String>,
    #[serde(default)]
    session_id: String,
    context_directory: Option<String>,
}

pub(super) async fn call(
    State(app): State<Arc<App>>,
    ManagedOpenCode(user): ManagedOpenCode,
    body: Body,
) -> Response {
    let body = read_json(body).await;
    let answer = async move {
        let mut action = "unknown".to_owned();
        let outcome = async { invoke(&app, user.as_ref(), body?, &mut action).await }.await;
        let name = action.clone();
        let attaches = app.registry.catalog.current().attaches(&action);
        // A result may have megabytes, and fitting it takes many passes.
        let fitted = blocking(move || envelope_with_images(&name, outcome, attaches));
        let fitted = fitted
            .await
            .unwrap_or_else(|failure| envelope(&action, Err(failure)));
        fitted.to_string()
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
async fn invoke(
    app: &App,
    user: Option<&UserRef>,
    body: CallBody,
    action: &mut String,
) -> Result<String> {
    let mut arguments = if let Value::Object(members) = body.input {
        members
    } else {
        Map::new()
    };
    let name = arguments
        .shift_remove("action")
        .and_then(|name| Some(name.as_str()?.trim().to_owned()))
        .filter(|name| !name.is_empty());
    if let Some(name) = &name {
        *action = shorten(name, 80).into_owned();
    }
    let authority = authority_of(
        app,
        user,
        &body.session_id,
        body.context_directory.as_deref(),
    )
    .await?;
    let catalog = app.registry.catalog.current();

    let outcome = async {
        *action = resolve(&catalog, body.tool.as_deref(), name.as_deref())?;
        let input = without_aliases(&catalog, action, parameters(arguments)?);
        let mut request = Request::new(
            action.clone(),
            input.into(),
            authority.clone(),
            body.context_directory,
        );
        request.takes_saved = true;
        app.registry.invoke(request).await
    };
    outcome.await.map_err(|mut failure| {
        if failure.code == Code::InvalidInput && name.is_some() && action != HELP {
            let help = catalog.help_for_call(action, &authority, &app.services.settings.current());
            failure.details.insert(HELP.to_owned(), help);
        }
        failure
    })
}

/// That of the agent's turn, which the host finds in its own records.
pub(super) async fn authority_of(
    app: &App,
    user: Option<&UserRef>,
    session: &str,
    directory: Option<&str>,
) -> Result<Authority> {
    if let Some(user) = user {
        let settings = app.services.settings.current();
        let (_, agent) = app
            .services
            .gate
            .open_for_runtime(user, &session.parse()?, &settings)
            .await?;
        return Ok(agent);
    }
    let authority = app
        .services
        .gate
        .authority_of_agent(&session.parse()?)
        .await?;
    let own_directory = match directory {
        Some(directory) => checkouts::existing(Path::new(directory)).await,
        None => None,
    };
    Ok(authority.working_in(own_directory))
}

/// Gives each parameter that the tool shows under an alias its own name again.
fn without_aliases(
    catalog: &Catalog,
    action: &str,
    mut input: Map<String, Value>,
) -> Map<String, Value> {
    let mut actions = catalog.actions();
    let Some((family, action)) =
        actions.find(|(family, other)| family.manifest().full_name(other) == action)
    else {
        return input;
    };
    let is_declared = |name: &str| {
        action
            .parameters
            .iter()
            .any(|parameter| parameter.name == name)
    };
    for parameter in &action.parameters {
        let alias = tool::alias(&parameter.name, &family.manifest().name);
        if !is_declared(&alias)
            && let Some(value) = input.shift_remove(&alias)
        {
            input.insert(parameter.name.clone(), value);
        }
    }
    input
}

/// A name without its family counts if only one action of the tool has it.
fn resolve(catalog: &Catalog, tool: Option<&str>, name: Option<&str>) -> Result<String> {
    if name == Some(HELP) {
        return Ok(HELP.to_owned());
    }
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
    if let Some(name) = name
        && in_tool().any(|(family, action)| family.manifest().full_name(action) == name)
    {
        return Ok(name.to_owned());
    }
    let mut by_short_name: Vec<String> = open()
        .filter(|(_, short)| Some(short.as_str()) == name)
        .map(|(full, _)| full)
        .collect();
    if by_short_name.len() == 1 {
        return Ok(by_short_name.remove(0));
    }
    let problem = match name {
        None => "action is required".to_owned(),
        Some(name) if by_short_name.is_empty() => {
            format!("unknown action \"{}\"", shorten(name, 80))
        }
        Some(name) => format!("the action \"{name}\" is ambiguous"),
    };
    let mut known: Vec<String> = open()
        .take(MAX_NAMED_ACTIONS + 1)
        .map(|(full, _)| full)
        .collect();
    if let Some(last) = known.get_mut(MAX_NAMED_ACTIONS) {
        *last = format!("and more, which {HELP} finds");
    }
    Err(Failure::invalid(format!(
        "{problem}; this tool has {}",
        listed(known)
    )))
}

/// Models send `parameters` as an object, as JSON text, or flattened beside `action`.
fn parameters(mut arguments: Map<String, Value>) -> Result<Map<String, Value>> {
    let nested = match arguments.shift_remove("parameters") {
        None | Some(Value::Null) => Some(Map::new()),
        Some(Value::Object(nested)) => Some(nested),
        Some(Value::String(text)) if text.trim().is_empty() => Some(Map::new()),
        Some(Value::String(text)) => serde_json::from_str(&text).ok(),
        Some(_) => None,
    };
    let nested = nested.ok_or_else(|| Failure::invalid("parameters must be a JSON object"))?;
    arguments.extend(nested.into_iter().filter(|(_, value)| !value.is_null()));
    Ok(arguments)
}

/// The images lie beside the data, so they do not count against its size.
fn envelope_with_images(action: &str, outcome: Result<String>, attaches: bool) -> Result<Value> {
    let mut outcome: Result<Value> =
        outcome.and_then(|json| serde_json::from_str(&json).doing("read the result"));
    let images = match &mut outcome {
        Ok(result) if attaches => take_images(result)?,
        _ => Vec::new(),
    };
    let mut envelope = envelope(action, outcome);
    if !images.is_empty() {
        envelope["images"] = images.into();
    }
    Ok(envelope)
}

/// The images, which the plugin shows to the model. A text file stays in the result as text, and of
/// any other file only its description does.
fn take_images(result: &mut Value) -> Result<Vec<Value>> {
    let mut images = Vec::new();
    for attachment in attachments::take(result)? {
        if attachment.is_image() {
            let url = format!("data:{};base64,{}", attachment.media_type, attachment.data);
            images
                .push(json!({"name": attachment.name, "mime": attachment.media_type, "url": url}));
        } else if let Ok(text) = String::from_utf8(attachment.bytes()?) {
            attachment.description_in(result)["text"] = text.into();
        }
    }
    Ok(images)
}

fn envelope(action: &str, outcome: Result<Value>) -> Value {
    let mut envelope = json!({"schemaVersion": 1, "ok": outcome.is_ok(), "action": action});
    let mut data = match outcome {
        Ok(data) => data,
        Err(failure) => {
            let code = failure.code;
            let kind = if code.status() < 499 {
                "usage"
            } else {
                "runtime"
            };
            let message = shorten(&failure.to_string(), 4000).into_owned();
            envelope["error"] = json!({"message": message, "kind": kind, "code": code.as_str()});
            Value::Object(*failure.details)
        }
    };
    let max_data_bytes = MAX_BYTES.saturating_sub(envelope.to_string().len());
    if fit::shrink(&mut data, max_data_bytes) {
        envelope["truncated"] = true.into();
    }
    envelope["data"] = data;
    envelope
}

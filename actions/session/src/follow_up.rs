//! `session.send` and `session.fork`: going on from a session that exists.

use chamberlain_sdk::lifecycle::Delivery;
use chamberlain_sdk::sessions::{self, Session};
use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::created::Created;
use crate::dispatch::{self, Dispatch, History, Plan, Waited};
use crate::idempotency::Key;
use crate::progress::note_progress;
use crate::wire::Target;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum When {
    Queue,
    Steer,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Send {
    #[serde(flatten)]
    target: Target,
    /// Text, or /command with its arguments
    #[schemars(extend("fromFile" = true))]
    #[schemars(extend("help" = "What to ask: text, or /command with its arguments"))]
    prompt: String,
    #[serde(flatten)]
    options: dispatch::Options,
    /// If it is busy: queue waits for the turn's end, and steer joins that turn. Default: queue on OpenCode 2, steer on 1
    #[schemars(extend("unlisted" = true))]
    delivery: Option<When>,
    /// A repeat with this key within a day sends nothing
    #[schemars(length(max = 200), extend("unlisted" = true, "notPrompt" = true))]
    idempotency_key: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fork {
    #[serde(flatten)]
    target: Target,
    /// The fork keeps what precedes this message
    #[schemars(extend("flags" = ["message"]))]
    #[schemars(extend("help" = "Keep only what precedes this message. Default: all"))]
    message_id: Option<String>,
    /// Text, or /command with its arguments
    #[schemars(extend("fromFile" = true))]
    #[schemars(extend("help" = "What to ask: text, or /command with its arguments"))]
    prompt: Option<String>,
    #[serde(flatten)]
    options: dispatch::Options,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Output {
    action: &'static str,
    session_id: String,
    directory: String,
    #[serde(flatten)]
    forked: Option<Forked>,
    #[serde(flatten)]
    dispatch: Dispatch,
    #[serde(flatten)]
    waited: Option<Waited>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Forked {
    source_session_id: String,
    title: String,
}

pub(crate) fn send(input: Send) -> Result<Output> {
    let session = sessions::get(&input.target.session_id)?;
    let plan = Plan::new(
        Some(input.prompt),
        input.options,
        History::Whole(&session.id),
    )?;
    let plan = plan.with_delivery(match input.delivery {
        None => Delivery::Default,
        Some(When::Queue) => Delivery::Queue,
        Some(When::Steer) => Delivery::Steer,
    })?;
    note_progress(&session, None);

    let key = Key::new(&call::scope()?.directory, input.idempotency_key);
    let sent = key.dispatch_once(&plan, || {
        Ok((session.clone(), Created::of(&session, &plan)))
    })?;
    if sent.session_id != session.id {
        let message = format!(
            "this idempotencyKey was used for {}; give another",
            sent.session_id
        );
        return Err(Failure::new(Code::Conflict, message));
    }
    wait(&plan, session, sent.dispatch, None)
}

pub(crate) fn fork(input: Fork) -> Result<Output> {
    let source = input.target.session_id;

    if let Some(boundary) = &input.message_id
        && !sessions::has_message(&source, boundary)?
    {
        return Err(Failure::not_found(format!(
            "{source} has no message {boundary}; session.messages lists their ids"
        )));
    }
    let history = match &input.message_id {
        Some(message_id) => History::Before {
            session_id: &source,
            message_id,
        },
        None => History::Whole(&source),
    };
    let plan = Plan::new(input.prompt, input.options, history)?;
    let session = sessions::fork(&source, input.message_id.as_deref())?;
    note_progress(&session, Some("fork-created"));
    let forked = Forked {
        source_session_id: source,
        title: session.title.clone(),
    };
    let dispatch = plan.dispatch(&session)?;
    wait(&plan, session, dispatch, Some(forked))
}

fn wait(
    plan: &Plan,
    session: Session,
    dispatch: Dispatch,
    forked: Option<Forked>,
) -> Result<Output> {
    let waited = plan.wait(&session.id, &dispatch)?;
    let action = if forked.is_some() { "fork" } else { "send" };
    Ok(Output {
        action,
        session_id: session.id,
        directory: session.directory,
        forked,
        dispatch,
        waited,
    })
}

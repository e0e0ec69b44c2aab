//! `session.send` and `session.fork`: going on from a session that exists.

use chamberlain_sdk::sessions::{self, Session};
use chamberlain_sdk::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::dispatch::{self, Dispatch, History, Plan, Waited};
use crate::progress::note_progress;
use crate::wire::Target;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Send {
    #[serde(flatten)]
    target: Target,
    /// Text, or /command with its arguments
    #[schemars(extend("fromFile" = true))]
    prompt: String,
    #[serde(flatten)]
    options: dispatch::Options,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Fork {
    #[serde(flatten)]
    target: Target,
    /// The fork keeps what precedes this message
    #[schemars(extend("flags" = ["message"]))]
    message_id: Option<String>,
    /// Text, or /command with its arguments
    #[schemars(extend("fromFile" = true))]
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
    note_progress(&session, None);
    dispatch_and_wait(&plan, session, None)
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
    dispatch_and_wait(&plan, session, Some(forked))
}

fn dispatch_and_wait(plan: &Plan, session: Session, forked: Option<Forked>) -> Result<Output> {
    let dispatch = plan.dispatch(&session)?;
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

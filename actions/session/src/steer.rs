//! `session.abort`, `session.goal` and `session.reply`: stopping a session or letting it go on.

use chamberlain_sdk::asks::{self, Standing};
use chamberlain_sdk::sessions::{self, Decision, Request, RequestKind, Status};
use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::read::{self, State};
use crate::wire::{Target, with_awaited};
use crate::{awaited, client_actions, goal};

/// How long to give OpenCode to stop, so that the result shows the abort's effect.
const ABORT_WAIT_MS: u32 = 5_000;

pub(crate) fn abort(target: Target) -> Result<State> {
    let id = &target.session_id;
    // Between two turns OpenCode has nothing to abort, and the goal must stop all the same.
    goal::pause_for_abort(id)?;
    let awaited = awaited::release(id)?;
    let aborted = sessions::abort(id);
    abort_awaited(awaited).and(aborted)?;
    let turn = sessions::get_turn(id, None)?;
    if !turn.is_over() {
        sessions::wait_for_change(id, None, &turn, ABORT_WAIT_MS)?;
    }
    read::status(target)
}

/// Their links are gone by now, so one that fails does not spare the rest.
pub(crate) fn abort_awaited(ids: Vec<String>) -> Result<()> {
    let mut outcome = Ok(());
    for id in ids {
        let aborted = goal::pause_for_abort(&id).and(sessions::abort(&id));
        outcome = outcome.and(aborted);
    }
    outcome
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Switch {
    #[serde(flatten)]
    target: Target,
    /// True stops the goal after the running turn; false takes it up again
    paused: bool,
    /// A new budget, for a goal that has used up its own
    #[schemars(range(min = 1_000, max = 100_000_000))]
    goal_token_budget: Option<u64>,
}

pub(crate) fn switch_goal(input: Switch) -> Result<State> {
    let id = &input.target.session_id;
    goal::set_paused(id, input.paused, input.goal_token_budget)?;
    read::status(input.target)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Verdict {
    Once,
    Reject,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reply {
    #[serde(flatten)]
    target: Target,
    /// From the session's status. Default: the only one that is pending
    #[schemars(extend("flags" = ["request"]))]
    request_id: Option<String>,
    /// Allow a permission this once, or reject a permission or a question
    decision: Option<Verdict>,
    /// The answer to a question; one for each, if the request holds several
    #[serde(default)]
    answer: Vec<String>,
    /// What came of a client action, as a JSON object
    result: Option<Map<String, Value>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Replied {
    request_id: String,
    replied: bool,
    #[serde(flatten)]
    state: State,
}

pub(crate) fn reply(input: Reply) -> Result<Replied> {
    let id = &input.target.session_id;

    let given = [
        input.decision.is_some(),
        !input.answer.is_empty(),
        input.result.is_some(),
    ];
    if given.into_iter().filter(|is_given| *is_given).count() != 1 {
        return Err(Failure::invalid(
            "give either decision (once or reject) or answer, or result for a client action",
        ));
    }
    let request = pending_request(id, input.request_id.as_deref())?;
    let is_client_action = client_actions::asked_by(&request).is_some();
    let answers = match &input.result {
        None if is_client_action && !matches!(input.decision, Some(Verdict::Reject)) => {
            let cause = format!(
                "{} is a client action; give result, or decision reject",
                request.id
            );
            return Err(Failure::invalid(cause));
        }
        None => input.answer,
        Some(result) if is_client_action => vec![serde_json::to_string(result)?],
        Some(_) => {
            check_not_settled(id, &request.id)?;
            let cause = format!(
                "{} is no client action; give decision or answer",
                request.id
            );
            return Err(Failure::invalid(cause));
        }
    };
    let request_id = request.id;
    let decision = match (request.kind, input.decision) {
        (_, Some(Verdict::Reject)) => {
            let who = if call::get_user().is_some() {
                "user"
            } else {
                "operator"
            };
            Decision::Refuse(format!("The {who} refused this. Go on without it."))
        }
        (RequestKind::Permission, Some(Verdict::Once)) => Decision::AllowOnce,
        (RequestKind::Question, None) => Decision::Answer(answers),
        (RequestKind::Permission, None) => {
            return Err(Failure::invalid(format!(
                "{request_id} is a permission request; give decision, not answer"
            )));
        }
        (RequestKind::Question, Some(_)) => {
            return Err(Failure::invalid(format!(
                "{request_id} is a question; give answer, or decision reject"
            )));
        }
    };
    sessions::reply(&request.session_id, &request_id, &decision)?;
    Ok(Replied {
        request_id,
        replied: true,
        state: read::status(input.target)?,
    })
}

/// The one with that id, else the only one.
fn pending_request(id: &str, request_id: Option<&str>) -> Result<Request> {
    let mut pending = match with_awaited(id)? {
        Status::Waiting(requests) => requests,
        _ => Vec::new(),
    };
    pending.retain(|request| request_id.is_none_or(|wanted| request.id == wanted));
    if pending.len() > 1 {
        let ids: Vec<&str> = pending.iter().map(|request| request.id.as_str()).collect();
        return Err(Failure::invalid(format!(
            "{id} waits on several requests; give requestId, one of {}",
            ids.join(", ")
        )));
    }
    if let (Some(wanted), true) = (request_id, pending.is_empty()) {
        check_not_settled(id, wanted)?;
    }
    pending.pop().ok_or_else(|| {
        let wanted = request_id.unwrap_or("any request");
        Failure::not_found(format!(
            "{id} is not waiting on {wanted}; session.status lists its requests"
        ))
    })
}

fn check_not_settled(id: &str, request_id: &str) -> Result<()> {
    if asks::find(id, request_id)? == Some(Standing::Settled) {
        let cause = format!("{request_id} is answered already, or has expired");
        return Err(Failure::new(Code::Conflict, cause));
    }
    Ok(())
}

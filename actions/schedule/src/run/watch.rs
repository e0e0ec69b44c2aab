//! Looks at a run's session: answers its requests, ends it at its limit, and records how it ended.

use chamberlain_sdk::sessions::{self, Decision, MessageQuery, Request, RequestKind, Role, Turn};
use chamberlain_sdk::storage::Moment;
use chamberlain_sdk::{Code, Result, actions, call};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::state::{arm, finish, running, while_active};
use crate::store::{Active, Dispatched, TaskStore};
use crate::task::Status;

/// Between two turns of a goal the session is idle, so no wake-up can wait for it.
const GOAL_POLL_MS: u64 = 1000;

const MAX_REFUSED_SUMMARY: usize = 200;

const REFUSAL: &str = "This is a scheduled run and nobody is there to answer. Go on without it, \
                       and say in your answer what you left out.";

#[derive(Deserialize)]
struct SessionState {
    goal: Option<Goal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Goal {
    status: String,
    status_reason: Option<String>,
    turns_used: usize,
}

pub(super) fn check_session(
    store: &TaskStore,
    active: &Active,
    session: &Dispatched,
) -> Result<()> {
    let id = &session.session_id;
    let prompt_id = session
        .prompt_id
        .as_deref()
        .filter(|_| !session.goal_enabled);
    let turn = match sessions::get_turn(id, prompt_id) {
        Err(failure) if failure.code == Code::NotFound => {
            let reason = "its session was deleted".to_owned();
            return finish(store, active, Status::Error, Some(reason), None);
        }
        turn => turn?,
    };
    let about = json!({"sessionId": id});
    let goal = if session.goal_enabled {
        actions::call::<SessionState>("session.status", &about)?.goal
    } else {
        None
    };
    let goes_on = !turn.is_over() || goal.as_ref().is_some_and(|goal| goal.status == "active");

    // The other wake-up may have aborted it just now.
    if call::now() >= active.deadline && (goes_on || turn == Turn::Aborted) {
        actions::call::<IgnoredAny>("session.abort", &about)?;
        let reason = format!(
            "it was aborted at its limit of {} s; runTimeout raises that",
            (active.deadline - active.started_at) / 1000
        );
        return finish(store, active, Status::Timeout, Some(reason), None);
    }
    if !goes_on {
        let (status, reason) = outcome(&turn, goal);
        return finish(store, active, status, reason, None);
    }
    let refused = match &turn {
        Turn::Waiting(requests) => {
            let approve = may_approve(store, session, goal.as_ref())?;
            answer(id, requests, approve)?
        }
        _ => None,
    };
    while_active(store, active, |entry, transaction| {
        if let Some(refused) = &refused
            && let Some(run) = running(&mut entry.runs)
        {
            let summary: String = refused.chars().take(MAX_REFUSED_SUMMARY).collect();
            run.reason = Some(format!("refused {summary}"));
        }
        let moment = if turn.is_over() {
            Moment::At(call::now() + GOAL_POLL_MS)
        } else {
            Moment::SessionStopsOrBlocks(id.clone())
        };
        arm(transaction, store, entry, moment)
    })
}

fn outcome(turn: &Turn, goal: Option<Goal>) -> (Status, Option<String>) {
    match (goal, turn) {
        (Some(goal), _) if goal.status == "complete" => (Status::Success, None),
        (Some(goal), _) => {
            let status = if goal.status == "paused" {
                Status::Interrupted
            } else {
                Status::Error
            };
            let why = goal.status_reason.unwrap_or_default();
            let reason = format!("the goal is {}: {why}", goal.status);
            (status, Some(reason))
        }
        (None, Turn::Succeeded) => (Status::Success, None),
        (None, Turn::Failed(_)) => (Status::Error, turn.problem()),
        (None, _) => (Status::Interrupted, turn.problem()),
    }
}

/// The operator's trust is in the task's own prompt. It ends when anyone else prompts the session.
fn may_approve(store: &TaskStore, session: &Dispatched, goal: Option<&Goal>) -> Result<bool> {
    let task = store.task()?;
    if !task.is_some_and(|task| task.execution.permission_auto_accept) {
        return Ok(false);
    }
    let query = MessageQuery {
        role: Some(Role::User),
        limit: None,
        after: session.prompt_id.clone(),
    };
    let later = sessions::messages(&session.session_id, &query)?;
    Ok(later.len() <= goal.map_or(0, |goal| goal.turns_used))
}

/// Returns what was last refused.
fn answer(session_id: &str, requests: &[Request], approve: bool) -> Result<Option<String>> {
    let mut refused = None;
    for request in requests {
        let decision = if approve && request.kind == RequestKind::Permission {
            Decision::AllowOnce
        } else {
            refused = Some(request.summary.clone());
            Decision::Refuse(REFUSAL.to_owned())
        };
        match sessions::reply(session_id, &request.id, &decision) {
            // The operator was quicker, or refusing one request ended its neighbours.
            Err(failure) if failure.code == Code::NotFound => {}
            replied => replied?,
        }
    }
    Ok(refused)
}

//! Looks at a run's session: answers its requests, ends it at its limit, and records how it ended.

use chamberlain_sdk::sessions::{self, MessageQuery, Role, Turn};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Code, Result, actions, call};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::report::cost_so_far;
use super::requests::answer;
use super::state::{arm, finish, running, while_active};
use crate::active::{Active, Dispatched};
use crate::store::TaskStore;
use crate::task::Status;

/// Between two turns of a goal the session is idle, so no wake-up can wait for it.
pub(super) const GOAL_POLL_MS: u64 = 1000;

const MAX_REFUSED_SUMMARY: usize = 200;
const MAX_REFUSALS: usize = 10;

#[derive(Deserialize)]
struct SessionState {
    goal: Option<Goal>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Goal {
    status: String,
    status_reason: Option<String>,
    turns_used: usize,
}

impl Goal {
    pub(super) fn of(session_id: &str) -> Result<Option<Self>> {
        let about = json!({"sessionId": session_id});
        Ok(actions::call::<SessionState>("session.status", &about)?.goal)
    }

    pub(super) fn is_active(&self) -> bool {
        self.status == "active"
    }
}

/// The input that names a session.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Session {
    pub(super) session_id: String,
}

/// The wake-up that stops a run's session once OpenCode is back.
pub(crate) fn abort(session: Session) -> Result<Session> {
    actions::call::<IgnoredAny>("session.abort", &session)?;
    Ok(session)
}

/// By a wake-up, which is tried again while OpenCode is away.
pub(super) fn abort_soon(session_id: &str) -> Result<()> {
    let session = Session {
        session_id: session_id.to_owned(),
    };
    let name = format!("abort/{session_id}");
    storage::transact(|transaction| {
        transaction.wake(&name, Moment::At(call::now()), "schedule.abort", &session)
    })
}

/// The run ends now, whether or not its session can be stopped now.
fn end_at_limit(
    store: &TaskStore,
    active: &Active,
    session_id: &str,
    can_abort: bool,
) -> Result<()> {
    let session = Session {
        session_id: session_id.to_owned(),
    };
    let seconds = (active.deadline - active.started_at) / 1000;
    let mut reason = match can_abort.then(|| sessions::get_status(session_id)) {
        Some(Ok(sessions::Status::Retrying(retry))) => format!(
            "it was aborted at its limit of {seconds} s, while the provider kept failing: {}",
            retry.message
        ),
        _ => format!("it was aborted at its limit of {seconds} s; runTimeout raises that"),
    };
    if !can_abort || actions::call::<IgnoredAny>("session.abort", &session).is_err() {
        abort_soon(session_id)?;
        reason = format!(
            "its session could not be reached at its limit of {seconds} s, \
             and is aborted as soon as it can be"
        );
    }
    finish(store, active, Status::Timeout, Some(reason), None)
}

/// A step's cost is known only when it ends, which may be with the turn.
fn end_at_cost(
    store: &TaskStore,
    active: &Active,
    session_id: &str,
    most: f64,
    goes_on: bool,
) -> Result<()> {
    if goes_on {
        actions::call::<IgnoredAny>("session.abort", &json!({"sessionId": session_id}))?;
    }
    let reason = format!("it went past its cost of {most}; maxCost raises that");
    finish(store, active, Status::Error, Some(reason), None)
}

pub(super) fn check_session(
    store: &TaskStore,
    active: &Active,
    session: &Dispatched,
) -> Result<()> {
    let id = &session.session_id;

    let turn = match sessions::get_turn(id, session.answered_prompt()) {
        Err(failure) if failure.code == Code::NotFound => {
            let reason = "its session was deleted".to_owned();
            return finish(store, active, Status::Error, Some(reason), None);
        }
        Err(failure) if failure.code == Code::Unavailable && call::now() >= active.deadline => {
            return end_at_limit(store, active, id, false);
        }
        turn => turn?,
    };
    let goal = if session.goal_enabled {
        Goal::of(id)?
    } else {
        None
    };
    let goes_on = !turn.is_over() || goal.as_ref().is_some_and(Goal::is_active);

    // The other wake-up may have aborted it just now.
    if call::now() >= active.deadline && (goes_on || turn == Turn::Aborted) {
        return end_at_limit(store, active, id, true);
    }
    if let Some(most) = active.max_cost
        && cost_so_far(active, session)? > most
    {
        return end_at_cost(store, active, id, most, goes_on);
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
        _ => Vec::new(),
    };
    while_active(store, active, |entry, transaction| {
        if let Some(run) = running(&mut entry.runs) {
            for refused in &refused {
                let summary: String = refused.chars().take(MAX_REFUSED_SUMMARY).collect();
                run.reason = Some(format!("refused {summary}"));
                if run.refused.len() < MAX_REFUSALS {
                    run.refused.push(summary);
                }
            }
        }
        let moment = if turn.is_over() {
            Moment::At(call::now() + GOAL_POLL_MS)
        } else {
            Moment::SessionStopsOrBlocks(id.clone())
        };
        arm(transaction, store, entry, moment)
    })
    .map(drop)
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

//! Sessions that a run's agent prompts through the tool. Nobody attends those either, so their
//! requests are refused until their turn ends, also if the run ends first. None is ever approved:
//! the operator's trust is in the task's own prompt.

use chamberlain_sdk::sessions::{self, Turn};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Result, call, if_found};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::requests::answer;
use super::watch::{GOAL_POLL_MS, Goal, Session};
use crate::active::active_runs;

/// A run's agent can act a moment before the run's session is recorded.
const RECORDING_POLL_MS: u32 = 100;
const RECORDING_POLLS: u32 = 10;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prompted {
    session_id: String,
    agent_session_id: String,
}

/// The trigger. It leaves the prompts of any other agent alone.
pub(crate) fn notice_prompt(prompted: Prompted) -> Result<Prompted> {
    let id = &prompted.session_id;
    if is_unattended(&prompted.agent_session_id)? {
        watch(id, Moment::SessionStopsOrBlocks(id.clone()))?;
    }
    Ok(prompted)
}

/// The wake-up, when such a session stops or is blocked.
pub(crate) fn attend(session: Session) -> Result<Session> {
    let id = &session.session_id;
    let turn = turn_to_attend(id)?;
    if let Turn::Waiting(requests) = &turn {
        answer(id, requests, false)?;
    }
    if !turn.is_over() {
        watch(id, Moment::SessionStopsOrBlocks(id.clone()))?;
    } else if turn != Turn::Absent && Goal::of(id)?.is_some_and(|goal| goal.is_active()) {
        watch(id, Moment::At(call::now() + GOAL_POLL_MS))?;
    } else {
        storage::transact(|transaction| {
            transaction.delete(&key(id));
            Ok(())
        })?;
    }
    Ok(session)
}

/// `Absent` if the session is gone, or is a run's own and so has that run's rule.
fn turn_to_attend(id: &str) -> Result<Turn> {
    if is_a_runs_session(id)? {
        return Ok(Turn::Absent);
    }
    Ok(if_found(sessions::get_turn(id, None))?.unwrap_or(Turn::Absent))
}

fn key(session_id: &str) -> String {
    format!("unattended/{session_id}")
}

fn watch(session_id: &str, moment: Moment) -> Result<()> {
    let key = key(session_id);
    let session = Session {
        session_id: session_id.to_owned(),
    };
    storage::transact(|transaction| {
        transaction.put(&key, &true)?;
        transaction.wake(&key, moment.clone(), "schedule.attend", &session)
    })
}

fn is_a_runs_session(id: &str) -> Result<bool> {
    let mut sessions = active_runs()?.into_values().filter_map(|run| run.session);
    Ok(sessions.any(|session| session.session_id == id))
}

fn is_unattended(id: &str) -> Result<bool> {
    if storage::get(&key(id))?.is_some() {
        return Ok(true);
    }
    for _ in 0..RECORDING_POLLS {
        let is_one_starting = active_runs()?.values().any(|run| run.session.is_none());
        if is_a_runs_session(id)? || !is_one_starting {
            break;
        }
        call::sleep(RECORDING_POLL_MS);
    }
    is_a_runs_session(id)
}

//! `schedule.run`: a run by hand, and waiting for its end.

use chamberlain_sdk::{Code, Failure, Result, call, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::history::Row;
use crate::store::{Target, TaskStore};
use crate::task::{Run, Status, Task};
use crate::{naming, run};

pub(crate) const MAX_WAIT_SECONDS: u32 = 86_400;
const FIRST_POLL_MS: u32 = 50;
const LONGEST_POLL_MS: u32 = 2000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    #[serde(flatten)]
    target: Target,
    /// Return when the run has ended, with its answer. Default: once it has begun
    #[serde(default)]
    #[schemars(extend("unlisted" = true))]
    wait: bool,
    /// With wait, give up after this many seconds. Default: a day
    #[schemars(range(min = 1, max = MAX_WAIT_SECONDS), extend("unlisted" = true))]
    timeout: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Started {
    task: Option<Task>,
    session_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    run: Option<Row>,
}

pub(crate) fn run_now(input: Input) -> Result<Started> {
    if input.timeout.is_some() && !input.wait {
        return Err(Failure::invalid("timeout needs wait"));
    }
    let store = naming::find_to_change(&input.target.task_id)?;
    let (started_at, session_id) = run::now(&store)?;

    let mut run = None;
    if input.wait {
        call::set_failure_details(&json!({"sessionId": session_id}).to_string());
        call::progress(&format!("Waiting for the run in {session_id}"));
        run = Some(wait_for_success(
            &store,
            started_at,
            input.timeout.unwrap_or(MAX_WAIT_SECONDS),
        )?);
    }
    Ok(Started {
        task: store.task()?,
        session_id,
        run,
    })
}

fn wait_for_success(store: &TaskStore, started_at: u64, seconds: u32) -> Result<Row> {
    let deadline = call::now() + u64::from(seconds) * 1000;
    let mut pause = FIRST_POLL_MS;
    while call::now() < deadline {
        let runs: Vec<Run> = storage::load(&store.key("runs"))?.unwrap_or_default();
        let run = runs
            .into_iter()
            .find(|run| run.started_at == Some(started_at));
        let run = run.ok_or_else(|| Failure::not_found("the task was deleted while it ran"))?;
        match run.status {
            Status::Running => call::sleep(pause),
            Status::Success => return Ok(run.into()),
            _ => {
                let message = format!(
                    "the run did not succeed: {}",
                    run.reason.as_deref().unwrap_or_default()
                );
                return Err(Failure::failed(message).with("run", json!(Row::from(run))));
            }
        }
        pause = (pause * 5 / 4).min(LONGEST_POLL_MS);
    }
    Err(Failure::new(
        Code::Timeout,
        format!(
            "the run did not end within {seconds} s and goes on; schedule.runs shows how it ends"
        ),
    ))
}

//! `job.complete` and `job.fail`. Only the agent of a job's running attempt can call them, and only
//! while it holds its claim.

use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::{Code, Failure, Result, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::job::{Job, Status, session_key};
use crate::queue;

const MAX_REPORT: usize = 60_000;

pub(crate) fn not_running() -> Failure {
    Failure::new(
        Code::Conflict,
        "only the agent of a running job can call this; if yours has ended, stop now",
    )
}

pub(crate) fn job_of_caller() -> Result<Job> {
    let Caller::Agent(session_id) = call::get_caller() else {
        return Err(not_running());
    };
    let id: String = storage::load(&session_key(&session_id))?.ok_or_else(not_running)?;
    let job = Job::find(&id)?.filter(|job| job.shown.session_id.as_ref() == Some(&session_id));
    job.ok_or_else(not_running)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Complete {
    /// All that you have found. Nothing else reaches the user
    #[schemars(length(max = MAX_REPORT))]
    report: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Fail {
    /// Why it cannot be done
    #[schemars(length(max = 2000))]
    reason: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Reported {
    job_id: String,
    status: Status,
}

pub(crate) fn complete(input: Complete) -> Result<Reported> {
    end(Status::Completed, Some(&input.report), None)
}

pub(crate) fn fail(input: Fail) -> Result<Reported> {
    let reason = input
        .reason
        .unwrap_or_else(|| "its agent gave up".to_owned());
    end(Status::Failed, None, Some(reason))
}

fn end(status: Status, report: Option<&str>, error: Option<String>) -> Result<Reported> {
    let job = job_of_caller()?;
    let ended = job.while_running(|job, transaction| {
        if !queue::is_claimed(transaction, job.id())? {
            return Err(not_running());
        }
        if let Some(report) = report {
            transaction.put(&job.report_key(), &report)?;
        }
        job.run.is_reported = true;
        job.end(transaction, status, error.clone())
    })?;
    ended.ok_or_else(not_running)?;
    job.wake_now();
    Ok(Reported {
        job_id: job.shown.job_id,
        status,
    })
}

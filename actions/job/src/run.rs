//! A job's life, one wake-up at a time: it waits, starts, is watched, is announced, and is deleted.
//! Each step reads the job anew, so any may run twice. None of them completes a job.

use chamberlain_sdk::authority::Ended;
use chamberlain_sdk::sessions::{self, Turn};
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Failure, Number, Result, call};
use serde_json::json;

use crate::agent::{self, INVESTIGATOR};
use crate::job::{Job, JobRef, Status, session_key};
use crate::queue::{self, Place};

pub(crate) const MAX_MINUTES: Number = Number {
    name: "maxMinutes",
    description: "How many minutes a job may run",
    default: 30,
    range: [1, 1440],
};
pub(crate) const TOPICS: [&str; 4] = [
    "job.completed",
    "job.failed",
    "job.cancelled",
    "job.interrupted",
];

const FIRST_IN_LINE_MS: u64 = 1_000;
/// The job before it wakes it, so this only counts after a crash.
const BEHIND_MS: u64 = 60_000;
/// For an owner who has no room for another turn.
const BUSY_MS: u64 = 5_000;
const HEARTBEAT_MS: u64 = queue::CLAIM_MS / 4;
/// For an agent that has reported to end its turn.
const GRACE_MS: u64 = 20_000;
const KEPT_MS: u64 = 30 * 86_400_000;
const NOTICE_BYTES: usize = 2000;

pub(crate) fn advance(target: JobRef) -> Result<JobRef> {
    match Job::find(&target.job_id)? {
        None => {}
        Some(job) if job.status() == Status::Queued => wait_or_start(job.id())?,
        Some(job) if job.status() == Status::Running => watch(&job)?,
        Some(job) => tidy_up(&job)?,
    }
    Ok(target)
}

fn wait_or_start(id: &str) -> Result<()> {
    let Some(job) = storage::transact(|transaction| try_claim(transaction, id))? else {
        return Ok(());
    };
    queue::wake_first();
    start(&job).or_else(|failure| wait_again_or_fail(&job, &failure))
}

/// Returns the job if it runs from now on. Either way, its next wake-up is set.
fn try_claim(transaction: &mut Transaction, id: &str) -> Result<Option<Job>> {
    let mut job = Job::load(transaction, id)?;
    if job.status() != Status::Queued {
        job.advance_in(transaction, 0)?;
        return Ok(None);
    }
    let place = queue::ask_for_claim(transaction, id)?;
    let pause_ms = match place {
        Place::Behind => BEHIND_MS,
        Place::Waiting => FIRST_IN_LINE_MS,
        Place::Claimed => HEARTBEAT_MS,
    };
    job.advance_in(transaction, pause_ms)?;
    if place != Place::Claimed {
        return Ok(None);
    }
    job.shown.status = Status::Running;
    job.shown.started_at = Some(call::now());
    job.shown.heartbeat_at = job.shown.started_at;
    job.run.starter = Some(call::get_id());
    job.save(transaction)?;
    Ok(Some(job))
}

/// A prompt that may have been sent is not sent again.
fn wait_again_or_fail(job: &Job, failure: &Failure) -> Result<()> {
    let has_session = Job::find(job.id())?.is_some_and(|job| job.shown.session_id.is_some());
    let is_transient =
        failure.code == Code::Busy || (failure.code == Code::Unavailable && !has_session);
    if !is_transient {
        return end(
            job,
            Status::Failed,
            format!("it could not start: {}", failure.message),
        );
    }
    let requeued = job.while_running(|job, transaction| {
        job.shown.status = Status::Queued;
        job.shown.started_at = None;
        job.shown.heartbeat_at = None;
        queue::give_back(transaction, job.id())?;
        job.advance_in(transaction, BUSY_MS)
    });
    requeued.map(drop)
}

fn start(job: &Job) -> Result<()> {
    let session_id = match &job.shown.session_id {
        Some(unprompted) => unprompted.clone(),
        None => INVESTIGATOR.create_session(&format!("Job: {}", job.shown.title))?,
    };
    let recorded = job.while_running(|job, transaction| {
        job.shown.session_id = Some(session_id.clone());
        transaction.put(&session_key(&session_id), &job.id())
    })?;
    if recorded.is_none() {
        return Ok(());
    }
    INVESTIGATOR.prompt(
        &session_id,
        storage::load(&job.prompt_key())?.unwrap_or_default(),
    )?;
    let watched = job.while_running(|job, transaction| {
        job.run.starter = None;
        job.watch_session(transaction, &session_id)
    })?;
    // It may have been cancelled while its prompt was on the way.
    if watched.is_none() && Job::find(job.id())?.is_none_or(|job| !job.run.is_reported) {
        agent::stop(&session_id)?;
    }
    Ok(())
}

fn watch(job: &Job) -> Result<()> {
    let session_id = match (&job.run.starter, &job.shown.session_id) {
        (None, Some(session_id)) => session_id,
        (Some(starter), _) if call::is_running(starter) => {
            return storage::transact(|transaction| job.advance_in(transaction, HEARTBEAT_MS));
        }
        _ => {
            return end(
                job,
                Status::Interrupted,
                "the server stopped while it was starting".to_owned(),
            );
        }
    };
    let turn = match sessions::get_turn(session_id, None) {
        Err(failure) if failure.code == Code::NotFound => {
            return end(job, Status::Cancelled, "its session was deleted".to_owned());
        }
        // Without heartbeats its claim lapses.
        Err(failure)
            if job.shown.heartbeat_at.unwrap_or_default() + queue::CLAIM_MS < call::now() =>
        {
            return end(job, Status::Interrupted, failure.message);
        }
        turn => turn?,
    };
    if let Some((status, why)) = ending_of(job, &turn) {
        return end(job, status, why);
    }
    if let Turn::Waiting(requests) = &turn {
        agent::refuse(requests)?;
    }
    let has_claim = job.while_running(|job, transaction| {
        job.shown.heartbeat_at = Some(call::now());
        job.advance_in(transaction, HEARTBEAT_MS)?;
        job.watch_session(transaction, session_id)?;
        queue::renew(transaction, job.id())
    })?;
    match has_claim {
        Some(true) => Ok(()),
        Some(false) | None => end(job, Status::Interrupted, "it lost its claim".to_owned()),
    }
}

fn ending_of(job: &Job, turn: &Turn) -> Option<(Status, String)> {
    let status = match turn {
        Turn::Starting | Turn::Running | Turn::Waiting(_) => {
            let minutes = MAX_MINUTES.get();
            let deadline = job.shown.started_at.unwrap_or_default() + u64::from(minutes) * 60_000;
            let overdue = (
                Status::Failed,
                format!("it ran for more than {minutes} minutes"),
            );
            return (call::now() > deadline).then_some(overdue);
        }
        Turn::Succeeded | Turn::Failed(_) => Status::Failed,
        Turn::Aborted => Status::Cancelled,
        Turn::Interrupted | Turn::Absent => Status::Interrupted,
    };
    let unreported = || "its agent stopped without job.complete or job.fail".to_owned();
    Some((status, turn.problem().unwrap_or_else(unreported)))
}

/// If it has ended otherwise meanwhile, that stands.
fn end(job: &Job, status: Status, why: String) -> Result<()> {
    job.while_running(|job, transaction| job.end(transaction, status, Some(why.clone())))?;
    storage::transact(|transaction| job.advance_in(transaction, 0))?;
    queue::wake_first();
    Ok(())
}

fn tidy_up(ended: &Job) -> Result<()> {
    let age = call::now().saturating_sub(ended.shown.ended_at.unwrap_or_default());
    let is_in_grace = ended.run.is_reported && age < GRACE_MS;
    // Its end is announced even if OpenCode is down.
    let stopped = if is_in_grace || age >= KEPT_MS {
        Ok(())
    } else {
        ended.sessions().try_for_each(|id| agent::stop(id))
    };
    storage::transact(|transaction| {
        let mut job = Job::load(transaction, ended.id())?;
        if job.shown.attempt != ended.shown.attempt {
            return job.advance_in(transaction, 0);
        }
        if age >= KEPT_MS {
            job.delete(transaction);
            return Ok(());
        }
        if !job.run.is_announced {
            job.run.is_announced = true;
            announce(&job, transaction)?;
            job.save(transaction)?;
        }
        let is_quiet = !is_in_grace && stopped.is_ok();
        let pause_ms = if is_quiet {
            KEPT_MS - age
        } else {
            GRACE_MS.max(age)
        };
        job.advance_in(transaction, pause_ms)
    })
}

fn announce(job: &Job, transaction: &mut Transaction) -> Result<()> {
    let status = job.status().as_str();
    let report: Option<String> = storage::load(&job.report_key())?;
    let detail = report.or(job.shown.error.clone()).unwrap_or_default();
    let detail = &detail[..detail.floor_char_boundary(NOTICE_BYTES)];
    let data = json!({
        "text": format!("The job \"{}\" ({}) is {status}: {detail}", job.shown.title, job.id()),
        "jobId": job.id(),
        "status": status,
        "sessionId": job.shown.session_id,
    });
    transaction.publish(&format!("job.{status}"), &data)
}

/// The trigger for a wake-up whose authority has ended. The rest of the job's life needs none.
pub(crate) fn abandon(ended: Ended) -> Result<serde_json::Value> {
    let Some(job) = Job::find(&ended.wakeup)? else {
        return Ok(json!({}));
    };
    storage::transact(|transaction| {
        let mut job = Job::load(transaction, job.id())?;
        if !job.status().has_ended() {
            job.end(transaction, Status::Cancelled, Some(ended.reason.clone()))?;
            job.save(transaction)?;
        }
        job.advance_in(transaction, 0)
    })?;
    queue::wake_first();
    Ok(json!({}))
}

//! What callers do with jobs. A caller sees only their own, and only where they may work.

use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::spaces::{self, Space};
use chamberlain_sdk::{Code, Failure, Result, authority, settings, storage};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::job::{Job, JobRef, PREFIX, Run, Shown, Status, missing, request_key, title_of};
use crate::queue;

const MAX_PROMPT: usize = 30_000;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Submit {
    /// What to find out. The job's agent knows nothing else
    #[schemars(length(max = MAX_PROMPT), extend("fromFile" = true))]
    prompt: String,
    /// A repeat with this id returns the first job
    #[schemars(length(max = 200), extend("notPrompt" = true))]
    request_id: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Submitted {
    job_id: String,
    status: Status,
}

pub(crate) fn submit(input: Submit) -> Result<Submitted> {
    let job = Job {
        shown: Shown {
            job_id: format!("job_{:016x}", call::random()),
            status: Status::Queued,
            title: title_of(&input.prompt),
            project_id: call::project()?.id,
            request_id: input.request_id,
            attempt: 1,
            created_at: call::now(),
            session_id: None,
            started_at: None,
            heartbeat_at: None,
            ended_at: None,
            error: None,
        },
        handle: authority::get_handle()?,
        run: Run::default(),
    };
    let shown = storage::transact(|transaction| {
        if let Some(request_id) = &job.shown.request_id {
            let key = request_key(&job.shown.project_id, request_id);
            if let Some(first) = transaction.get::<String>(&key)? {
                return Ok(Job::load(transaction, &first)?.shown);
            }
            transaction.put(&key, &job.id())?;
        }
        queue::join(transaction, job.id())?;
        transaction.put(&job.prompt_key(), &input.prompt)?;
        job.save(transaction)?;
        job.advance_in(transaction, 0)?;
        Ok(job.shown.clone())
    })?;
    Ok(Submitted {
        job_id: shown.job_id,
        status: shown.status,
    })
}

/// The projects whose jobs the caller sees. None for all.
fn visible_projects() -> Result<Option<Vec<String>>> {
    let scope = call::get_scope();
    let is_named = scope.as_ref().is_some_and(|scope| scope.by_project_id);
    if is_named || call::get_user().is_some() {
        return Ok(Some(vec![call::project()?.id]));
    }
    if call::get_caller() == Caller::Operator {
        return Ok(None);
    }
    Ok(Some(
        settings::projects()?
            .into_iter()
            .map(|project| project.id)
            .collect(),
    ))
}

fn is_among(projects: Option<&[String]>, job: &Job) -> bool {
    projects.is_none_or(|projects| projects.contains(&job.shown.project_id))
}

fn visible(id: &str) -> Result<Job> {
    let projects = visible_projects()?;
    Job::find(id)?
        .filter(|job| is_among(projects.as_deref(), job))
        .ok_or_else(|| missing(id))
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct List {
    /// Only those with this status
    status: Option<Status>,
    /// How many of the newest. Default 20
    #[schemars(range(min = 1, max = 1000))]
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    jobs: Vec<Shown>,
}

pub(crate) fn list(input: List) -> Result<Listing> {
    let projects = visible_projects()?;
    let mut jobs: Vec<Job> = spaces::load_all(Space::User, PREFIX)?;
    jobs.retain(|job| {
        is_among(projects.as_deref(), job)
            && input.status.is_none_or(|status| job.status() == status)
    });
    jobs.sort_by_key(|job| std::cmp::Reverse(job.shown.created_at));
    jobs.truncate(input.limit.unwrap_or(20));
    Ok(Listing {
        jobs: jobs.into_iter().map(|job| job.shown).collect(),
    })
}

#[derive(Serialize)]
pub(crate) struct Found {
    job: Whole,
}

#[derive(Serialize)]
struct Whole {
    #[serde(flatten)]
    shown: Shown,
    prompt: Option<String>,
    report: Option<String>,
}

pub(crate) fn status(target: JobRef) -> Result<Found> {
    let job = visible(&target.job_id)?;
    Ok(Found {
        job: Whole {
            prompt: storage::load(&job.prompt_key())?,
            report: storage::load(&job.report_key())?,
            shown: job.shown,
        },
    })
}

fn wrong_status(job: &Job, what: &str) -> Failure {
    let status = job.status().as_str();
    Failure::new(
        Code::Conflict,
        format!("{} is {status}, so it cannot be {what}", job.id()),
    )
}

pub(crate) fn cancel(target: JobRef) -> Result<Found> {
    let job = visible(&target.job_id)?;
    storage::transact(|transaction| {
        let mut job = Job::load(transaction, job.id())?;
        match job.status() {
            Status::Cancelled => return Ok(()),
            status if status.has_ended() => return Err(wrong_status(&job, "cancelled")),
            _ => job.end(
                transaction,
                Status::Cancelled,
                Some("it was cancelled".to_owned()),
            )?,
        }
        job.save(transaction)
    })?;
    job.wake_now();
    status(target)
}

/// It runs with no more than both its submitter and this caller may do.
pub(crate) fn retry(target: JobRef) -> Result<Found> {
    let job = visible(&target.job_id)?;
    let input = json!({"jobId": job.id(), "projectId": job.shown.project_id});
    authority::call_as::<IgnoredAny>(&authority::narrow(&job.handle)?, "job.requeue", &input)?;
    status(target)
}

pub(crate) fn requeue(target: JobRef) -> Result<JobRef> {
    let ended = Job::find(&target.job_id)?.ok_or_else(|| missing(&target.job_id))?;
    if !ended.status().has_ended() || ended.status() == Status::Completed {
        return Err(wrong_status(&ended, "retried"));
    }
    ended.sessions().try_for_each(|id| crate::agent::stop(id))?;
    storage::transact(|transaction| {
        let mut job = Job::load(transaction, ended.id())?;
        if job.shown.attempt != ended.shown.attempt {
            return Err(wrong_status(&job, "retried"));
        }
        job.run = Run::default();
        job.shown = Shown {
            status: Status::Queued,
            attempt: job.shown.attempt + 1,
            session_id: None,
            started_at: None,
            heartbeat_at: None,
            ended_at: None,
            error: None,
            ..job.shown
        };
        queue::join(transaction, job.id())?;
        job.save(transaction)?;
        job.advance_in(transaction, 0)
    })?;
    Ok(target)
}

//! A job's record, in its owner's space. Every job has a timed wake-up of its own id until it is
//! deleted, so none is forgotten.

use chamberlain_sdk::storage::{self, Moment, Transaction};
use chamberlain_sdk::{Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::queue;

pub(crate) const PREFIX: &str = "job/";
const TITLE_BYTES: usize = 80;

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Queued,
    Running,
    Completed,
    Failed,
    Cancelled,
    Interrupted,
}

impl Status {
    pub(crate) fn has_ended(self) -> bool {
        !matches!(self, Self::Queued | Self::Running)
    }

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
            Self::Interrupted => "interrupted",
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobRef {
    /// The job's id, from job.submit or job.list
    #[schemars(length(max = 100), extend("flags" = ["job"]))]
    pub(crate) job_id: String,
}

/// Its prompt and its report are stored apart, since a heartbeat rewrites this.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Job {
    #[serde(flatten)]
    pub(crate) shown: Shown,
    /// Its submitter's authority.
    pub(crate) handle: String,
    pub(crate) run: Run,
}

/// What callers see of every job.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Shown {
    pub(crate) job_id: String,
    pub(crate) status: Status,
    pub(crate) title: String,
    pub(crate) project_id: String,
    pub(crate) request_id: Option<String>,
    pub(crate) attempt: u32,
    pub(crate) created_at: u64,
    pub(crate) session_id: Option<String>,
    pub(crate) started_at: Option<u64>,
    pub(crate) heartbeat_at: Option<u64>,
    pub(crate) ended_at: Option<u64>,
    pub(crate) error: Option<String>,
}

/// The newest attempt.
#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    /// The call that is starting it, until its prompt has arrived.
    pub(crate) starter: Option<String>,
    pub(crate) readers_started: usize,
    pub(crate) reader_sessions: Vec<String>,
    /// Its agent has ended it.
    pub(crate) is_reported: bool,
    pub(crate) is_announced: bool,
}

pub(crate) fn title_of(prompt: &str) -> String {
    let line = prompt.lines().next().unwrap_or_default();
    line[..line.floor_char_boundary(TITLE_BYTES)].to_owned()
}

fn job_key(id: &str) -> String {
    format!("{PREFIX}{id}")
}

pub(crate) fn request_key(project_id: &str, request_id: &str) -> String {
    format!("request/{project_id}/{request_id}")
}

/// Of the id of the job that the session works for.
pub(crate) fn session_key(session_id: &str) -> String {
    format!("session/{session_id}")
}

pub(crate) fn missing(id: &str) -> Failure {
    Failure::not_found(format!(
        "there is no job {id} here; job.list shows those that exist"
    ))
}

impl Job {
    pub(crate) fn id(&self) -> &str {
        &self.shown.job_id
    }

    pub(crate) fn status(&self) -> Status {
        self.shown.status
    }

    pub(crate) fn reference(&self) -> JobRef {
        JobRef {
            job_id: self.id().to_owned(),
        }
    }

    pub(crate) fn prompt_key(&self) -> String {
        format!("prompt/{}", self.id())
    }

    pub(crate) fn report_key(&self) -> String {
        format!("report/{}", self.id())
    }

    /// Its own, and its readers'.
    pub(crate) fn sessions(&self) -> impl Iterator<Item = &String> {
        self.shown
            .session_id
            .iter()
            .chain(&self.run.reader_sessions)
    }

    pub(crate) fn find(id: &str) -> Result<Option<Self>> {
        storage::load(&job_key(id))
    }

    pub(crate) fn load(transaction: &mut Transaction, id: &str) -> Result<Self> {
        transaction.get(&job_key(id))?.ok_or_else(|| missing(id))
    }

    pub(crate) fn save(&self, transaction: &mut Transaction) -> Result<()> {
        transaction.put(&job_key(self.id()), self)
    }

    pub(crate) fn delete(&self, transaction: &mut Transaction) {
        let request = self
            .shown
            .request_id
            .iter()
            .map(|id| request_key(&self.shown.project_id, id));
        let own = [job_key(self.id()), self.prompt_key(), self.report_key()];
        for key in request.chain(own) {
            transaction.delete(&key);
        }
    }

    pub(crate) fn advance_in(
        &self,
        transaction: &mut Transaction,
        milliseconds: u64,
    ) -> Result<()> {
        let moment = Moment::At(call::now() + milliseconds);
        transaction.wake(self.id(), moment, "job.advance", &self.reference())
    }

    /// The name of the wake-up that waits for its session.
    fn watcher(&self) -> String {
        format!("{}/session", self.id())
    }

    /// Has it advanced as soon as that session stops or is blocked.
    pub(crate) fn watch_session(
        &self,
        transaction: &mut Transaction,
        session_id: &str,
    ) -> Result<()> {
        let moment = Moment::SessionStopsOrBlocks(session_id.to_owned());
        transaction.wake(&self.watcher(), moment, "job.advance", &self.reference())
    }

    /// Runs `change` if this attempt still runs, and saves the job. None if it has ended meanwhile.
    pub(crate) fn while_running<T>(
        &self,
        mut change: impl FnMut(&mut Self, &mut Transaction) -> Result<T>,
    ) -> Result<Option<T>> {
        storage::transact(|transaction| {
            let mut job = Self::load(transaction, self.id())?;
            if job.status() != Status::Running || job.shown.attempt != self.shown.attempt {
                return Ok(None);
            }
            let output = change(&mut job, transaction)?;
            job.save(transaction)?;
            Ok(Some(output))
        })
    }

    /// Gives up its place or its claim. The caller saves it, and then calls [`Self::wake_now`].
    pub(crate) fn end(
        &mut self,
        transaction: &mut Transaction,
        status: Status,
        error: Option<String>,
    ) -> Result<()> {
        queue::leave(transaction, self.id())?;
        transaction.cancel_wakeup(&self.watcher());
        if let Some(session_id) = &self.shown.session_id {
            transaction.delete(&session_key(session_id));
        }
        self.shown.status = status;
        self.shown.ended_at = Some(call::now());
        self.shown.error = error;
        Ok(())
    }

    /// Has it announced now, and its owner's next job considered. Both would follow anyway.
    pub(crate) fn wake_now(&self) {
        _ = storage::fire_wakeup(self.id());
        queue::wake_first();
    }
}

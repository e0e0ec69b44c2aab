//! What a call leaves behind while it runs. It outlives the instance, so a trap loses none of it.

use std::collections::{BTreeSet, VecDeque};
use std::fmt;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use super::Grantee;
use super::journal::Journal;
use crate::base::contract::call::Level;
use crate::base::failure::{Code, Failure, Reason, Result};
use crate::base::metrics;
use crate::base::names::ActionName;
use crate::base::secret::digest;
use crate::base::text::{one_line, shorten};
use crate::rules::policy::Limit;
use crate::services::audit::{Attribution, Entry, Kind};

const MAX_LINE_BYTES: usize = 2000;
/// What the log adds to each line counts toward the limit too.
const LINE_OVERHEAD: usize = 100;
const RECORDED_DENIALS: u32 = 10;

/// More than come between two looks of the CLI.
const KEPT_NOTICES: usize = 20;

/// Errors, the log and the audit share it.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) struct CallId(u64);

impl CallId {
    pub(crate) fn random() -> Self {
        Self(rand::random())
    }
}

impl fmt::Display for CallId {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:016x}", self.0)
    }
}

/// A caller's view of its running call.
#[derive(Default)]
pub(crate) struct Tracker {
    pub(crate) progress: watch::Sender<Progress>,
    pub(crate) cancel: CancellationToken,
}

/// What a running call has told its caller.
#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Progress {
    /// What it waits for now.
    pub(crate) progress: String,
    /// The newest notices, oldest first.
    notices: VecDeque<String>,
    notice_count: usize,
}

impl Progress {
    pub(super) fn add_notice(&mut self, notice: String) {
        if self.notices.len() == KEPT_NOTICES {
            self.notices.pop_front();
        }
        self.progress.clone_from(&notice);
        self.notices.push_back(notice);
        self.notice_count += 1;
    }

    /// The notices that an earlier reading did not have.
    pub(crate) fn notices_since(&self, earlier: &Self) -> impl Iterator<Item = &String> {
        let new = self.notice_count.saturating_sub(earlier.notice_count);
        self.notices
            .iter()
            .skip(self.notices.len().saturating_sub(new))
    }
}

pub(crate) struct Trace {
    pub(crate) id: CallId,
    pub(crate) action: ActionName,
    pub(crate) by: Attribution,
    pub(crate) grantee: Arc<Grantee>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) tracker: Option<Arc<Tracker>>,
    /// It is a call of `component run`.
    pub(crate) is_trial: bool,
    pub(crate) notes: Mutex<Notes>,
}

#[derive(Default)]
pub(crate) struct Notes {
    /// A JSON object that any failure of the call carries.
    pub(crate) failure_details: String,
    /// The end of what it wrote as errors. Before a trap, that is a panic's message.
    pub(crate) last_error: String,
    /// Why a nested call failed, if a later try may not. Any failure of the call carries it.
    pub(crate) passing_reason: Option<Reason>,
    /// The last refusal of which WASI could tell the guest only an error number.
    pub(crate) untold_refusal: Option<String>,
    /// The names of the hosts whose sessions are missing from a list that it has read.
    pub(crate) unavailable_hosts: BTreeSet<String>,
    pub(super) written_bytes: u64,
    logged_bytes: usize,
    denials: u32,
}

impl Trace {
    pub(crate) fn log(&self, level: Level, message: &str) {
        let max_bytes = self.grantee.limits.bytes(Limit::LogKib);
        let message = one_line(&shorten(message, MAX_LINE_BYTES));
        let mut notes = self.notes.lock();
        if level == Level::Error {
            notes.last_error.clone_from(&message);
        }
        let before = notes.logged_bytes;
        notes.logged_bytes += message.len() + LINE_OVERHEAD;
        if notes.logged_bytes <= max_bytes {
            self.write(level, message);
        } else if before <= max_bytes {
            let exceeded = self.grantee.exceeded(Code::TooLarge, Limit::LogKib);
            self.write(
                Level::Warn,
                format!("the rest of this call's log is dropped: {exceeded}"),
            );
        }
    }

    /// Records a refusal, and returns it.
    pub(crate) fn deny(&self, refusal: Failure) -> Failure {
        metrics::denial(&self.action);
        let mut notes = self.notes.lock();
        notes.denials += 1;
        if notes.denials <= RECORDED_DENIALS {
            self.journal.record(Entry {
                kind: Kind::Denial,
                call_id: self.id.to_string(),
                by: self.by.clone(),
                action: self.action.to_string(),
                digest: self.grantee.digest.clone(),
                outcome: one_line(&shorten(&refusal.cause, 300)),
                ..Entry::default()
            });
            let line = one_line(&shorten(&refusal.to_string(), MAX_LINE_BYTES));
            self.journal
                .add_line(&self.action, format!("denied: {line}"));
        }
        refusal
    }

    /// Records the result if it is a denial, for those that come from a service.
    pub(crate) fn audited<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|failure| match failure.code {
            Code::Denied => self.deny(failure),
            _ => failure,
        })
    }

    /// Stands for a secret in this call alone, so that no input can hold it.
    pub(super) fn placeholder(&self, secret: &str) -> String {
        format!("secret-{:.32}", digest(format!("{}{secret}", self.id)))
    }

    /// Logs without counting toward the call's limit. `message` must be one line.
    pub(crate) fn write(&self, level: Level, message: String) {
        let call = tracing::field::display(self.id);
        let action = &*self.action;
        match level {
            Level::Debug => tracing::debug!(target: "component", call, action, "{message}"),
            Level::Info => tracing::info!(target: "component", call, action, "{message}"),
            Level::Warn => tracing::warn!(target: "component", call, action, "{message}"),
            Level::Error => tracing::error!(target: "component", call, action, "{message}"),
        }
        self.journal.add_line(&self.action, message);
    }
}

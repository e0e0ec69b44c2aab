//! Publishes the end of each run, in the transaction that records it.

use chamberlain_sdk::Result;
use chamberlain_sdk::storage::Transaction;
use serde::Serialize;
use serde_json::json;

use crate::task::{Run, Status, Task};

pub(crate) const FAILED: &str = "run.failed";
pub(crate) const SUCCEEDED: &str = "run.succeeded";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Ended<'a> {
    text: String,
    task_id: &'a str,
    task_name: &'a str,
    #[serde(flatten)]
    run: &'a Run,
    /// For a missed slot, how many were found missed together.
    #[serde(skip_serializing_if = "Option::is_none")]
    missed: Option<usize>,
}

/// `before` and `after` are the task's runs, the newest first.
pub(crate) fn ended_runs(
    transaction: &mut Transaction,
    task: &Task,
    before: &[Run],
    after: &[Run],
) -> Result<()> {
    let changed = after
        .iter()
        .filter(|run| !before.iter().any(|old| is_same_state(old, run)));
    let (missed, others): (Vec<&Run>, Vec<&Run>) =
        changed.partition(|run| run.status == Status::Missed);
    // One event for all, since a week of downtime is one piece of news.
    if let Some(newest) = missed.first() {
        publish(transaction, task, newest, Some(missed.len()))?;
    }
    others
        .into_iter()
        .try_for_each(|run| publish(transaction, task, run, None))
}

/// Its runs will not happen, which is as bad as their failing.
pub(crate) fn disabled(transaction: &mut Transaction, task: &Task, reason: &str) -> Result<()> {
    let disabled = json!({
        "text": format!("The task {} is disabled: {reason}", task.name),
        "taskId": task.id,
        "taskName": task.name,
        "status": "disabled",
        "reason": reason,
    });
    transaction.publish(FAILED, &disabled)
}

fn is_same_state(one: &Run, other: &Run) -> bool {
    one.status == other.status
        && one.scheduled_for == other.scheduled_for
        && one.started_at == other.started_at
}

fn publish(
    transaction: &mut Transaction,
    task: &Task,
    run: &Run,
    missed: Option<usize>,
) -> Result<()> {
    let (topic, how) = match run.status {
        Status::Success => (SUCCEEDED, "succeeded"),
        Status::Error => (FAILED, "failed"),
        Status::Timeout => (FAILED, "ran out of time"),
        Status::Interrupted => (FAILED, "was interrupted"),
        Status::Missed => (FAILED, "missed its time"),
        Status::Idle | Status::Running | Status::Skipped => return Ok(()),
    };
    let mut text = format!("The task {} {how}", task.name);
    if let Some(reason) = run.reason.as_ref().filter(|_| topic == FAILED) {
        text = format!("{text}: {reason}");
    }
    // The list has no bound, and `schedule.runs` shows it.
    let run = &Run {
        refused: Vec::new(),
        ..run.clone()
    };
    let ended = Ended {
        text,
        task_id: &task.id,
        task_name: &task.name,
        run,
        missed,
    };
    transaction.publish(topic, &ended)
}

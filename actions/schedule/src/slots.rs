//! What becomes of each slot whose time has come. Its fate and the move to the next slot are one
//! transaction.

use chamberlain_sdk::storage::Moment;
use chamberlain_sdk::{Result, call};

use crate::calendar::Schedule;
use crate::store::{Entry, Target, TaskStore};
use crate::task::{Missed, Run, Status, Task};
use crate::{queue, run};

/// A slot this late was missed, even if the server ran, as when this family was disabled.
const LATEST_START_MS: u64 = 10 * 60 * 1000;

/// After a long pause, this many of the first missed slots are recorded one by one.
const RECORDED_MISSES: usize = 50;

/// After a restart, a run that was cut short has this long to be found so, before it costs a slot.
const RECOVERY_MS: u64 = 30_000;

const DOWN: &str = "the server was down or asleep";

/// The wake-up at a task's next slot.
pub(crate) fn due(target: Target) -> Result<Target> {
    let store = TaskStore::of(&target.task_id)?;
    let leaves_room = store.change(|entry, transaction| {
        let Some(mut task) = entry.task.clone() else {
            return Ok(false);
        };
        let was_queued = task.state.queued_at.is_some();
        let mut is_claimed = false;
        match skip_to_latest(entry, &mut task)? {
            Some(slot) => is_claimed = try_claim(entry, &mut task, slot)?,
            // The clock was set back after this wake-up fired.
            None => store.rearm(transaction, &task, &entry.author)?,
        }
        if is_claimed {
            run::arm(transaction, &store, entry, Moment::At(call::now()))?;
        }
        let leaves_room = was_queued && !is_claimed && task.state.queued_at.is_none();
        entry.task = Some(task);
        Ok(leaves_room)
    })?;
    if leaves_room {
        queue::offer_room();
    }
    Ok(target)
}

/// True if a run was claimed.
fn try_claim(entry: &mut Entry, task: &mut Task, slot: u64) -> Result<bool> {
    let now = call::now();
    let awake_since = call::awake_since();
    let is_late = is_missed(task, slot);
    if is_late && task.on_missed() == Missed::Skip {
        record(entry, task, slot, Status::Missed, DOWN);
        advance(task, slot)?;
        return Ok(false);
    }
    if let Some(active) = &entry.active
        && (active.started_at >= awake_since || now > awake_since + RECOVERY_MS)
    {
        let reason = "the previous run was still going";
        record(entry, task, slot, Status::Skipped, reason);
        advance(task, slot)?;
        return Ok(false);
    }
    // The slot stays due, and waits for room.
    if entry.active.is_some() || entry.others_active >= queue::max_running() {
        task.state.next_run_at = Some(slot);
        // It must differ from the last, so that the wake-up is set again.
        let last = task.state.queued_at.unwrap_or_default();
        task.state.queued_at = Some(now.max(last + 1));
        return Ok(false);
    }
    let reason = is_late.then(|| format!("late, because {DOWN}"));
    run::claim(entry, task, Some(slot), reason);
    advance(task, slot)?;
    Ok(true)
}

/// A slot that is due stays due unless the timing changes. If it does, what has passed is recorded
/// first.
pub(crate) fn reschedule(
    entry: &mut Entry,
    mut task: Task,
    schedule: Schedule,
    enabled: bool,
) -> Result<Task> {
    if schedule != task.schedule || enabled != task.enabled {
        record_passed_slots(entry, &mut task)?;
        task.schedule = schedule;
        task.set_enabled(enabled)?;
    }
    Ok(task)
}

/// Records the slots that have passed, for a task whose timing is about to change.
fn record_passed_slots(entry: &mut Entry, task: &mut Task) -> Result<()> {
    if let Some(slot) = skip_to_latest(entry, task)? {
        record_not_run(
            entry,
            task,
            slot,
            "the task was changed before it could start",
        );
    }
    Ok(())
}

/// Records every slot that has passed but the latest, which it returns.
fn skip_to_latest(entry: &mut Entry, task: &mut Task) -> Result<Option<u64>> {
    let now = call::now();
    let Some(mut latest) = task.state.next_run_at.filter(|first| *first <= now) else {
        return Ok(None);
    };
    let mut passed: Vec<u64> = task
        .schedule
        .slots_after(latest)?
        .take_while(|slot| *slot <= now)
        .take(RECORDED_MISSES)
        .collect();
    let resume_from = call::awake_since().max(now.saturating_sub(LATEST_START_MS));
    let last_recorded = passed.get(RECORDED_MISSES - 1).copied();
    if let Some(last) = last_recorded {
        passed.extend(
            task.schedule
                .slots_after(last.max(resume_from))?
                .take_while(|slot| *slot <= now),
        );
    }
    for slot in passed {
        record_not_run(
            entry,
            task,
            latest,
            "the next slot came before it could start",
        );
        if Some(slot) == last_recorded
            && let Some(run) = entry.runs.first_mut()
            && run.status == Status::Missed
        {
            run.reason = Some(format!("{DOWN}; further missed slots are not listed"));
        }
        latest = slot;
        task.state.queued_at = None;
    }
    Ok(Some(latest))
}

fn is_missed(task: &Task, slot: u64) -> bool {
    match task.state.queued_at {
        Some(queued_at) => call::now() > queued_at + LATEST_START_MS,
        None => slot < call::awake_since() || call::now() > slot + LATEST_START_MS,
    }
}

fn record_not_run(entry: &mut Entry, task: &mut Task, slot: u64, why_skipped: &str) {
    let (status, reason) = if is_missed(task, slot) {
        (Status::Missed, DOWN)
    } else {
        (Status::Skipped, why_skipped)
    };
    record(entry, task, slot, status, reason);
}

fn record(entry: &mut Entry, task: &mut Task, slot: u64, status: Status, reason: &str) {
    entry.runs.insert(
        0,
        Run {
            status,
            scheduled_for: Some(slot),
            reason: Some(reason.to_owned()),
            ..Run::default()
        },
    );
    task.state.last_scheduled_for = Some(slot);
    if entry.active.is_none() {
        task.state.last_status = status;
    }
}

/// A task with no further slot is disabled.
fn advance(task: &mut Task, slot: u64) -> Result<()> {
    task.state.next_run_at = task.schedule.slots_after(slot.max(call::now()))?.next();
    task.enabled = task.state.next_run_at.is_some();
    task.state.last_scheduled_for = Some(slot);
    task.state.queued_at = None;
    Ok(())
}

//! What becomes of each slot whose time has come. Its fate and the move to the next slot are one transaction.

use chamberlain_sdk::storage::Moment;
use chamberlain_sdk::{Result, call};

use crate::calendar::Schedule;
use crate::ledger::{Entry, Place, Target};
use crate::run;
use crate::task::{Missed, Run, Status, Task};

/// A slot this late was missed, even if the server ran, as when this family was disabled.
const LATEST_START_MS: u64 = 10 * 60 * 1000;

/// After a long pause, this many of the first missed slots are recorded one by one.
const RECORDED_MISSES: usize = 50;

/// After a restart, a run that was cut short has this long to be found so, before it costs a slot.
const RECOVERY_MS: u64 = 30_000;

const DOWN: &str = "the server was down or asleep";

/// The wake-up at a task's next slot.
pub(crate) fn due(target: Target) -> Result<Target> {
    let place = Place::of(&target.task_id)?;
    place.change(|entry, transaction| {
        let Some(mut task) = entry.task.clone() else {
            return Ok(());
        };
        match pass_to_latest(entry, &mut task)? {
            Some(slot) => {
                if decide(entry, &mut task, slot)? {
                    run::arm(transaction, &place, entry, Moment::At(call::now()))?;
                }
            }
            // The clock was set back after this wake-up fired.
            None => place.save(transaction, &task, None)?,
        }
        entry.task = Some(task);
        Ok(())
    })?;
    Ok(target)
}

/// True if a run was claimed.
fn decide(entry: &mut Entry, task: &mut Task, slot: u64) -> Result<bool> {
    let (now, awake_since) = (call::now(), call::awake_since());
    let is_late = is_lost(task, slot);
    if is_late && task.on_missed() == Missed::Skip {
        record(entry, task, slot, Status::Missed, DOWN);
    } else if entry
        .active
        .as_ref()
        .is_some_and(|active| active.started_at >= awake_since || now > awake_since + RECOVERY_MS)
    {
        record(
            entry,
            task,
            slot,
            Status::Skipped,
            "the previous run was still going",
        );
    } else if entry.active.is_some() || entry.others_active >= run::most_at_once() {
        (task.state.next_run_at, task.state.queued_at) = (Some(slot), Some(now));
        return Ok(false);
    } else {
        run::claim(
            entry,
            task,
            Some(slot),
            is_late.then(|| format!("late, because {DOWN}")),
        );
        return advance(task, slot).map(|()| true);
    }
    advance(task, slot).map(|()| false)
}

/// A slot that is due stays due unless the timing changes. If it does, what has passed is recorded first.
pub(crate) fn reschedule(
    entry: &mut Entry,
    mut task: Task,
    schedule: Schedule,
    enabled: bool,
) -> Result<Task> {
    if (&schedule, enabled) != (&task.schedule, task.enabled) {
        write_off(entry, &mut task)?;
        task.schedule = schedule;
        task.switch(enabled)?;
    }
    Ok(task)
}

/// Records the slots that have passed, for a task whose timing is about to change.
fn write_off(entry: &mut Entry, task: &mut Task) -> Result<()> {
    if let Some(slot) = pass_to_latest(entry, task)? {
        forgo(
            entry,
            task,
            slot,
            "the task was changed before it could start",
        );
    }
    Ok(())
}

/// Records every slot that has passed but the latest, which it returns.
fn pass_to_latest(entry: &mut Entry, task: &mut Task) -> Result<Option<u64>> {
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
        forgo(
            entry,
            task,
            latest,
            "the next slot came before it could start",
        );
        if let Some(run) = entry
            .runs
            .first_mut()
            .filter(|run| Some(slot) == last_recorded && run.status == Status::Missed)
        {
            run.reason = Some(format!("{DOWN}; further missed slots are not listed"));
        }
        (latest, task.state.queued_at) = (slot, None);
    }
    Ok(Some(latest))
}

fn is_lost(task: &Task, slot: u64) -> bool {
    match task.state.queued_at {
        Some(queued_at) => call::now() > queued_at + LATEST_START_MS,
        None => slot < call::awake_since() || call::now() > slot + LATEST_START_MS,
    }
}

fn forgo(entry: &mut Entry, task: &mut Task, slot: u64, why_skipped: &str) {
    let (status, reason) = if is_lost(task, slot) {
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
    (
        task.enabled,
        task.state.last_scheduled_for,
        task.state.queued_at,
    ) = (task.state.next_run_at.is_some(), Some(slot), None);
    Ok(())
}

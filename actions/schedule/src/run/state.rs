//! Records the steps of a run: its claim, its session and its end. A step of a run that is no
//! longer the one under way changes nothing.

use chamberlain_sdk::call::Level;
use chamberlain_sdk::storage::{Moment, Transaction};
use chamberlain_sdk::{Result, call};

use super::report::Report;
use crate::active::{Active, Dispatched};
use crate::queue;
use crate::store::{Entry, TaskStore};
use crate::task::{Run, Status, Task};

const MAX_REASON: usize = 2000;
/// How often the cost of a run with `maxCost` is looked at.
const COST_POLL_MS: u64 = 2000;

pub(crate) fn claim(entry: &mut Entry, task: &mut Task, slot: Option<u64>, reason: Option<String>) {
    let now = call::now();
    let deadline = now + u64::from(task.execution.run_seconds()) * 1000;
    entry.active = Some(Active {
        id: call::uuid(),
        started_at: now,
        deadline,
        session: None,
        max_cost: task.execution.max_cost,
        cleans_up: task.execution.cleanup_worktree,
        is_away: false,
    });
    entry.runs.insert(
        0,
        Run {
            status: Status::Running,
            scheduled_for: slot,
            started_at: Some(now),
            reason,
            ..Run::default()
        },
    );
    let state = &mut task.state;
    state.last_status = Status::Running;
    state.last_run_at = Some(now);
    state.last_duration_ms = None;
    state.last_session_id = None;
    state.last_error = None;
}

/// Sets the wake-ups that carry the run on: one at `moment`, and one for its limits.
pub(crate) fn arm(
    transaction: &mut Transaction,
    store: &TaskStore,
    entry: &Entry,
    moment: Moment,
) -> Result<()> {
    transaction.wake_as(
        Some(&entry.author),
        &store.key("follow"),
        moment,
        "schedule.follow",
        &store.target,
    )?;
    let Some(active) = entry
        .active
        .as_ref()
        .filter(|active| active.session.is_some())
    else {
        return Ok(());
    };
    transaction.wake_as(
        Some(&entry.author),
        &store.key("limit"),
        Moment::At(next_check(active)),
        "schedule.follow",
        &store.target,
    )
}

fn next_check(active: &Active) -> u64 {
    match active.max_cost {
        Some(_) => active.deadline.min(call::now() + COST_POLL_MS),
        None => active.deadline,
    }
}

/// Changes the entry only while this run is the one under way, and gives None otherwise.
pub(super) fn while_active<T>(
    store: &TaskStore,
    active: &Active,
    change: impl Fn(&mut Entry, &mut Transaction) -> Result<T>,
) -> Result<Option<T>> {
    store.change(|entry, transaction| {
        let is_current = entry
            .active
            .as_ref()
            .is_some_and(|current| current.id == active.id);
        if !is_current {
            return Ok(None);
        }
        change(entry, transaction).map(Some)
    })
}

pub(super) fn running(runs: &mut [Run]) -> Option<&mut Run> {
    runs.iter_mut().find(|run| run.status == Status::Running)
}

fn note_session(entry: &mut Entry, session_id: &str) {
    if let Some(run) = running(&mut entry.runs) {
        run.session_id = Some(session_id.to_owned());
    }
    if let Some(task) = &mut entry.task {
        task.state.last_session_id = Some(session_id.to_owned());
    }
}

pub(super) fn record_session(
    store: &TaskStore,
    active: &Active,
    session: &Dispatched,
) -> Result<()> {
    while_active(store, active, |entry, transaction| {
        entry.active = Some(Active {
            session: Some(session.clone()),
            ..active.clone()
        });
        note_session(entry, &session.session_id);
        arm(
            transaction,
            store,
            entry,
            Moment::SessionStopsOrBlocks(session.session_id.clone()),
        )
    })
    .map(drop)
}

pub(super) fn finish(
    store: &TaskStore,
    active: &Active,
    status: Status,
    reason: Option<String>,
    session_id: Option<String>,
) -> Result<()> {
    let report = Report::of(active);
    let now = call::now();
    let reason = reason.map(|reason| reason.chars().take(MAX_REASON).collect::<String>());
    let ended = while_active(store, active, |entry, transaction| {
        if let Some(id) = &session_id {
            note_session(entry, id);
        }
        if let Some(run) = running(&mut entry.runs) {
            run.status = status;
            run.finished_at = Some(now);
            report.add_to(run);
            run.reason = reason.clone().or(run.reason.take());
        }
        if let Some(Task { state, .. }) = &mut entry.task {
            state.last_status = status;
            state.last_duration_ms = Some(now.saturating_sub(active.started_at));
            state.last_error = reason.clone();
        }
        entry.active = None;
        for kind in ["follow", "limit"] {
            transaction.cancel_wakeup(&store.key(kind));
        }
        Ok(entry.task.as_ref().map(|task| task.name.clone()))
    })?;
    if let Some(name) = ended.flatten()
        && status.is_failure()
    {
        let id = &store.target.task_id;
        let why = reason.unwrap_or_default();
        call::log(
            Level::Warn,
            &format!("a run of the task {name} ({id}) did not succeed: {why}"),
        );
    }
    queue::offer_room();
    Ok(())
}

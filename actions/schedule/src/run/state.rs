//! Records the steps of a run: its claim, its session and its end. A step of a run that is no
//! longer the one under way changes nothing.

use chamberlain_sdk::storage::{Moment, Transaction};
use chamberlain_sdk::{Result, call};

use crate::ledger::{Active, Dispatched, Entry, Place};
use crate::task::{Run, Status, Task};

const MAX_REASON: usize = 2000;

pub(crate) fn claim(entry: &mut Entry, task: &mut Task, slot: Option<u64>, reason: Option<String>) {
    let now = call::now();
    let deadline = now + u64::from(task.execution.run_seconds()) * 1000;
    entry.active = Some(Active {
        id: call::uuid(),
        started_at: now,
        deadline,
        session: None,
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
    (state.last_status, state.last_run_at) = (Status::Running, Some(now));
    (
        state.last_duration_ms,
        state.last_session_id,
        state.last_error,
    ) = (None, None, None);
}

/// Sets the wake-ups that carry the run on: one at `moment`, and one at its time limit.
pub(crate) fn arm(
    transaction: &mut Transaction,
    place: &Place,
    entry: &Entry,
    moment: Moment,
) -> Result<()> {
    transaction.wake(
        &place.key("follow"),
        moment,
        "schedule.follow",
        &place.target,
    )?;
    let Some(active) = entry
        .active
        .as_ref()
        .filter(|active| active.session.is_some())
    else {
        return Ok(());
    };
    transaction.wake(
        &place.key("limit"),
        Moment::At(active.deadline),
        "schedule.follow",
        &place.target,
    )
}

/// Changes the entry only while this run is the one under way.
pub(super) fn while_active(
    place: &Place,
    active: &Active,
    change: impl Fn(&mut Entry, &mut Transaction) -> Result<()>,
) -> Result<()> {
    place.change(|entry, transaction| {
        if entry
            .active
            .as_ref()
            .is_some_and(|current| current.id == active.id)
        {
            change(entry, transaction)
        } else {
            Ok(())
        }
    })
}

pub(super) fn running(runs: &mut [Run]) -> Option<&mut Run> {
    runs.iter_mut().find(|run| run.status == Status::Running)
}

fn note_session(entry: &mut Entry, session_id: &str) {
    running(&mut entry.runs)
        .into_iter()
        .for_each(|run| run.session_id = Some(session_id.to_owned()));
    entry
        .task
        .iter_mut()
        .for_each(|task| task.state.last_session_id = Some(session_id.to_owned()));
}

pub(super) fn record_session(place: &Place, active: &Active, session: &Dispatched) -> Result<()> {
    while_active(place, active, |entry, transaction| {
        entry.active = Some(Active {
            session: Some(session.clone()),
            ..active.clone()
        });
        note_session(entry, &session.session_id);
        arm(
            transaction,
            place,
            entry,
            Moment::SessionStopsOrBlocks(session.session_id.clone()),
        )
    })
}

pub(super) fn finish(
    place: &Place,
    active: &Active,
    status: Status,
    reason: Option<String>,
    session_id: Option<String>,
) -> Result<()> {
    let (now, reason) = (
        call::now(),
        reason.map(|reason| reason.chars().take(MAX_REASON).collect::<String>()),
    );
    while_active(place, active, |entry, transaction| {
        session_id.iter().for_each(|id| note_session(entry, id));
        if let Some(run) = running(&mut entry.runs) {
            (run.status, run.finished_at, run.reason) =
                (status, Some(now), reason.clone().or(run.reason.take()));
        }
        if let Some(Task { state, .. }) = &mut entry.task {
            (state.last_status, state.last_duration_ms, state.last_error) = (
                status,
                Some(now.saturating_sub(active.started_at)),
                reason.clone(),
            );
        }
        entry.active = None;
        ["follow", "limit"]
            .into_iter()
            .for_each(|kind| transaction.cancel_wakeup(&place.key(kind)));
        Ok(())
    })
}

//! A run's life: claimed durably, dispatched through `session.create`, and followed to its end.
//! The claim is stored before the session exists, so a crash never runs a slot twice.

mod dispatch;
pub(crate) mod ended;
mod report;
mod requests;
pub(crate) mod spawned;
mod state;
pub(crate) mod watch;

use chamberlain_sdk::storage::Moment;
use chamberlain_sdk::{Code, Failure, Result, call};

use self::dispatch::{Dispatch, Outcome};
use self::state::finish;
pub(crate) use self::state::{arm, claim};
use crate::active::active_runs;
use crate::author;
use crate::queue::max_running;
use crate::store::{Target, TaskStore};
use crate::task::Status;

/// If a manual run's caller hangs up, the wake-up takes over after this.
const TAKEOVER_MS: u64 = 20_000;

/// Starts a run by hand. Returns when it was claimed, and its session.
pub(crate) fn now(store: &TaskStore) -> Result<(u64, String)> {
    let (task, active, author) = store.change(|entry, transaction| {
        let mut task = entry.task.clone().ok_or_else(|| store.missing())?;
        author::check(&entry.author)?;
        if entry.active.is_some() {
            return Err(Failure::new(
                Code::Conflict,
                format!(
                    "the task {} is running; schedule.runs shows its session",
                    task.name
                ),
            ));
        }
        if entry.others_active >= max_running() {
            return Err(Failure::new(
                Code::Busy,
                format!(
                    "{} tasks are running, which is the limit maxRuns; try again later",
                    entry.others_active
                ),
            ));
        }
        claim(entry, &mut task, None, None);
        arm(
            transaction,
            store,
            entry,
            Moment::At(call::now() + TAKEOVER_MS),
        )?;
        entry.task = Some(task.clone());
        Ok((task, entry.active.clone(), entry.author.clone()))
    })?;
    let active = active.ok_or_else(|| store.missing())?;
    let dispatch = Dispatch {
        store,
        task: &task,
        author: &author,
        active: &active,
        is_watched: true,
    };
    match dispatch.run()? {
        Outcome::Started(session_id) => Ok((active.started_at, session_id)),
        Outcome::Failed(failure) => Err(failure),
    }
}

/// The wake-up that moves a run on. It may fire twice, and then does nothing twice.
pub(crate) fn follow(target: Target) -> Result<Target> {
    let store = TaskStore::of(&target.task_id)?;
    // The host gives up on a wake-up that fails as `not-found`, and the run would then stay open.
    take_next_step(&store).map_err(|failure| Failure::failed(failure.message))?;
    Ok(target)
}

fn take_next_step(store: &TaskStore) -> Result<()> {
    let Some(active) = active_runs()?.remove(&store.path()) else {
        return Ok(());
    };
    if let Some(session) = &active.session {
        return watch::check_session(store, &active, session);
    }
    let Some((task, author)) = store.task_with_author()? else {
        let reason = "its task was deleted".to_owned();
        return finish(store, &active, Status::Interrupted, Some(reason), None);
    };
    let dispatch = Dispatch {
        store,
        task: &task,
        author: &author,
        active: &active,
        is_watched: false,
    };
    dispatch.run().map(drop)
}

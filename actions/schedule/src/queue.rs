//! The due slots that found no room, oldest first. They sleep until a run ends, and are woken
//! here. An entry is only a hint: its task's own wake-up also fires by itself, after minutes.

use chamberlain_sdk::{NoInput, Reason, Result, call, sessions, storage};
use serde::Serialize;

use crate::active::{active_runs, count_live, has_project, load_active, save_active};
use crate::store::QUEUE;

const DEFAULT_MAX_RUNNING: usize = 4;

/// The operator sets it with `chamberlain component config schedule maxRuns N`.
pub(crate) fn max_running() -> usize {
    call::config("maxRuns")
        .and_then(|most| most.parse().ok())
        .filter(|most| *most > 0)
        .unwrap_or(DEFAULT_MAX_RUNNING)
}

#[derive(Serialize)]
pub(crate) struct Woken {
    woken: usize,
}

/// The trigger, for room that no run's end has made: a raised limit, a removed project, or a host
/// that is down.
pub(crate) fn wake_on_timer(_: NoInput) -> Result<Woken> {
    note_runs_that_are_away()?;
    Ok(Woken { woken: wake()? })
}

fn note_runs_that_are_away() -> Result<()> {
    let needs_room = !storage::scan(QUEUE, None, 1)?.is_empty();
    for (path, run) in active_runs()? {
        let Some(session) = run.session.as_ref().filter(|_| needs_room || run.is_away) else {
            continue;
        };
        let found = sessions::get(&session.session_id);
        let is_away = found.is_err_and(|failure| failure.reason() == Some(Reason::HostAway));
        if is_away == run.is_away {
            continue;
        }
        storage::transact(|transaction| {
            let mut runs = load_active(transaction)?;
            if let Some(current) = runs.get_mut(&path).filter(|current| current.id == run.id) {
                current.is_away = is_away;
            }
            save_active(transaction, &runs)
        })?;
    }
    Ok(())
}

/// Wakes as many tasks as there is room for. A failure only leaves them to the trigger.
pub(crate) fn offer_room() {
    _ = wake();
}

fn wake() -> Result<usize> {
    let mut woken = 0;
    while let Some(item) = storage::scan(QUEUE, None, 1)?.pop() {
        if count_live(&active_runs()?) + woken >= max_running() {
            break;
        }
        let taken = storage::transact(|transaction| {
            let path = transaction.get::<String>(&item.key)?;
            transaction.delete(&item.key);
            Ok(path)
        })?;
        // Another call may have taken it first.
        let Some(path) = taken else { continue };
        let may_run = has_project(&path);
        if storage::fire_wakeup(&format!("due/{path}"))? && may_run {
            woken += 1;
        }
    }
    Ok(woken)
}

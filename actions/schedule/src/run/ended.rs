//! Stops the work of an author whose token has ended. The host calls this in place of each of the
//! wake-ups that had that authority.

use chamberlain_sdk::Result;
use chamberlain_sdk::authority::{self, Ended};

use super::state::finish;
use super::watch::abort_soon;
use crate::active::active_runs;
use crate::store::TaskStore;
use crate::task::Status;
use crate::{announce, queue};

pub(crate) fn stop(ended: Ended) -> Result<Ended> {
    let (kind, rest) = ended.wakeup.split_once('/').unwrap_or_default();
    let (_, task_id) = rest.split_once('/').unwrap_or_default();
    match kind {
        "due" => disable(&TaskStore::of(task_id)?)?,
        "follow" | "limit" => interrupt(&TaskStore::of(task_id)?, &ended.reason)?,
        "abort" => abort_soon(rest)?,
        _ => {}
    }
    Ok(ended)
}

fn disable(store: &TaskStore) -> Result<()> {
    store.change(|entry, transaction| {
        let Some(task) = &mut entry.task else {
            return Ok(());
        };
        // The wake-up may have had another's authority, or the task was adopted just now.
        let Err(ended) = authority::check(&entry.author) else {
            return store.rearm(transaction, task, &entry.author);
        };
        task.set_enabled(false)?;
        announce::disabled(transaction, task, &ended.message)?;
        task.state.disabled_reason = Some(ended.message);
        Ok(())
    })?;
    queue::offer_room();
    Ok(())
}

fn interrupt(store: &TaskStore, reason: &str) -> Result<()> {
    let Some(active) = active_runs()?.remove(&store.path()) else {
        return Ok(());
    };
    if let Some(session) = &active.session {
        abort_soon(&session.session_id)?;
    }
    finish(
        store,
        &active,
        Status::Interrupted,
        Some(reason.to_owned()),
        None,
    )
}

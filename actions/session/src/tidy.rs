//! `session.rename`, `session.archive` and `session.delete`.

use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Result, call, if_found, lifecycle, sessions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::wire::Target;
use crate::{awaited, goal, steer};

/// If a deletion's call dies, what this family keeps of the session goes after this.
const TAKEOVER_MS: u64 = 5000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Changed {
    session_id: String,
    title: String,
    archived: bool,
}

fn changed(target: &Target) -> Result<Changed> {
    let session = sessions::get(&target.session_id)?;
    Ok(Changed {
        session_id: session.id,
        title: session.title,
        archived: session.archived_at.is_some(),
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Rename {
    #[serde(flatten)]
    target: Target,
    /// Its new title
    #[schemars(length(max = 1_000), extend("notPrompt" = true))]
    title: String,
}

pub(crate) fn rename(input: Rename) -> Result<Changed> {
    lifecycle::rename(&input.target.session_id, &input.title)?;
    changed(&input.target)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Archive {
    #[serde(flatten)]
    target: Target,
    /// False brings it back into lists. Default true
    archived: Option<bool>,
}

pub(crate) fn archive(input: Archive) -> Result<Changed> {
    lifecycle::set_archived(&input.target.session_id, input.archived.unwrap_or(true))?;
    changed(&input.target)
}

/// It is no [`Target`], since the host finds no session whose deletion has begun.
#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deletion {
    /// The session's id, or the start of it
    #[schemars(length(max = 200), extend("flags" = ["session"]))]
    session_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deleted {
    deleted: bool,
    session_id: String,
}

pub(crate) fn delete(mut deletion: Deletion) -> Result<Deleted> {
    if let Some(session) = if_found(sessions::get(&deletion.session_id))? {
        deletion.session_id = session.id;
        let later = Moment::At(call::now() + TAKEOVER_MS);
        storage::transact(|transaction| {
            transaction.wake(
                &wakeup_name(&deletion),
                later.clone(),
                "session.forget-session",
                &deletion,
            )
        })?;
    }
    deletion.session_id = lifecycle::delete(&deletion.session_id)?;
    let session_id = forget(deletion)?.session_id;
    Ok(Deleted {
        deleted: true,
        session_id,
    })
}

/// Removes the goal and the links of a session that is gone, and stops what it waited on.
pub(crate) fn forget(deletion: Deletion) -> Result<Deletion> {
    let id = &deletion.session_id;
    if if_found(sessions::get(id))?.is_some() {
        return Ok(deletion);
    }
    steer::abort_awaited(awaited::release(id)?)?;
    storage::transact(|transaction| {
        goal::erase(transaction, id);
        transaction.cancel_wakeup(&wakeup_name(&deletion));
        Ok(())
    })?;
    Ok(deletion)
}

fn wakeup_name(deletion: &Deletion) -> String {
    format!("delete/{}", deletion.session_id)
}

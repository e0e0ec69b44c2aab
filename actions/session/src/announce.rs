//! Publishes that a turn is blocked or has ended.

use chamberlain_sdk::sessions::{self, Turn};
use chamberlain_sdk::{Result, storage};
use serde::Serialize;

use crate::client_actions;
use crate::wire::Target;

pub(crate) const BLOCKED: &str = "session.blocked";
pub(crate) const FAILED: &str = "session.failed";
pub(crate) const STOPPED: &str = "session.stopped";

/// Of a title or a reason. A permission request may quote a whole script.
const MAX_QUOTED_BYTES: usize = 2000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct TurnEvent<'a> {
    text: String,
    session_id: &'a str,
    title: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

/// The trigger for a turn that has stopped.
pub(crate) fn end(target: Target) -> Result<Target> {
    let turn = sessions::get_turn(&target.session_id, None)?;
    let (topic, how) = match turn {
        Turn::Succeeded => (STOPPED, "has finished"),
        Turn::Aborted => (STOPPED, "has stopped"),
        Turn::Failed(_) | Turn::Interrupted => (FAILED, "has failed"),
        // It has gone on already.
        Turn::Absent | Turn::Starting | Turn::Running | Turn::Waiting(_) => return Ok(target),
    };
    publish(topic, &target.session_id, how, turn.problem().as_deref())?;
    Ok(target)
}

/// The trigger for a turn that waits. A request that is answered by now is no news, nor is one for
/// an application.
pub(crate) fn block(target: Target) -> Result<Target> {
    let Turn::Waiting(requests) = sessions::get_turn(&target.session_id, None)? else {
        return Ok(target);
    };
    let summaries: Vec<String> = requests
        .into_iter()
        .filter(|request| client_actions::asked_by(request).is_none())
        .map(|request| request.summary)
        .collect();
    if summaries.is_empty() {
        return Ok(target);
    }
    let asked = summaries.join("; ");
    publish(
        BLOCKED,
        &target.session_id,
        "waits for an answer",
        Some(&asked),
    )?;
    Ok(target)
}

fn publish(topic: &str, session_id: &str, how: &str, reason: Option<&str>) -> Result<()> {
    let session = sessions::get(session_id)?;
    let title = quoted(&session.title);
    let reason = reason.map(quoted);
    let mut text = format!("The session \"{title}\" ({session_id}) {how}");
    if let Some(reason) = reason {
        text = format!("{text}: {reason}");
    }
    let event = TurnEvent {
        text,
        session_id,
        title,
        reason,
    };
    storage::transact(|transaction| transaction.publish(topic, &event))
}

pub(crate) fn quoted(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)]
}

//! Publishes that a goal is no longer pursued, in the transaction that stores that.

use chamberlain_sdk::Result;
use chamberlain_sdk::storage::Transaction;
use serde::Serialize;

use super::{Status, Summary};
use crate::announce::quoted;

pub(crate) const TOPIC: &str = "goal.settled";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Settled<'a> {
    text: String,
    session_id: &'a str,
    status: Status,
    objective: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<&'a str>,
}

pub(super) fn publish(
    transaction: &mut Transaction,
    session_id: &str,
    goal: &Summary,
) -> Result<()> {
    let how = match goal.status {
        Status::Active => return Ok(()),
        Status::Complete => "is met",
        Status::Paused => "is paused",
        Status::Blocked => "is blocked",
        Status::BudgetLimited => "has used up its budget",
    };
    let reason = goal.status_reason.as_deref().map(quoted);
    let mut text = format!("The goal of the session {session_id} {how}");
    if let Some(reason) = reason {
        text = format!("{text}: {reason}");
    }
    let settled = Settled {
        text,
        session_id,
        status: goal.status,
        objective: quoted(&goal.objective),
        reason,
    };
    transaction.publish(TOPIC, &settled)
}

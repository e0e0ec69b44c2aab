//! Verified requests to hooks. Each is stored before it is acknowledged, and its call is begun once.

use std::time::Duration;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Lease;
use crate::rules::hook::signature::Identity;

/// How long a repeat is known as one.
pub(super) const REMEMBERED_FOR: Duration = Duration::from_secs(30 * 24 * 60 * 60);
/// Of each hook's deliveries that have ended, this many keep their body, for a replay.
pub(super) const KEPT_BODIES: u32 = 100;
/// So that a hook whose calls wait for their turns leaves room for others.
pub(super) const MAX_RUNNING_PER_HOOK: u32 = 8;

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "lowercase")]
pub(crate) enum DeliveryState {
    Queued,
    Running,
    Succeeded,
    Failed,
    /// The server stopped during its call, which may or may not have done its work.
    Interrupted,
    /// It did not meet the hook's conditions.
    Ignored,
}

impl DeliveryState {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Succeeded => "succeeded",
            Self::Failed => "failed",
            Self::Interrupted => "interrupted",
            Self::Ignored => "ignored",
        }
    }
}

pub(crate) struct NewDelivery {
    pub(crate) hook_id: String,
    pub(crate) identity: Identity,
    pub(crate) event: Option<String>,
    /// JSON.
    pub(crate) body: String,
    /// None for one that is to run.
    pub(crate) why_ignored: Option<String>,
}

impl NewDelivery {
    pub(super) fn state(&self) -> DeliveryState {
        match self.why_ignored {
            Some(_) => DeliveryState::Ignored,
            None => DeliveryState::Queued,
        }
    }
}

/// A delivery as the operator sees it.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Delivery {
    pub(crate) id: i64,
    /// The sender's own id for it.
    pub(crate) sender_id: Option<String>,
    pub(crate) event: Option<String>,
    pub(crate) received_at: u64,
    pub(crate) state: DeliveryState,
    pub(crate) attempts: u32,
    /// The start of its call's result, its failure, or why it was ignored.
    pub(crate) outcome: Option<String>,
    /// Its body is still kept.
    pub(crate) replayable: bool,
}

/// A delivery whose call its holder is to make.
pub(crate) struct ClaimedDelivery {
    pub(crate) id: i64,
    pub(crate) lease: Lease,
    pub(crate) hook_id: String,
    pub(crate) hook_name: String,
    pub(crate) event: Option<String>,
    pub(crate) body: String,
    /// With this one.
    pub(crate) attempts: u32,
}

#[derive(Clone)]
pub(crate) struct DeliveryEnd {
    /// `Queued` for one that is to be tried again.
    pub(crate) state: DeliveryState,
    pub(crate) outcome: String,
    pub(crate) retry_after: Duration,
}

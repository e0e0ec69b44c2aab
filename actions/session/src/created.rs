//! What `session.create` made. It is both returned and stored under the idempotency key.

use chamberlain_sdk::sessions::Session;
use serde::{Deserialize, Serialize};

use crate::dispatch::{Dispatch, Plan};
use crate::worktree::Worktree;

/// The part of the result that a repeated request gets again.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Created {
    pub(crate) session_id: String,
    pub(crate) directory: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) project_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) title: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worktree: Option<Worktree>,
    #[serde(flatten)]
    pub(crate) dispatch: Dispatch,
}

impl Created {
    /// As it stands before the prompt is sent.
    pub(crate) fn of(session: &Session, plan: &Plan) -> Self {
        Self {
            session_id: session.id.clone(),
            directory: session.directory.clone(),
            project_id: None,
            title: None,
            worktree: None,
            dispatch: plan.intent(),
        }
    }
}

//! What model calls have used. It is kept apart from OpenCode, which forgets a deleted session's.

use std::path::PathBuf;

use crate::base::contract::review::Tokens;

/// One model call.
pub(crate) struct StepRecord {
    pub(crate) id: String,
    pub(crate) session: String,
    /// The session itself, or for a subagent the one that it works for.
    pub(crate) top: String,
    /// Its project's path, else its directory.
    pub(crate) place: PathBuf,
    pub(crate) spent: Spent,
}

/// One model call's use, or the sum of those that share a model, a label and a quarter of an hour.
/// Every time zone's days begin on such a quarter.
pub(crate) struct Spent {
    pub(crate) at: u64,
    pub(crate) model: String,
    pub(crate) label: Option<String>,
    pub(crate) tokens: Tokens,
    pub(crate) cost: f64,
}

pub(crate) enum Spender {
    /// With its subagents.
    Session(String),
    Place(PathBuf),
}

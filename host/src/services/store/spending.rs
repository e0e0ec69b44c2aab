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

impl Spent {
    /// What a step has used beyond its earlier record.
    pub(super) fn beyond(self, earlier: Option<Self>) -> Self {
        let Some(earlier) = earlier else {
            return self;
        };
        let now = self.tokens;
        let before = earlier.tokens;
        Self {
            tokens: Tokens {
                input: now.input.saturating_sub(before.input),
                output: now.output.saturating_sub(before.output),
                reasoning: now.reasoning.saturating_sub(before.reasoning),
                cache_read: now.cache_read.saturating_sub(before.cache_read),
                cache_write: now.cache_write.saturating_sub(before.cache_write),
            },
            cost: (self.cost - earlier.cost).max(0.0),
            ..self
        }
    }
}

pub(crate) enum Spender {
    /// With its subagents.
    Session(String),
    Place(PathBuf),
}

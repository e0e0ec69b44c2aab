//! What a [`Turn`] means.

use crate::sessions::Turn;

impl Turn {
    /// Whether nothing more will happen without a new prompt.
    pub fn is_over(&self) -> bool {
        !matches!(self, Self::Starting | Self::Running | Self::Waiting(_))
    }

    /// Why the turn ended without an answer, if it did.
    pub fn problem(&self) -> Option<String> {
        match self {
            Self::Failed(reason) => Some(format!("the turn failed: {reason}")),
            Self::Aborted => Some("the turn was aborted".to_owned()),
            Self::Interrupted => Some(
                "the turn was interrupted before it finished, as when OpenCode stops".to_owned(),
            ),
            _ => None,
        }
    }
}

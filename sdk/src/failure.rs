//! Ways to make a [`Failure`].

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::{Code, Failure};

/// What every action and host function returns.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

/// Tells failures of one [`Code`] apart, for a caller that acts on the difference. It travels as
/// the member `reason` of the details, so that no code has to read a message.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Reason {
    /// The action's component is disabled, and may be enabled again.
    ComponentDisabled,
    /// An earlier request with the same key is still at work.
    InProgress,
    /// The worktree's branch exists, and its name is free.
    BranchTaken,
    /// The path is a link to something that the grant does not reach.
    BehindLink,
    /// The path is a folder, where a file is needed.
    IsFolder,
    /// The path is a file, where a folder is needed.
    NotFolder,
    /// The folder to delete has something in it.
    FolderNotEmpty,
    /// The page went to another document while a script ran.
    PageChanged,
    /// The session is on another of several hosts, which is down.
    HostAway,
    /// A token that the work rests on is revoked, or has expired.
    AuthorityEnded,
}

/// Turns `not-found` into `None`.
///
/// # Errors
/// Any other failure of `result`.
pub fn if_found<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(failure) if failure.code == Code::NotFound => Ok(None),
        result => result.map(Some),
    }
}

impl Failure {
    /// A failure of any kind. The message should name the cause and the fix.
    pub fn new(code: Code, message: impl Into<String>) -> Self {
        Self {
            code,
            message: message.into(),
            details: None,
        }
    }

    /// The caller asked for something that cannot be right.
    pub fn invalid(message: impl Into<String>) -> Self {
        Self::new(Code::InvalidInput, message)
    }

    /// What the caller named does not exist.
    pub fn not_found(message: impl Into<String>) -> Self {
        Self::new(Code::NotFound, message)
    }

    /// The request was sound, and the work did not succeed.
    pub fn failed(message: impl Into<String>) -> Self {
        Self::new(Code::Failed, message)
    }

    /// Adds a member that the caller receives beside the message.
    #[must_use]
    pub fn with(mut self, name: &str, value: impl Into<Value>) -> Self {
        let mut details = self.members();
        details.insert(name.to_owned(), value.into());
        self.details = Some(Value::Object(details).to_string());
        self
    }

    /// A member of the details, such as the `sessionId` of a nested call that failed halfway.
    pub fn detail(&self, name: &str) -> Option<Value> {
        self.members().remove(name)
    }

    /// Adds a reason.
    #[must_use]
    pub fn with_reason(self, reason: Reason) -> Self {
        self.with("reason", serde_json::json!(reason))
    }

    /// The reason, if it has one that this SDK knows.
    pub fn reason(&self) -> Option<Reason> {
        serde_json::from_value(self.detail("reason")?).ok()
    }

    fn members(&self) -> Map<String, Value> {
        self.details
            .as_deref()
            .and_then(|details| serde_json::from_str(details).ok())
            .unwrap_or_default()
    }
}

impl From<serde_json::Error> for Failure {
    fn from(error: serde_json::Error) -> Self {
        Self::failed(format!("unexpected JSON: {error}"))
    }
}

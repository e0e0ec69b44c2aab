//! Ways to make a [`Failure`].

use serde_json::{Map, Value};

use crate::{Code, Failure};

/// What every action and host function returns.
pub type Result<T, E = Failure> = std::result::Result<T, E>;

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

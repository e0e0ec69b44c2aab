//! The one error type that callers and components see.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use crate::base::contract::types::Code;

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;

/// Its message is its `Display`. That is for people: code looks at the code and the reason.
#[derive(Serialize, Deserialize, Debug, Clone, PartialEq)]
pub(crate) struct Failure {
    pub(crate) code: Code,
    pub(crate) cause: String,
    /// Set where something needs the cause alone. Elsewhere the cause may end in its fix.
    pub(crate) fix: Option<String>,
    pub(crate) details: Box<Map<String, Value>>,
}

impl Display for Failure {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.cause)?;
        match &self.fix {
            Some(fix) => write!(formatter, "; {fix}"),
            None => Ok(()),
        }
    }
}

impl std::error::Error for Failure {}

/// Tells failures of one code apart. It is the member `reason` of the details.
#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Reason {
    UnknownAction,
    ComponentDisabled,
    AuthorityEnded,
    BranchTaken,
    BehindLink,
    IsFolder,
    NotFolder,
    FolderNotEmpty,
    PageChanged,
    BrowserGone,
    DatabaseDamaged,
    DatabaseUnwritable,
    DatabaseUnreachable,
    /// Another host was needed, and has not got the request.
    HostAway,
}

const REASON: &str = "reason";
const RETRY_AFTER: &str = "retryAfter";

/// Each code with its name and HTTP status. A code indexes it, so it follows the WIT's order.
const CODES: [(Code, &str, u16); 10] = [
    (Code::InvalidInput, "invalid-input", 400),
    (Code::Denied, "denied", 403),
    (Code::NotFound, "not-found", 404),
    (Code::Conflict, "conflict", 409),
    (Code::TooLarge, "too-large", 413),
    (Code::Busy, "busy", 429),
    (Code::Cancelled, "cancelled", 499),
    (Code::Failed, "failed", 500),
    (Code::Unavailable, "unavailable", 503),
    (Code::Timeout, "timeout", 504),
];

impl Code {
    pub(crate) fn as_str(self) -> &'static str {
        CODES[self as usize].1
    }

    pub(crate) fn status(self) -> u16 {
        CODES[self as usize].2
    }

    pub(crate) fn names() -> [&'static str; CODES.len()] {
        CODES.map(|entry| entry.1)
    }

    pub(crate) fn from_name(name: &str) -> Option<Self> {
        CODES
            .iter()
            .find(|entry| entry.1 == name)
            .map(|entry| entry.0)
    }

    pub(crate) fn because(self, cause: impl Into<String>) -> Failure {
        Failure {
            code: self,
            cause: cause.into(),
            fix: None,
            details: Box::default(),
        }
    }
}

impl Failure {
    pub(crate) fn invalid(message: impl Into<String>) -> Self {
        Code::InvalidInput.because(message)
    }

    pub(crate) fn denied(message: impl Into<String>) -> Self {
        Code::Denied.because(message)
    }

    pub(crate) fn not_found(message: impl Into<String>) -> Self {
        Code::NotFound.because(message)
    }

    pub(crate) fn failed(message: impl Into<String>) -> Self {
        Code::Failed.because(message)
    }

    pub(crate) fn unavailable(message: impl Into<String>) -> Self {
        Code::Unavailable.because(message)
    }

    pub(crate) fn with_fix(self, fix: impl Into<String>) -> Self {
        Self {
            fix: Some(fix.into()),
            ..self
        }
    }

    pub(crate) fn with_reason(mut self, reason: Reason) -> Self {
        self.details
            .insert(REASON.to_owned(), serde_json::json!(reason));
        self
    }

    /// Over HTTP that is also the header `Retry-After`.
    pub(crate) fn with_retry_after(mut self, delay: std::time::Duration) -> Self {
        self.details
            .insert(RETRY_AFTER.to_owned(), (delay.as_secs() + 1).into());
        self
    }

    pub(crate) fn retry_after_seconds(&self) -> Option<u64> {
        self.details.get(RETRY_AFTER)?.as_u64()
    }

    pub(crate) fn reason(&self) -> Option<Reason> {
        Reason::deserialize(self.details.get(REASON)?).ok()
    }

    /// Adds the members of a JSON object, keeping those that are there. Other JSON adds nothing.
    pub(crate) fn with_details(mut self, json: &str) -> Self {
        for (name, value) in serde_json::from_str::<Map<String, Value>>(json).unwrap_or_default() {
            self.details.entry(name).or_insert(value);
        }
        self
    }
}

/// Says what was being done when a library's error came up.
pub(crate) trait Doing<T> {
    fn doing(self, what: impl Display) -> Result<T>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn doing(self, what: impl Display) -> Result<T> {
        self.map_err(|error| Failure::failed(format!("could not {what}: {error:#}")))
    }
}

/// For a read of something that may rightly be gone.
pub(crate) fn if_found<T>(read: Result<T>) -> Result<Option<T>> {
    match read {
        Err(failure) if failure.code == Code::NotFound => Ok(None),
        read => read.map(Some),
    }
}

/// Runs blocking work off the async threads. It runs to its end even if the caller is dropped.
pub(crate) async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T> + Send + 'static,
) -> Result<T> {
    const FINISH: &str = "finish a background task";
    let (sender, outcome) = tokio::sync::oneshot::channel();
    // As one type, all callers share tokio's code for a task. Each would have its own copy.
    let task: Box<dyn FnOnce() + Send> = Box::new(move || drop(sender.send(work())));
    tokio::task::spawn_blocking(task).await.doing(FINISH)?;
    outcome.await.doing(FINISH)?
}

impl From<crate::base::contract::types::Failure> for Failure {
    fn from(failure: crate::base::contract::types::Failure) -> Self {
        let details = failure.details.as_deref().unwrap_or_default();
        failure.code.because(failure.message).with_details(details)
    }
}

impl From<Failure> for crate::base::contract::types::Failure {
    fn from(failure: Failure) -> Self {
        let message = failure.to_string();
        let details = if failure.details.is_empty() {
            None
        } else {
            Some(Value::Object(*failure.details).to_string())
        };
        Self {
            code: failure.code,
            message,
            details,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_table_follows_the_wit_order() {
        for (code, name, status) in CODES {
            assert_eq!(code.as_str(), name);
            assert_eq!(code.status(), status);
            assert_eq!(Code::from_name(name), Some(code));
        }
    }
}

//! Names and ids that come from outside. A value of one of these types has been checked, so it is
//! short and safe in a path, a URL or a log line.

use std::borrow::Borrow;
use std::fmt;
use std::ops::Deref;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::base::failure::Failure;
use crate::base::text::shorten;

/// Two names make an MCP tool's, which has at most 64 bytes.
const MAX_NAME_BYTES: usize = 30;
/// OpenCode's own ids have 30.
pub(crate) const MAX_ID_BYTES: usize = 200;

/// Gives a checked wrapper of a `String` the ways to read it.
macro_rules! readable_as_text {
    ($name:ident) => {
        impl Deref for $name {
            type Target = str;

            fn deref(&self) -> &str {
                &self.0
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
                formatter.write_str(&self.0)
            }
        }
    };
}

/// The rule for the name of a family, an action, a preset or a token.
pub(crate) fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    text.len() <= MAX_NAME_BYTES
        && text.starts_with(|c: char| c.is_ascii_lowercase())
        && !text.ends_with('-')
        && text.chars().all(is_allowed)
}

/// Such as `session`.
#[derive(Serialize, Deserialize, Clone, PartialEq, Eq, Hash, Debug)]
#[serde(try_from = "String")]
pub(crate) struct FamilyName(String);

readable_as_text!(FamilyName);

impl TryFrom<String> for FamilyName {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        if !is_name(&text) {
            return Err(format!(
                "the family name {:?} must be up to {MAX_NAME_BYTES} lower-case letters, digits \
                 and dashes",
                shorten(&text, 40)
            ));
        }
        Ok(Self(text))
    }
}

/// Such as `session.create`.
#[derive(Clone, PartialEq, Debug)]
pub(crate) struct ActionName(String);

readable_as_text!(ActionName);

impl ActionName {
    /// None unless it is two names with a dot between them.
    pub(crate) fn parse(text: &str) -> Option<Self> {
        let (family, action) = text.split_once('.')?;
        (is_name(family) && is_name(action)).then(|| Self(text.to_owned()))
    }

    pub(crate) fn family(&self) -> &str {
        self.0.split_once('.').unwrap_or_default().0
    }

    /// The name within the family.
    pub(crate) fn short(&self) -> &str {
        self.0.split_once('.').unwrap_or_default().1
    }
}

/// Such as `ses_4f1c`.
#[derive(Serialize, Clone, PartialEq, Eq, Hash, Debug)]
pub(crate) struct SessionId(String);

readable_as_text!(SessionId);

impl FromStr for SessionId {
    /// `not-found`, since text of another form names no session.
    type Err = Failure;

    fn from_str(text: &str) -> Result<Self, Failure> {
        if !is_id(text, "ses") {
            return Err(no_such("session", text));
        }
        Ok(Self(text.to_owned()))
    }
}

/// Whether the text has the form of one of OpenCode's ids.
pub(crate) fn is_id(text: &str, prefix: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '_' || c == '-';
    text.len() <= MAX_ID_BYTES && text.starts_with(prefix) && text.chars().all(is_allowed)
}

/// An id that is never used twice.
pub(crate) fn random_id() -> String {
    format!("{:016x}", rand::random::<u64>())
}

pub(crate) fn no_such(what: &str, id: &str) -> Failure {
    Failure::not_found(format!("there is no {what} {}", shorten(id, 80)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_action_name_is_two_names() {
        let name = ActionName::parse("schedule.sync-loops").unwrap();
        assert_eq!(name.family(), "schedule");
        assert_eq!(name.short(), "sync-loops");
        for text in ["session", "session.", "a.b.c", "Session.list"] {
            assert_eq!(ActionName::parse(text), None, "{text}");
        }
    }

    #[test]
    fn a_session_id_cannot_leave_its_route() {
        assert!("ses_4f1c".parse::<SessionId>().is_ok());
        for text in ["ses_1/../config", "ses_1?x", "msg_1", &"ses".repeat(100)] {
            assert!(text.parse::<SessionId>().is_err(), "{text}");
        }
    }
}

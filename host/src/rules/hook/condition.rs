//! `--when PATH=VALUE`: something that a request must say to be acted on.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Path, Payload};
use crate::base::text::shorten;

#[derive(Serialize, Deserialize, JsonSchema, Clone)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub(crate) struct Condition {
    path: String,
    value: String,
}

impl Condition {
    pub(super) fn is_about(&self, other: &Self) -> bool {
        self.path == other.path
    }

    pub(super) fn holds(&self, payload: &Payload) -> bool {
        payload.text_at(Path(&self.path)).as_ref() == Some(&self.value)
    }

    /// Why a request does not meet it.
    pub(super) fn mismatch(&self, payload: &Payload) -> String {
        let Self { path, value } = self;
        match payload.text_at(Path(path)) {
            Some(found) => format!("{path} is {:?}, not {value:?}", shorten(&found, 80)),
            None => format!("the request has no {path}"),
        }
    }
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let shown = shorten(&text, 80);
        let Some((path, value)) = text.split_once('=') else {
            return Err(format!(
                "{shown:?} must be PATH=VALUE, as body.action=opened and event=push are"
            ));
        };
        // Checked as it will be stored, or it could not be read back.
        let (path, value) = (path.trim(), value.trim());
        if path.ends_with(['!', '<', '>', '~']) || value.starts_with(['=', '~']) {
            return Err(format!(
                "{shown:?} must compare with a single =; give one condition for each value that you want"
            ));
        }
        let Some(Path(path)) = Path::parse(path) else {
            return Err(format!(
                "{shown:?} must begin with a path, such as body.action, body.commits.0.id or event"
            ));
        };
        Ok(Self {
            path: path.to_owned(),
            value: value.to_owned(),
        })
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{}={}", self.path, self.value)
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.to_string()
    }
}

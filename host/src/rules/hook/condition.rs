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
}

impl TryFrom<String> for Condition {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let parsed = text.split_once('=').and_then(|(path, value)| {
            Some(Self {
                path: Path::parse(path)?.0.to_owned(),
                value: value.trim().to_owned(),
            })
        });
        parsed.ok_or_else(|| {
            format!(
                "{:?} must be PATH=VALUE, as body.action=opened and event=push are",
                shorten(&text, 80)
            )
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

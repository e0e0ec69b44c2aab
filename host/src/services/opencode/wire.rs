//! The shapes that both lines share.

use serde::Deserialize;
use serde_json::Value;

use super::client::PendingRequest;
use crate::base::contract::review;
use crate::base::contract::sessions::{Request, RequestDetail, RequestKind};
use crate::base::text::{one_line, shorten};

/// A longer command is whole only in the request's detail.
const MAX_SUMMARY_BYTES: usize = 4000;

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default)]
pub(super) struct Times {
    pub(super) created: u64,
    pub(super) updated: u64,
    pub(super) completed: Option<u64>,
    archived: Option<f64>,
}

impl Times {
    pub(super) fn archived(self) -> Option<u64> {
        self.archived
            .map(|time| time as u64)
            .filter(|time| *time > 0)
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Tokens {
    input: f64,
    output: f64,
    reasoning: f64,
    cache: Cache,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Cache {
    read: f64,
    write: f64,
}

impl Tokens {
    pub(super) fn counted(&self) -> review::Tokens {
        review::Tokens {
            input: self.input as u64,
            output: self.output as u64,
            reasoning: self.reasoning as u64,
            cache_read: self.cache.read as u64,
            cache_write: self.cache.write as u64,
        }
    }

    pub(super) fn all(&self) -> u64 {
        self.total() + self.reasoning as u64
    }

    /// The size of the context. A cache miss moves its tokens from `read` to `write`.
    pub(super) fn total(&self) -> u64 {
        (self.input + self.cache.read + self.cache.write + self.output) as u64
    }
}

#[derive(Deserialize, Clone)]
pub(super) struct Labelled {
    pub(super) label: String,
}

/// A permission request of either line.
pub(super) struct Permission {
    pub(super) id: String,
    pub(super) session_id: String,
    /// Such as `edit`.
    pub(super) name: String,
    /// What OpenCode matches its rules against. Of a command it has only pieces.
    pub(super) resources: Vec<String>,
    pub(super) detail: RequestDetail,
}

impl Permission {
    fn summary(&self) -> String {
        let resources = self.resources.join(", ");
        let subject = match &self.detail.command {
            Some(command) if ["bash", "shell"].contains(&self.name.as_str()) => command.clone(),
            Some(command) => format!("{resources}, for the command {command}"),
            None => resources,
        };
        // As a space, a line break would make two commands look like one.
        let summary = format!("{}: {}", self.name, subject.replace('\n', "\\n"));
        one_line(&shorten(&summary, MAX_SUMMARY_BYTES))
    }
}

impl From<Permission> for PendingRequest {
    fn from(asked: Permission) -> Self {
        let request = Request {
            summary: asked.summary(),
            id: asked.id,
            session_id: asked.session_id,
            kind: RequestKind::Permission,
            options: Vec::new(),
        };
        Self {
            request,
            detail: asked.detail,
        }
    }
}

/// A tool's input and its output are each cut to this.
const MAX_TOOL_BYTES: usize = 16 << 10;

/// A member that is text, or else empty.
pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// As JSON. One that is too long becomes a JSON string of its start.
pub(super) fn tool_input(input: &Value) -> String {
    let json = input.to_string();
    if json.len() <= MAX_TOOL_BYTES {
        return json;
    }
    Value::from(shorten(&json, MAX_TOOL_BYTES)).to_string()
}

pub(super) fn tool_output(output: &str) -> String {
    shorten(output, MAX_TOOL_BYTES).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cache_miss_does_not_change_the_size_of_the_context() {
        let total = |json: &str| serde_json::from_str::<Tokens>(json).unwrap().total();
        let hit = r#"{"input": 5, "output": 10, "cache": {"read": 9000, "write": 100}}"#;
        let miss = r#"{"input": 5, "output": 10, "cache": {"read": 0, "write": 9100}}"#;
        assert_eq!(total(hit), 9115);
        assert_eq!(total(miss), 9115);
    }
}

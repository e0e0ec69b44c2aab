//! The names under which events are published, and the patterns that grants and triggers use.

use std::fmt;

use serde::Deserialize;

use crate::base::names::is_name;
use crate::base::text::shorten;

/// A topic such as `run.failed`, a group such as `run.*`, or `*`.
#[derive(Clone, PartialEq, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TopicPattern(String);

/// Whether it is two names with a dot between them.
pub(crate) fn is_topic(text: &str) -> bool {
    text.split_once('.')
        .is_some_and(|(group, name)| is_name(group) && is_name(name))
}

/// A family needs no grant for the topics that start with its name.
pub(crate) fn is_own_topic(family: &str, topic: &str) -> bool {
    topic
        .split_once('.')
        .is_some_and(|(group, _)| group == family)
}

impl TopicPattern {
    /// Given a pattern, it says whether all of that is covered.
    pub(crate) fn covers(&self, topic: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(start) => topic.starts_with(start),
            None => self.0 == topic,
        }
    }

    pub(crate) fn as_str(&self) -> &str {
        &self.0
    }
}

impl TryFrom<String> for TopicPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let is_group = text.strip_suffix(".*").is_some_and(is_name);
        if text == "*" || is_group || is_topic(&text) {
            return Ok(Self(text));
        }
        Err(format!(
            "{:?} must name topics, as run.failed, run.* and * do",
            shorten(&text, 80)
        ))
    }
}

impl fmt::Display for TopicPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pattern(text: &str) -> Result<TopicPattern, String> {
        text.to_owned().try_into()
    }

    #[test]
    fn a_group_stops_at_its_dot_and_covers_no_wider_pattern() {
        let runs = pattern("run.*").unwrap();
        assert!(runs.covers("run.failed") && runs.covers("run.*"));
        assert!(!runs.covers("runner.failed") && !runs.covers("*"));
        assert!(!pattern("run.failed").unwrap().covers("run.*"));
        assert!(pattern("*").unwrap().covers("run.*"));
    }

    #[test]
    fn nonsense_is_refused() {
        for text in ["", "run", "run*", "*.failed", "run.fail*", "a.b.c", "Run.x"] {
            assert!(pattern(text).is_err(), "{text}");
        }
    }
}

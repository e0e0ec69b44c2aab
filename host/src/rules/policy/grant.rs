//! One kind of access, as a manifest asks for it and an operator writes it. A grant prints in a
//! form that parses back to it.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::hosts::HostPattern;
use super::paths::PathGlob;
use super::topics::TopicPattern;
use crate::base::text::listed;

/// Access that is all or nothing.
#[derive(Clone, Copy, PartialEq, Debug)]
pub(crate) enum Right {
    Settings,
    Catalog,
    Probe,
    Generate,
    Read,
    Write,
    Approve,
    Worktrees,
    Storage,
    Wakeups,
    Briefing,
    Browser,
    ProjectStorage,
    DeploymentStorage,
    Delete,
    RemoveWorktrees,
    UserTriggers,
    Publish,
    Asks,
    Connectors,
}

/// Each right with its name and its plain words. A right indexes it, so it has the enum's order.
const RIGHTS: [(Right, &str, &str); 20] = [
    (
        Right::Settings,
        "settings",
        "see your projects and model preferences",
    ),
    (
        Right::Catalog,
        "opencode.catalog",
        "see OpenCode's models, agents and commands",
    ),
    (
        Right::Probe,
        "opencode.probe",
        "have the server ask your providers which models they have",
    ),
    (
        Right::Generate,
        "opencode.generate",
        "call your models, at your cost",
    ),
    (
        Right::Read,
        "opencode.read",
        "read sessions, with everything said in them",
    ),
    (
        Right::Write,
        "opencode.write",
        "create sessions and prompt agents, which is as strong as those agents' shell",
    ),
    (
        Right::Approve,
        "opencode.approve",
        "answer agents' permission requests in your place",
    ),
    (
        Right::Worktrees,
        "worktrees",
        "create git worktrees and branches",
    ),
    (Right::Storage, "storage", "keep data of its own"),
    (
        Right::Wakeups,
        "wakeups",
        "run by itself, on timers and when sessions change",
    ),
    (
        Right::Briefing,
        "briefing",
        "add to every agent's instructions, which is as strong as those agents' shell",
    ),
    (
        Right::Browser,
        "browser",
        "drive a browser, which reaches the web and this machine's network",
    ),
    (
        Right::ProjectStorage,
        "storage.project",
        "keep data that all who work in a project share",
    ),
    (
        Right::DeploymentStorage,
        "storage.deployment",
        "keep data that everyone on this server shares",
    ),
    (Right::Delete, "opencode.delete", "delete sessions for good"),
    (
        Right::RemoveWorktrees,
        "worktrees.remove",
        "remove git worktrees and branches, with any work in them",
    ),
    (
        Right::UserTriggers,
        "users.triggers",
        "have its triggers fire for users' sessions too",
    ),
    (
        Right::Publish,
        "workspaces.publish",
        "bring users' commits to new branches of your projects",
    ),
    (
        Right::Asks,
        "asks",
        "put requests to the person behind an agent that calls it",
    ),
    (
        Right::Connectors,
        "connectors",
        "call any tool of your connectors, without asking",
    ),
];

#[derive(Clone, PartialEq, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub(crate) enum Grant {
    Right(Right),
    ReadFiles(PathGlob),
    WriteFiles(PathGlob),
    /// An action's name, or `family.*`.
    Actions(String),
    Http(HostPattern),
    PublishTopics(TopicPattern),
    Subscribe(TopicPattern),
}

impl Grant {
    /// What is written before any `=`.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Right(right) => RIGHTS[*right as usize].1,
            Self::ReadFiles(_) => "files.read",
            Self::WriteFiles(_) => "files.write",
            Self::Actions(_) => "actions",
            Self::Http(_) => "http",
            Self::PublishTopics(_) => "topics.publish",
            Self::Subscribe(_) => "topics.subscribe",
        }
    }

    /// Completes "It may …".
    pub(crate) fn in_plain_words(&self) -> String {
        match self {
            Self::Right(right) => RIGHTS[*right as usize].2.to_owned(),
            Self::ReadFiles(glob) => {
                format!(
                    "read the project's files that match {glob}{}",
                    closed_files_warning(glob)
                )
            }
            Self::WriteFiles(glob) => format!(
                "write the project's files that match {glob}{}",
                closed_files_warning(glob)
            ),
            Self::Actions(name) => format!("call {name}, with an agent's rights"),
            Self::Http(_) if self.is_any_host() => {
                "send requests to the hosts that you grant it later".to_owned()
            }
            Self::Http(host) => format!("send anything that it can read to {host}"),
            Self::PublishTopics(topics) => format!("publish the events {topics}"),
            Self::Subscribe(topics) => {
                format!("hear of the events {topics}, with what they quote of sessions")
            }
        }
    }

    /// A need for any host is a request that the operator name some.
    pub(crate) fn is_any_host(&self) -> bool {
        matches!(self, Self::Http(host) if host.is_any())
    }

    /// An action's name, or `family.*`.
    pub(crate) fn action_pattern(&self) -> Option<&str> {
        match self {
            Self::Actions(pattern) => Some(pattern),
            _ => None,
        }
    }

    pub(crate) fn covers_publishing(&self, topic: &str) -> bool {
        matches!(self, Self::PublishTopics(topics) if topics.covers(topic))
    }

    pub(crate) fn covers_subscribing(&self, topic: &str) -> bool {
        matches!(self, Self::Subscribe(topics) if topics.covers(topic))
    }

    pub(crate) fn covers_action(&self, action: &str) -> bool {
        let Self::Actions(name) = self else {
            return false;
        };
        name == action
            || name
                .strip_suffix('*')
                .is_some_and(|family| action.starts_with(family))
    }
}

fn closed_files_warning(glob: &PathGlob) -> &'static str {
    if glob.names_closed_files() {
        ", WHICH MAY HOLD SECRETS OR RUN CODE"
    } else {
        ""
    }
}

impl From<Right> for Grant {
    fn from(right: Right) -> Self {
        Self::Right(right)
    }
}

impl FromStr for Grant {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split_once('=') {
            Some(("files.read", glob)) => glob.parse().map(Self::ReadFiles),
            Some(("files.write", glob)) => glob.parse().map(Self::WriteFiles),
            Some(("http", host)) => host.parse().map(Self::Http),
            Some(("topics.publish", topics)) => {
                topics.to_owned().try_into().map(Self::PublishTopics)
            }
            Some(("topics.subscribe", topics)) => topics.to_owned().try_into().map(Self::Subscribe),
            Some(("actions", name)) if is_action_pattern(name) => {
                Ok(Self::Actions(name.to_owned()))
            }
            Some(("actions", _)) => Err(format!(
                "\"{text}\" must name an action, as in actions=session.list or actions=session.*"
            )),
            _ => parse_right(text).map(Self::Right),
        }
    }
}

fn is_action_pattern(pattern: &str) -> bool {
    let Some((family, action)) = pattern.split_once('.') else {
        return false;
    };
    is_pattern_part(family) && (is_pattern_part(action) || action == "*")
}

fn is_pattern_part(part: &str) -> bool {
    !part.is_empty() && part.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
}

fn parse_right(text: &str) -> Result<Right, String> {
    for (right, name, _) in RIGHTS {
        if name == text {
            return Ok(right);
        }
    }
    let rights = listed(RIGHTS.iter().map(|entry| entry.1));
    Err(format!(
        "\"{text}\" is no grant; there are {rights}, \
         files.read=GLOB, files.write=GLOB, actions=NAME, http=HOST, topics.publish=TOPIC \
         and topics.subscribe=TOPIC"
    ))
}

impl fmt::Display for Grant {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let value: &dyn fmt::Display = match self {
            Self::Right(_) => return formatter.write_str(self.kind()),
            Self::ReadFiles(glob) | Self::WriteFiles(glob) => glob,
            Self::Actions(name) => name,
            Self::Http(host) => host,
            Self::PublishTopics(topics) | Self::Subscribe(topics) => topics,
        };
        write!(formatter, "{}={value}", self.kind())
    }
}

impl TryFrom<String> for Grant {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<Grant> for String {
    fn from(grant: Grant) -> Self {
        grant.to_string()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_grant_prints_as_it_is_written() {
        let valued = [
            "files.read=docs/**",
            "files.write=*.md",
            "actions=session.*",
            "http=example.com:8443",
            "http=*",
            "topics.publish=run.*",
            "topics.subscribe=*",
        ];
        for text in RIGHTS.iter().map(|entry| entry.1).chain(valued) {
            assert_eq!(text.parse::<Grant>().unwrap().to_string(), text);
        }
    }

    #[test]
    fn nonsense_is_refused() {
        for text in [
            "",
            "files.read",
            "files.read=",
            "files.read=../x",
            "files.read=/etc",
            "actions=*",
            "http=a b",
            "storage=1",
        ] {
            assert!(text.parse::<Grant>().is_err(), "{text}");
        }
    }

    #[test]
    fn a_family_wildcard_stops_at_its_family() {
        let grant: Grant = "actions=session.*".parse().unwrap();
        assert!(grant.covers_action("session.list"));
        assert!(!grant.covers_action("sessions.list"));
    }
}

//! Where notices go. A channel's URL and signing secret are stored sealed, and no result has them.
//!
//! The operator's channels hear of all their projects, or of one. A user's belong to the scope in
//! which they were added, as that user's tasks do.

use chamberlain_sdk::{Failure, Project, Result, call, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::format::Format;

pub(crate) const PREFIX: &str = "channel/";

/// The input that names a channel.
#[derive(Deserialize, JsonSchema)]
pub(crate) struct Target {
    /// The channel's name
    #[schemars(length(max = 40), extend("flags" = ["name", "channel"]))]
    pub(crate) name: String,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Channel {
    /// Tells it from a later one of the same name.
    pub(crate) id: String,
    pub(crate) shown: Shown,
    pub(crate) project_id: Option<String>,
    /// The authority of whoever added it, which outlasts that of a sender.
    pub(crate) owner: String,
    pub(crate) sealed_url: String,
    pub(crate) sealed_secret: Option<String>,
}

/// What people see of a channel.
#[derive(Serialize, Deserialize)]
pub(crate) struct Shown {
    pub(crate) name: String,
    pub(crate) format: Format,
    /// The URL's scheme, host and port.
    pub(crate) origin: String,
    pub(crate) on: Vec<String>,
    /// The label of the only project that it hears of.
    pub(crate) project: Option<String>,
}

pub(crate) fn scopes_project() -> Option<Project> {
    call::get_scope()?.project
}

/// The start of the keys of the channels that this call can name.
fn prefix() -> String {
    match call::get_user().and(scopes_project()) {
        Some(project) => format!("{PREFIX}{}/", project.id),
        None => PREFIX.to_owned(),
    }
}

pub(crate) fn key(name: &str) -> String {
    prefix() + name
}

pub(crate) fn all() -> Result<Vec<Channel>> {
    let items = storage::scan_all(&prefix())?;
    items
        .iter()
        .map(|item| Ok(serde_json::from_slice(&item.value)?))
        .collect()
}

/// Those that hear of the scope's project.
pub(crate) fn in_scope() -> Result<Vec<Channel>> {
    let here = scopes_project().map(|project| project.id);
    let mut channels = all()?;
    channels.retain(|channel| channel.project_id.is_none() || channel.project_id == here);
    Ok(channels)
}

pub(crate) fn find(mut channels: Vec<Channel>, name: &str) -> Result<Channel> {
    if let Some(index) = channels
        .iter()
        .position(|channel| channel.shown.name == name)
    {
        return Ok(channels.swap_remove(index));
    }
    let names: Vec<String> = channels
        .into_iter()
        .map(|channel| channel.shown.name)
        .collect();
    let fix = if names.is_empty() {
        "a person can add one with `chamberlain notify add`".to_owned()
    } else {
        format!("there are: {}", names.join(", "))
    };
    Err(Failure::not_found(format!(
        "there is no channel {name} here; {fix}"
    )))
}

impl Channel {
    pub(crate) fn hears(&self, topic: &str) -> bool {
        self.shown
            .on
            .iter()
            .any(|pattern| match pattern.strip_suffix('*') {
                Some(start) => topic.starts_with(start),
                None => pattern == topic,
            })
    }
}

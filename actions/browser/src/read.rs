//! The actions that read the page: snapshot and inspect.

use chamberlain_sdk::Result;
use chamberlain_sdk::browser::{self, ErrorSource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::page::{self, Position};

const MAX_ERRORS: usize = 20;

/// An element as the script describes it. Nothing here looks inside.
type Element = Map<String, Value>;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Part {
    /// CSS selector
    selector: Option<String>,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Snapshot {
    #[serde(flatten)]
    position: Position,
    text: String,
    elements: Vec<Element>,
    #[serde(skip_deserializing)]
    errors: Vec<PageError>,
    truncated: bool,
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    hint: Option<&'static str>,
}

#[derive(Serialize)]
struct PageError {
    source: &'static str,
    message: String,
}

pub(crate) fn snapshot(input: Part) -> Result<Snapshot> {
    let mut snapshot: Snapshot = page::run("snapshot", json!(input))?;
    let errors = browser::errors()?;
    let older = errors.len().saturating_sub(MAX_ERRORS);
    for browser::PageError { source, message } in errors.into_iter().skip(older) {
        let source = if source == ErrorSource::Network {
            "network"
        } else {
            "console"
        };
        snapshot.errors.push(PageError { source, message });
    }
    snapshot.truncated |= older > 0;
    snapshot.hint = snapshot
        .truncated
        .then_some("This snapshot was cut. Give a selector to read one part of the page.");
    Ok(snapshot)
}

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct One {
    /// CSS selector
    selector: String,
}

pub(crate) fn inspect(input: One) -> Result<Element> {
    page::run("inspect", json!(input))
}

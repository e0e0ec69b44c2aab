//! The actions that read the page: snapshot and inspect.

use chamberlain_sdk::Result;
use chamberlain_sdk::browser::{self, ErrorSource};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::frames::Document;
use crate::page::{Position, position, retry_until_ready};

const MAX_ERRORS: usize = 20;
/// Past either, further frames are only named.
const MAX_TEXT_BYTES: usize = 24_000;
const MAX_ELEMENTS: usize = 200;

/// An element as the script describes it.
type Element = Map<String, Value>;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Part {
    /// CSS selector
    #[schemars(extend("help" = "Only this part, as a CSS selector. Default: the whole page"))]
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

impl Snapshot {
    fn add_frame(&mut self, frame: &Document) {
        self.text += &format!("\n\n[In the frame {}body]\n", frame.prefix());
        if self.text.len() > MAX_TEXT_BYTES || self.elements.len() > MAX_ELEMENTS {
            self.truncated = true;
            return;
        }
        // It may be loading, or have gone.
        let Ok(inner) = read(frame, &json!({})) else {
            return;
        };
        self.text += &inner.text;
        self.elements.extend(inner.elements);
        self.truncated |= inner.truncated;
    }
}

fn read(document: &Document, part: &Value) -> Result<Snapshot> {
    let mut snapshot: Snapshot = document.run("snapshot", part)?;
    for element in &mut snapshot.elements {
        complete_selector(element, document);
    }
    Ok(snapshot)
}

/// So that it leads to the element from the page.
fn complete_selector(element: &mut Element, document: &Document) {
    if let Some(Value::String(selector)) = element.get_mut("selector") {
        selector.insert_str(0, &document.prefix());
    }
}

pub(crate) fn snapshot(input: Part) -> Result<Snapshot> {
    let (document, part, mut snapshot) = retry_until_ready(|| {
        let (document, part) = Document::of(&json!(input))?;
        let snapshot = read(&document, &part)?;
        Ok((document, part, snapshot))
    })?;
    if !document.is_page() {
        snapshot.position = position()?;
    }
    for frame in document.frames(part["selector"].as_str()) {
        snapshot.add_frame(&frame);
    }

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
    #[schemars(extend("help" = "The element, as a CSS selector"))]
    selector: String,
}

pub(crate) fn inspect(input: One) -> Result<Element> {
    retry_until_ready(|| {
        let (document, arguments) = Document::of(&json!(input))?;
        let mut element = document.run("inspect", &arguments)?;
        complete_selector(&mut element, &document);
        Ok(element)
    })
}

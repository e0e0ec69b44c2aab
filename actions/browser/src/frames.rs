//! Reaches into a page's frames, whichever site they are from. The selector `#pay |> input` names
//! the input in the frame `#pay`.

use chamberlain_sdk::{Code, Result, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::page::{self, retry_until_ready};

const INTO_FRAME: &str = " |> ";
/// How many frames a search through a page looks into. Advertisements bring dozens.
const MAX_SEARCHED: usize = 12;
/// Another site's frame hears of a scroll, and takes clicks at its new place, a moment later.
const SCROLL_MS: u32 = 100;

#[derive(Serialize, Deserialize, Clone, Copy)]
pub(crate) struct Point {
    pub(crate) x: f64,
    pub(crate) y: f64,
}

/// The way from the page into one of its documents. The page's own has no steps.
#[derive(Clone, Default)]
pub(crate) struct Document(Vec<Step>);

#[derive(Clone)]
struct Step {
    selector: String,
    frame: String,
}

impl Document {
    /// The document that the arguments' `selector` leads into, and the arguments as they are there.
    pub(crate) fn of(arguments: &Value) -> Result<(Self, Value)> {
        let mut document = Self::default();
        let mut arguments = arguments.clone();
        let selector = arguments["selector"]
            .as_str()
            .unwrap_or_default()
            .to_owned();
        if let Some((frames, inner)) = selector.rsplit_once(INTO_FRAME) {
            for frame in frames.split(INTO_FRAME) {
                document = document.enter(frame)?;
            }
            arguments["selector"] = inner.into();
        }
        Ok((document, arguments))
    }

    fn frame(&self) -> Option<&str> {
        self.0.last().map(|step| step.frame.as_str())
    }

    fn enter(&self, selector: &str) -> Result<Self> {
        let frame = page::find_frame(self.frame(), selector)?;
        let mut inner = self.clone();
        inner.0.push(Step {
            selector: selector.to_owned(),
            frame,
        });
        Ok(inner)
    }

    /// What goes before a selector of this document.
    pub(crate) fn prefix(&self) -> String {
        self.0
            .iter()
            .flat_map(|step| [&step.selector, INTO_FRAME])
            .collect()
    }

    pub(crate) fn is_page(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn run<T: DeserializeOwned>(&self, step: &str, arguments: &Value) -> Result<T> {
        page::run_once(self.frame(), step, arguments)
    }

    /// The visible frames within the part that `selector` names, and theirs. One that goes away
    /// meanwhile is left out.
    pub(crate) fn frames(&self, selector: Option<&str>) -> Vec<Self> {
        let mut found = self.own_frames(selector);
        let mut next = 0;
        while found.len() < MAX_SEARCHED
            && let Some(document) = found.get(next)
        {
            found.extend(document.own_frames(None));
            next += 1;
        }
        found.truncate(MAX_SEARCHED);
        found
    }

    fn own_frames(&self, selector: Option<&str>) -> Vec<Self> {
        let selectors: Vec<String> = self
            .run("frames", &json!({"selector": selector}))
            .unwrap_or_default();
        selectors
            .iter()
            .take(MAX_SEARCHED)
            .flat_map(|selector| self.enter(selector))
            .collect()
    }

    /// Where a point of this document is in the page's viewport. It fails if that is covered.
    pub(crate) fn in_page(&self, mut point: Point) -> Result<Point> {
        if !self.is_page() {
            call::sleep(SCROLL_MS);
        }
        for (depth, step) in self.0.iter().enumerate().rev() {
            let parent = Self(self.0[..depth].to_vec());
            point = parent.run(
                "throughFrame",
                &json!({"selector": step.selector, "point": point}),
            )?;
        }
        Ok(point)
    }
}

/// Runs a step in the document that its selector leads into, once its element is ready.
pub(crate) fn run<T: DeserializeOwned>(step: &str, arguments: Value) -> Result<T> {
    retry_until_ready(|| {
        let (document, arguments) = Document::of(&arguments)?;
        document.run(step, &arguments)
    })
}

/// Runs a step once where its selector leads. With a text in place of one, it runs in the page and
/// then in each frame, until one has that text.
pub(crate) fn search<T: DeserializeOwned>(step: &str, arguments: &Value) -> Result<(Document, T)> {
    let (document, arguments) = Document::of(arguments)?;
    let absent = match document.run(step, &arguments) {
        Err(failure) if failure.code == Code::NotFound && arguments["text"].is_string() => failure,
        outcome => return Ok((document, outcome?)),
    };
    let mut frames = document.frames(None).into_iter();
    frames
        .find_map(|frame| frame.run(step, &arguments).ok().map(|found| (frame, found)))
        .ok_or(absent)
}

//! Runs the steps in `script/page.js`. Selectors and values reach them as data.

use chamberlain_sdk::{Code, Failure, Reason, Result, browser, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Each after those that it imports.
const MODULES: [&str; 11] = [
    include_str!("script/tree.js"),
    include_str!("script/layout.js"),
    include_str!("script/panels.js"),
    include_str!("script/text.js"),
    include_str!("script/controls.js"),
    include_str!("script/selectors.js"),
    include_str!("script/aim.js"),
    include_str!("script/windows.js"),
    include_str!("script/frames.js"),
    include_str!("script/fields.js"),
    include_str!("script/page.js"),
];

/// How long an element has to appear.
const ELEMENT_TIMEOUT_MS: u64 = 3000;
pub(crate) const POLL_MS: u32 = 100;

/// Where the page is. Most actions return it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Position {
    pub(crate) url: String,
    pub(crate) title: String,
    pub(crate) viewport: Size,
}

#[derive(Serialize, Deserialize, Clone, Copy)]
pub(crate) struct Size {
    pub(crate) width: u32,
    pub(crate) height: u32,
}

#[derive(Deserialize)]
#[serde(rename_all = "lowercase")]
enum Reply<T> {
    Done(T),
    /// No such element is there yet.
    Absent(String),
    /// It is there, and hidden, disabled or covered.
    Unready(String),
    Invalid(String),
}

/// The modules as one function, since a page can import nothing.
fn script() -> String {
    let mut function = "(...given) => {\n".to_owned();
    for line in MODULES.iter().flat_map(|module| module.lines()) {
        if !line.starts_with("import ") {
            function.extend([line.strip_prefix("export ").unwrap_or(line), "\n"]);
        }
    }
    function + "return perform(...given); }"
}

/// Whether the step needs names from the accessibility tree, or a way into closed shadow roots.
fn needs_controls(step: &str, arguments: &Value) -> bool {
    let selector = arguments["selector"].as_str().unwrap_or_default();
    ["snapshot", "inspect"].contains(&step)
        || step == "aim" && arguments["text"].is_string()
        || selector.contains(" >>> ")
}

/// Runs a step once, in that frame or else in the page. What is absent is `not-found`, and what is
/// not ready is a `conflict`.
pub(crate) fn run_once<T: DeserializeOwned>(
    frame: Option<&str>,
    step: &str,
    arguments: &Value,
) -> Result<T> {
    let function = script();
    let request = json!({"step": step, "arguments": arguments}).to_string();
    let reply = match (frame, needs_controls(step, arguments)) {
        (Some(frame), with_controls) => {
            browser::evaluate_in_frame(frame, &function, &request, with_controls)
        }
        (None, true) => browser::evaluate_with_controls(&function, &request),
        (None, false) => browser::evaluate(&function, &request),
    };
    match serde_json::from_str(&reply?)? {
        Reply::Done(result) => Ok(result),
        Reply::Invalid(problem) => Err(Failure::invalid(problem)),
        Reply::Absent(problem) => Err(Failure::not_found(format!(
            "{problem}; browser.snapshot lists what is there"
        ))),
        Reply::Unready(problem) => {
            Err(Failure::new(Code::Conflict, problem).with_reason(Reason::InProgress))
        }
    }
}

/// The id of the frame in the element that the selector names.
pub(crate) fn find_frame(parent: Option<&str>, selector: &str) -> Result<String> {
    let arguments = json!({"selector": selector});
    // It says what is wrong with the selector, which finding cannot.
    run_once::<bool>(parent, "checkFrame", &arguments)?;
    let request = json!({"step": "frameElement", "arguments": arguments});
    browser::find_frame(parent, &script(), &request.to_string())
}

/// Whether a later try may succeed. Whatever a step did has gone with its document.
pub(crate) fn is_transient(failure: &Failure) -> bool {
    failure.code == Code::NotFound
        || matches!(
            failure.reason(),
            Some(Reason::InProgress | Reason::PageChanged)
        )
}

/// Tries again and again while an element or its page is not ready.
pub(crate) fn retry_until_ready<T>(attempt: impl Fn() -> Result<T>) -> Result<T> {
    let deadline = call::now() + ELEMENT_TIMEOUT_MS;
    loop {
        let is_last_try = call::now() >= deadline;
        match attempt() {
            Err(failure) if is_transient(&failure) && !is_last_try => call::sleep(POLL_MS),
            outcome => return outcome,
        }
    }
}

pub(crate) fn position() -> Result<Position> {
    retry_until_ready(|| run_once(None, "position", &json!({})))
}

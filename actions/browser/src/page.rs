//! Runs the steps in `script/page.js`. Selectors and values reach them as data.

use chamberlain_sdk::{Code, Failure, Reason, Result, browser, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// Each after those that it imports.
const MODULES: [&str; 9] = [
    include_str!("script/tree.js"),
    include_str!("script/layout.js"),
    include_str!("script/panels.js"),
    include_str!("script/text.js"),
    include_str!("script/controls.js"),
    include_str!("script/selectors.js"),
    include_str!("script/aim.js"),
    include_str!("script/windows.js"),
    include_str!("script/page.js"),
];

/// How long an element has to appear.
const ELEMENT_TIMEOUT_MS: u64 = 3000;
const POLL_MS: u32 = 100;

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
        || arguments["text"].is_string()
        || selector.contains(" >>> ")
}

/// Runs a step of the script, again and again while its element or its page is not ready.
pub(crate) fn run<T: DeserializeOwned>(step: &str, arguments: Value) -> Result<T> {
    let function = script();
    let evaluate = if needs_controls(step, &arguments) {
        browser::evaluate_with_controls
    } else {
        browser::evaluate
    };
    let request = json!({"step": step, "arguments": arguments}).to_string();
    let deadline = call::now() + ELEMENT_TIMEOUT_MS;
    loop {
        let is_last_try = call::now() >= deadline;
        let reply = match evaluate(&function, &request) {
            // Whatever the step did has gone with that document.
            Err(failure) if failure.reason() == Some(Reason::PageChanged) && !is_last_try => {
                continue;
            }
            reply => reply?,
        };
        let failure = match serde_json::from_str(&reply)? {
            Reply::Done(result) => return Ok(result),
            Reply::Invalid(problem) => return Err(Failure::invalid(problem)),
            Reply::Absent(problem) => {
                Failure::not_found(format!("{problem}; browser.snapshot lists what is there"))
            }
            Reply::Unready(problem) => Failure::new(Code::Conflict, problem),
        };
        if call::now() >= deadline {
            return Err(failure);
        }
        call::sleep(POLL_MS);
    }
}

pub(crate) fn position() -> Result<Position> {
    run("position", json!({}))
}

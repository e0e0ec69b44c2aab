//! Runs the scripts in `page.js`. Selectors and values reach them as data.

use chamberlain_sdk::{Code, Failure, Result, browser, call};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const SCRIPT: &str = include_str!("page.js");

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

/// Runs a step of the script, again and again while its element is not ready.
pub(crate) fn run<T: DeserializeOwned>(step: &str, arguments: Value) -> Result<T> {
    let function = format!(
        "(request) => {{ {} }}",
        SCRIPT.replace("export default perform;", "return perform(request);")
    );
    let request = json!({"step": step, "arguments": arguments}).to_string();
    let deadline = call::now() + ELEMENT_TIMEOUT_MS;
    loop {
        let failure = match serde_json::from_str(&browser::evaluate(&function, &request)?)? {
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

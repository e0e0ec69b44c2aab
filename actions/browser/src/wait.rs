//! `browser.wait`: until a text or an element shows, in the page or in one of its frames.

use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::frames;
use crate::page::{POLL_MS, Position, is_transient, position};

const DEFAULT_SECONDS: u32 = 10;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Input {
    /// CSS selector
    #[schemars(extend("help" = "Wait for this element, given as a CSS selector"))]
    selector: Option<String>,
    #[schemars(extend("help" = "Wait for this text, in any letter case"))]
    text: Option<String>,
    /// Seconds, default 10
    #[schemars(range(min = 1, max = 100))]
    #[schemars(extend("help" = "Give up after this many seconds. Default 10"))]
    timeout: Option<u32>,
}

pub(crate) fn wait(input: Input) -> Result<Position> {
    let ((Some(wanted), None) | (None, Some(wanted))) = (&input.selector, &input.text) else {
        return Err(Failure::invalid("give either selector or text"));
    };
    let seconds = input.timeout.unwrap_or(DEFAULT_SECONDS);
    let deadline = call::now() + u64::from(seconds) * 1000;
    while call::now() < deadline {
        match frames::search::<bool>("shows", &json!(input)) {
            Ok(_) => return position(),
            Err(failure) if is_transient(&failure) => call::sleep(POLL_MS),
            Err(failure) => return Err(failure),
        }
    }
    Err(Failure::new(
        Code::Timeout,
        format!("{wanted} did not show within {seconds} s; browser.snapshot shows what does"),
    ))
}

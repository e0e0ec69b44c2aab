//! `browser.select` and `browser.upload`: the fields that take no typing.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chamberlain_sdk::{Code, Failure, Result, call, files};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::frames;
use crate::page::{Position, position};

/// They reach the page in one message.
const MAX_UPLOAD_BYTES: u64 = 10 << 20;

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Select {
    /// CSS selector
    #[schemars(extend("help" = "The select, as a CSS selector"))]
    selector: String,
    /// Labels or values
    #[schemars(extend("flags" = ["value"], "help" = "An option's label or value. Repeatable"))]
    values: Vec<String>,
}

pub(crate) fn select(input: Select) -> Result<Position> {
    frames::run::<()>("select", json!(input))?;
    position()
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Upload {
    /// CSS selector
    #[schemars(extend("help" = "The file input or its label, as a CSS selector"))]
    selector: String,
    /// Files of the project
    #[schemars(extend("flags" = ["path"], "help" = "A file, from the project's top. Repeatable"))]
    paths: Vec<String>,
}

pub(crate) fn upload(input: Upload) -> Result<Position> {
    let root = call::scope()?.root + "/";
    let mut bytes = 0;
    let mut uploads = Vec::new();
    for path in &input.paths {
        let path = path.strip_prefix(&root).unwrap_or(path);
        bytes += files::stat(path)?.size;
        if bytes > MAX_UPLOAD_BYTES {
            return Err(Failure::new(
                Code::TooLarge,
                "an upload has at most 10 MiB in all",
            ));
        }
        uploads.push(json!({
            "name": path.rsplit('/').next(),
            "type": mime_guess::from_path(path).first_raw().unwrap_or_default(),
            "base64": STANDARD.encode(files::read(path)?),
        }));
    }
    frames::run::<()>(
        "upload",
        json!({"selector": input.selector, "files": uploads}),
    )?;
    position()
}

//! `connector.call`. A tool runs unasked only if the operator has named it, as it is defined now.
//! Any other runs only once a person has allowed exactly that call.

use chamberlain_sdk::asks::{self, Receipt, Subject};
use chamberlain_sdk::connectors::{self, Tool, Trust};
use chamberlain_sdk::{Attachment, Code, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::take_attachments;

const DEFAULT_TIMEOUT_SECONDS: u32 = 60;
const MAX_TIMEOUT_SECONDS: u32 = 3600;
const ASK_SECONDS: u32 = 1800;
pub(crate) const MAX_SECONDS: u32 = ASK_SECONDS + MAX_TIMEOUT_SECONDS + 60;

const MAX_ERROR_BYTES: usize = 4000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    #[schemars(extend("help" = "The connector's name, from `connector list`"))]
    connector: String,
    #[schemars(extend("help" = "The tool's name, from `connector list`"))]
    tool: String,
    #[serde(default)]
    #[schemars(extend("help" = "What the tool is given"))]
    arguments: Map<String, Value>,
    /// Seconds that the tool may take. Default 60
    #[schemars(range(min = 1, max = MAX_TIMEOUT_SECONDS), extend("unlisted" = true))]
    timeout: Option<u32>,
}

/// MCP's `CallToolResult`.
#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Called {
    #[serde(default)]
    content: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    structured_content: Option<Value>,
    #[serde(skip_serializing)]
    is_error: Option<bool>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment>,
}

pub(crate) fn call(input: Input) -> Result<Called> {
    let connector = &input.connector;
    let tool = connectors::get_tool(connector, &input.tool)?;
    let arguments = serde_json::to_string(&input.arguments)?;
    if tool.trust != Trust::ReadOnly {
        get_permission(connector, &tool, &arguments)?;
    }
    let timeout_ms = input.timeout.unwrap_or(DEFAULT_TIMEOUT_SECONDS) * 1000;
    let answer =
        connectors::call_tool(connector, &tool.name, &tool.digest, &arguments, timeout_ms)?;

    let mut called: Called = serde_json::from_str(&answer)?;
    if called.is_error == Some(true) {
        let texts: Vec<&str> = called
            .content
            .iter()
            .filter_map(|block| block["text"].as_str())
            .collect();
        let text = texts.join("\n");
        let text = &text[..text.floor_char_boundary(MAX_ERROR_BYTES)];
        return Err(
            Failure::failed(format!("{} has failed: {text}", tool.name)).with("isError", true)
        );
    }
    called.attachments = take_attachments(&mut called.content);
    Ok(called)
}

fn get_permission(connector: &str, tool: &Tool, arguments: &str) -> Result<()> {
    let name = &tool.name;
    let why = match tool.trust {
        Trust::Changed => "has changed since the operator approved it",
        Trust::ReadOnly | Trust::None => "is not named as read-only",
    };
    let summary = format!("call {name} of {connector}, which {why}");
    let subject = Subject::Permission(format!("{connector} {name} {arguments}"));
    let (code, cause) = match asks::ask(&summary, &subject, ASK_SECONDS * 1000)? {
        Receipt::Allowed => return Ok(()),
        Receipt::Refused(message) | Receipt::Answered(message) => (Code::Denied, message),
        Receipt::Expired => (Code::Timeout, "nobody has allowed it in time".to_owned()),
        Receipt::Unattended => (
            Code::Denied,
            format!(
                "it {why}, and nobody is there to allow it; see `chamberlain connector approve`"
            ),
        ),
    };
    Err(Failure::new(
        code,
        format!("{name} was not called: {cause}"),
    ))
}

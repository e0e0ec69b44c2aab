//! `connector.resources` and `connector.read`.

use chamberlain_sdk::{Attachment, Result, connectors};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::content::take_attachments;

/// Less than the call's own minute, so that the error names the connector.
const TIMEOUT_MS: u32 = 50_000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct List {
    /// The connector's name, from connector.list
    connector: String,
    /// The nextCursor of an earlier page
    #[schemars(extend("verbatim" = true))]
    cursor: Option<String>,
}

#[derive(Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Page {
    resources: Vec<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(crate) fn list(input: List) -> Result<Page> {
    let page = connectors::list_resources(&input.connector, input.cursor.as_deref(), TIMEOUT_MS)?;
    Ok(serde_json::from_str(&page)?)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Read {
    /// The connector's name, from connector.list
    connector: String,
    /// The resource's URI, from connector.resources
    uri: String,
}

#[derive(Deserialize, Serialize)]
pub(crate) struct Contents {
    contents: Vec<Value>,
    #[serde(skip_deserializing, skip_serializing_if = "Vec::is_empty")]
    attachments: Vec<Attachment>,
}

pub(crate) fn read(input: Read) -> Result<Contents> {
    let answer = connectors::read_resource(&input.connector, &input.uri, TIMEOUT_MS)?;
    let mut read: Contents = serde_json::from_str(&answer)?;
    read.attachments = take_attachments(&mut read.contents);
    Ok(read)
}

//! Writes a result that needs no conversion as rmcp would, without parsing it into a tree first.

use axum::http::{HeaderValue, header};
use axum::response::{IntoResponse, Response};
use rmcp::model::{JsonRpcVersion2_0, RequestId, ResultType};
use serde::Serialize;
use serde_json::value::RawValue;

use crate::server::EVENT_STREAM;

/// Enough for the message around the result.
const FRAME_BYTES: usize = 256;

#[derive(Serialize)]
struct Message<'a> {
    jsonrpc: JsonRpcVersion2_0,
    id: &'a RequestId,
    result: ToolResult<'a>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct ToolResult<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    result_type: Option<ResultType>,
    content: [Content<'a>; 1],
    structured_content: &'a RawValue,
    is_error: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "camelCase")]
enum Content<'a> {
    Text { text: &'a str },
}

/// A stream of one event. None if the JSON must be written anew.
pub(super) fn respond(
    id: &RequestId,
    result_type: Option<ResultType>,
    json: &str,
) -> Option<Response> {
    let event = event(id, result_type, json)?;
    let headers = [
        (header::CONTENT_TYPE, HeaderValue::from_static(EVENT_STREAM)),
        (header::CACHE_CONTROL, HeaderValue::from_static("no-cache")),
    ];
    Some((headers, event).into_response())
}

fn event(id: &RequestId, result_type: Option<ResultType>, json: &str) -> Option<Vec<u8>> {
    // A line break would end the event's data, and a model reads letters better than their codes.
    if json.contains('\n') || json.contains('\r') || json.contains("\\u") {
        return None;
    }
    let message = Message {
        jsonrpc: JsonRpcVersion2_0,
        id,
        result: ToolResult {
            result_type,
            content: [Content::Text { text: json }],
            structured_content: serde_json::from_str(json).ok()?,
            is_error: false,
        },
    };
    let mut event = Vec::with_capacity(3 * json.len() + FRAME_BYTES);
    event.extend_from_slice(b"data: ");
    serde_json::to_writer(&mut event, &message).ok()?;
    event.extend_from_slice(b"\n\n");
    Some(event)
}

#[cfg(test)]
mod tests {
    use rmcp::model::{CallToolResult, ServerJsonRpcMessage, ServerResult};
    use serde_json::json;

    use super::*;

    #[test]
    fn it_writes_the_bytes_that_rmcp_would() {
        let id = RequestId::String("a\n\"b".into());
        let value = json!({"text": "Grüße\n\"quoted\"", "list": [1, null]});
        let written = event(&id, Some(ResultType::COMPLETE), &value.to_string()).unwrap();

        let result = ServerResult::CallToolResult(CallToolResult::structured(value));
        let message = serde_json::to_string(&ServerJsonRpcMessage::response(result, id)).unwrap();
        assert_eq!(written, format!("data: {message}\n\n").as_bytes());
    }

    #[test]
    fn line_breaks_and_coded_letters_are_left_to_rmcp() {
        for json in ["{\n}", "{\r}", r#"{"text": "Gr\u00fc\u00dfe"}"#] {
            assert_eq!(event(&RequestId::Number(1), None, json), None);
        }
    }
}

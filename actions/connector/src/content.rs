//! Turns MCP's binary content into attachments, so that no caller is given base64 as text.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chamberlain_sdk::Attachment;
use serde_json::Value;

/// The most that the host takes.
const MAX_ATTACHMENTS: usize = 16;

/// The types that callers can show, with their files' endings. Any other is a plain file.
const KNOWN_TYPES: [(&str, &str); 7] = [
    ("application/pdf", "pdf"),
    ("audio/mpeg", "mp3"),
    ("audio/wav", "wav"),
    ("image/gif", "gif"),
    ("image/jpeg", "jpg"),
    ("image/png", "png"),
    ("image/webp", "webp"),
];
const OTHER_TYPE: (&str, &str) = ("application/octet-stream", "bin");

/// Each block that gives up its data names its attachment.
pub(crate) fn take_attachments(blocks: &mut [Value]) -> Vec<Attachment> {
    let numbered = blocks.iter_mut().zip(1..);
    numbered
        .filter_map(|(block, number)| take_from(block, number))
        .take(MAX_ATTACHMENTS)
        .collect()
}

fn take_from(block: &mut Value, number: usize) -> Option<Attachment> {
    if let Some(embedded) = block.get_mut("resource") {
        return take_from(embedded, number);
    }
    let block = block.as_object_mut()?;
    let member = ["data", "blob"]
        .into_iter()
        .find(|name| block.contains_key(*name))?;
    let bytes = STANDARD.decode(block[member].as_str()?).ok()?;
    let named = block.get("mimeType").and_then(Value::as_str);
    let known = KNOWN_TYPES
        .into_iter()
        .find(|(known, _)| Some(*known) == named);
    let (media_type, ending) = known.unwrap_or(OTHER_TYPE);

    let name = format!("content-{number}.{ending}");
    block.shift_remove(member);
    block.insert("attachment".to_owned(), name.as_str().into());
    Some(Attachment::new(name, media_type, &bytes))
}

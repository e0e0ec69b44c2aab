//! Images and files in a result.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

/// An image or a file. It goes into the result's list `attachments`, of an action that
/// [`attaches`](crate::Action::attaches).
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Attachment {
    name: String,
    media_type: String,
    data: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    path: Option<String>,
}

impl Attachment {
    /// `name` is a plain file name, and `media_type` one such as `image/png`.
    pub fn new(name: impl Into<String>, media_type: impl Into<String>, bytes: &[u8]) -> Self {
        Self {
            name: name.into(),
            media_type: media_type.into(),
            data: STANDARD.encode(bytes),
            path: None,
        }
    }

    /// It is also in the project, at this path, so callers that cannot show it get only that.
    pub fn saved_at(self, path: impl Into<String>) -> Self {
        Self {
            path: Some(path.into()),
            ..self
        }
    }
}

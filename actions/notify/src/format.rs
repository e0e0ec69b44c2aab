//! Turns a notice into the request that a channel's service takes. Its text stays text in each.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use chamberlain_sdk::{Failure, Result, call};
use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};
use sha2::Sha256;

/// Slack refuses a block of more than 3,000 characters, and ntfy turns 4 KiB into a file.
pub(crate) const MAX_TEXT_BYTES: usize = 3000;
const SECRET_PREFIX: &str = "whsec_";

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    #[default]
    Json,
    Slack,
    Ntfy,
}

#[derive(Serialize, Deserialize, Clone)]
pub(crate) struct Notice {
    /// It is the same at each attempt, so that a receiver can drop a repeat.
    pub(crate) id: String,
    pub(crate) topic: String,
    pub(crate) at: u64,
    /// The project's label.
    pub(crate) project: Option<String>,
    pub(crate) text: String,
    /// The event's own members.
    pub(crate) data: Map<String, Value>,
}

pub(crate) struct Message {
    pub(crate) headers: Vec<(&'static str, String)>,
    pub(crate) body: String,
}

impl Format {
    pub(crate) fn message(self, notice: &Notice) -> Result<Message> {
        let (content_type, body) = match self {
            Self::Json => ("application/json", webhook_body(notice)?.to_string()),
            Self::Slack => ("application/json", slack_body(notice).to_string()),
            Self::Ntfy => ("text/plain; charset=utf-8", cut(&line(notice)).to_owned()),
        };
        let mut headers = vec![("content-type", content_type.to_owned())];
        if self == Self::Ntfy {
            headers.push(("title", format!("Chamberlain: {}", notice.topic)));
        }
        Ok(Message { headers, body })
    }
}

fn line(notice: &Notice) -> String {
    match &notice.project {
        Some(project) => format!("[{project}] {}", notice.text),
        None => notice.text.clone(),
    }
}

fn cut(text: &str) -> &str {
    &text[..text.floor_char_boundary(MAX_TEXT_BYTES)]
}

/// In the shape that Standard Webhooks recommends.
fn webhook_body(notice: &Notice) -> Result<Value> {
    let time = jiff::Timestamp::from_millisecond(notice.at as i64)
        .map_err(|error| Failure::failed(format!("the notice's time is not valid: {error}")))?;
    Ok(json!({
        "type": notice.topic,
        "timestamp": time.to_string(),
        "project": notice.project,
        "text": notice.text,
        "data": notice.data,
    }))
}

/// Slack reads `<…>` as a mention or a link. It shows the block, and notifies with `text`.
fn slack_body(notice: &Notice) -> Value {
    let escaped = line(notice)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;");
    let text = cut(&escaped);
    json!({
        "text": text,
        "blocks": [{"type": "section", "text": {"type": "plain_text", "text": text, "emoji": false}}],
        "mrkdwn": false,
        "link_names": false,
        "unfurl_links": false,
        "unfurl_media": false,
    })
}

pub(crate) fn new_secret() -> String {
    let key: Vec<u8> = (0..4).flat_map(|_| call::random().to_le_bytes()).collect();
    format!("{SECRET_PREFIX}{}", STANDARD.encode(key))
}

impl Message {
    /// As Standard Webhooks does.
    pub(crate) fn sign(&mut self, id: &str, seconds: u64, secret: &str) -> Result<()> {
        let key = STANDARD
            .decode(secret.trim_start_matches(SECRET_PREFIX))
            .ok();
        let mut mac = key
            .and_then(|key| Hmac::<Sha256>::new_from_slice(&key).ok())
            .ok_or_else(|| {
                Failure::failed("the channel's secret is damaged; add the channel again")
            })?;
        mac.update(format!("{id}.{seconds}.{}", self.body).as_bytes());
        let signature = STANDARD.encode(mac.finalize().into_bytes());
        self.headers.extend([
            ("webhook-id", id.to_owned()),
            ("webhook-timestamp", seconds.to_string()),
            ("webhook-signature", format!("v1,{signature}")),
        ]);
        Ok(())
    }
}

//! An inbound hook, and requests to it as a forge signs them.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use ring::hmac;
use serde_json::Value;

use crate::{Printed, Server, eventually, text};

pub struct Hook {
    pub name: String,
    pub secret: String,
}

fn sign(key: &[u8], message: &str) -> hmac::Tag {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, key), message.as_bytes())
}

/// The header `webhook-signature` of Standard Webhooks.
pub fn standard_signature(secret: &str, id: &str, seconds: &str, body: &str) -> String {
    let key = STANDARD
        .decode(secret.trim_start_matches("whsec_"))
        .unwrap();
    let tag = sign(&key, &format!("{id}.{seconds}.{body}"));
    format!("v1,{}", STANDARD.encode(tag))
}

impl Server {
    /// `words` are the hook's name and its flags.
    pub fn try_hook(&self, words: &str, input: &Value) -> Printed {
        let words = format!("hook add {words} --json --input -");
        self.cli_with_input(&words, &input.to_string())
    }

    pub fn add_hook(&self, words: &str, input: &Value) -> Hook {
        let added = self.try_hook(words, input).json();
        Hook {
            name: text(&added["name"]).to_owned(),
            secret: text(&added["secret"]).to_owned(),
        }
    }
}

impl Hook {
    pub fn github_signature(&self, body: &str) -> String {
        format!("sha256={}", hex::encode(sign(self.secret.as_bytes(), body)))
    }

    pub fn post(&self, server: &Server, headers: &[(&str, &str)], body: &str) -> (u16, Value) {
        server.http(
            "POST",
            &format!("/hooks/{}", self.name),
            headers,
            body.as_bytes(),
        )
    }

    /// As GitHub sends a `pull_request` event.
    pub fn deliver(&self, server: &Server, id: &str, body: impl ToString) -> (u16, Value) {
        let body = body.to_string();
        let headers = [
            ("x-github-event", "pull_request"),
            ("x-github-delivery", id),
            ("x-hub-signature-256", &self.github_signature(&body)),
        ];
        self.post(server, &headers, &body)
    }

    /// The newest first.
    pub fn deliveries(&self, server: &Server) -> Value {
        server
            .cli(&format!("hook deliveries {} --json", self.name))
            .json()["deliveries"]
            .clone()
    }

    /// Waits until the newest delivery is in that state.
    #[track_caller]
    pub fn newest_when(&self, server: &Server, state: &str) -> Value {
        eventually(|| {
            Some(self.deliveries(server)[0].clone()).filter(|newest| newest["state"] == state)
        })
    }
}

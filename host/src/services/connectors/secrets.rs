//! What a connector was given in confidence. A server may echo it, so every answer is searched.

use serde_json::Value;

use crate::base::secret::Secret;
use crate::services::opencode::scrub;

/// A shorter value, such as `true`, is no secret, and is found in much innocent text.
const MIN_BYTES: usize = 8;
const MASK: &str = "[secret]";

#[derive(Default, Clone)]
pub(super) struct Secrets(Vec<Secret>);

impl FromIterator<Secret> for Secrets {
    fn from_iter<I: IntoIterator<Item = Secret>>(secrets: I) -> Self {
        let secrets = secrets.into_iter();
        Self(
            secrets
                .filter(|secret| secret.expose().len() >= MIN_BYTES)
                .collect(),
        )
    }
}

impl Secrets {
    pub(super) fn remove_from(&self, value: &mut Value) {
        if self.0.is_empty() {
            return;
        }
        match value {
            Value::String(text) => *text = self.masked(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.remove_from(item)),
            Value::Object(members) => members
                .values_mut()
                .for_each(|member| self.remove_from(member)),
            _ => {}
        }
    }

    pub(super) fn masked(&self, text: &str) -> String {
        let secrets = self.0.iter();
        secrets.fold(text.to_owned(), |text, secret| {
            text.replace(secret.expose(), MASK)
        })
    }

    /// One short line of an error, which also has no URL.
    pub(super) fn scrubbed(&self, error: &str) -> String {
        let known: Vec<&str> = self.0.iter().map(Secret::expose).collect();
        scrub(error, &known)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_masked_at_any_depth_and_the_json_stays_whole() {
        let secrets: Secrets = ["12345678", "on"].map(Secret::new).into_iter().collect();
        let mut answer = json!({"a": [{"b": "is 12345678, on"}], "port": 12345678});
        secrets.remove_from(&mut answer);
        let masked = json!({"a": [{"b": "is [secret], on"}], "port": 12345678});
        assert_eq!(answer, masked);
    }
}

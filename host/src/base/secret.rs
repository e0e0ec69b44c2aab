//! Credentials: made at random, compared in constant time, and never printed by accident.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use sha2::{Digest, Sha256};
use subtle::ConstantTimeEq;

use super::failure::Failure;

/// It has no `Display` and no `Serialize`, so every use is a call of [`Secret::expose`].
#[derive(Clone, serde::Deserialize)]
pub(crate) struct Secret(String);

impl Secret {
    pub(crate) fn new(value: impl Into<String>) -> Self {
        Self(value.into())
    }

    pub(crate) fn random() -> Self {
        Self(URL_SAFE_NO_PAD.encode(rand::random::<[u8; 32]>()))
    }

    pub(crate) fn expose(&self) -> &str {
        &self.0
    }

    pub(crate) fn matches(&self, presented: &str) -> bool {
        self.0.as_bytes().ct_eq(presented.as_bytes()).into()
    }
}

/// The SHA-256 in hex.
pub(crate) fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether it is one word of printable ASCII, as a key in a header must be.
pub(crate) fn is_key(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// A secret that a file names as `{env:NAME}`, so that the file holds none.
#[derive(Clone, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct FromEnvironment {
    pub(crate) variable: String,
}

impl TryFrom<String> for FromEnvironment {
    /// It does not quote the text, which may be the secret itself.
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let variable = text
            .trim()
            .strip_prefix("{env:")
            .and_then(|rest| rest.strip_suffix('}'));
        let Some(variable) = variable.filter(|name| is_variable_name(name)) else {
            return Err("a secret is written as {env:NAME}, and set in that variable");
        };
        Ok(Self {
            variable: variable.to_owned(),
        })
    }
}

impl FromEnvironment {
    pub(crate) fn read(&self) -> Result<Secret, Failure> {
        let value = std::env::var(&self.variable).unwrap_or_default();
        let value = value.trim();
        if !is_key(value) {
            let cause = format!("the variable {} holds no key", self.variable);
            return Err(Failure::invalid(cause).with_fix("set it in the server's environment"));
        }
        Ok(Secret::new(value))
    }
}

//! A component's secret, as both stores keep it.

use super::BoundSecret;
use super::key_file::Cipher;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret::Secret;

/// What the sealing key is encrypted as.
pub(super) const SEALING_KEY: &str = "sealing key";

pub(super) struct SecretRow {
    pub(super) family: String,
    pub(super) name: String,
    pub(super) host: String,
    /// Plain, or encrypted and in hex.
    pub(super) value: String,
    pub(super) in_url: bool,
}

impl SecretRow {
    pub(super) fn of(family: &str, name: &str, secret: &BoundSecret) -> Self {
        Self {
            family: family.to_owned(),
            name: name.to_owned(),
            host: secret.host.to_string(),
            value: secret.value.expose().to_owned(),
            in_url: secret.in_url,
        }
    }

    pub(super) fn encrypted(self, cipher: &Cipher) -> Result<Self> {
        let value = hex::encode(cipher.encrypt(&self.identity(), self.value.as_bytes())?);
        Ok(Self { value, ..self })
    }

    /// With no cipher, its value is plain.
    pub(super) fn open(&self, cipher: Option<&Cipher>) -> Result<BoundSecret> {
        let value = match cipher {
            Some(cipher) => self.decrypt(cipher).ok_or_else(|| self.damaged())?,
            None => self.value.clone(),
        };
        Ok(BoundSecret {
            host: self.host.parse().doing("read a secret's host")?,
            value: Secret::new(&value),
            in_url: self.in_url,
        })
    }

    fn decrypt(&self, cipher: &Cipher) -> Option<String> {
        let plain = cipher.decrypt(&self.identity(), &hex::decode(&self.value).ok()?)?;
        String::from_utf8(plain).ok()
    }

    fn damaged(&self) -> Failure {
        let Self { family, name, .. } = self;
        Failure::failed(format!("the secret {name} of {family} is damaged"))
            .with_fix("set it again with `chamberlain component secret`")
    }

    /// With the host, so that an edit of the database cannot send the secret elsewhere.
    fn identity(&self) -> String {
        serde_json::json!([self.family, self.name, self.host, self.in_url]).to_string()
    }
}

//! Encrypts what the host hands out or stores, with the store's key. What is sealed for one purpose
//! opens only unchanged, and for no other.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::failure::{Doing, Result};

/// What a value is sealed for.
#[derive(Clone, Copy)]
pub(crate) enum Purpose<'a> {
    /// An authority that this family keeps.
    Handle(&'a str),
    /// A secret that this family stores.
    Text(&'a str),
    /// The secret of the hook with this id.
    Hook(&'a str),
    /// A credential of the connector with this id.
    Connector(&'a str),
    /// A step of signing in to the console, by its name.
    Console(&'static str),
    /// A request to the host with this id.
    Host(&'a str),
}

impl Purpose<'_> {
    /// No family's name has a space.
    fn associated_data(self) -> Aad<String> {
        Aad::from(match self {
            Self::Handle(family) => family.to_owned(),
            Self::Text(family) => format!("text {family}"),
            Self::Hook(id) => format!("hook {id}"),
            Self::Host(id) => format!("host {id}"),
            Self::Console(step) => format!("console {step}"),
            Self::Connector(id) => format!("connector {id}"),
        })
    }
}

pub(crate) struct Sealer(LessSafeKey);

impl Sealer {
    pub(crate) fn new(key: &[u8; 32]) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).doing("load the sealing key")?;
        Ok(Self(LessSafeKey::new(key)))
    }

    pub(crate) fn seal(&self, purpose: Purpose<'_>, value: &impl Serialize) -> Result<String> {
        let mut sealed = serde_json::to_vec(value).doing("encode what is to be sealed")?;
        let nonce: [u8; NONCE_LEN] = rand::random();
        let unique = Nonce::assume_unique_for_key(nonce);
        self.0
            .seal_in_place_append_tag(unique, purpose.associated_data(), &mut sealed)
            .doing("seal a value")?;
        Ok(URL_SAFE_NO_PAD.encode([&nonce, &sealed[..]].concat()))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, purpose: Purpose<'_>, text: &str) -> Option<T> {
        let mut bytes = URL_SAFE_NO_PAD.decode(text).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let json = self
            .0
            .open_in_place(nonce, purpose.associated_data(), sealed)
            .ok()?;
        serde_json::from_slice(json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_opens_only_unchanged_for_its_purpose_and_its_store() {
        let sealer = Sealer::new(&[1; 32]).unwrap();
        let ours = Purpose::Handle("ours");
        let sealed = sealer.seal(ours, &7).unwrap();
        let open = |purpose, text: &str| sealer.open::<u8>(purpose, text);
        assert_eq!(open(ours, &sealed), Some(7));
        assert_eq!(open(Purpose::Handle("theirs"), &sealed), None);
        assert_eq!(open(Purpose::Text("ours"), &sealed), None);
        let other_store = Sealer::new(&[2; 32]).unwrap();
        assert_eq!(other_store.open::<u8>(ours, &sealed), None);

        let bytes = URL_SAFE_NO_PAD.decode(&sealed).unwrap();
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            assert_eq!(open(ours, &URL_SAFE_NO_PAD.encode(changed)), None);
            assert_eq!(open(ours, &URL_SAFE_NO_PAD.encode(&bytes[..index])), None);
        }
    }
}

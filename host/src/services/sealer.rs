//! Encrypts what the host hands out or stores, with the store's key. What is sealed for one purpose
//! opens only unchanged, and for no other.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::failure::{Doing, Result};
use crate::services::aead::AeadKey;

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
    fn associated_data(self) -> String {
        match self {
            Self::Handle(family) => family.to_owned(),
            Self::Text(family) => format!("text {family}"),
            Self::Hook(id) => format!("hook {id}"),
            Self::Host(id) => format!("host {id}"),
            Self::Console(step) => format!("console {step}"),
            Self::Connector(id) => format!("connector {id}"),
        }
    }
}

pub(crate) struct Sealer(AeadKey);

impl Sealer {
    pub(crate) fn new(key: &[u8; 32]) -> Result<Self> {
        AeadKey::new(key).map(Self).doing("load the sealing key")
    }

    pub(crate) fn seal(&self, purpose: Purpose<'_>, value: &impl Serialize) -> Result<String> {
        let json = serde_json::to_vec(value).doing("encode what is to be sealed")?;
        let sealed = self.0.encrypt(&purpose.associated_data(), &json);
        Ok(URL_SAFE_NO_PAD.encode(sealed.doing("seal a value")?))
    }

    pub(crate) fn open<T: DeserializeOwned>(&self, purpose: Purpose<'_>, text: &str) -> Option<T> {
        let sealed = URL_SAFE_NO_PAD.decode(text).ok()?;
        let json = self.0.decrypt(&purpose.associated_data(), &sealed)?;
        serde_json::from_slice(&json).ok()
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

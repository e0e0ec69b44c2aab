//! Handles: authorities that a family can keep. Each is encrypted with the store's key and tied to
//! its family, so a component can neither read one, nor change one, nor use another's.

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};

use crate::base::failure::{Doing, Failure, Result};
use crate::rules::policy::Delegation;

pub(super) struct Handles(LessSafeKey);

impl Handles {
    pub(super) fn new(key: &[u8; 32]) -> Result<Self> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key).doing("load the sealing key")?;
        Ok(Self(LessSafeKey::new(key)))
    }

    pub(super) fn seal(&self, family: &str, delegation: &Delegation) -> Result<String> {
        let mut sealed = serde_json::to_vec(delegation).doing("encode an authority")?;
        let nonce: [u8; NONCE_LEN] = rand::random();
        let unique = Nonce::assume_unique_for_key(nonce);
        self.0
            .seal_in_place_append_tag(unique, Aad::from(family), &mut sealed)
            .doing("seal an authority")?;
        Ok(URL_SAFE_NO_PAD.encode([&nonce, &sealed[..]].concat()))
    }

    pub(super) fn open(&self, family: &str, handle: &str) -> Result<Delegation> {
        self.unseal(family, handle).ok_or_else(|| {
            Failure::denied(format!("that is no handle that {family} was given"))
                .with_fix("use one from authority.get-handle, unchanged")
        })
    }

    fn unseal(&self, family: &str, handle: &str) -> Option<Delegation> {
        let mut bytes = URL_SAFE_NO_PAD.decode(handle).ok()?;
        let (nonce, sealed) = bytes.split_first_chunk_mut::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let json = self
            .0
            .open_in_place(nonce, Aad::from(family), sealed)
            .ok()?;
        serde_json::from_slice(json).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::rules::policy::Authority;

    #[test]
    fn a_handle_opens_only_unchanged_for_its_family_and_its_store() {
        let handles = Handles::new(&[1; 32]).unwrap();
        let delegation = Authority::of_home().delegation();
        let handle = handles.seal("ours", &delegation).unwrap();
        assert_eq!(handles.open("ours", &handle), Ok(delegation));
        assert!(handles.open("theirs", &handle).is_err());
        assert!(
            Handles::new(&[2; 32])
                .unwrap()
                .open("ours", &handle)
                .is_err()
        );

        let bytes = URL_SAFE_NO_PAD.decode(&handle).unwrap();
        for index in 0..bytes.len() {
            let mut changed = bytes.clone();
            changed[index] ^= 1;
            assert!(
                handles
                    .open("ours", &URL_SAFE_NO_PAD.encode(changed))
                    .is_err()
            );
            assert!(
                handles
                    .open("ours", &URL_SAFE_NO_PAD.encode(&bytes[..index]))
                    .is_err()
            );
        }
    }
}

//! The one cipher of the host: ChaCha20-Poly1305, with a random nonce for each value.

use ring::aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey};
use ring::error::Unspecified;

pub(super) struct AeadKey(LessSafeKey);

impl AeadKey {
    pub(super) fn new(key: &[u8; 32]) -> Result<Self, Unspecified> {
        let key = UnboundKey::new(&CHACHA20_POLY1305, key)?;
        Ok(Self(LessSafeKey::new(key)))
    }

    /// The nonce, then the ciphertext and its tag. It decrypts only with the same `associated` data.
    pub(super) fn encrypt(&self, associated: &str, plain: &[u8]) -> Result<Vec<u8>, Unspecified> {
        let nonce: [u8; NONCE_LEN] = rand::random();
        let unique = Nonce::assume_unique_for_key(nonce);
        let mut body = plain.to_vec();
        self.0
            .seal_in_place_append_tag(unique, Aad::from(associated), &mut body)?;
        Ok([nonce.as_slice(), body.as_slice()].concat())
    }

    /// None if the key, the associated data or a byte is another.
    pub(super) fn decrypt(&self, associated: &str, encrypted: &[u8]) -> Option<Vec<u8>> {
        let (nonce, body) = encrypted.split_first_chunk::<NONCE_LEN>()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        let mut body = body.to_vec();
        let plain = self
            .0
            .open_in_place(nonce, Aad::from(associated), &mut body);
        Some(plain.ok()?.to_vec())
    }
}

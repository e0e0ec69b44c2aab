//! The operator's key, and the cipher that uses it. No message quotes the key's file.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::decode;
use crate::rules::private_variables::KEY_VARIABLE;
use crate::services::aead::AeadKey;

const KEY_BYTES: usize = 32;
/// A key with white space around it is far below this.
const MAX_FILE_BYTES: u64 = 1024;

pub(super) struct Cipher(AeadKey);

impl Cipher {
    /// This blocks.
    pub(super) fn from_file(path: &Path) -> Result<Self> {
        if parse(path.as_os_str().as_encoded_bytes()).is_ok() {
            let cause = format!("{KEY_VARIABLE} holds a key, and must name a file");
            return Err(Failure::failed(cause).with_fix("put the key in a file, and name that"));
        }
        let named = format!("{KEY_VARIABLE} names {}", path.display());
        let contents = File::open(path).and_then(read_start).map_err(|error| {
            Failure::failed(format!("{named}, which cannot be read: {error}"))
                .with_fix("correct the path, or let this user read the file")
        })?;
        let key = parse(&contents).map_err(|why| {
            Failure::failed(format!("{named}, which {why}"))
                .with_fix("it must hold 64 hex digits, as `openssl rand -hex 32` prints them")
        })?;
        AeadKey::new(&key).map(Self).doing("use the key")
    }

    /// It decrypts only under the same `identity`.
    pub(super) fn encrypt(&self, identity: &str, plain: &[u8]) -> Result<Vec<u8>> {
        self.0.encrypt(identity, plain).doing("encrypt a secret")
    }

    /// None if the key, the identity or a byte is another.
    pub(super) fn decrypt(&self, identity: &str, encrypted: &[u8]) -> Option<Vec<u8>> {
        self.0.decrypt(identity, encrypted)
    }
}

/// Whether that would serve as a key file. This blocks.
pub(crate) fn holds_key(file: impl Read) -> bool {
    read_start(file).is_ok_and(|contents| parse(&contents).is_ok())
}

fn read_start(file: impl Read) -> std::io::Result<Vec<u8>> {
    let mut contents = Vec::new();
    file.take(MAX_FILE_BYTES + 1).read_to_end(&mut contents)?;
    Ok(contents)
}

fn parse(contents: &[u8]) -> Result<[u8; KEY_BYTES], String> {
    if contents.len() as u64 > MAX_FILE_BYTES {
        return Err("is too long".to_owned());
    }
    let text = decode(contents.to_vec()).map_err(|_| "is not text")?;
    let digits: String = text
        .trim_start_matches('\u{feff}')
        .split_whitespace()
        .collect();
    if digits.is_empty() {
        return Err("is empty".to_owned());
    }
    if !digits.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        return Err("holds a character that is no hex digit".to_owned());
    }
    let mut key = [0; KEY_BYTES];
    hex::decode_to_slice(&digits, &mut key)
        .map_err(|_| format!("holds {} digits", digits.len()))?;
    Ok(key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_read_as_editors_write_it() {
        let key = "ab".repeat(KEY_BYTES);
        for text in [
            format!("{key}\n"),
            format!("\u{feff}{key}\r\n"),
            key.to_uppercase(),
            format!("{}\n{}\n", &key[..60], &key[60..]),
        ] {
            assert_eq!(parse(text.as_bytes()), Ok([0xab; KEY_BYTES]));
        }
        let text = format!("\u{feff}{key}\r\n");
        let utf16: Vec<u8> = text.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(parse(&utf16), Ok([0xab; KEY_BYTES]));
    }

    #[test]
    fn a_key_in_place_of_its_path_is_not_quoted() {
        let key = "ab".repeat(KEY_BYTES);
        let refusal = Cipher::from_file(Path::new(&key))
            .err()
            .unwrap()
            .to_string();
        assert!(refusal.contains("must name a file") && !refusal.contains("abab"));
    }

    #[test]
    fn anything_else_is_refused_with_its_cause() {
        for (text, cause) in [
            ("\n".to_owned(), "is empty"),
            ("a".repeat(63), "holds 63 digits"),
            ("a".repeat(66), "holds 66 digits"),
            ("g".repeat(64), "holds a character that is no hex digit"),
            ("a".repeat(2000), "is too long"),
        ] {
            assert_eq!(parse(text.as_bytes()), Err(cause.to_owned()));
        }
    }
}

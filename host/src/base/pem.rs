//! Reads certificates and keys from files, as editors save them.

use std::path::Path;

use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::failure::{Failure, Result};
use super::text;

/// At least one, in the file's order.
pub(crate) fn certificates(path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let pem = read(path)?;
    let found: Result<Vec<_>, _> = CertificateDer::pem_slice_iter(pem.as_bytes()).collect();
    found.ok().filter(|found| !found.is_empty()).ok_or_else(|| {
        Failure::invalid(format!(
            "{} cannot be read as certificates in PEM",
            path.display()
        ))
    })
}

pub(crate) fn private_key(path: &Path) -> Result<PrivateKeyDer<'static>> {
    // The parser's own message could quote the key.
    PrivateKeyDer::from_pem_slice(read(path)?.as_bytes()).map_err(|_| {
        Failure::invalid(format!(
            "{} cannot be read as a private key in PEM, without a password",
            path.display()
        ))
    })
}

/// Without the byte order marks and the spaces that copying adds, which PEM parsers refuse.
pub(crate) fn tidy(pem: &str) -> String {
    // Files that were joined have a mark each.
    let unmarked = pem.replace('\u{feff}', "");
    let lines = unmarked.trim().lines();
    lines.map(str::trim).collect::<Vec<_>>().join("\n")
}

fn read(path: &Path) -> Result<String> {
    let unreadable = |why: &dyn std::fmt::Display| {
        Failure::invalid(format!("{} cannot be read: {why}", path.display()))
    };
    let bytes = std::fs::read(path).map_err(|error| unreadable(&error))?;
    let pem = text::decode(bytes).map_err(|error| unreadable(&error))?;
    Ok(tidy(&pem))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_certificate_from_a_windows_editor_is_read_and_a_missing_file_is_named() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("cert.pem");
        let missing = certificates(&path).unwrap_err();
        assert!(missing.to_string().contains("No such file"), "{missing}");

        let pem = "\u{feff}-----BEGIN CERTIFICATE----- \r\n  AQID\r\n-----END CERTIFICATE-----\r\n";
        let utf16 = Vec::from_iter(pem.encode_utf16().flat_map(u16::to_le_bytes));
        for saved in [pem.as_bytes(), &utf16] {
            std::fs::write(&path, saved).unwrap();
            assert_eq!(*certificates(&path).unwrap()[0], [1, 2, 3]);
        }
        std::fs::write(&path, pem.repeat(2)).unwrap();
        assert_eq!(certificates(&path).unwrap().len(), 2);
    }
}

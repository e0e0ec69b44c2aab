//! Verifies that a cosign key has signed a component's file. It does no I/O: whoever fetched the
//! file hands over the evidence, and none of that is believed before it is checked here.
//!
//! Only the key counts. Transparency logs and keyless signatures are not looked at.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use p256::ecdsa::signature::Verifier;
use p256::ecdsa::{Signature as Ecdsa, VerifyingKey};
use p256::pkcs8::DecodePublicKey;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::failure::{Failure, Result};
use crate::base::pem;
use crate::base::secret::digest;

/// What tells a signature from an attestation, which the same key may have made.
const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
const SIMPLE_SIGNING_TYPE: &str = "cosign container image signature";

#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Evidence {
    /// The OCI manifest that names the file, as the registry gave it.
    pub(crate) manifest: Option<String>,
    pub(crate) signatures: Vec<Signature>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) enum Signature {
    /// A Sigstore bundle's JSON.
    Bundle(String),
    /// cosign's older form. The signature is in base64.
    Simple { payload: String, signature: String },
}

#[derive(PartialEq)]
pub(crate) struct PublicKey(VerifyingKey);

impl PublicKey {
    pub(crate) fn parse(text: &str) -> Result<Self> {
        VerifyingKey::from_public_key_pem(&pem::tidy(text))
            .map(Self)
            .map_err(|_| {
                Failure::invalid("the key is no public ECDSA P-256 key in PEM")
                    .with_fix("give the cosign.pub that `cosign generate-key-pair` wrote")
            })
    }

    /// Short enough to compare by eye.
    pub(crate) fn fingerprint(&self) -> String {
        format!("{:.16}", digest(self.0.to_sec1_bytes()))
    }

    pub(crate) fn has_signed(&self, wasm: &[u8], evidence: &Evidence) -> bool {
        let file = digest(wasm);
        let manifest = evidence.manifest.as_deref();
        let manifest = manifest.filter(|manifest| names_layer(manifest, &file));
        let subjects: Vec<String> = manifest.map(digest).into_iter().chain([file]).collect();
        evidence.signatures.iter().any(|signature| {
            let subject = match signature {
                Signature::Bundle(json) => self.subject_of_bundle(json, wasm),
                Signature::Simple { payload, signature } => {
                    self.subject_of_simple(payload, signature)
                }
            };
            subject.is_some_and(|subject| subjects.contains(&subject))
        })
    }

    /// The SHA-256 of what it signs, if this key made it.
    fn subject_of_bundle(&self, json: &str, wasm: &[u8]) -> Option<String> {
        let bundle: Value = serde_json::from_str(json).ok()?;
        if let Some(signature) = bundle["messageSignature"]["signature"].as_str() {
            return self.verifies(wasm, signature).then(|| digest(wasm));
        }
        let envelope = &bundle["dsseEnvelope"];
        let kind = envelope["payloadType"].as_str()?;
        let payload = STANDARD.decode(envelope["payload"].as_str()?).ok()?;
        let header = format!("DSSEv1 {} {kind} {} ", kind.len(), payload.len());
        let signature = envelope["signatures"][0]["sig"].as_str()?;
        if !self.verifies(&[header.as_bytes(), &payload].concat(), signature) {
            return None;
        }
        let statement: Value = serde_json::from_slice(&payload).ok()?;
        let subject = statement["subject"][0]["digest"]["sha256"].as_str()?;
        (statement["predicateType"] == SIGNATURE_PREDICATE).then(|| subject.to_owned())
    }

    fn subject_of_simple(&self, payload: &str, signature: &str) -> Option<String> {
        if !self.verifies(payload.as_bytes(), signature) {
            return None;
        }
        let claim = &serde_json::from_str::<Value>(payload).ok()?["critical"];
        let subject = claim["image"]["docker-manifest-digest"].as_str()?;
        let subject = subject.strip_prefix("sha256:")?;
        (claim["type"] == SIMPLE_SIGNING_TYPE).then(|| subject.to_owned())
    }

    fn verifies(&self, message: &[u8], signature: &str) -> bool {
        let der = STANDARD.decode(signature).unwrap_or_default();
        Ecdsa::from_der(&der).is_ok_and(|signature| self.0.verify(message, &signature).is_ok())
    }
}

fn names_layer(manifest: &str, file_digest: &str) -> bool {
    let manifest: Value = serde_json::from_str(manifest).unwrap_or_default();
    let mut layers = manifest["layers"].as_array().into_iter().flatten();
    layers.any(|layer| layer["digest"] == format!("sha256:{file_digest}"))
}

#[cfg(test)]
mod tests {
    use p256::ecdsa::SigningKey;
    use p256::ecdsa::signature::Signer;
    use serde_json::json;

    use super::*;

    const WASM: &[u8] = b"a component";

    fn signer(seed: u8) -> SigningKey {
        SigningKey::from_slice(&[seed; 32]).unwrap()
    }

    fn manifest_of(wasm: &[u8]) -> String {
        json!({"layers": [{"digest": format!("sha256:{}", digest(wasm))}]}).to_string()
    }

    fn bundle(signer: &SigningKey, manifest: &str, predicate: &str) -> Signature {
        let subject = json!([{"digest": {"sha256": digest(manifest)}}]);
        let payload = json!({"subject": subject, "predicateType": predicate}).to_string();
        let signed = format!("DSSEv1 1 t {} {payload}", payload.len());
        let signature: Ecdsa = signer.sign(signed.as_bytes());
        let envelope = json!({
            "payloadType": "t",
            "payload": STANDARD.encode(payload),
            "signatures": [{"sig": STANDARD.encode(signature.to_der())}],
        });
        Signature::Bundle(json!({"dsseEnvelope": envelope}).to_string())
    }

    #[test]
    fn every_link_from_the_key_to_the_file_must_hold() {
        let key = PublicKey(*signer(1).verifying_key());
        let ours = manifest_of(WASM);
        let other = manifest_of(b"another");
        let accepts = |manifest: &str, signature| {
            let evidence = Evidence {
                manifest: Some(manifest.to_owned()),
                signatures: vec![signature],
            };
            key.has_signed(WASM, &evidence)
        };
        assert!(accepts(
            &ours,
            bundle(&signer(1), &ours, SIGNATURE_PREDICATE)
        ));
        assert!(!accepts(
            &ours,
            bundle(&signer(2), &ours, SIGNATURE_PREDICATE)
        ));
        assert!(!accepts(
            &ours,
            bundle(&signer(1), &other, SIGNATURE_PREDICATE)
        ));
        assert!(!accepts(
            &other,
            bundle(&signer(1), &other, SIGNATURE_PREDICATE)
        ));
        assert!(!accepts(
            &ours,
            bundle(&signer(1), &ours, "https://spdx.dev/Document")
        ));
    }
}

//! Says whether a request comes from whoever holds a hook's secret: by GitHub's signature, by
//! GitLab's token, or by Standard Webhooks. Every comparison takes constant time.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use reqwest::header::HeaderMap;
use ring::hmac;

use crate::base::secret::{Secret, digest};

const SECRET_PREFIX: &str = "whsec_";
/// How far a signed time may be from ours, as Standard Webhooks' libraries have it.
const TOLERANCE_SECONDS: u64 = 5 * 60;

/// What tells a repeat of a verified request. Two that share either member are the same.
#[derive(Clone, PartialEq, Debug)]
pub(crate) struct Identity {
    /// The sender's own id for it.
    pub(crate) id: Option<String>,
    /// Of all that is signed.
    pub(crate) digest: String,
}

/// In the form that all three kinds of sender take.
pub(crate) fn new_secret() -> Secret {
    let key: [u8; 32] = rand::random();
    Secret::new(format!("{SECRET_PREFIX}{}", STANDARD.encode(key)))
}

pub(crate) fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let value = headers.get(name)?.to_str().ok()?.trim();
    (!value.is_empty()).then_some(value)
}

/// The error says why not, and holds nothing of the request.
pub(crate) fn verify(
    secret: &Secret,
    headers: &HeaderMap,
    body: &[u8],
    now_seconds: u64,
) -> Result<Identity, &'static str> {
    if let Some(signature) = header(headers, "x-hub-signature-256") {
        return verify_github(secret, signature, headers, body);
    }
    if let Some(signatures) = header(headers, "webhook-signature") {
        return verify_standard(secret, signatures, headers, body, now_seconds);
    }
    if let Some(token) = header(headers, "x-gitlab-token") {
        return verify_gitlab(secret, token, headers, body);
    }
    Err("the request has no X-Hub-Signature-256, X-Gitlab-Token or webhook-signature")
}

/// The id is not signed, so whoever has seen a request could send its body under another.
fn verify_github(
    secret: &Secret,
    signature: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Identity, &'static str> {
    let key = hmac::Key::new(hmac::HMAC_SHA256, secret.expose().as_bytes());
    let tag = signature
        .strip_prefix("sha256=")
        .and_then(|tag| hex::decode(tag).ok());
    hmac::verify(&key, body, &tag.unwrap_or_default())
        .map_err(|_| "X-Hub-Signature-256 does not match the hook's secret")?;
    Ok(Identity {
        id: header(headers, "x-github-delivery").map(str::to_owned),
        digest: digest(body),
    })
}

fn verify_standard(
    secret: &Secret,
    signatures: &str,
    headers: &HeaderMap,
    body: &[u8],
    now_seconds: u64,
) -> Result<Identity, &'static str> {
    let (id, time) = header(headers, "webhook-id")
        .zip(header(headers, "webhook-timestamp"))
        .ok_or("webhook-signature needs webhook-id and webhook-timestamp")?;
    let key = STANDARD
        .decode(secret.expose().trim_start_matches(SECRET_PREFIX))
        .map_err(|_| "the hook's secret is damaged")?;
    let signed = [id.as_bytes(), time.as_bytes(), body].join(&b'.');
    // Once, however many signatures the header lists.
    let tag = hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, &key), &signed);
    let expected = Secret::new(format!("v1,{}", STANDARD.encode(tag)));
    if !signatures.split(' ').any(|given| expected.matches(given)) {
        return Err("webhook-signature does not match the hook's secret");
    }
    let is_recent = |seconds: u64| seconds.abs_diff(now_seconds) <= TOLERANCE_SECONDS;
    if !time.parse().is_ok_and(is_recent) {
        return Err("webhook-timestamp is more than 5 minutes from the server's time");
    }
    Ok(Identity {
        id: Some(id.to_owned()),
        digest: digest(signed),
    })
}

/// Nothing is signed. Whoever has the token may send one body twice, under two ids.
fn verify_gitlab(
    secret: &Secret,
    token: &str,
    headers: &HeaderMap,
    body: &[u8],
) -> Result<Identity, &'static str> {
    if !secret.matches(token) {
        return Err("X-Gitlab-Token is not the hook's secret");
    }
    let id = header(headers, "idempotency-key").or(header(headers, "x-gitlab-event-uuid"));
    Ok(Identity {
        id: id.map(str::to_owned),
        digest: digest([id.unwrap_or_default().as_bytes(), body].concat()),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn check(
        secret: &str,
        headers: &[(&'static str, &str)],
        body: &str,
        now: u64,
    ) -> Result<Identity, &'static str> {
        let headers = headers
            .iter()
            .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()));
        verify(
            &Secret::new(secret),
            &headers.collect(),
            body.as_bytes(),
            now,
        )
    }

    /// The example is that of GitHub's documentation.
    #[test]
    fn githubs_signature_covers_the_body() {
        let secret = "It's a Secret to Everybody";
        let signature = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = [("x-hub-signature-256", signature)];
        assert!(check(secret, &headers, "Hello, World!", 0).is_ok());
        assert!(check(secret, &headers, "Hello, World?", 0).is_err());
        assert!(check(secret, &[("x-hub-signature-256", "sha256=")], "", 0).is_err());
        assert!(check(secret, &[], "", 0).is_err());
    }

    /// The example is that of the Standard Webhooks libraries' own tests.
    #[test]
    fn a_standard_signature_may_be_one_of_several_and_must_be_recent() {
        let secret = "whsec_MfKQ9r8GKYqrTwjUPD8ILPZIo2LaLaSw";
        let body = r#"{"test": 2432232314}"#;
        let headers = [
            ("webhook-id", "msg_p5jXN8AQM9LWM0D4loKWxJek"),
            ("webhook-timestamp", "1614265330"),
            (
                "webhook-signature",
                "v1,other v1,g0hM9SsE+OTPJTGt/tmIKtSyZlE3uFJELVlNIOLJ1OE=",
            ),
        ];
        assert!(check(secret, &headers, body, 1_614_265_330 + 300).is_ok());
        assert!(check(secret, &headers, body, 1_614_265_330 + 301).is_err());
        assert!(check(secret, &headers, body, 1_614_265_330 - 301).is_err());
        assert!(check(secret, &headers, "{}", 1_614_265_330).is_err());
    }
}

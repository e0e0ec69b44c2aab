//! Verifies a JWT with the issuer's published keys, which are fetched again when they rotate.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::Value;

use super::{Issuer, refused};
use crate::base::failure::Result;

/// Only those with a public key. With a shared secret, whoever has the published key could sign.
const ALGORITHMS: [Algorithm; 9] = [
    Algorithm::RS256,
    Algorithm::RS384,
    Algorithm::RS512,
    Algorithm::PS256,
    Algorithm::PS384,
    Algorithm::PS512,
    Algorithm::ES256,
    Algorithm::ES384,
    Algorithm::EdDSA,
];
/// How far the two clocks may differ, in seconds.
const LEEWAY: u64 = 5;
/// A key that the issuer has withdrawn is trusted this long at most.
const KEYS_TTL: Duration = Duration::from_secs(600);
/// Anyone can present a token with an unknown key, and so cause a fetch.
const MIN_FETCH_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Default)]
pub(super) struct Keys {
    current: ArcSwapOption<KeySet>,
    /// The last fetch, with when it began. Holding it makes fetches take turns.
    last_fetch: tokio::sync::Mutex<Option<(Instant, Result<Arc<KeySet>>)>>,
}

struct KeySet {
    fetched_at: Instant,
    keys: Vec<(Option<String>, DecodingKey)>,
}

impl KeySet {
    /// A token that names no key may be of any.
    fn named<'a>(&'a self, id: &'a Option<String>) -> impl Iterator<Item = &'a DecodingKey> {
        let keys = self
            .keys
            .iter()
            .filter(move |(own, _)| id.is_none() || own == id);
        keys.map(|(_, key)| key)
    }
}

pub(super) fn looks_like_one(token: &str) -> bool {
    token.starts_with("ey") && token.split('.').count() == 3
}

impl Issuer {
    /// Returns its claims.
    pub(super) async fn verify_jwt(&self, token: &str, may_ask: bool) -> Result<Value> {
        let header = jsonwebtoken::decode_header(token).ok();
        let Some(header) = header.filter(|header| ALGORITHMS.contains(&header.alg)) else {
            return Err(refused("it is not signed with a public-key algorithm"));
        };
        let known = self
            .keys
            .current
            .load_full()
            .filter(|known| known.named(&header.kid).next().is_some());
        let keys = match known {
            Some(known) if known.fetched_at.elapsed() < KEYS_TTL => known,
            None if !may_ask => return Err(refused("its key is unknown")),
            _ => self.fetch_keys().await?,
        };

        let mut validation = Validation::new(header.alg);
        validation.set_issuer(&[&self.settings.issuer]);
        validation.set_audience(&[&self.settings.audience]);
        validation.set_required_spec_claims(&["iss", "aud", "exp", "sub"]);
        validation.validate_nbf = true;
        validation.leeway = LEEWAY;
        for key in keys.named(&header.kid) {
            let error = match jsonwebtoken::decode::<Value>(token, key, &validation) {
                Ok(verified) => return Ok(verified.claims),
                Err(error) => error,
            };
            match error.kind() {
                ErrorKind::ExpiredSignature => return Err(refused("it has expired")),
                ErrorKind::ImmatureSignature => return Err(refused("it is not valid yet")),
                ErrorKind::InvalidIssuer => return Err(refused("it is of another issuer")),
                ErrorKind::InvalidAudience => return Err(refused("it is for another audience")),
                ErrorKind::MissingRequiredClaim(name) => {
                    return Err(refused(&format!("it has no {name}")));
                }
                _ => {}
            }
        }
        Err(refused("no key of the issuer has signed it"))
    }

    /// From a fetch that began after this call did. Callers that come together share one.
    async fn fetch_keys(&self) -> Result<Arc<KeySet>> {
        let asked_at = Instant::now();
        let mut last = self.keys.last_fetch.lock().await;
        match &*last {
            Some((began, fetched)) if *began >= asked_at => return fetched.clone(),
            Some((began, _)) => {
                tokio::time::sleep(MIN_FETCH_INTERVAL.saturating_sub(began.elapsed())).await
            }
            None => {}
        }
        let began = Instant::now();
        let fetched = self.read_keys().await.map(Arc::new);
        if let Ok(keys) = &fetched {
            self.keys.current.store(Some(keys.clone()));
        }
        *last = Some((began, fetched.clone()));
        fetched
    }

    async fn read_keys(&self) -> Result<KeySet> {
        /// Each is read apart, since one of an unknown kind must not spoil the rest.
        #[derive(Deserialize)]
        struct Published {
            keys: Vec<Value>,
        }

        let url = self.discovery.metadata().await?.jwks_uri.clone();
        let published: Published = self.discovery.ask(self.discovery.http.get(url)).await?;
        let keys = published.keys.into_iter().filter_map(|key| {
            let key = Jwk::deserialize(key).ok()?;
            let is_for_signing = key.common.public_key_use != Some(PublicKeyUse::Encryption);
            let decoding = DecodingKey::from_jwk(&key)
                .ok()
                .filter(|_| is_for_signing)?;
            Some((key.common.key_id, decoding))
        });
        Ok(KeySet {
            fetched_at: Instant::now(),
            keys: keys.collect(),
        })
    }
}

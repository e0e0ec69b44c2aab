//! Verifies bearer tokens with the operator's OpenID Connect issuer. A token that fails is `denied`,
//! and an issuer that cannot be asked is `unavailable`. Neither falls back to anything.

mod discovery;
mod introspection;
mod jwt;
mod public_client;

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde_json::Value;

pub(crate) use self::discovery::Discovery;
use self::jwt::Keys;
pub(crate) use self::public_client::{LoginClient, PublicClient, Renewal, Reply, renew};
use crate::base::clock;
use crate::base::failure::{Failure, Result};
use crate::base::secret::{self, Secret};
use crate::rules::settings::Oidc;
use crate::services::store::Subject;

/// How long a token that was verified is trusted unasked. A revocation takes that long.
const TRUSTED_MS: u64 = 30_000;
const MAX_TRUSTED: usize = 20_000;
const MAX_TOKEN_BYTES: usize = 16 << 10;

pub(crate) struct Issuer {
    pub(crate) settings: Oidc,
    client_secret: Option<Secret>,
    pub(crate) discovery: Discovery,
    keys: Keys,
    /// By the token's hash, each until a time.
    trusted: Mutex<HashMap<String, (Arc<Identity>, u64)>>,
}

/// What a verified token says of its holder.
pub(crate) struct Identity {
    pub(crate) subject: Subject,
    /// Only a suggestion for a new user's name.
    pub(crate) name: String,
    /// The values of the configured claim.
    pub(crate) values: Vec<String>,
    /// In seconds.
    pub(crate) issued_at: u64,
}

impl Issuer {
    /// It asks the issuer nothing yet, so a server starts while that is down. This blocks.
    pub(crate) fn new(settings: Oidc) -> Result<Self> {
        if settings.client_id.is_some() != settings.client_secret.is_some() {
            return Err(Failure::invalid(
                "auth.oidc needs both clientId and clientSecret, or neither",
            ));
        }
        Ok(Self {
            client_secret: settings
                .client_secret
                .as_ref()
                .map(|secret| secret.read())
                .transpose()?,
            discovery: Discovery::new(&settings.issuer)?,
            keys: Keys::default(),
            trusted: Mutex::default(),
            settings,
        })
    }

    /// Of a token that was verified a moment ago.
    pub(crate) fn trusted(&self, token: &str) -> Option<Arc<Identity>> {
        let digest = secret::digest(token);
        let trusted = self.trusted.lock();
        let (identity, until) = trusted.get(&digest)?;
        (clock::now() < *until).then(|| identity.clone())
    }

    /// Unless `may_ask`, it uses only the keys that it has.
    pub(crate) async fn verify(&self, token: &str, may_ask: bool) -> Result<Arc<Identity>> {
        if token.len() > MAX_TOKEN_BYTES {
            return Err(refused("it is too long"));
        }
        let claims = if jwt::looks_like_one(token) {
            self.verify_jwt(token, may_ask).await?
        } else if may_ask {
            self.introspect(token).await?
        } else {
            return Err(refused("it is unknown"));
        };
        let identity = Arc::new(self.identity_in(&claims)?);

        let now = clock::now();
        let expiry = claims["exp"]
            .as_u64()
            .map_or(u64::MAX, |seconds| seconds.saturating_mul(1000));
        let mut trusted = self.trusted.lock();
        if trusted.len() >= MAX_TRUSTED {
            trusted.clear();
        }
        trusted.insert(
            secret::digest(token),
            (identity.clone(), expiry.min(now + TRUSTED_MS)),
        );
        Ok(identity)
    }

    fn identity_in(&self, claims: &Value) -> Result<Identity> {
        let Some(subject) = claims["sub"].as_str().filter(|subject| !subject.is_empty()) else {
            return Err(refused("it has no subject"));
        };
        let names = ["preferred_username", "username", "email"].map(|name| claims[name].as_str());
        Ok(Identity {
            subject: Subject {
                issuer: self.settings.issuer.clone(),
                subject: subject.to_owned(),
            },
            name: names
                .into_iter()
                .flatten()
                .next()
                .unwrap_or(subject)
                .to_owned(),
            values: texts_of(self.claim_in(claims)).map(str::to_owned).collect(),
            issued_at: claims["iat"].as_u64().unwrap_or(clock::now() / 1000),
        })
    }

    /// By its whole name, else as a path such as `realm_access.roles`.
    fn claim_in<'a>(&self, claims: &'a Value) -> &'a Value {
        let name = &self.settings.claim;
        claims
            .get(name)
            .unwrap_or_else(|| name.split('.').fold(claims, |within, part| &within[part]))
    }
}

/// A claim is one text, or a list of them.
fn texts_of(claim: &Value) -> impl Iterator<Item = &str> {
    let items = claim
        .as_array()
        .map_or(std::slice::from_ref(claim), Vec::as_slice);
    items.iter().filter_map(Value::as_str)
}

fn refused(why: &str) -> Failure {
    Failure::denied(format!("the token is refused: {why}"))
}

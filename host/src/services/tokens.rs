//! The limited tokens that are good now. It is the one place that turns such a token into an
//! authority, and that says when an authority has ended.

use std::collections::HashMap;
use std::time::Duration;

use tokio::sync::watch;

use crate::base::clock;
use crate::base::failure::{Failure, Reason, Result};
use crate::base::secret;
use crate::rules::policy::{Authority, TokenRef};
use crate::services::store::Token;

/// Timers stand still while the machine sleeps, so the time is read again this often.
const MAX_SLEEP_MS: u64 = 60_000;

#[derive(Default)]
struct Known {
    by_id: HashMap<String, Token>,
    id_by_digest: HashMap<String, String>,
}

#[derive(Default)]
pub(crate) struct Tokens(watch::Sender<Known>);

impl Tokens {
    pub(crate) fn replace(&self, tokens: Vec<Token>) {
        let mut known = Known::default();
        for token in tokens {
            let id = token.identity.id.clone();
            known.id_by_digest.insert(token.sha256.clone(), id.clone());
            known.by_id.insert(id, token);
        }
        self.0.send_replace(known);
    }

    /// Only hashes are compared, so the time taken tells nothing about a token.
    pub(crate) fn find(&self, presented: &str) -> Option<Token> {
        let known = self.0.borrow();
        let id = known.id_by_digest.get(&secret::digest(presented))?;
        known.by_id.get(id).cloned()
    }

    /// Those that are neither revoked nor expired, in order.
    pub(crate) fn live_ids(&self) -> Vec<String> {
        let now = clock::now();
        let known = self.0.borrow();
        let live = known.by_id.values().filter(|token| !token.has_expired(now));
        let mut ids: Vec<String> = live.map(|token| token.identity.id.clone()).collect();
        ids.sort();
        ids
    }

    /// Fails with the reason if any of them is revoked or has expired.
    pub(crate) fn check<'a>(&self, tokens: impl IntoIterator<Item = &'a TokenRef>) -> Result<()> {
        self.first_expiry(tokens).map(drop)
    }

    /// Returns the reason once any of them has ended. Cancel safe.
    pub(crate) async fn until_ended(&self, tokens: &[TokenRef]) -> Failure {
        if tokens.is_empty() {
            return std::future::pending().await;
        }
        let mut changes = self.0.subscribe();
        loop {
            let expiry = match self.first_expiry(tokens) {
                Ok(expiry) => expiry,
                Err(reason) => return reason,
            };
            let left = expiry.saturating_sub(clock::now()).min(MAX_SLEEP_MS);
            _ = tokio::time::timeout(Duration::from_millis(left), changes.changed()).await;
        }
    }

    fn first_expiry<'a>(&self, tokens: impl IntoIterator<Item = &'a TokenRef>) -> Result<u64> {
        let mut first = u64::MAX;
        for wanted in tokens {
            let known = self.0.borrow();
            let Some(token) = known.by_id.get(&wanted.id) else {
                return Err(ended(wanted, "was revoked"));
            };
            if token.has_expired(clock::now()) {
                return Err(ended(wanted, "has expired"));
            }
            first = first.min(token.expires_at.unwrap_or(u64::MAX));
        }
        Ok(first)
    }
}

impl Token {
    /// The authority of whoever presents it, unless it has expired.
    pub(crate) fn into_authority(self) -> Result<Authority> {
        if self.has_expired(clock::now()) {
            return Err(ended(&self.identity, "has expired"));
        }
        Ok(Authority::of_token(
            self.identity,
            self.reach,
            self.is_bound,
        ))
    }
}

fn ended(token: &TokenRef, how: &str) -> Failure {
    Failure::denied(format!("the token {} {how}", token.name)).with_reason(Reason::AuthorityEnded)
}

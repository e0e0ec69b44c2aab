//! Who is signed in to the console. A sign-in only stands for the token that it was made with, which
//! is verified at every request. That token is sealed with a secret that only the browser has, so the
//! store alone gives nobody a way in.

use std::sync::Arc;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::issuer::{Renewal, renew};
use super::sealer::{Purpose, Sealer};
use super::store::{Store, Ticket, in_turn};
use crate::base::clock;
use crate::base::failure::{Doing, Result};
use crate::base::locks::NamedLocks;
use crate::base::secret::{Secret, digest};

pub(crate) const SIGN_IN_SECONDS: u64 = 7 * 86_400;
const LINK_SECONDS: u64 = 300;
/// So that a token does not expire on its way.
const RENEWAL_MARGIN_MS: u64 = 10_000;

const LINK: Purpose<'static> = Purpose::Console("link");
const SIGN_IN: Purpose<'static> = Purpose::Console("sign-in");

pub(crate) struct SignIns {
    store: Arc<dyn Store>,
    /// An issuer may take each refresh token only once.
    renewals: NamedLocks,
}

/// What a browser must show with every request. Browsers send a cookie to every port of a host,
/// and for other sites' pages too, so the cookie alone is worth nothing.
pub(crate) struct Pass {
    pub(crate) cookie: Secret,
    pub(crate) csrf: Secret,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    csrf: String,
    token: String,
    renewal: Option<Renewal>,
}

impl Kept {
    fn due_renewal(&self) -> Option<&Renewal> {
        let renewal = self.renewal.as_ref();
        renewal.filter(|renewal| renewal.expires_at < clock::now() + RENEWAL_MARGIN_MS)
    }
}

fn sealer_of(secret: &Secret) -> Result<Sealer> {
    Sealer::new(&Sha256::digest(format!("key {}", secret.expose())).into())
}

impl SignIns {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self {
            store,
            renewals: NamedLocks::default(),
        }
    }

    async fn keep(
        &self,
        purpose: Purpose<'_>,
        value: &impl Serialize,
        owner: &str,
        seconds: u64,
    ) -> Result<Secret> {
        let secret = Secret::random();
        let ticket = Ticket {
            digest: digest(secret.expose()),
            owner: owner.to_owned(),
            expires_at: clock::now() + seconds * 1000,
            sealed: sealer_of(&secret)?.seal(purpose, value)?,
        };
        self.store.add_ticket(ticket).await?;
        Ok(secret)
    }

    async fn open<T: DeserializeOwned>(
        &self,
        purpose: Purpose<'_>,
        secret: &Secret,
    ) -> Result<Option<T>> {
        let sealed = self.store.ticket(&digest(secret.expose())).await?;
        let sealer = sealer_of(secret)?;
        Ok(sealed.and_then(|sealed| sealer.open(purpose, &sealed)))
    }

    /// A secret that gives the token once.
    pub(crate) async fn make_link(&self, token: &str, owner: &str) -> Result<Secret> {
        self.keep(LINK, &token, owner, LINK_SECONDS).await
    }

    /// None if it is unknown, has expired or has been used.
    pub(crate) async fn use_link(&self, link: &Secret) -> Result<Option<String>> {
        let Some(token) = self.open(LINK, link).await? else {
            return Ok(None);
        };
        Ok(self
            .store
            .remove_ticket(&digest(link.expose()))
            .await?
            .then_some(token))
    }

    /// For a token that has been verified as that owner's.
    pub(crate) async fn begin(
        &self,
        token: String,
        renewal: Option<Renewal>,
        owner: &str,
    ) -> Result<Pass> {
        let csrf = Secret::random();
        let kept = Kept {
            csrf: csrf.expose().to_owned(),
            token,
            renewal,
        };
        let cookie = self.keep(SIGN_IN, &kept, owner, SIGN_IN_SECONDS).await?;
        Ok(Pass { cookie, csrf })
    }

    async fn kept_for(&self, pass: &Pass) -> Result<Option<Kept>> {
        let kept: Option<Kept> = self.open(SIGN_IN, &pass.cookie).await?;
        Ok(kept.filter(|kept| pass.csrf.matches(&kept.csrf)))
    }

    /// None if the sign-in has ended.
    pub(crate) async fn token_of(self: &Arc<Self>, pass: Pass) -> Result<Option<String>> {
        match self.kept_for(&pass).await? {
            Some(kept) if kept.due_renewal().is_some() => {
                // In a task of its own, so that a browser which hangs up loses no new refresh token.
                let sign_ins = self.clone();
                let renewed = tokio::spawn(async move { sign_ins.renewed_token(&pass).await });
                renewed.await.doing("renew the sign-in")?
            }
            kept => Ok(kept.map(|kept| kept.token)),
        }
    }

    async fn renewed_token(&self, pass: &Pass) -> Result<Option<String>> {
        let digest = digest(pass.cookie.expose());
        let _turn = self.renewals.lock(digest.clone()).await;
        let renewal = self.renew_if_due(pass, &digest);
        in_turn(&*self.store, &format!("sign-in {digest}"), renewal).await?
    }

    async fn renew_if_due(&self, pass: &Pass, digest: &str) -> Result<Option<String>> {
        let Some(mut kept) = self.kept_for(pass).await? else {
            return Ok(None);
        };
        if let Some(renewal) = kept.due_renewal() {
            (kept.token, kept.renewal) = renew(renewal).await?;
            let sealed = sealer_of(&pass.cookie)?.seal(SIGN_IN, &kept)?;
            self.store.reseal_ticket(digest, sealed).await?;
        }
        Ok(Some(kept.token))
    }

    pub(crate) async fn end(&self, pass: &Pass) -> Result<()> {
        if self.kept_for(pass).await?.is_some() {
            self.store
                .remove_ticket(&digest(pass.cookie.expose()))
                .await?;
        }
        Ok(())
    }
}

//! A link's access tokens. Its supervisor alone renews them, in turns with those of other hosts,
//! so no refresh token is used twice.

use std::time::Duration;

use rmcp::transport::auth::{
    AuthError, ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore,
    OAuthTokenResponse,
};
use serde::Deserialize;
use serde_json::json;

use super::sign_in::SignIn;
use super::{Discovered, discover, failure_of};
use crate::base::clock;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret::Secret;
use crate::base::text::one_line;
use crate::rules::connector::{Connector, Flow};
use crate::services::connectors::connection::Problem;
use crate::services::connectors::records::Records;

/// A token is renewed this long before it expires, or at half of a shorter life.
const MARGIN_SECONDS: u64 = 60;

#[derive(Deserialize)]
struct Issued {
    access_token: Secret,
    expires_in: Option<u64>,
}

impl Issued {
    fn of(response: &OAuthTokenResponse) -> Result<Self> {
        Self::deserialize(json!(response)).doing("read its token")
    }

    /// Both times are in epoch milliseconds.
    fn renewal_after(&self, received_at: u64) -> Option<u64> {
        let life = self.expires_in?;
        let seconds = (life - MARGIN_SECONDS.min(life / 2)).max(1);
        Some(received_at.saturating_add(seconds.saturating_mul(1000)))
    }
}

#[derive(Default)]
pub(in crate::services::connectors) struct Tokens {
    /// It is newer than the store's if that could not be written.
    sign_in: Option<SignIn>,
    /// The store's, as it was last read or written.
    sealed: Option<String>,
    /// Until it is refused.
    access: Option<Secret>,
    renew_at: Option<u64>,
}

impl Tokens {
    /// The last one, unless it was refused or is about to expire.
    pub(in crate::services::connectors) async fn current(
        &mut self,
        connector: &Connector,
        records: &Records,
    ) -> Result<Option<Secret>> {
        if self.sign_in.is_none() {
            self.take_up_stored(connector, records).await?;
        }
        Ok(self.unexpired())
    }

    async fn take_up_stored(&mut self, connector: &Connector, records: &Records) -> Result<()> {
        let sealed = connector
            .oauth()
            .and_then(|oauth| oauth.sealed_sign_in.as_ref());
        if let Some(sealed) = sealed.filter(|sealed| self.sealed.as_ref() != Some(sealed)) {
            let sign_in: SignIn = records.seals_of(connector).await?.open(sealed)?;
            if let Some(response) = &sign_in.credentials.token_response {
                self.hold(
                    response,
                    sign_in.credentials.token_received_at.unwrap_or_default() * 1000,
                )?;
            }
            self.sign_in = Some(sign_in);
            self.sealed = Some(sealed.clone());
        }
        Ok(())
    }

    fn unexpired(&self) -> Option<Secret> {
        let is_good = self.renew_at.is_none_or(|time| time > clock::now());
        self.access.clone().filter(|_| is_good)
    }

    fn hold(&mut self, response: &OAuthTokenResponse, received_at: u64) -> Result<Secret> {
        let issued = Issued::of(response)?;
        self.renew_at = issued.renewal_after(received_at);
        Ok(self.access.insert(issued.access_token).clone())
    }

    pub(in crate::services::connectors) fn forget_refused(&mut self) {
        self.access = None;
    }

    pub(in crate::services::connectors) async fn renew(
        &mut self,
        connector: &Connector,
        records: &Records,
    ) -> Result<Secret, Problem> {
        if self.sign_in.is_some() {
            return records
                .in_turn(connector, self.renew_sign_in(connector, records))
                .await?;
        }
        if connector
            .oauth()
            .is_some_and(|oauth| oauth.flow == Flow::SignIn)
        {
            return Err(Problem::NeedsSignIn);
        }
        let response = exchange_client_credentials(connector, records).await?;
        Ok(self.hold(&response, clock::now())?)
    }

    async fn renew_sign_in(
        &mut self,
        connector: &Connector,
        records: &Records,
    ) -> Result<Secret, Problem> {
        // Another host may have renewed it.
        self.take_up_stored(&records.reread(connector).await?, records)
            .await?;
        if let Some(token) = self.unexpired() {
            return Ok(token);
        }
        let sign_in = self.sign_in.as_mut().ok_or(Problem::NeedsSignIn)?;
        let response = refresh(sign_in, connector, records).await?;
        match keep(sign_in, connector, records).await {
            Ok(sealed) => self.sealed = Some(sealed),
            Err(failure) => tracing::warn!(
                "the connector {} may need a sign-in after a restart: {}",
                connector.name,
                one_line(&failure.to_string())
            ),
        }
        Ok(self.hold(&response, clock::now())?)
    }

    /// Never resolves for a token that does not expire, nor where there is none.
    pub(in crate::services::connectors) async fn expiring(&self) {
        let Some(time) = self.renew_at else {
            return std::future::pending().await;
        };
        tokio::time::sleep(Duration::from_millis(time.saturating_sub(clock::now()))).await;
    }
}

async fn exchange_client_credentials(
    connector: &Connector,
    records: &Records,
) -> Result<OAuthTokenResponse> {
    let discovered = discover(connector, records).await?;
    let scopes = discovered.scopes().await;
    let Discovered {
        mut manager,
        oauth,
        resource,
        ..
    } = discovered;
    let (Some(client_id), Some(sealed)) = (&oauth.client_id, &oauth.sealed_client_secret) else {
        return Err(Failure::invalid("it has no client id and secret"));
    };
    let secret: Secret = records.seals_of(connector).await?.open(sealed)?;
    let grant = ClientCredentialsConfig::ClientSecret {
        client_id: client_id.clone(),
        client_secret: secret.expose().to_owned(),
        scopes,
        resource: Some(resource),
    };
    let exchange = async {
        manager.validate_client_credentials_metadata(&grant)?;
        manager.configure_client_credentials(&grant)?;
        manager.exchange_client_credentials(&grant).await
    };
    let secrets = [secret].into_iter().collect();
    exchange.await.map_err(|error| failure_of(error, &secrets))
}

async fn refresh(
    sign_in: &mut SignIn,
    connector: &Connector,
    records: &Records,
) -> Result<OAuthTokenResponse, Problem> {
    let Discovered {
        mut manager, url, ..
    } = discover(connector, records).await?;
    let store = InMemoryCredentialStore::new();
    manager.set_credential_store(store.clone());
    let refreshed = async {
        manager.configure_client(sign_in.client.config(url.as_str()))?;
        store.save(sign_in.credentials.clone()).await?;
        let response = manager.refresh_token().await?;
        Ok((response, store.load().await?))
    };
    let (response, credentials) = match refreshed.await {
        Ok((response, Some(credentials))) => (response, credentials),
        Ok((_, None))
        | Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
            return Err(Problem::NeedsSignIn);
        }
        Err(error) => return Err(failure_of(error, &sign_in.secrets()).into()),
    };
    sign_in.credentials = credentials;
    Ok(response)
}

/// Unless the operator has signed in again meanwhile. Returns what it has sealed.
async fn keep(sign_in: &SignIn, connector: &Connector, records: &Records) -> Result<String> {
    let sealed = records.seals_of(connector).await?.seal(sign_in)?;
    let replace = |stored: &mut Connector| {
        if stored.connects_as(connector)
            && let Some(oauth) = stored.oauth_mut()
        {
            oauth.sealed_sign_in = Some(sealed.clone());
        }
        Ok(())
    };
    records.change(connector, replace).await?;
    Ok(sealed)
}

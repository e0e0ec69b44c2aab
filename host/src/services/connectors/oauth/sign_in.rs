//! The operator's sign-in, in two steps. What the second needs of the first travels sealed in a
//! ticket, so no server keeps it, and the operator's browser may be on another machine.

use rmcp::transport::auth::{
    AuthError, AuthorizationCallback, CredentialStore, InMemoryCredentialStore, InMemoryStateStore,
    OAuthClientConfig, StateStore, StoredAuthorizationState, StoredCredentials,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::json;
use url::Url;

use super::{Discovered, check_endpoint, discover, failure_of};
use crate::base::clock;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::connector::{Connector, Flow};
use crate::services::connectors::records::Records;
use crate::services::connectors::secrets::Secrets;

const TICKET_LIFE_MS: u64 = 15 * 60_000;

/// The one that the operator has named, or that the sign-in has registered.
#[derive(Serialize, Deserialize)]
pub(super) struct Client {
    id: String,
    secret: Option<String>,
}

impl Client {
    pub(super) fn config(&self, redirect_uri: &str) -> OAuthClientConfig {
        let mut config = OAuthClientConfig::new(&self.id, redirect_uri);
        config.client_secret = self.secret.clone();
        config
    }

    fn secrets(&self) -> Secrets {
        self.secret.iter().map(Secret::new).collect()
    }
}

/// It is only ever stored sealed.
#[derive(Serialize, Deserialize)]
pub(super) struct SignIn {
    pub(super) client: Client,
    pub(super) credentials: StoredCredentials,
}

impl SignIn {
    pub(super) fn secrets(&self) -> Secrets {
        let tokens = json!(self.credentials.token_response);
        let known = [
            tokens["refresh_token"].as_str(),
            self.client.secret.as_deref(),
        ];
        known.into_iter().flatten().map(Secret::new).collect()
    }
}

#[derive(Serialize, Deserialize)]
struct Ticket {
    client: Client,
    redirect_uri: String,
    state: StoredAuthorizationState,
    expires_at: u64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct SignInRequest {
    /// For the operator's browser.
    pub(crate) url: String,
    /// It finishes the sign-in within 15 minutes.
    pub(crate) ticket: String,
}

/// `more_scopes` are asked for beside the connector's own.
pub(crate) async fn begin_sign_in(
    connector: &Connector,
    records: &Records,
    redirect_uri: &str,
    more_scopes: &[String],
) -> Result<SignInRequest> {
    if connector
        .oauth()
        .is_none_or(|oauth| oauth.flow != Flow::SignIn)
    {
        return Err(Failure::invalid("it was not added with --oauth sign-in"));
    }
    let seals = records.seals_of(connector).await?;
    let discovered = discover(connector, records).await?;
    let mut scopes = discovered.scopes().await;
    scopes.extend_from_slice(more_scopes);
    scopes.sort();
    scopes.dedup();
    let scopes: Vec<&str> = scopes.iter().map(String::as_str).collect();
    let Discovered {
        mut manager,
        url,
        oauth,
        ..
    } = discovered;

    let client = match &oauth.client_id {
        Some(id) => Client {
            id: id.clone(),
            secret: oauth
                .sealed_client_secret
                .as_deref()
                .map(|sealed| seals.open(sealed))
                .transpose()?,
        },
        None => {
            let registered = manager
                .register_client("Chamberlain", redirect_uri, &scopes)
                .await;
            let registered = registered.map_err(|error| {
                failure_of(error, &Secrets::default()).with_fix(
                    "register a client with its issuer, and add the connector with --client-id",
                )
            })?;
            Client {
                id: registered.client_id,
                secret: registered.client_secret,
            }
        }
    };
    let failed = |error| failure_of(error, &client.secrets());
    let states = InMemoryStateStore::new();
    manager.set_state_store(states.clone());
    manager
        .configure_client(client.config(redirect_uri))
        .map_err(failed)?;
    let page = manager
        .get_authorization_url(&scopes)
        .await
        .map_err(failed)?;
    let page: Url = page.parse().doing("read the address of its sign-in")?;
    check_endpoint(&page, url)?;

    let key = page
        .query_pairs()
        .filter(|(name, _)| name == "state")
        .last();
    let state = states
        .load(&key.unwrap_or_default().1)
        .await
        .map_err(failed)?;
    let ticket = Ticket {
        state: state.ok_or_else(|| Failure::failed("the sign-in has no state"))?,
        client,
        redirect_uri: redirect_uri.to_owned(),
        expires_at: clock::now() + TICKET_LIFE_MS,
    };
    Ok(SignInRequest {
        url: page.into(),
        ticket: seals.seal(&ticket)?,
    })
}

/// `callback` is the address that the browser was sent to.
pub(crate) async fn finish_sign_in(
    connector: &Connector,
    records: &Records,
    ticket: &str,
    callback: &str,
) -> Result<()> {
    let seals = records.seals_of(connector).await?;
    let again = "run `chamberlain connector login` again";
    let ticket = seals.open::<Ticket>(ticket).ok();
    let Some(ticket) = ticket.filter(|ticket| ticket.expires_at > clock::now()) else {
        return Err(Failure::invalid("this sign-in has expired").with_fix(again));
    };
    let callback = AuthorizationCallback::from_redirect_url(callback).ok();
    let Some(callback) = callback.filter(|callback| callback.csrf_token == ticket.state.csrf_token)
    else {
        return Err(Failure::invalid("that address does not grant this sign-in").with_fix(again));
    };

    let mut manager = discover(connector, records).await?.manager;
    let states = InMemoryStateStore::new();
    let store = InMemoryCredentialStore::new();
    manager.set_state_store(states.clone());
    manager.set_credential_store(store.clone());
    let exchange = async {
        let AuthorizationCallback {
            code,
            csrf_token,
            issuer,
            ..
        } = &callback;
        manager.configure_client(ticket.client.config(&ticket.redirect_uri))?;
        states.save(csrf_token, ticket.state).await?;
        manager
            .exchange_code_for_token_with_issuer(code, csrf_token, issuer.as_deref())
            .await?;
        store.load().await?.ok_or(AuthError::AuthorizationRequired)
    };
    let credentials = exchange
        .await
        .map_err(|error| failure_of(error, &ticket.client.secrets()))?;

    let sealed = seals.seal(&SignIn {
        client: ticket.client,
        credentials,
    })?;
    let keep = |stored: &mut Connector| {
        if let Some(oauth) = stored.oauth_mut() {
            oauth.sealed_sign_in = Some(sealed.clone());
            oauth.signed_in_at = Some(clock::now());
        }
        Ok(())
    };
    records.change(connector, keep).await.map(drop)
}

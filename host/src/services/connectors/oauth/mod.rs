//! OAuth for connectors. Every grant begins with a discovery, which must find the issuer and the
//! resource that are pinned. Only that issuer's token endpoint is sent a secret.

mod http;
mod sign_in;
mod tokens;

use std::error::Error;
use std::sync::Arc;

use rmcp::transport::auth::{AuthError, AuthorizationManager};
use url::Url;

pub(crate) use self::http::check_endpoint;
pub(crate) use self::sign_in::{SignInRequest, begin_sign_in, finish_sign_in};
pub(super) use self::tokens::Tokens;
use super::records::Records;
use super::secrets::Secrets;
use crate::base::failure::{Failure, Result};
use crate::rules::connector::{Connector, Credential, OAuth, Target, without_query};

/// A connector's authorization server, as it was just found.
struct Discovered<'a> {
    manager: AuthorizationManager,
    url: &'a Url,
    oauth: &'a OAuth,
    resource: String,
}

async fn discover<'a>(connector: &'a Connector, records: &Records) -> Result<Discovered<'a>> {
    let Target::Remote {
        url,
        credential: Credential::OAuth(oauth),
    } = &connector.target
    else {
        return Err(Failure::invalid("it was not added with --oauth"));
    };
    let client = Arc::new(http::Client::new(url));
    let failed = |error| failure_of(error, &Secrets::default());
    let manager =
        AuthorizationManager::new_with_oauth_http_client(without_query(url), client.clone());
    let mut manager = manager.await.map_err(failed)?;
    let challenge = client.challenge().await?;
    let found = manager.resolve_metadata_from_challenge(challenge.as_deref());
    let found = found.await.map_err(failed)?;
    // Without metadata, rmcp would guess the endpoints.
    let issuer = found
        .metadata
        .issuer
        .clone()
        .filter(|_| found.source.is_discovered());
    let Some(issuer) = issuer else {
        return Err(Failure::unavailable(
            "it publishes no OAuth metadata that names an issuer",
        ));
    };
    let resource = client.resource();
    records
        .change(connector, |stored| pin(stored, &issuer, &resource))
        .await?;
    manager.set_metadata(found.metadata);
    Ok(Discovered {
        manager,
        url,
        oauth,
        resource,
    })
}

fn pin(connector: &mut Connector, issuer: &str, resource: &str) -> Result<()> {
    let Some(oauth) = connector.oauth_mut() else {
        return Ok(());
    };
    let changed = |what: &str| {
        Failure::denied(format!(
            "it names another {what} than the one that is pinned"
        ))
        .with_fix("if that is right, the operator can remove it and add it again")
    };
    let pinned = oauth.issuer.get_or_insert_with(|| issuer.to_owned());
    if pinned.trim_end_matches('/') != issuer.trim_end_matches('/') {
        return Err(changed("issuer"));
    }
    if oauth.resource.get_or_insert_with(|| resource.to_owned()) != resource {
        return Err(changed("resource"));
    }
    Ok(())
}

impl Discovered<'_> {
    /// The operator's, else those that the server names.
    async fn scopes(&self) -> Vec<String> {
        if self.oauth.scopes.is_empty() {
            return self.manager.select_initial_scopes(&[]).await;
        }
        self.oauth.scopes.iter().cloned().collect()
    }
}

fn failure_of(error: AuthError, secrets: &Secrets) -> Failure {
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    let ours = causes.find_map(|cause| cause.downcast_ref::<Failure>());
    ours.cloned()
        .unwrap_or_else(|| Failure::unavailable(secrets.scrubbed(&error.to_string())))
}

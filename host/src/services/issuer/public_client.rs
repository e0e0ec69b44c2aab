//! Gets tokens from an issuer for a person who signs in, and renews them. It holds no client secret.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use super::Discovery;
use crate::base::clock;
use crate::base::failure::{Failure, Result, blocking};
use crate::base::text::{one_line, shorten};
use crate::rules::settings::Oidc;
use crate::services::http;

#[derive(Serialize, Deserialize, JsonSchema, Clone)]
pub(crate) struct LoginClient {
    pub(crate) client_id: String,
    pub(crate) scope: String,
    pub(crate) audience: String,
}

impl LoginClient {
    pub(crate) fn of(oidc: &Oidc) -> Option<Self> {
        Some(Self {
            client_id: oidc.login_client_id.clone()?,
            scope: oidc.login_scope.clone(),
            audience: oidc.audience.clone(),
        })
    }

    /// What every request to the issuer has.
    pub(crate) fn parameters(&self) -> Vec<(&str, &str)> {
        let audience = self.audience.as_str();
        let mut parameters = vec![
            ("client_id", self.client_id.as_str()),
            ("audience", audience),
        ];
        // Issuers differ in which of the two they read. A resource must be a URI.
        parameters.extend(
            Url::parse(audience)
                .is_ok()
                .then_some(("resource", audience)),
        );
        parameters
    }
}

/// What it takes to get the next token.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Renewal {
    issuer: String,
    client: LoginClient,
    refresh_token: String,
    pub(crate) expires_at: u64,
}

#[derive(Deserialize)]
pub(crate) struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    expires_in: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub(crate) enum Reply<T> {
    Refused {
        error: String,
        error_description: Option<String>,
    },
    Granted(T),
}

impl<T> Reply<T> {
    pub(crate) fn into_result(self) -> Result<T> {
        match self {
            Self::Granted(granted) => Ok(granted),
            Self::Refused {
                error,
                error_description,
            } => {
                let said = one_line(&shorten(&error_description.unwrap_or(error), 300));
                Err(Failure::denied(format!("the issuer refused: {said}"))
                    .with_fix("sign in again"))
            }
        }
    }
}

pub(crate) struct PublicClient {
    issuer: String,
    pub(crate) discovery: Discovery,
    pub(crate) client: LoginClient,
}

impl PublicClient {
    /// This blocks.
    pub(crate) fn new(issuer: &str, client: LoginClient) -> Result<Self> {
        Ok(Self {
            issuer: issuer.to_owned(),
            discovery: Discovery::new(issuer)?,
            client,
        })
    }

    pub(crate) async fn post<T: DeserializeOwned>(
        &self,
        endpoint: Option<&Url>,
        fields: &[(&str, &str)],
    ) -> Result<Reply<T>> {
        let endpoint = endpoint.ok_or_else(|| {
            Failure::invalid("the issuer does not offer this way to sign in")
                .with_fix("use a token")
        })?;
        let mut form = self.client.parameters();
        form.extend(fields);

        let request = self.discovery.http.post(endpoint.clone()).form(&form);
        let reply = async { request.send().await?.json().await };
        reply.await.map_err(|error| {
            Failure::unavailable(format!(
                "the issuer gave no usable answer: {}",
                http::cause(error)
            ))
        })
    }

    pub(crate) async fn ask_for_tokens(&self, fields: &[(&str, &str)]) -> Result<Reply<Tokens>> {
        self.post(
            self.discovery.metadata().await?.token_endpoint.as_ref(),
            fields,
        )
        .await
    }

    pub(crate) fn keep(self, tokens: Tokens) -> (String, Option<Renewal>) {
        let renewal =
            tokens
                .refresh_token
                .zip(tokens.expires_in)
                .map(|(refresh_token, seconds)| Renewal {
                    issuer: self.issuer,
                    client: self.client,
                    refresh_token,
                    expires_at: clock::now().saturating_add(seconds.saturating_mul(1000)),
                });
        (tokens.access_token, renewal)
    }
}

pub(crate) async fn renew(renewal: &Renewal) -> Result<(String, Option<Renewal>)> {
    let issuer = renewal.issuer.clone();
    let login_client = renewal.client.clone();
    let client = blocking(move || PublicClient::new(&issuer, login_client)).await?;
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &renewal.refresh_token),
    ];
    let mut tokens = client.ask_for_tokens(&fields).await?.into_result()?;
    tokens
        .refresh_token
        .get_or_insert_with(|| renewal.refresh_token.clone());
    Ok(client.keep(tokens))
}

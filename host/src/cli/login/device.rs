//! Gets a token from an issuer by the device flow of RFC 8628, and renews it.

use std::time::{Duration, Instant};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::clock;
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::cli::output::Output;
use crate::server::LoginClient;
use crate::services::http;
use crate::services::issuer::Discovery;

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
/// The RFC's default pause, and what it adds when the issuer asks for a longer one.
const INTERVAL_SECONDS: u64 = 5;

/// What it takes to get the next token.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Renewal {
    issuer: String,
    client: LoginClient,
    refresh_token: String,
    pub(super) expires_at: u64,
}

#[derive(Deserialize)]
struct Invitation {
    device_code: String,
    user_code: String,
    #[serde(alias = "verification_url")]
    verification_uri: String,
    verification_uri_complete: Option<String>,
    expires_in: u64,
    interval: Option<u64>,
}

#[derive(Deserialize)]
struct Tokens {
    access_token: String,
    refresh_token: Option<String>,
    expires_in: Option<u64>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Reply<T> {
    Refused {
        error: String,
        error_description: Option<String>,
    },
    Granted(T),
}

impl<T> Reply<T> {
    fn into_result(self) -> Result<T> {
        match self {
            Self::Granted(granted) => Ok(granted),
            Self::Refused {
                error,
                error_description,
            } => {
                let said = one_line(&shorten(&error_description.unwrap_or(error), 300));
                Err(Failure::denied(format!("the issuer refused: {said}"))
                    .with_fix("run `chamberlain login` again"))
            }
        }
    }
}

struct Flow {
    issuer: String,
    discovery: Discovery,
    client: LoginClient,
}

impl Flow {
    fn new(issuer: &str, client: LoginClient) -> Result<Self> {
        Ok(Self {
            issuer: issuer.to_owned(),
            discovery: Discovery::new(issuer)?,
            client,
        })
    }

    async fn post<T: DeserializeOwned>(
        &self,
        endpoint: Option<&Url>,
        fields: &[(&str, &str)],
    ) -> Result<Reply<T>> {
        let endpoint = endpoint.ok_or_else(|| {
            Failure::invalid("the issuer has no device flow").with_fix("use --with-token")
        })?;
        let LoginClient {
            client_id,
            audience,
            ..
        } = &self.client;
        // Issuers differ in which of the two they read. A resource must be a URI.
        let mut form = vec![("client_id", client_id.as_str()), ("audience", audience)];
        form.extend(
            Url::parse(audience)
                .is_ok()
                .then_some(("resource", audience.as_str())),
        );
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

    async fn ask_for_tokens(&self, fields: &[(&str, &str)]) -> Result<Reply<Tokens>> {
        self.post(
            self.discovery.metadata().await?.token_endpoint.as_ref(),
            fields,
        )
        .await
    }

    fn keep(self, tokens: Tokens) -> (String, Option<Renewal>) {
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

pub(super) async fn sign_in(
    output: Output,
    issuer: &str,
    client: LoginClient,
) -> Result<(String, Option<Renewal>)> {
    let flow = Flow::new(issuer, client)?;
    let endpoint = flow
        .discovery
        .metadata()
        .await?
        .device_authorization_endpoint
        .as_ref();
    let invitation: Invitation = flow
        .post(endpoint, &[("scope", &flow.client.scope)])
        .await?
        .into_result()?;
    let page = invitation
        .verification_uri_complete
        .unwrap_or(invitation.verification_uri);
    output.remark(&one_line(&format!(
        "Open {page} and confirm the code {}.",
        invitation.user_code
    )));

    let began = Instant::now();
    let mut seconds = invitation.interval.unwrap_or(INTERVAL_SECONDS).max(1);
    while began.elapsed().as_secs() < invitation.expires_in {
        tokio::time::sleep(Duration::from_secs(seconds)).await;
        let fields = [
            ("grant_type", DEVICE_GRANT),
            ("device_code", &invitation.device_code),
        ];
        match flow.ask_for_tokens(&fields).await? {
            Reply::Refused { error, .. } if error == "authorization_pending" => {}
            Reply::Refused { error, .. } if error == "slow_down" => seconds += INTERVAL_SECONDS,
            reply => return Ok(flow.keep(reply.into_result()?)),
        }
    }
    Err(Code::Timeout
        .because("the code was not confirmed in time")
        .with_fix("run `chamberlain login` again"))
}

pub(super) async fn renew(renewal: &Renewal) -> Result<(String, Option<Renewal>)> {
    let flow = Flow::new(&renewal.issuer, renewal.client.clone())?;
    let fields = [
        ("grant_type", "refresh_token"),
        ("refresh_token", &renewal.refresh_token),
    ];
    let mut tokens = flow.ask_for_tokens(&fields).await?.into_result()?;
    tokens
        .refresh_token
        .get_or_insert_with(|| renewal.refresh_token.clone());
    Ok(flow.keep(tokens))
}

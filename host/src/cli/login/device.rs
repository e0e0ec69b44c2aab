//! Gets a token from an issuer by the device flow of RFC 8628.

use std::time::{Duration, Instant};

use serde::Deserialize;

use crate::base::failure::{Code, Result};
use crate::base::text::one_line;
use crate::cli::output::Output;
use crate::services::issuer::{LoginClient, PublicClient, Renewal, Reply};

const DEVICE_GRANT: &str = "urn:ietf:params:oauth:grant-type:device_code";
/// The RFC's default pause, and what it adds when the issuer asks for a longer one.
const INTERVAL_SECONDS: u64 = 5;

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

pub(super) async fn sign_in(
    output: Output,
    issuer: &str,
    client: LoginClient,
) -> Result<(String, Option<Renewal>)> {
    let flow = PublicClient::new(issuer, client)?;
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

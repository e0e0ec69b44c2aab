//! Signs a browser in at the issuer, by the code flow with PKCE. The browser keeps the sealed
//! verifier meanwhile, so the server stores nothing for a stranger, and the page never sees a token.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::Response;
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::sign_in;
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::secret::Secret;
use crate::server::App;
use crate::server::auth::{caller_address, header_text};
use crate::server::reply::read_json;
use crate::services::issuer::{Issuer, LoginClient, PublicClient};
use crate::services::sealer::Purpose;

/// The console's page that the issuer sends the browser back to.
const RETURN_PATH: &str = "/signed-in";
const PENDING: Purpose<'static> = Purpose::Console("issuer");
const PENDING_MS: u64 = 15 * 60_000;

#[derive(Serialize, Deserialize)]
struct Pending {
    state: String,
    verifier: String,
    redirect_uri: String,
    expires_at: u64,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Begun {
    /// Where the browser goes next.
    url: String,
    ticket: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Returned {
    ticket: String,
    code: String,
    state: String,
}

fn issuer_of(app: &App) -> Result<(&Issuer, LoginClient)> {
    let issuer = app.sign_in.issuer.as_ref();
    let found = issuer.and_then(|issuer| Some((issuer, LoginClient::of(&issuer.settings)?)));
    found.ok_or_else(|| {
        Failure::not_found("this server has no issuer to sign in with")
            .with_fix("use a token, or have the operator set auth.oidc.loginClientId")
    })
}

pub(super) async fn begin(State(app): State<Arc<App>>, parts: Parts) -> Result<Json<Begun>> {
    let (issuer, client) = issuer_of(&app)?;
    // The browser must come back to the origin that keeps the ticket. That one has passed its check.
    let origin =
        header_text(&parts, header::ORIGIN.as_str()).map_or_else(|| app.public_url(), Into::into);
    let pending = Pending {
        state: Secret::random().expose().to_owned(),
        verifier: Secret::random().expose().to_owned(),
        redirect_uri: format!("{origin}{RETURN_PATH}"),
        expires_at: clock::now() + PENDING_MS,
    };
    let endpoint = issuer
        .discovery
        .metadata()
        .await?
        .authorization_endpoint
        .clone();
    let mut url = endpoint
        .ok_or_else(|| Failure::unavailable("the issuer names no authorization endpoint"))?;
    url.query_pairs_mut()
        .extend_pairs(client.parameters())
        .append_pair("response_type", "code")
        .append_pair("scope", &client.scope)
        .append_pair("redirect_uri", &pending.redirect_uri)
        .append_pair("state", &pending.state)
        .append_pair("code_challenge_method", "S256")
        .append_pair(
            "code_challenge",
            &URL_SAFE_NO_PAD.encode(Sha256::digest(&pending.verifier)),
        );
    Ok(Json(Begun {
        url: url.into(),
        ticket: app.services.sealer.seal(PENDING, &pending)?,
    }))
}

pub(super) async fn finish(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let returned: Returned = read_json(body).await?;
    let pending: Option<Pending> = app.services.sealer.open(PENDING, &returned.ticket);
    let is_ours =
        |pending: &Pending| pending.state == returned.state && pending.expires_at > clock::now();
    let Some(pending) = pending.filter(is_ours) else {
        return Err(
            Failure::invalid("this sign-in was not begun here, or has expired")
                .with_fix("sign in again"),
        );
    };
    let address = caller_address(&app, &parts);
    if !app.sign_in.may_try(address) {
        return Err(Code::Busy.because("too many sign-ins from this address have failed"));
    }

    let (issuer, client) = issuer_of(&app)?;
    let name = issuer.settings.issuer.clone();
    let client = blocking(move || PublicClient::new(&name, client)).await?;
    let fields = [
        ("grant_type", "authorization_code"),
        ("code", &returned.code),
        ("code_verifier", &pending.verifier),
        ("redirect_uri", &pending.redirect_uri),
    ];
    let tokens = client.ask_for_tokens(&fields).await?.into_result();
    let tokens = tokens.inspect_err(|_| _ = app.sign_in.count_failure(address))?;
    let (token, renewal) = client.keep(tokens);
    sign_in::begin(&app, &parts, token, renewal).await
}

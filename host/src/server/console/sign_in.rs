//! Signs a browser in with a token or a link, and out again. Only a bearer token begins a sign-in,
//! so none can prolong itself.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Request, State};
use axum::http::header;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::failure::{Failure, Result};
use crate::base::secret::Secret;
use crate::server::App;
use crate::server::auth::{admit_token, bearer_token, header_text, refuse};
use crate::server::reply::{json_body, read_json};
use crate::services::audit::{Attribution, Entry, Kind};
use crate::services::issuer::Renewal;
use crate::services::sign_ins::{Pass, SIGN_IN_SECONDS};

pub(crate) const LINKS: &str = "/api/console/links";
const CSRF_HEADER: &str = "x-chamberlain-csrf";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct NewLink {
    /// It goes after `/#link=` in the console's address, and works once within five minutes.
    pub(crate) link: String,
    /// The console's address, as far as the server knows it.
    pub(crate) public_url: String,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Link {
    link: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct SignedIn {
    /// To be sent as `x-chamberlain-csrf` with the cookie.
    csrf: String,
}

/// Two servers on one machine share their cookies, so each has a name of its own.
fn cookie_name(app: &App) -> String {
    let settings = app.services.settings.current();
    let public = settings
        .public_url
        .as_ref()
        .and_then(url::Url::port_or_known_default);
    format!("chamberlain_{}", public.unwrap_or(app.address.port()))
}

fn set_cookie(app: &App, value: &str, seconds: u64) -> [(header::HeaderName, String); 1] {
    let secure = if app.public_url().starts_with("https:") {
        "; Secure"
    } else {
        ""
    };
    let name = cookie_name(app);
    let cookie =
        format!("{name}={value}; Path=/api; Max-Age={seconds}; HttpOnly; SameSite=Strict{secure}");
    [(header::SET_COOKIE, cookie)]
}

pub(in crate::server) fn pass_of(app: &App, parts: &Parts) -> Option<Pass> {
    let csrf = Secret::new(header_text(parts, CSRF_HEADER)?);
    let start = format!("{}=", cookie_name(app));
    let cookies = header_text(parts, header::COOKIE.as_str())?;
    let cookie = cookies
        .split(';')
        .find_map(|cookie| cookie.trim().strip_prefix(&start))?;
    Some(Pass {
        cookie: Secret::new(cookie),
        csrf,
    })
}

/// Verifies the token as any route would, and answers with the cookie.
pub(super) async fn begin(
    app: &App,
    parts: &Parts,
    token: String,
    renewal: Option<Renewal>,
) -> Result<Response> {
    let authority = match admit_token(app, parts, &token).await {
        Ok(authority) => authority,
        Err(refusal) => return Ok(refusal),
    };
    if let Some(replaced) = pass_of(app, parts) {
        app.console_sign_ins.end(&replaced).await?;
    }
    let pass = app
        .console_sign_ins
        .begin(token, renewal, &authority.label())
        .await?;
    app.services.audit.record(Entry {
        kind: Kind::Change,
        by: Attribution::of(&authority),
        action: "console".to_owned(),
        outcome: "signed in".to_owned(),
        ..Entry::default()
    });
    let csrf = pass.csrf.expose().to_owned();
    Ok((
        set_cookie(app, pass.cookie.expose(), SIGN_IN_SECONDS),
        Json(SignedIn { csrf }),
    )
        .into_response())
}

pub(super) async fn by_token(State(app): State<Arc<App>>, parts: Parts) -> Result<Response> {
    begin(&app, &parts, bearer_token(&parts).to_owned(), None).await
}

pub(super) async fn make_link(State(app): State<Arc<App>>, parts: Parts) -> Result<Response> {
    let token = bearer_token(&parts);
    let authority = match admit_token(&app, &parts, token).await {
        Ok(authority) => authority,
        Err(refusal) => return Ok(refusal),
    };
    let link = app
        .console_sign_ins
        .make_link(token, &authority.label())
        .await?;
    let made = NewLink {
        link: link.expose().to_owned(),
        public_url: app.public_url(),
    };
    Ok(Json(made).into_response())
}

pub(super) async fn by_link(State(app): State<Arc<App>>, request: Request) -> Result<Response> {
    let (parts, body) = request.into_parts();
    let Link { link } = read_json(body).await?;
    let Some(token) = app.console_sign_ins.use_link(&Secret::new(link)).await? else {
        let spent = Failure::denied("this link has been used, or has expired")
            .with_fix("run `chamberlain console` again");
        return Ok(refuse(&app, &parts, Some(spent)));
    };
    begin(&app, &parts, token, None).await
}

pub(super) async fn sign_out(State(app): State<Arc<App>>, parts: Parts) -> Result<Response> {
    let Some(pass) = pass_of(&app, &parts) else {
        return Ok(json_body("{}"));
    };
    app.console_sign_ins.end(&pass).await?;
    Ok((set_cookie(&app, "", 0), json_body("{}")).into_response())
}

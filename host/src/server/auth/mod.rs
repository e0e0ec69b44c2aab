//! Who is calling. Each extractor refuses the request before its body is read.

mod operator_token;

use std::borrow::Cow;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;

use axum::extract::{ConnectInfo, FromRequestParts};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};

pub(super) use self::operator_token::OperatorToken;
use super::people::RESOURCE_METADATA;
use super::{App, console, hosts};
use crate::admin::tokens::TOKEN_PREFIX;
use crate::base::failure::{Code, Failure, Result};
use crate::base::metrics;
use crate::rules::policy::{Authority, UserRef};
use crate::services::hosts::Vouched;

/// The project that a user's call is in, by id or label.
pub(super) const PROJECT_HEADER: &str = "x-project-id";
/// The name of the user in whose place the operator calls.
pub(crate) const VISIT_HEADER: &str = "x-chamberlain-user";

/// The operator's token, a limited one, or a user's. It is never one for metrics.
pub(super) struct Bearer(pub(super) Authority);

pub(super) struct Operator(pub(super) Authority);

/// The operator's token, or one for metrics.
pub(super) struct Scraper;

/// An OpenCode that this server runs now: that user's, or else the operator's.
pub(super) struct ManagedOpenCode(pub(super) Option<UserRef>);

/// Marks a request that came on the socket of users' runtimes.
#[derive(Clone)]
pub(super) struct FromRuntime;

pub(super) fn bearer_token(parts: &Parts) -> &str {
    let credentials = parts
        .headers
        .get(header::AUTHORIZATION)
        .and_then(|value| value.to_str().ok()?.split_once(' '));
    credentials
        .filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"))
        .map_or("", |(_, token)| token.trim())
}

pub(super) fn header_text<'a>(parts: &'a Parts, name: &str) -> Option<Cow<'a, str>> {
    let value = parts.headers.get(name)?.as_bytes().trim_ascii();
    (!value.is_empty()).then(|| String::from_utf8_lossy(value))
}

fn peer(parts: &Parts) -> Option<IpAddr> {
    let peer = parts.extensions.get::<ConnectInfo<SocketAddr>>()?;
    Some(peer.ip().to_canonical())
}

/// Behind a proxy on this machine, that is the address which the proxy has added.
pub(super) fn caller_address(app: &App, parts: &Parts) -> Option<IpAddr> {
    let peer = peer(parts)?;
    if !peer.is_loopback() || app.services.settings.current().public_url.is_none() {
        return Some(peer);
    }
    let forwarded = parts.headers.get_all("x-forwarded-for").iter().next_back();
    let last =
        forwarded.and_then(|value| value.to_str().ok()?.rsplit(',').next()?.trim().parse().ok());
    last.or(Some(peer))
}

/// Only whoever holds a token that was once good, or is of the issuer, is told why.
pub(super) fn refuse(app: &App, parts: &Parts, why: Option<Failure>) -> Response {
    let is_missing = bearer_token(parts).is_empty();
    let cause = match &why {
        Some(why) => why.cause.as_str(),
        None if is_missing => "no token was given",
        None => "the token is unknown",
    };
    let address = caller_address(app, parts);
    metrics::authentication_failure();
    app.services
        .audit
        .record_refusal(address, parts.uri.path(), cause);
    if !is_missing
        && app.has_users()
        && let Err(busy) = app.sign_in.count_failure(address)
    {
        return busy.into_response();
    }

    let challenge = match &app.sign_in.issuer {
        Some(_) => format!(
            "Bearer resource_metadata=\"{}{RESOURCE_METADATA}\"",
            app.public_url()
        ),
        None => "Bearer".to_owned(),
    };
    let failure = why.unwrap_or_else(|| Failure::denied("Unauthorized"));
    (
        StatusCode::UNAUTHORIZED,
        [(header::WWW_AUTHENTICATE, challenge)],
        failure,
    )
        .into_response()
}

/// By the request's bearer token, or else by the token that its browser has signed in with.
async fn verify(app: &App, parts: &Parts) -> Option<Result<Authority>> {
    let presented = bearer_token(parts);
    if presented.is_empty()
        && let Some(pass) = console::pass_of(app, parts)
    {
        let signed_in = async {
            match app.console_sign_ins.token_of(pass).await {
                Ok(Some(token)) => verify_token(app, parts, &token).await,
                Ok(None) => Some(Err(Failure::denied("the sign-in has ended"))),
                Err(failure) => Some(Err(failure)),
            }
        };
        return Box::pin(signed_in).await;
    }
    verify_token(app, parts, presented).await
}

/// None if the token is nobody's.
async fn verify_token(app: &App, parts: &Parts, presented: &str) -> Option<Result<Authority>> {
    if app.operator_token.matches(presented) {
        return Some(Ok(Authority::of_operator()));
    }
    if let Some(found) = app.services.accounts.authority_of_token(presented) {
        return Some(found);
    }
    if let Some(known) = app
        .sign_in
        .issuer
        .as_ref()
        .and_then(|issuer| issuer.trusted(presented))
    {
        return Some(Box::pin(app.authority_of(&known)).await);
    }
    Box::pin(app.operator_token.reload_if_file_has(presented)).await;
    if app.operator_token.matches(presented) {
        return Some(Ok(Authority::of_operator()));
    }

    // A token of ours is never shown to the issuer.
    let is_issuers = !presented.is_empty() && !presented.starts_with(TOKEN_PREFIX);
    let issuer = app.sign_in.issuer.as_ref().filter(|_| is_issuers)?;
    let may_ask = app.sign_in.may_try(caller_address(app, parts));
    let verified = async {
        app.authority_of(&*issuer.verify(presented, may_ask).await?)
            .await
    };
    Some(Box::pin(verified).await)
}

/// Applies what the request's headers say of whose scope it is in, and of which.
fn apply_scope_headers(app: &App, parts: &Parts, mut authority: Authority) -> Result<Authority> {
    let accounts = &app.services.accounts;
    if let Some(name) = header_text(parts, VISIT_HEADER) {
        authority = accounts.visit(authority, &name)?;
    }
    let Some(user) = authority.user() else {
        return Ok(authority);
    };
    let settings = app.services.settings.current();
    if !authority.is_visit() {
        let counted = app.sign_in.count_request(user, &settings);
        counted.inspect_err(|_| metrics::server_limit_hit("users.requestsPerMinute"))?;
    }
    let Some(name) = header_text(parts, PROJECT_HEADER) else {
        return Ok(authority);
    };
    let project = accounts.scope_named(&authority, &name, &settings)?;
    accounts
        .enter(authority, project.map(|project| project.path.as_path()))
        .ok_or_else(|| Failure::not_found("the membership has just ended"))
}

fn is_metrics_token(authority: &Authority) -> bool {
    authority.user().is_none() && authority.mandate().reach().is_for_metrics()
}

/// The authority that the token gave, or else the answer that refuses the request.
fn authority_or_refusal(
    app: &App,
    parts: &Parts,
    verified: Option<Result<Authority>>,
) -> Result<Authority, Box<Response>> {
    match verified {
        Some(Ok(authority)) => Ok(authority),
        // The token may be good, as when the issuer cannot be reached.
        Some(Err(failure)) if failure.code != Code::Denied => Err(failure.into_response().into()),
        Some(Err(denial)) => Err(refuse(app, parts, Some(denial)).into()),
        None => Err(refuse(app, parts, None).into()),
    }
}

fn admit(
    app: &App,
    parts: &Parts,
    verified: Option<Result<Authority>>,
) -> Result<Authority, Box<Response>> {
    let authority = authority_or_refusal(app, parts, verified)?;
    if is_metrics_token(&authority) {
        return Err(Failure::denied("this token may only read /metrics")
            .into_response()
            .into());
    }
    apply_scope_headers(app, parts, authority).map_err(|failure| failure.into_response().into())
}

/// As if the request had that bearer token.
pub(super) async fn admit_token(
    app: &App,
    parts: &Parts,
    token: &str,
) -> Result<Authority, Response> {
    admit(app, parts, verify_token(app, parts, token).await).map_err(|refusal| *refusal)
}

impl FromRequestParts<Arc<App>> for Bearer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        if let Some(Vouched::Caller(authority)) = hosts::vouched(app, parts) {
            Box::pin(app.registry.catch_up_with(&authority)).await;
            return Ok(Self(*authority));
        }
        let admitted = admit(app, parts, verify(app, parts).await);
        admitted.map(Self).map_err(|refusal| *refusal)
    }
}

impl FromRequestParts<Arc<App>> for Scraper {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let verified = verify(app, parts).await;
        let authority = authority_or_refusal(app, parts, verified).map_err(|refusal| *refusal)?;
        if !authority.is_operator() && !is_metrics_token(&authority) {
            return Err(Failure::denied("this token may not read /metrics")
                .with_fix("make one with `chamberlain token create NAME --metrics`")
                .into_response());
        }
        Ok(Self)
    }
}

impl FromRequestParts<Arc<App>> for Operator {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let Bearer(authority) = Bearer::from_request_parts(parts, app).await?;
        if !authority.is_operator() {
            return Err(
                Failure::denied("this route takes only the operator's token").into_response(),
            );
        }
        Ok(Self(authority))
    }
}

impl FromRequestParts<Arc<App>> for ManagedOpenCode {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &Arc<App>) -> Result<Self, Response> {
        let token = bearer_token(parts);
        if parts.extensions.get::<FromRuntime>().is_some() {
            // Anthropic's protocol has the key in a header of its own.
            let key = header_text(parts, "x-api-key");
            let user = app
                .services
                .runtimes
                .user_of_token(key.as_deref().unwrap_or(token));
            return user
                .map(|user| Self(Some(user)))
                .ok_or_else(|| refuse(app, parts, None));
        }
        let is_local = peer(parts).is_some_and(|peer| peer.is_loopback());
        if !is_local || !app.supervisor.is_tool_token(token) {
            return Err(refuse(app, parts, None));
        }
        Ok(Self(None))
    }
}

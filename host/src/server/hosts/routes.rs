//! The routes that hosts call on each other. Each refuses a request with no voucher before it reads
//! the body. They exist only where the store is shared.

use std::convert::Infallible;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{FromRequest, Request, State};
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use axum::{Json, Router};
use futures::StreamExt;
use serde::de::DeserializeOwned;

use crate::base::failure::{Doing, Failure, Result};
use crate::base::secret;
use crate::capabilities::HostCall;
use crate::registry::{CancelCall, ForwardedCall};
use crate::server::App;
use crate::server::auth::{header_text, refuse};
use crate::server::reply::read_body_up_to;
use crate::services::hosts::{
    HasSession, IsCallRunning, PurgeFolder, Question, TopSession, VOUCHER_HEADER, Vouched,
};

/// A nested call's input may be as large as its family's `data-mib`.
const MAX_MESSAGE_BYTES: usize = 256 << 20;

type Host = State<Arc<App>>;
type Answer<Q> = Json<Result<<Q as Question>::Answer>>;

pub(in crate::server) fn router() -> Router<Arc<App>> {
    Router::new()
        .route(ForwardedCall::PATH, post(call))
        .route(CancelCall::PATH, post(cancel))
        .route(HostCall::PATH, post(import))
        .route(HasSession::PATH, post(has_session))
        .route(TopSession::PATH, post(top_session))
        .route(IsCallRunning::PATH, post(is_call_running))
        .route(PurgeFolder::PATH, post(purge_folder))
}

/// What another host vouches for in the request. A voucher can be asked about only once.
pub(in crate::server) fn vouched(app: &App, parts: &Parts) -> Option<Vouched> {
    let vouchers = &app.services.hosts.as_ref()?.vouchers;
    vouchers.accept(
        &header_text(parts, VOUCHER_HEADER)?,
        parts.method.as_str(),
        parts.uri.path(),
    )
}

/// The body of a request from another host.
struct Message<T>(T);

impl<T: DeserializeOwned> FromRequest<Arc<App>> for Message<T> {
    type Rejection = Response;

    async fn from_request(request: Request, app: &Arc<App>) -> Result<Self, Response> {
        let (parts, body) = request.into_parts();
        let Some(Vouched::Body(digest)) = vouched(app, &parts) else {
            return Err(refuse(app, &parts, None));
        };
        let bytes = read_body_up_to(body, MAX_MESSAGE_BYTES)
            .await
            .map_err(Failure::into_response)?;
        if secret::digest(&bytes) != digest {
            return Err(refuse(app, &parts, None));
        }
        let message = serde_json::from_slice(&bytes).doing("read another host's request");
        message.map(Self).map_err(Failure::into_response)
    }
}

async fn call(State(app): Host, Message(call): Message<ForwardedCall>) -> Result<Body> {
    if app.registry.is_draining() {
        return Err(Failure::unavailable("the server is stopping"));
    }
    let frames = app.registry.receive(call).await;
    let lines = frames.map(|frame| {
        // If it is empty, the other host fails the call.
        let json = serde_json::to_string(&frame).unwrap_or_default();
        Ok::<_, Infallible>(json + "\n")
    });
    Ok(Body::from_stream(lines))
}

async fn cancel(State(app): Host, Message(call): Message<CancelCall>) -> Answer<CancelCall> {
    app.registry.cancel(call);
    Json(Ok(()))
}

async fn import(State(app): Host, Message(call): Message<HostCall>) -> Answer<HostCall> {
    Json(app.registry.carry_out(call).await)
}

async fn has_session(
    State(app): Host,
    Message(HasSession(id)): Message<HasSession>,
) -> Answer<HasSession> {
    Json(async { app.services.gate.has_session(&id.parse()?).await }.await)
}

async fn top_session(
    State(app): Host,
    Message(TopSession(id)): Message<TopSession>,
) -> Answer<TopSession> {
    let top = async { app.services.opencode.top_session(&id.parse()?).await };
    Json(top.await.map(|top| top.to_string()))
}

async fn is_call_running(
    State(app): Host,
    Message(IsCallRunning(id)): Message<IsCallRunning>,
) -> Answer<IsCallRunning> {
    Json(Ok(app.services.running_calls.has(&id)))
}

async fn purge_folder(
    State(app): Host,
    Message(PurgeFolder(id)): Message<PurgeFolder>,
) -> Answer<PurgeFolder> {
    Json(app.services.workspaces.purge(&id).await)
}

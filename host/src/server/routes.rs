//! The route table, and `/health`, the one route that needs no token. Every request passes the
//! `Origin` check first.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router, middleware};
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::{App, agent_tool, auth, control, mcp, operator};
use crate::failure::Failure;
use crate::store::Condition;

pub(crate) const CONTROL: &str = "/api/openchamber/control";
pub(super) const AGENT_TOOL: &str = "/api/openchamber/agent-tool";

pub(super) fn router(app: Arc<App>, closing: CancellationToken) -> Router {
    Router::new()
        .route("/health", get(health))
        .route(CONTROL, post(control::call))
        .route(
            "/api/calls/{key}",
            get(control::progress).delete(control::cancel),
        )
        .route(AGENT_TOOL, post(agent_tool::call))
        .route(
            &format!("{AGENT_TOOL}/briefing"),
            post(agent_tool::briefing),
        )
        .route("/mcp", mcp::route(app.clone(), closing))
        .route("/api/actions", get(operator::actions))
        .route("/api/commands", get(operator::commands))
        .route("/api/components/reload", post(operator::reload))
        .route("/api/components/{family}/log", get(operator::log))
        .route("/api/opencode/models", get(operator::models))
        .route("/api/opencode/restart", post(operator::restart))
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .layer(middleware::from_fn_with_state(
            app.port,
            auth::refuse_foreign_origin,
        ))
        .with_state(app)
}

async fn no_such_route() -> Failure {
    Failure::not_found(format!(
        "there is no such route; actions are posted to {CONTROL}"
    ))
}

async fn wrong_method() -> (StatusCode, Failure) {
    (
        StatusCode::METHOD_NOT_ALLOWED,
        Failure::invalid("this route does not take that method"),
    )
}

/// It holds no path and no secret.
#[derive(Serialize, Deserialize)]
pub(crate) struct Health {
    pub(crate) status: String,
    pub(crate) ready: bool,
    warmed_up: bool,
    #[serde(rename = "isOpenCodeReady")]
    is_opencode_ready: bool,
    pub(crate) version: String,
    pub(crate) sandbox: Sandboxes,
    /// `settings.json` is broken, and the last good one is in force.
    #[serde(rename = "settingsStale")]
    settings_stale: bool,
    #[serde(rename = "damagedComponents")]
    pub(crate) damaged_components: usize,
    #[serde(default)]
    pub(crate) database: Condition,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Sandboxes {
    /// `pooled` or `on-demand`.
    components: String,
    /// `confined`, `off` or `unavailable`.
    pub(crate) shell: String,
}

async fn health(State(app): State<Arc<App>>) -> Response {
    let registry = &app.registry;
    let services = &registry.services;
    let is_opencode_ready = services.opencode.is_ready();
    let settings_stale = services.settings.is_stale();
    let database = services.store.condition();
    let is_failing = database != Condition::Ok || services.opencode.is_unresponsive();
    let ready = !is_failing && is_opencode_ready && app.started.load(Ordering::Relaxed);
    let status = if ready {
        "ok"
    } else if is_failing {
        "failing"
    } else {
        "starting"
    };
    let shell = if services.shell_is_confined.load(Ordering::Relaxed) {
        "confined"
    } else if cfg!(target_os = "linux") {
        "off"
    } else {
        "unavailable"
    };
    let components = if registry.sandbox.is_pooled() {
        "pooled"
    } else {
        "on-demand"
    };
    let health = Health {
        status: status.to_owned(),
        database,
        ready,
        warmed_up: is_opencode_ready,
        is_opencode_ready,
        version: env!("CARGO_PKG_VERSION").to_owned(),
        sandbox: Sandboxes {
            components: components.to_owned(),
            shell: shell.to_owned(),
        },
        settings_stale,
        damaged_components: registry
            .catalog()
            .families()
            .filter(|family| family.is_damaged())
            .count(),
    };
    let status = if ready {
        StatusCode::OK
    } else {
        StatusCode::SERVICE_UNAVAILABLE
    };
    (status, Json(health)).into_response()
}

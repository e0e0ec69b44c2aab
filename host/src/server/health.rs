//! `/health`: whether the server is ready. It needs no token.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use crate::services::store::Condition;

/// It holds no path and no secret.
#[derive(Serialize, Deserialize, JsonSchema)]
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

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Sandboxes {
    /// `pooled` or `on-demand`.
    components: String,
    /// `confined`, `off` or `unavailable`.
    pub(crate) shell: String,
}

pub(super) async fn report(State(app): State<Arc<App>>) -> Response {
    let registry = &app.registry;
    let services = &app.services;
    let is_opencode_ready = services.opencode.is_ready();
    let settings_stale = services.settings.is_stale();
    let database = services.store.condition();
    let is_failing = database != Condition::Ok || services.opencode.is_unresponsive();
    let is_leaving = services
        .hosts
        .as_ref()
        .is_some_and(|hosts| hosts.is_leaving());
    let ready =
        !is_failing && !is_leaving && is_opencode_ready && app.started.load(Ordering::Relaxed);
    let status = if ready {
        "ok"
    } else if is_failing {
        "failing"
    } else if is_leaving {
        "draining"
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
    let components = if app.is_sandbox_pooled {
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
            .catalog
            .current()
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

//! `/metrics`, for Prometheus. It takes the operator's token, or one that was made for it.

use std::sync::Arc;

use axum::extract::State;
use axum::http::{Method, header};
use axum::response::{IntoResponse, Response};

use super::api::{Api, Route, Takes};
use super::auth::Scraper;
use super::{App, health};
use crate::base::failure::{Result, blocking};
use crate::base::metrics::{self, Readings};

const CONTENT_TYPE: &str = "text/plain; version=0.0.4; charset=utf-8";

pub(super) fn add_route(api: &mut Api) {
    let route = Route::new(Method::GET, "/metrics", Takes::Metrics)
        .summary("Report metrics in Prometheus's text format")
        .of_text();
    api.add(route, report);
}

async fn report(State(app): State<Arc<App>>, _: Scraper) -> Result<Response> {
    let health = health::report(State(app.clone())).await.status();
    let readings = Readings {
        is_ready: health.is_success(),
        is_opencode_ready: app.services.opencode.is_ready(),
        users_runtimes: app.services.runtimes.users_running(),
    };
    let text = blocking(move || metrics::render(&readings)).await?;
    Ok(([(header::CONTENT_TYPE, CONTENT_TYPE)], text).into_response())
}

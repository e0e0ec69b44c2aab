//! The route on which users' runtimes call their models. It is served on their socket alone.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};

use super::App;
use super::auth::ManagedOpenCode;
use super::reply::{json_body, read_body_up_to};
use crate::base::failure::{Code, Failure};
use crate::services::relay::{MAX_REQUEST_BYTES, ModelCall, error_body};

pub(super) async fn call(
    State(app): State<Arc<App>>,
    ManagedOpenCode(user): ManagedOpenCode,
    Path((provider, path)): Path<(String, String)>,
    headers: HeaderMap,
    body: Body,
) -> Response {
    let passed_on = async {
        let user = user.ok_or_else(|| Failure::denied("the relay is for users' runtimes"))?;
        app.services.accounts.check([&user.basis()])?;
        let body = read_body_up_to(body, MAX_REQUEST_BYTES).await?.into();
        app.services
            .relay
            .pass_on(
                &user,
                ModelCall {
                    provider,
                    path,
                    headers,
                    body,
                },
            )
            .await
    };
    passed_on.await.unwrap_or_else(|failure| {
        // OpenCode would try a 429 again for minutes, and a day's budget does not come back so soon.
        let status = match failure.code {
            Code::Unavailable => StatusCode::BAD_GATEWAY,
            _ => StatusCode::BAD_REQUEST,
        };
        (status, json_body(error_body(&failure.to_string()))).into_response()
    })
}

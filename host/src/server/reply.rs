//! Reads request bodies within their limits, and turns failures into responses. Every error body
//! is JSON.

use std::time::Duration;

use axum::Json;
use axum::body::Body;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::failure::{Code, Failure, Result};
use crate::text::{repair_surrogates, shorten};

pub(super) const MAX_BODY_BYTES: usize = 1 << 20;
/// A client that is cut off while it sends sees a reset, not the refusal. So this much is read
/// first.
const MAX_READ_BYTES: usize = 32 << 20;
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bytes = read_body(body).await?;
    let without_bom = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&bytes);
    serde_json::from_slice(without_bom).map_err(|error| {
        Failure::invalid(format!(
            "the body must be JSON such as {{\"action\": …, \"input\": {{…}}}}: {}",
            shorten(&error.to_string(), 200)
        ))
    })
}

/// A JSON body's bytes.
pub(super) async fn read_body(body: Body) -> Result<Vec<u8>> {
    let mut bytes = tokio::time::timeout(BODY_TIMEOUT, collect(body))
        .await
        .map_err(|_| Code::Timeout.because("the request's body did not arrive within 30 s"))??;
    repair_surrogates(&mut bytes);
    Ok(bytes)
}

async fn collect(body: Body) -> Result<Vec<u8>> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut received = 0;
    while let Some(chunk) = chunks.next().await {
        if received >= MAX_READ_BYTES {
            break;
        }
        let chunk = chunk.map_err(|_| Failure::invalid("the request's body broke off"))?;
        received += chunk.len();
        if received <= MAX_BODY_BYTES {
            bytes.extend_from_slice(&chunk);
        }
    }
    if received > MAX_BODY_BYTES {
        return Err(Code::TooLarge
            .because("a request is at most 1 MiB; put a longer text in a file, and name that"));
    }
    Ok(bytes)
}

pub(super) fn json_body(body: impl Into<Body>) -> Response {
    ([(header::CONTENT_TYPE, "application/json")], body.into()).into_response()
}

impl Failure {
    /// `{error, code, …details}`. A detail cannot pose as either of the two.
    pub(super) fn into_json(self) -> Value {
        let mut body = Map::from_iter([
            ("error".to_owned(), self.to_string().into()),
            ("code".to_owned(), self.code.as_str().into()),
        ]);
        for (name, value) in *self.details {
            body.entry(name).or_insert(value);
        }
        body.into()
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        let status =
            StatusCode::from_u16(self.code.status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
        (status, Json(self.into_json())).into_response()
    }
}

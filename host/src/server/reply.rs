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

use crate::admin::MAX_BODY_BYTES;
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::{repair_surrogates, shorten};

/// A client that is cut off while it sends sees a reset, not the refusal. So this much more is
/// read first.
const MAX_EXCESS_BYTES: usize = 31 << 20;
/// For each MiB that a body may have.
const BODY_TIMEOUT: Duration = Duration::from_secs(30);

pub(super) async fn read_json<T: DeserializeOwned>(body: Body) -> Result<T> {
    let bytes = read_body(body).await?;

    serde_json::from_slice(without_bom(&bytes)).map_err(|error| {
        Failure::invalid(format!(
            "the body must be JSON such as {{\"action\": …, \"input\": {{…}}}}: {}",
            shorten(&error.to_string(), 200)
        ))
    })
}

/// A JSON body's bytes.
pub(super) async fn read_body(body: Body) -> Result<Vec<u8>> {
    let advise = |failure: Failure| match failure.code {
        Code::TooLarge => failure.with_fix("put a longer text in a file, and name that"),
        _ => failure,
    };
    let mut bytes = read_body_up_to(body, MAX_BODY_BYTES)
        .await
        .map_err(advise)?;
    repair_surrogates(&mut bytes);
    Ok(bytes)
}

pub(super) async fn read_body_up_to(body: Body, max_bytes: usize) -> Result<Vec<u8>> {
    let timeout = BODY_TIMEOUT * (max_bytes >> 20) as u32;
    let late = |_| {
        Code::Timeout.because(format!(
            "the request's body did not arrive within {} s",
            timeout.as_secs()
        ))
    };
    tokio::time::timeout(timeout, collect(body, max_bytes))
        .await
        .map_err(late)?
}

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

async fn collect(body: Body, max_bytes: usize) -> Result<Vec<u8>> {
    let mut chunks = body.into_data_stream();
    let mut bytes = Vec::new();
    let mut received = 0;
    while let Some(chunk) = chunks.next().await {
        if received >= max_bytes + MAX_EXCESS_BYTES {
            break;
        }
        let chunk = chunk.map_err(|_| Failure::invalid("the request's body broke off"))?;
        received += chunk.len();
        if received <= max_bytes {
            bytes.extend_from_slice(&chunk);
        }
    }
    if received > max_bytes {
        let cause = format!("a request is at most {} MiB", max_bytes >> 20);
        return Err(Code::TooLarge.because(cause));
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
        let retry_after = self
            .retry_after_seconds()
            .map(|seconds| [(header::RETRY_AFTER, seconds)]);
        (status, retry_after, Json(self.into_json())).into_response()
    }
}

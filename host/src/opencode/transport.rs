//! Authenticated JSON requests to OpenCode. An error quotes OpenCode's answer only after it has
//! been scrubbed of secrets.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::Semaphore;
use url::Url;

use super::redact;
use crate::failure::{Code, Doing, Failure, Result, if_found};
use crate::http;
use crate::secret::Secret;
use crate::text::shorten;

/// A cold directory can wait 70 s for npm.
const TIMEOUT: Duration = Duration::from_secs(120);

/// When a thousand waits end at once, OpenCode gets their reads a few at a time.
const READS_AT_ONCE: usize = 64;

pub(crate) struct Transport {
    http: reqwest::Client,
    pub(super) url: Url,
    user: String,
    password: Option<Secret>,
    reads: Semaphore,
}

impl Transport {
    pub(super) fn new(url: Url, user: String, password: Option<Secret>) -> Result<Self> {
        // Below Bun's own idle limit, so that no request goes out on a connection that is closing.
        let http = http::client_for(&url)
            .pool_idle_timeout(Duration::from_secs(4))
            .build()
            .doing("set up the client for OpenCode")?;
        Ok(Self {
            http,
            url,
            user,
            password,
            reads: Semaphore::new(READS_AT_ONCE),
        })
    }

    /// A request with no time limit.
    pub(super) fn open(&self, method: Method, path: &str) -> RequestBuilder {
        let origin = self.url.as_str().trim_end_matches('/');
        let request = self.http.request(method, format!("{origin}{path}"));
        match &self.password {
            Some(password) => request.basic_auth(&self.user, Some(password.expose())),
            None => request,
        }
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.open(method, path).timeout(TIMEOUT)
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        Ok(self.read_page(request).await?.0)
    }

    /// The body, and the cursor that 1.x sends in a header.
    pub(super) async fn read_page<T: DeserializeOwned>(
        &self,
        request: RequestBuilder,
    ) -> Result<(T, Option<String>)> {
        let _permit = self.reads.acquire().await;
        let response = send(request).await?;
        let cursor = response
            .headers()
            .get("x-next-cursor")
            .and_then(|value| Some(value.to_str().ok()?.to_owned()));
        Ok((json(response).await?, cursor))
    }

    /// Whether the route finds something.
    pub(super) async fn exists(&self, request: RequestBuilder) -> Result<bool> {
        Ok(if_found(self.read::<serde::de::IgnoredAny>(request).await)?.is_some())
    }
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response> {
    let response = request.send().await.map_err(request_failure)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let code = match status {
        StatusCode::UNAUTHORIZED => {
            return Err(Failure::denied(
                "OpenCode refused the password; set OPENCODE_SERVER_PASSWORD to its own",
            ));
        }
        StatusCode::BAD_REQUEST => Code::InvalidInput,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::CONFLICT => Code::Conflict,
        StatusCode::PAYLOAD_TOO_LARGE => Code::TooLarge,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
        _ => Code::Failed,
    };
    let reason = response
        .json::<Problem>()
        .await
        .unwrap_or_default()
        .reason();
    Err(code.because(format!(
        "OpenCode answered {}: {}",
        status.as_u16(),
        redact::scrub(&reason, &[])
    )))
}

pub(super) async fn json<T: DeserializeOwned>(response: Response) -> Result<T> {
    let route = response.url().path().to_owned();
    // serde's message would quote the value that it met, which may be a key.
    serde_json::from_slice(&response.bytes().await.map_err(request_failure)?).map_err(|error| {
        Failure::failed(format!(
            "OpenCode's answer to {route} has an unknown shape at column {}",
            error.column()
        ))
    })
}

fn request_failure(error: reqwest::Error) -> Failure {
    if error.is_timeout() {
        return Code::Timeout.because("OpenCode did not answer in time");
    }
    Failure::unavailable(format!(
        "OpenCode cannot be reached: {}",
        http::cause(error)
    ))
}

/// An error of either line, in a response or on a message.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Problem {
    #[serde(alias = "_tag")]
    pub(super) name: String,
    message: Option<String>,
    data: Value,
}

impl Problem {
    pub(super) fn reason(&self) -> String {
        self.message
            .as_deref()
            .or(self.data["message"].as_str())
            .unwrap_or(&self.name)
            .to_owned()
    }
}

/// An id that is safe in a path. Anything else names nothing that OpenCode has.
pub(super) fn checked_id<'a>(id: &'a str, prefix: &str, what: &str) -> Result<&'a str> {
    let plain = id.starts_with(prefix)
        && id.len() <= 200
        && id
            .chars()
            .all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
    if !plain {
        return Err(no_such(what, id));
    }
    Ok(id)
}

pub(super) fn no_such(what: &str, id: &str) -> Failure {
    Failure::not_found(format!("there is no {what} {}", shorten(id, 80)))
}

/// Leaves out the members that are null, which OpenCode refuses where it allows absence.
pub(super) fn compact(mut body: Value) -> Value {
    if let Value::Object(members) = &mut body {
        members.retain(|_, value| !value.is_null());
    }
    body
}

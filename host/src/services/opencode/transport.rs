//! Authenticated JSON requests to OpenCode. An error quotes OpenCode's answer only after it has
//! been scrubbed of secrets, and no request outlasts the finding that OpenCode is unresponsive.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::{Duration, Instant};

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::{Semaphore, watch};
use url::Url;

use super::launch::USER;
use super::redact;
use crate::base::failure::{Code, Doing, Failure, Result, if_found};
use crate::base::secret::Secret;
use crate::base::text::{listed, repair_surrogates};
use crate::services::http;

/// A cold directory can wait 70 s for npm.
const TIMEOUT: Duration = Duration::from_secs(120);

/// When a thousand waits end at once, OpenCode gets their reads a few at a time.
const READS_AT_ONCE: usize = 64;
/// Each holds buffers, and a new one over loopback costs little.
const MAX_IDLE_CONNECTIONS: usize = 8;
/// 2.x has waited 5 s itself before it says that its plugins are still loading.
const PLUGIN_RETRY_DELAY: Duration = Duration::from_millis(100);

pub(crate) struct Transport {
    http: reqwest::Client,
    pub(super) url: Url,
    user: String,
    password: Option<Secret>,
    reads: Arc<Semaphore>,
    /// A request runs to its end, even if its caller has gone.
    pub(super) never_hangs_up: bool,
    /// Set while OpenCode does not even answer its health route.
    pub(super) unresponsive: watch::Sender<bool>,
}
/// A successful answer, read to its end.
pub(super) struct Reply {
    route: String,
    body: Vec<u8>,
    /// 1.x sends it in a header.
    pub(super) cursor: Option<String>,
}

impl Reply {
    pub(super) fn json<T: DeserializeOwned>(&self) -> Result<T> {
        // serde's message would quote the value that it met, which may be a key.
        serde_json::from_slice(&self.body).map_err(|error| {
            Failure::failed(format!(
                "OpenCode's answer to {} has an unknown shape at column {}",
                self.route,
                error.column()
            ))
        })
    }
}

impl Transport {
    pub(super) fn new(url: Url, user: String, password: Option<Secret>) -> Result<Self> {
        Self::with(http::client_for(&url), url, user, password)
    }

    /// `url` is where it believes that it listens.
    pub(super) fn over_socket(socket: PathBuf, url: Url, password: Secret) -> Result<Self> {
        let builder = http::client_for(&url).unix_socket(socket);
        Self::with(builder, url, USER.to_owned(), Some(password))
    }

    fn with(
        builder: reqwest::ClientBuilder,
        url: Url,
        user: String,
        password: Option<Secret>,
    ) -> Result<Self> {
        // Below Bun's own idle limit, so that no request goes out on a connection that is closing.
        let http = builder
            .pool_idle_timeout(Duration::from_secs(4))
            .pool_max_idle_per_host(MAX_IDLE_CONNECTIONS)
            .build()
            .doing("set up the client for OpenCode")?;
        Ok(Self {
            http,
            url,
            user,
            password,
            reads: Arc::new(Semaphore::new(READS_AT_ONCE)),
            never_hangs_up: false,
            unresponsive: watch::Sender::new(false),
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

    /// Cancel safe only for a read: OpenCode may carry out a write all the same.
    pub(super) async fn send(&self, request: RequestBuilder) -> Result<Reply> {
        self.carry_out(self.send_until_dropped(request)).await
    }

    /// For a route that answers only when a turn ends.
    pub(super) fn send_until_dropped(
        &self,
        request: RequestBuilder,
    ) -> impl Future<Output = Result<Reply>> + use<> {
        let mut unresponsive = self.unresponsive.subscribe();
        async move {
            tokio::select! {
                biased;
                _ = unresponsive.wait_for(|unresponsive| *unresponsive) => Err(not_responding()),
                reply = exchange(request) => reply,
            }
        }
    }

    pub(super) async fn fetch(&self, request: RequestBuilder) -> Result<Reply> {
        let permit = self.reads.clone().acquire_owned().await;
        let reply = self.send_until_dropped(request);
        self.carry_out(async move {
            let _permit = permit;
            reply.await
        })
        .await
    }

    async fn carry_out(
        &self,
        reply: impl Future<Output = Result<Reply>> + Send + 'static,
    ) -> Result<Reply> {
        if !self.never_hangs_up {
            return reply.await;
        }
        tokio::spawn(reply).await.doing("ask OpenCode")?
    }

    pub(super) async fn read<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        self.fetch(request).await?.json()
    }

    /// Whether the route finds something.
    pub(super) async fn exists(&self, request: RequestBuilder) -> Result<bool> {
        Ok(if_found(self.fetch(request).await)?.is_some())
    }
}

pub(super) fn not_responding() -> Failure {
    Failure::unavailable("OpenCode has stopped answering")
        .with_fix("try again, or run `chamberlain opencode restart`")
}

/// Sends the request whatever is known of OpenCode's state.
pub(super) async fn exchange(request: RequestBuilder) -> Result<Reply> {
    let response = respond(request).await?;
    let route = response.url().path().to_owned();
    let cursor = response.headers().get("x-next-cursor");
    let cursor = cursor.and_then(|value| Some(value.to_str().ok()?.to_owned()));
    let body = body_of(response).await?;
    Ok(Reply {
        route,
        body,
        cursor,
    })
}

/// A successful response. While 2.x loads a directory's plugins it refuses before it does any
/// work, so the request is repeated.
pub(super) async fn respond(request: RequestBuilder) -> Result<Response> {
    let began = Instant::now();
    loop {
        let attempt = request
            .try_clone()
            .ok_or("it is a stream")
            .doing("repeat a request")?;
        let response = attempt.send().await.map_err(request_failure)?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }
        let body = body_of(response).await.unwrap_or_default();
        let problem: Problem = serde_json::from_slice(&body).unwrap_or_default();
        let is_loading = status == StatusCode::SERVICE_UNAVAILABLE
            && problem.service.as_deref() == Some("plugin");
        if !is_loading || began.elapsed() > TIMEOUT {
            return Err(refusal(status, &problem));
        }
        tokio::time::sleep(PLUGIN_RETRY_DELAY).await;
    }
}

async fn body_of(response: Response) -> Result<Vec<u8>> {
    let mut body = Vec::from(response.bytes().await.map_err(request_failure)?);
    repair_surrogates(&mut body);
    Ok(body)
}

fn refusal(status: StatusCode, problem: &Problem) -> Failure {
    if let Some(failure) = problem.of_configuration() {
        return failure;
    }
    let code = match status {
        StatusCode::UNAUTHORIZED => {
            return Failure::denied(
                "OpenCode refused the password; set OPENCODE_SERVER_PASSWORD to its own",
            );
        }
        StatusCode::BAD_REQUEST => Code::InvalidInput,
        StatusCode::NOT_FOUND => Code::NotFound,
        StatusCode::CONFLICT => Code::Conflict,
        StatusCode::PAYLOAD_TOO_LARGE => Code::TooLarge,
        StatusCode::BAD_GATEWAY | StatusCode::SERVICE_UNAVAILABLE => Code::Unavailable,
        _ => Code::Failed,
    };
    let reason = redact::scrub(&problem.reason(), &[]);
    code.because(format!("OpenCode answered {}: {reason}", status.as_u16()))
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
    /// What 2.x is still starting.
    service: Option<String>,
}

impl Problem {
    /// Names a broken configuration file of 1.x and the keys at fault. Its own message quotes
    /// values, or the whole file.
    fn of_configuration(&self) -> Option<Failure> {
        let file = self.data["path"]
            .as_str()
            .filter(|_| self.name.starts_with("Config"))?;
        let issues = self.data["issues"].as_array().into_iter().flatten();
        let keys: BTreeSet<String> = issues.map(|issue| key_path(&issue["path"])).collect();
        let what = if keys.is_empty() {
            "cannot be parsed".to_owned()
        } else {
            format!("is not valid at {}", listed(keys))
        };
        let failure = Failure::invalid(format!("OpenCode's configuration {file} {what}"));
        Some(failure.with_fix(
            "correct it, and run `chamberlain opencode restart`, since 1.x remembers the fault",
        ))
    }
    pub(super) fn reason(&self) -> String {
        self.message
            .as_deref()
            .or(self.data["message"].as_str())
            .unwrap_or(&self.name)
            .to_owned()
    }
}

fn key_path(steps: &Value) -> String {
    let steps = steps.as_array().into_iter().flatten();
    let names = steps.map(|step| {
        step.as_str()
            .map_or_else(|| step.to_string(), str::to_owned)
    });
    names.collect::<Vec<_>>().join(".")
}

/// Leaves out the members that are null, which OpenCode refuses where it allows absence.
pub(super) fn compact(mut body: Value) -> Value {
    if let Value::Object(members) = &mut body {
        members.retain(|_, value| !value.is_null());
    }
    body
}

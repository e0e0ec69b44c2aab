//! Finds the server, and talks to it.

use reqwest::{Method, RequestBuilder, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use url::Url;

use super::{Context, Global};
use crate::failure::{Code, Doing, Failure, Result};
use crate::home::Home;
use crate::http;
use crate::secret::Secret;
use crate::server::CONTROL;

/// For everything but actions and restarts, which have limits of their own.
const PATIENCE: std::time::Duration = std::time::Duration::from_secs(10);

pub(super) struct Client {
    pub(super) http: reqwest::Client,
    pub(super) url: Url,
    pub(super) token: Secret,
}

fn variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .map(|value| value.trim().to_owned())
        .filter(|value| !value.is_empty())
}

pub(super) fn named_server(global: &Global) -> Option<String> {
    global
        .server
        .clone()
        .or_else(|| global.port.map(|port| format!("http://127.0.0.1:{port}")))
        .or_else(|| variable("CHAMBERLAIN_URL"))
}

impl Client {
    pub(super) fn find(context: &Context) -> Result<Self> {
        let token = variable("CHAMBERLAIN_TOKEN").map(Secret::new);
        let Some(named) = named_server(&context.global) else {
            return Self::of_home(&context.home).map(|client| Self {
                token: token.unwrap_or(client.token),
                ..client
            });
        };
        let url = Url::parse(&named)
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url.ok_or_else(|| {
            Failure::invalid(format!(
                "the server must be a URL such as http://127.0.0.1:3000, not \"{named}\""
            ))
        })?;
        // The home's token goes to the home's server, and to no other.
        let is_own = |own: &Self| {
            own.url.port() == url.port()
                && (own.url.host() == url.host() || url.host_str() == Some("localhost"))
        };
        match (token, Self::of_home(&context.home).ok().filter(is_own)) {
            (Some(token), _) => Self::new(url, token),
            (None, Some(own)) => Ok(own),
            (None, None) => Err(Failure::denied(format!(
                "{url} is not this home's server; set CHAMBERLAIN_TOKEN to its token"
            ))),
        }
    }

    pub(super) fn of_home(home: &Home) -> Result<Self> {
        let running = home
            .server_address()
            .and_then(|address| address.parse().ok())
            .zip(home.read_token());
        let (url, token) = running.ok_or_else(|| {
            Failure::unavailable(format!(
                "no server runs for {}; start one with `chamberlain serve`",
                home.path().display()
            ))
        })?;
        Self::new(url, token)
    }

    fn new(url: Url, token: Secret) -> Result<Self> {
        Ok(Self {
            http: http::client_for(&url)
                .connect_timeout(PATIENCE)
                .build()
                .doing("set up the HTTP client")?,
            url,
            token,
        })
    }

    pub(super) fn address(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        self.http
            .request(method, self.address(path))
            .bearer_auth(self.token.expose())
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.request(Method::GET, path).timeout(PATIENCE))
            .await
    }

    pub(super) async fn post<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.request(Method::POST, path)).await
    }

    /// The working directory is the context directory.
    pub(super) fn action(&self, action: &str, input: Value) -> RequestBuilder {
        let directory = std::env::current_dir()
            .ok()
            .map(|directory| directory.to_string_lossy().into_owned());
        self.request(Method::POST, CONTROL)
            .json(&json!({"action": action, "input": input, "contextDirectory": directory}))
    }

    pub(super) async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T> {
        let origin = self.url.origin().ascii_serialization();
        let broken = |error: reqwest::Error| match error.is_connect() {
            true => Failure::unavailable(format!(
                "no server answers at {origin} ({}); start one with `chamberlain serve`",
                http::cause(error)
            )),
            false => Failure::unavailable(format!(
                "the connection to {origin} broke ({}); the call may have taken effect",
                http::cause(error)
            )),
        };
        let response = request.send().await.map_err(broken)?;
        let (status, body) = (response.status(), response.bytes().await.map_err(broken)?);
        let foreign = |_| {
            Failure::failed(format!(
                "{origin} answered {status} with something that Chamberlain does not send"
            ))
        };
        match status {
            StatusCode::UNAUTHORIZED => Err(Failure::denied(
                "the server refused the token; set CHAMBERLAIN_TOKEN to one of its own, or unset it",
            )),
            _ if status.is_success() => serde_json::from_slice(&body).map_err(foreign),
            _ => {
                let mut details: Map<String, Value> =
                    serde_json::from_slice(&body).map_err(foreign)?;
                let mut take = |name: &str| {
                    details
                        .shift_remove(name)
                        .and_then(|value| value.as_str().map(str::to_owned))
                        .unwrap_or_default()
                };
                let (code, message) = (
                    Code::from_name(&take("code")).unwrap_or(Code::Failed),
                    take("error"),
                );
                Err(Failure {
                    code,
                    message,
                    details: Box::new(details),
                })
            }
        }
    }
}

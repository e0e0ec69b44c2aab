//! Finds the server, and talks to it. The home's token goes to no server but the home's own.

use std::time::Duration;

use reqwest::{Method, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};
use url::Url;

use super::login::Login;
use super::{Context, Global, env_var};
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::home::Home;
use crate::server::{CONTROL, VISIT_HEADER};
use crate::services::http;

/// For everything but actions and restarts, which have limits of their own.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Client {
    pub(super) http: reqwest::Client,
    pub(super) url: Url,
    pub(super) token: Secret,
    /// The user in whose place the operator calls.
    visited: Option<String>,
}

pub(super) fn named_server(global: &Global) -> Option<String> {
    global
        .server
        .clone()
        .or_else(|| global.port.map(|port| format!("http://127.0.0.1:{port}")))
        .or_else(|| env_var("CHAMBERLAIN_URL"))
}

pub(super) fn parse_url(text: &str) -> Result<Url> {
    let url = Url::parse(text)
        .ok()
        .filter(|url| ["http", "https"].contains(&url.scheme()));
    url.ok_or_else(|| {
        Failure::invalid(format!(
            "the server must be a URL such as http://127.0.0.1:3000, not \"{text}\""
        ))
    })
}

impl Client {
    pub(super) fn find(context: &Context) -> Result<Self> {
        Ok(Self {
            visited: context.visited.clone(),
            ..Self::of_server(context)?
        })
    }

    /// The one that is named, else the home's, else the one that `login` was last given.
    fn of_server(context: &Context) -> Result<Self> {
        let token = env_var("CHAMBERLAIN_TOKEN").map(Secret::new);
        if let Some(named) = named_server(&context.global) {
            return Self::of_named(&context.home, parse_url(&named)?, token);
        }
        let mut client = Self::of_home(&context.home).or_else(|no_server| {
            let login = Login::of(&context.home).ok_or(no_server)?;
            Self::new(login.url.clone(), login.token())
        })?;
        if let Some(token) = token {
            client.token = token;
        }
        Ok(client)
    }

    /// With the token that is given, else the login's, else the home's. Each of the last two goes
    /// to its own server, and to no other.
    fn of_named(home: &Home, url: Url, token: Option<Secret>) -> Result<Self> {
        if let Some(token) = token {
            return Self::new(url, token);
        }
        if let Some(login) = Login::of(home)
            && login.url == url
        {
            return Self::new(url, login.token());
        }
        if let Ok(own) = Self::of_home(home)
            && own.url.port() == url.port()
            && (own.url.host() == url.host() || url.host_str() == Some("localhost"))
        {
            return Ok(own);
        }
        Err(Failure::denied(format!(
            "{url} is not this home's server; set CHAMBERLAIN_TOKEN to its token, or run `chamberlain login`"
        )))
    }

    pub(super) fn of_home(home: &Home) -> Result<Self> {
        let url: Option<Url> = home
            .server_address()
            .and_then(|address| address.parse().ok());
        let Some((url, token)) = url.zip(home.read_token()) else {
            return Err(Failure::unavailable(format!(
                "no server runs for {}; start one with `chamberlain serve`",
                home.path().display()
            )));
        };
        Self::new(url, token)
    }

    pub(super) fn new(url: Url, token: Secret) -> Result<Self> {
        Ok(Self {
            http: http::client_for(&url)
                .connect_timeout(REQUEST_TIMEOUT)
                .build()
                .doing("set up the HTTP client")?,
            url,
            token,
            visited: None,
        })
    }

    pub(super) fn address(&self, path: &str) -> String {
        format!("{}{path}", self.url.as_str().trim_end_matches('/'))
    }

    pub(super) fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self
            .http
            .request(method, self.address(path))
            .bearer_auth(self.token.expose());
        match &self.visited {
            Some(user) => request.header(VISIT_HEADER, user),
            None => request,
        }
    }

    pub(super) async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        self.send(self.request(Method::GET, path).timeout(REQUEST_TIMEOUT))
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
        self.read(self.respond(request).await?).await
    }

    /// A response of success, whose body is still to be read.
    pub(super) async fn respond(&self, request: RequestBuilder) -> Result<Response> {
        let response = request
            .send()
            .await
            .map_err(|error| connection_failure(&self.origin(), error))?;
        let status = response.status();
        if status.is_success() {
            return Ok(response);
        }

        let mut failure = failure_from_body(self.read(response).await?);
        if status == StatusCode::UNAUTHORIZED {
            if failure.reason().is_none() {
                failure.cause = format!("the server refused the token ({})", failure.cause);
            }
            return Err(failure.with_fix(
                "get a good token from the operator for `chamberlain login` or CHAMBERLAIN_TOKEN, or unset that",
            ));
        }
        Err(failure)
    }

    async fn read<T: DeserializeOwned>(&self, response: Response) -> Result<T> {
        let origin = self.origin();
        let status = response.status();
        let body = response
            .bytes()
            .await
            .map_err(|error| connection_failure(&origin, error))?;
        serde_json::from_slice(&body).map_err(|_| {
            Failure::failed(format!(
                "{origin} answered {status} with something that Chamberlain does not send"
            ))
        })
    }

    fn origin(&self) -> String {
        self.url.origin().ascii_serialization()
    }
}

fn connection_failure(origin: &str, error: reqwest::Error) -> Failure {
    let never_connected = error.is_connect();
    let cause = http::cause(error);
    if never_connected {
        return Failure::unavailable(format!(
            "no server answers at {origin} ({cause}); start one with `chamberlain serve`"
        ));
    }
    Failure::unavailable(format!(
        "the connection to {origin} broke ({cause}); the call may have taken effect"
    ))
}

/// Every member but `code` and `error` is a detail.
pub(super) fn failure_from_body(mut members: Map<String, Value>) -> Failure {
    let code = take_string(&mut members, "code");
    let message = take_string(&mut members, "error");
    Failure {
        code: Code::from_name(&code).unwrap_or(Code::Failed),
        cause: message,
        fix: None,
        details: Box::new(members),
    }
}

/// Empty if the member is missing or is no string.
fn take_string(members: &mut Map<String, Value>, name: &str) -> String {
    match members.shift_remove(name) {
        Some(Value::String(text)) => text,
        _ => String::new(),
    }
}

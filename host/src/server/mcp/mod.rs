//! MCP over streamable HTTP. A client has an agent's rights, whichever token it holds.

mod connection;
mod direct;
mod plain_result;
mod progress;
mod seals;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request as HttpRequest;
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use futures::StreamExt;
use rmcp::transport::streamable_http_server::session::local::{LocalSessionManager, SessionConfig};
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio_util::sync::CancellationToken;

use self::connection::Connection;
use self::direct::{Direct, TOUCH_INTERVAL};
use self::seals::SessionSeals;
use self::tools::Client;
use super::App;
use super::auth::Bearer;
use super::hosts::passing;
use super::reply::read_body;
use crate::admin::MAX_BODY_BYTES;
use crate::base::failure::{Code, Failure, Reason};
use crate::rules::policy::{Authority, Basis};
use crate::services::accounts::Accounts;
use crate::services::hosts::Hosts;

/// The context directory, percent-encoded. `chamberlain mcp` sends its working directory.
pub(crate) const DIRECTORY_HEADER: &str = "x-chamberlain-directory";
const SESSION_HEADER: &str = "mcp-session-id";
/// rmcp keeps a finished call's answer for a client that reconnects, and looks through all that it
/// keeps at each message. Its own minute makes a busy session slow and large.
const FINISHED_CALL_TTL: Duration = Duration::ZERO;

fn context_directory(headers: &HeaderMap) -> Option<String> {
    let encoded = headers.get(DIRECTORY_HEADER)?;
    let decoded = percent_encoding::percent_decode(encoded.as_bytes());
    Some(decoded.decode_utf8().ok()?.into_owned())
}

pub(super) struct Service {
    protocol: StreamableHttpService<Connection, LocalSessionManager>,
    direct: Direct,
    seals: SessionSeals,
    accounts: Arc<Accounts>,
    hosts: Option<Arc<Hosts>>,
}

impl Service {
    pub(super) fn new(app: &App, closing: CancellationToken) -> Self {
        let registry = app.registry.clone();
        let settings = app.services.settings.clone();
        // The token and the Origin check guard the route, under whatever name the server is reached.
        let config = StreamableHttpServerConfig::default()
            .disable_allowed_hosts()
            .with_max_request_body_bytes(MAX_BODY_BYTES)
            .with_cancellation_token(closing);
        let connect = move || Ok(Connection::new(registry.clone(), settings.clone()));
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.completed_cache_ttl = FINISHED_CALL_TTL;
        sessions.session_config.keep_alive =
            Some(SessionConfig::DEFAULT_KEEP_ALIVE + TOUCH_INTERVAL);
        let sessions = Arc::new(sessions);
        Self {
            protocol: StreamableHttpService::new(connect, sessions.clone(), config),
            direct: Direct::new(app.registry.clone(), sessions),
            seals: SessionSeals::new(),
            accounts: app.services.accounts.clone(),
            hosts: app.services.hosts.clone(),
        }
    }

    /// Among several hosts, a session's id ends with the number of the one that has the session.
    pub(super) async fn handle(
        &self,
        Bearer(authority): Bearer,
        mut request: HttpRequest,
    ) -> Response {
        let Some((hosts, own)) = self
            .hosts
            .as_ref()
            .and_then(|hosts| Some((hosts, hosts.own()?)))
        else {
            return self.handle_here(authority, request).await;
        };
        let number = seals::host_of_session(request.headers());
        if let Some(number) = number.filter(|number| *number != own.number) {
            // The client then begins a new session.
            let gone = || Failure::not_found("there is no such MCP session").into_response();
            let Some(host) = hosts.numbered(number).filter(|host| host.is_serving()) else {
                return gone();
            };
            return match Box::pin(passing::pass_on(hosts, host, authority, request)).await {
                Err(failure) if failure.reason() == Some(Reason::HostAway) => gone(),
                passed => passed.into_response(),
            };
        }
        seals::remove_host(request.headers_mut());
        let mut response = self.handle_here(authority, request).await;
        seals::add_host(response.headers_mut(), own.number);
        response
    }

    async fn handle_here(&self, authority: Authority, request: HttpRequest) -> Response {
        if authority.is_visit() {
            // The audit could not tell its calls from the user's own.
            return Failure::denied("an MCP client cannot work in a user's place").into_response();
        }
        let directory = context_directory(request.headers());
        let (mut parts, body) = request.into_parts();
        let user = authority.user().cloned();
        if let Some(user) = &user
            && let Err(failure) = self.seals.open(user, &mut parts.headers)
        {
            return failure.into_response();
        }
        let body = match read_body(body).await {
            Ok(bytes) => bytes,
            Err(failure) => return failure.into_response(),
        };
        let client = Client::new(authority, directory).await;
        if let Some(response) = self.direct.answer(&client, &mut parts, &body).await {
            return response;
        }

        let accounts = self.accounts.clone();
        let bases: Vec<Basis> = client.authority.bases().cloned().collect();
        parts.extensions.insert(client);
        let request = HttpRequest::from_parts(parts, Body::from(body));
        // Boxed, so that a direct answer does not carry its size.
        let mut response = Box::pin(self.protocol.handle(request)).await;
        if let Some(user) = &user {
            self.seals.seal(user, response.headers_mut());
        }
        let response = with_json_errors(response.map(Body::new)).await;
        if user.is_none() {
            return response;
        }
        // A stream of notices would outlive its user.
        let ended = async move { accounts.until_ended(&bases).await };
        response.map(|body| Body::from_stream(body.into_data_stream().take_until(ended)))
    }
}

/// rmcp refuses some requests in plain text.
async fn with_json_errors(response: Response) -> Response {
    let is_json = response
        .headers()
        .get("content-type")
        .is_some_and(|kind| kind.as_bytes().starts_with(b"application/json"));
    let status = response.status();
    if status.is_success() || is_json {
        return response;
    }
    let text = axum::body::to_bytes(response.into_body(), 4096)
        .await
        .unwrap_or_default();
    let code = [Code::NotFound, Code::TooLarge, Code::Failed]
        .into_iter()
        .find(|code| code.status() == status.as_u16())
        .unwrap_or(Code::InvalidInput);
    (status, code.because(String::from_utf8_lossy(&text))).into_response()
}

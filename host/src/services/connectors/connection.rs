//! One MCP session with a connector. What comes out of it has been searched for its secrets.

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use rmcp::model::{
    ClientCapabilities, ClientConfig, ClientRequest, ErrorCode, Implementation, ProtocolVersion,
};
use rmcp::service::{NotificationContext, RunningService};
use rmcp::transport::IntoTransport;
use rmcp::transport::streamable_http_client::{
    AuthRequiredError, InsufficientScopeError, StreamableHttpError,
};
use rmcp::{ClientCacheConfig, ClientHandler, Peer, RoleClient, ServiceError, ServiceExt};
use serde::Serialize;
use serde_json::{Value, json};
use tokio_util::sync::CancellationToken;

use super::secrets::Secrets;
use super::tools::ToolCache;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::text::shorten;

const MAX_MESSAGE_BYTES: usize = 1000;

/// A program that is fetched at its first start takes this long.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(60);
/// A server that is slower is busy, and is left alone.
const PING_TIMEOUT: Duration = Duration::from_secs(2);

/// Why a connection or a request did not work.
pub(super) enum Problem {
    /// The server took no credential, so it has done nothing.
    Unauthorized,
    /// Only the operator can get another token.
    NeedsSignIn,
    Other(Failure),
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self::Other(failure)
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Self {
        match problem {
            Problem::Unauthorized => Failure::unavailable("it has refused the server's credential")
                .with_fix("the operator can add it again, with --bearer or --oauth"),
            Problem::NeedsSignIn => Failure::unavailable("it needs a sign-in")
                .with_fix("the operator can run `chamberlain connector login`"),
            Problem::Other(failure) => failure,
        }
    }
}

struct Handler(Arc<ToolCache>);

impl ClientHandler for Handler {
    fn get_info(&self) -> ClientConfig {
        let us = Implementation::new("chamberlain", env!("CARGO_PKG_VERSION"));
        let mut config = ClientConfig::new(ClientCapabilities::default(), us);
        config.protocol_version = ProtocolVersion::LATEST_WITH_INITIALIZE;
        config
    }

    async fn on_tool_list_changed(&self, _: NotificationContext<RoleClient>) {
        self.0.forget();
    }
}

/// Dropping it ends the session.
pub(super) struct Connection {
    service: RunningService<RoleClient, Handler>,
    pub(super) tools: Arc<ToolCache>,
    pub(super) secrets: Secrets,
    /// Cancelled once a new connection should take its place.
    pub(super) spent: CancellationToken,
    /// That was for its credential.
    pub(super) was_refused: AtomicBool,
}

impl Connection {
    pub(super) async fn open<T, E, A>(transport: T, secrets: Secrets) -> Result<Self, Problem>
    where
        T: IntoTransport<RoleClient, E, A>,
        E: Error + Send + Sync + 'static,
    {
        let tools = Arc::<ToolCache>::default();
        let handshake =
            tokio::time::timeout(HANDSHAKE_TIMEOUT, Handler(tools.clone()).serve(transport));
        let silent = |_| Code::Timeout.because("it has not answered within a minute");
        let service = handshake
            .await
            .map_err(silent)?
            .map_err(|error| match &error {
                rmcp::service::ClientInitializeError::TransportError { error, .. } => {
                    transport_problem(error, &secrets)
                }
                rmcp::service::ClientInitializeError::ConnectionClosed(_) => {
                    Failure::unavailable("it has ended without an answer")
                        .with_fix("the server's log may say why")
                        .into()
                }
                _ => Failure::unavailable(secrets.scrubbed(&error.to_string())).into(),
            })?;
        // One user must not be given the answer that was meant for another.
        service
            .set_response_cache_config(ClientCacheConfig::disabled())
            .await;
        Ok(Self {
            service,
            tools,
            secrets,
            spent: CancellationToken::new(),
            was_refused: AtomicBool::new(false),
        })
    }

    /// Dropping one of its requests cancels that on the server.
    pub(super) fn peer(&self) -> &Peer<RoleClient> {
        self.service.peer()
    }

    pub(super) fn answer(
        &self,
        outcome: Result<impl Serialize, ServiceError>,
    ) -> Result<Value, Problem> {
        let answer = outcome.map_err(|error| self.problem(error))?;
        let mut answer = serde_json::to_value(answer).doing("read its answer")?;
        self.secrets.remove_from(&mut answer);
        Ok(answer)
    }

    /// A server that has restarted may refuse each request of a session that it has forgotten, as
    /// if the request were at fault. A ping tells the two apart.
    pub(super) async fn end_if_forgotten(&self) {
        let ping = self
            .peer()
            .send_request(ClientRequest::PingRequest(Default::default()));
        match tokio::time::timeout(PING_TIMEOUT, ping).await {
            Ok(Err(ServiceError::McpError(refusal)))
                if refusal.code == ErrorCode::METHOD_NOT_FOUND => {}
            Ok(Err(_)) => self.spent.cancel(),
            Ok(Ok(_)) | Err(_) => {}
        }
    }

    pub(super) fn problem(&self, error: ServiceError) -> Problem {
        let problem = match &error {
            ServiceError::McpError(refusal) => {
                let message = self.secrets.masked(&refusal.message);
                let message = shorten(&message, MAX_MESSAGE_BYTES);
                return Failure::failed(format!("it has answered: {message}")).into();
            }
            ServiceError::ResponseTooLarge { .. } => return too_large().into(),
            ServiceError::TransportSend(error) => transport_problem(error, &self.secrets),
            ServiceError::TransportClosed => {
                Failure::unavailable("it has ended before it answered").into()
            }
            _ => return Failure::failed(self.secrets.scrubbed(&error.to_string())).into(),
        };
        if matches!(problem, Problem::Unauthorized) {
            self.was_refused.store(true, Ordering::Relaxed);
        }
        let is_about_request =
            matches!(&problem, Problem::Other(failure) if failure.code != Code::Unavailable);
        if !is_about_request {
            self.spent.cancel();
        }
        problem
    }
}

fn too_large() -> Failure {
    Code::TooLarge
        .because("its answer has more than 4 MiB")
        .with_fix("ask it for less")
}

fn transport_problem(error: &(dyn Error + 'static), secrets: &Secrets) -> Problem {
    let mut innermost = error;
    for cause in std::iter::successors(Some(error), |&error| error.source()) {
        if cause.is::<AuthRequiredError>() {
            return Problem::Unauthorized;
        }
        if let Some(refusal) = cause.downcast_ref::<InsufficientScopeError>() {
            return lacks_scope(refusal, secrets).into();
        }
        innermost = cause;
        match cause.downcast_ref::<StreamableHttpError<reqwest::Error>>() {
            Some(StreamableHttpError::HttpStatus(refusal)) if refusal.status == 401 => {
                return Problem::Unauthorized;
            }
            Some(StreamableHttpError::HttpStatus(refusal)) => {
                return Failure::failed(format!("it has answered with HTTP {}", refusal.status))
                    .into();
            }
            Some(StreamableHttpError::ResponseBodyTooLarge { .. }) => return too_large().into(),
            // Its text would name the host.
            Some(StreamableHttpError::Client(_)) => {
                return Failure::unavailable("it cannot be reached").into();
            }
            _ => {}
        }
    }
    Failure::unavailable(secrets.scrubbed(&innermost.to_string())).into()
}

fn lacks_scope(refusal: &InsufficientScopeError, secrets: &Secrets) -> Failure {
    let Some(scope) = &refusal.required_scope else {
        return Failure::denied("the server's credential does not allow that");
    };
    let scope = secrets.scrubbed(scope);
    Failure::denied(format!("the server's credential lacks the scope {scope}"))
        .with_fix("the operator can ask for it with --scope")
        .with_details(&json!({"scope": scope}).to_string())
}

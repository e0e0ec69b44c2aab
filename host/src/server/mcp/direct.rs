//! Answers a plain `tools/call` in its connection's own task. rmcp passes each message through
//! several tasks, which takes longer than a quick call does.
//!
//! It takes only requests that rmcp would accept, and answers as rmcp would. A call that is not
//! quick goes on inside rmcp, which keeps its stream alive and lets the client cancel it.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use axum::response::{IntoResponse, Response};
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestMethod, CallToolResult, ConstString, JsonObject, JsonRpcVersion2_0,
    ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage, ServerResult,
};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use serde::Deserialize;

use super::SESSION_HEADER;
use super::tools::{Client, Outcome, ToolCall};
use crate::base::failure::Doing;
use crate::registry::Registry;
use crate::server::EVENT_STREAM;

/// Enough for a call that reads the store. Until then the client cannot cancel it by its id.
const QUICK: Duration = Duration::from_millis(5);
/// rmcp ends a session that it hears nothing of, so it gets one of each session's calls this often.
pub(super) const TOUCH_INTERVAL: Duration = Duration::from_secs(30);

const VERSION_HEADER: &str = "mcp-protocol-version";
/// As the official clients write it.
const ACCEPTS_BOTH: [&str; 2] = [
    "application/json, text/event-stream",
    "text/event-stream, application/json",
];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PlainCall {
    #[serde(rename = "jsonrpc")]
    _version: JsonRpcVersion2_0,
    #[serde(rename = "method")]
    _method: CallToolRequestMethod,
    id: RequestId,
    params: Parameters,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Parameters {
    name: String,
    #[serde(default)]
    arguments: JsonObject,
    #[serde(default, rename = "_meta")]
    meta: RequestMetaObject,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifecycle {
    Session,
    /// Each request says all that a session would know.
    Stateless,
}

/// A call that is under way, for rmcp's handler to finish.
#[derive(Clone)]
pub(super) struct Begun(Arc<Mutex<Option<BoxFuture<'static, Outcome>>>>);

impl Begun {
    pub(super) fn take(&self) -> Option<BoxFuture<'static, Outcome>> {
        self.0.lock().take()
    }
}

/// The sessions that rmcp has heard of since that time.
struct Touched {
    since: Instant,
    sessions: HashSet<SessionId>,
}

pub(super) struct Direct {
    registry: Arc<Registry>,
    sessions: Arc<LocalSessionManager>,
    touched: Mutex<Touched>,
}

impl Direct {
    pub(super) fn new(registry: Arc<Registry>, sessions: Arc<LocalSessionManager>) -> Self {
        let touched = Touched {
            since: Instant::now(),
            sessions: HashSet::new(),
        };
        Self {
            registry,
            sessions,
            touched: Mutex::new(touched),
        }
    }

    /// None if rmcp must have the request. `parts` then holds the call, if that has [`Begun`].
    pub(super) async fn answer(
        &self,
        client: &Client,
        parts: &mut Parts,
        body: &[u8],
    ) -> Option<Response> {
        if !has_usual_media_types(&parts.headers) {
            return None;
        }
        let PlainCall { id, params, .. } = serde_json::from_slice(body).ok()?;
        if params.meta.get_progress_token().is_some() {
            return None;
        }
        let lifecycle = self.lifecycle_of(&parts.headers, &params).await?;

        let call = ToolCall::new(client.clone(), params.name, Some(params.arguments));
        let mut call = call.run(self.registry.clone()).boxed();
        let rest = match tokio::time::timeout(QUICK, &mut call).await {
            Ok(Ok(result)) => return Some(respond(id, result, lifecycle)),
            Ok(refused) => std::future::ready(refused).boxed(),
            Err(_) => call,
        };
        parts
            .extensions
            .insert(Begun(Arc::new(Mutex::new(Some(rest)))));
        None
    }

    async fn lifecycle_of(&self, headers: &HeaderMap, params: &Parameters) -> Option<Lifecycle> {
        if let Some(version) = params.meta.protocol_version() {
            return is_stateless_call(headers, params, &version).then_some(Lifecycle::Stateless);
        }
        if headers.contains_key(VERSION_HEADER) && !names_version_with_sessions(headers) {
            return None;
        }
        let session = SessionId::from(only(headers, SESSION_HEADER)?);
        let is_open = self.sessions.has_session(&session).await.ok()?;
        (is_open && self.was_touched(session)).then_some(Lifecycle::Session)
    }

    /// If it was not, it is now.
    fn was_touched(&self, session: SessionId) -> bool {
        let mut touched = self.touched.lock();
        if touched.since.elapsed() > TOUCH_INTERVAL {
            touched.since = Instant::now();
            touched.sessions.clear();
        }
        !touched.sessions.insert(session)
    }
}

/// None if the header is missing or repeated.
fn only<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?.to_str().ok()?;
    values.next().is_none().then_some(first)
}

fn has_usual_media_types(headers: &HeaderMap) -> bool {
    only(headers, "content-type") == Some("application/json")
        && only(headers, "accept").is_some_and(|kinds| ACCEPTS_BOTH.contains(&kinds))
}

fn names_version_with_sessions(headers: &HeaderMap) -> bool {
    let named = only(headers, VERSION_HEADER);
    ProtocolVersion::KNOWN_VERSIONS
        .iter()
        .any(|known| known.has_initialize() && Some(known.as_str()) == named)
}

fn is_stateless_call(headers: &HeaderMap, params: &Parameters, version: &ProtocolVersion) -> bool {
    *version == ProtocolVersion::V_2026_07_28
        && params.meta.client_capabilities().is_some()
        && only(headers, VERSION_HEADER) == Some(version.as_str())
        && only(headers, "mcp-method") == Some(CallToolRequestMethod::VALUE)
        && only(headers, "mcp-name") == Some(params.name.as_str())
        && !headers.contains_key(SESSION_HEADER)
}

/// A stream of one event.
fn respond(id: RequestId, result: CallToolResult, lifecycle: Lifecycle) -> Response {
    let mut result = ServerResult::CallToolResult(result);
    if lifecycle == Lifecycle::Session {
        result.strip_result_type_for_legacy_peer();
    }
    let message = serde_json::to_string(&ServerJsonRpcMessage::response(result, id));
    let event = message
        .doing("write the result")
        .map(|json| format!("data: {json}\n\n"));
    let headers = [
        (header::CONTENT_TYPE, EVENT_STREAM),
        (header::CACHE_CONTROL, "no-cache"),
    ];
    event.map(|event| (headers, event)).into_response()
}

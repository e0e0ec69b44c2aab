//! Answers a plain `tools/call` in its connection's own task. rmcp passes each message through
//! several tasks, which takes longer than a quick call does.
//!
//! It takes only requests that rmcp would accept, and answers as rmcp would. A call that is not
//! quick goes on inside rmcp, which keeps its stream alive and lets the client cancel it. rmcp also
//! writes failures and attachments.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::header::AsHeaderName;
use axum::http::request::Parts;
use axum::http::{HeaderMap, HeaderName, header};
use axum::response::Response;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestMethod, ClientCapabilities, ConstString, JsonObject, JsonRpcVersion2_0,
    ProtocolVersion, RequestId, ResultType,
};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::streamable_http_server::{SessionId, SessionManager};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::tools::{Client, Ended, ToolCall};
use super::{SESSION_HEADER, plain_result};
use crate::registry::Registry;

/// Enough for a call that reads the store. Until then the client cannot cancel it by its id.
const QUICK: Duration = Duration::from_millis(5);
/// rmcp ends a session that it hears nothing of, so it gets one of each session's calls this often.
pub(super) const TOUCH_INTERVAL: Duration = Duration::from_secs(30);

const VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");
const METHOD_HEADER: HeaderName = HeaderName::from_static("mcp-method");
const NAME_HEADER: HeaderName = HeaderName::from_static("mcp-name");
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
    meta: Meta,
}

#[derive(Default, Deserialize)]
struct Meta {
    #[serde(rename = "progressToken")]
    progress_token: Option<IgnoredAny>,
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    version: Option<ProtocolVersion>,
    #[serde(rename = "io.modelcontextprotocol/clientCapabilities")]
    capabilities: Option<ClientCapabilities>,
}

#[derive(Clone, Copy, PartialEq)]
enum Lifecycle {
    Session,
    /// Each request says all that a session would know.
    Stateless,
}

impl Lifecycle {
    /// The versions that have sessions know no such member.
    fn result_type(self) -> Option<ResultType> {
        (self == Self::Stateless).then_some(ResultType::COMPLETE)
    }
}

/// A call that is under way, for rmcp's handler to finish.
#[derive(Clone)]
pub(super) struct Begun(Arc<Mutex<Option<BoxFuture<'static, Ended>>>>);

impl Begun {
    pub(super) fn take(&self) -> Option<BoxFuture<'static, Ended>> {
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
        if params.meta.progress_token.is_some() {
            return None;
        }
        let lifecycle = self.lifecycle_of(&parts.headers, &params).await?;

        let call = ToolCall::new(client.clone(), params.name, Some(params.arguments));
        let mut call = call.run(self.registry.clone()).boxed();
        let rest = match tokio::time::timeout(QUICK, &mut call).await {
            Ok(Ended::Plain(json))
                if let Some(response) =
                    plain_result::respond(&id, lifecycle.result_type(), &json) =>
            {
                return Some(response);
            }
            Ok(ended) => std::future::ready(ended).boxed(),
            Err(_) => call,
        };
        parts
            .extensions
            .insert(Begun(Arc::new(Mutex::new(Some(rest)))));
        None
    }

    async fn lifecycle_of(&self, headers: &HeaderMap, params: &Parameters) -> Option<Lifecycle> {
        if let Some(version) = &params.meta.version {
            return is_stateless_call(headers, params, version).then_some(Lifecycle::Stateless);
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
fn only(headers: &HeaderMap, name: impl AsHeaderName) -> Option<&str> {
    let mut values = headers.get_all(name).iter();
    let first = values.next()?.to_str().ok()?;
    values.next().is_none().then_some(first)
}

fn has_usual_media_types(headers: &HeaderMap) -> bool {
    only(headers, header::CONTENT_TYPE) == Some("application/json")
        && only(headers, header::ACCEPT).is_some_and(|kinds| ACCEPTS_BOTH.contains(&kinds))
}

fn names_version_with_sessions(headers: &HeaderMap) -> bool {
    let named = only(headers, VERSION_HEADER);
    ProtocolVersion::KNOWN_VERSIONS
        .iter()
        .any(|known| known.has_initialize() && Some(known.as_str()) == named)
}

fn is_stateless_call(headers: &HeaderMap, params: &Parameters, version: &ProtocolVersion) -> bool {
    *version == ProtocolVersion::V_2026_07_28
        && params.meta.capabilities.is_some()
        && only(headers, VERSION_HEADER) == Some(version.as_str())
        && only(headers, METHOD_HEADER) == Some(CallToolRequestMethod::VALUE)
        && only(headers, NAME_HEADER) == Some(params.name.as_str())
        && !headers.contains_key(SESSION_HEADER)
}

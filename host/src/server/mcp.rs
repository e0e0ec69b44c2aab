//! MCP over streamable HTTP. A client has an agent's rights, whichever token it holds.

use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::extract::Request as HttpRequest;
use axum::http::HeaderMap;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};

use futures::StreamExt;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, ContentBlock, Implementation,
    ListToolsResult, PaginatedRequestParams, ResourceContents, ServerCapabilities, ServerConfig,
    SubscriptionFilter, Tool, ToolAnnotations,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::transport::streamable_http_server::session::local::LocalSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde_json::Value;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::auth::Bearer;
use super::hosts::passing;
use super::mcp_seals::{self, SessionSeals};
use super::reply::read_body;
use super::{App, mcp_progress};
use crate::admin::MAX_BODY_BYTES;
use crate::capabilities::{EventSink, Tracker};
use crate::rules::checkouts;

use crate::base::failure::{Code, Doing, Failure, Reason};
use crate::base::spans::Parent;
use crate::base::text::shorten;
use crate::registry::{Registry, Request};
use crate::rules::manifest::{Action, Manifest, attachments, schema};
use crate::rules::policy::{Authority, Basis};
use crate::rules::settings::SettingsFile;
use crate::services::accounts::Accounts;
use crate::services::hosts::Hosts;

/// The context directory, percent-encoded. `chamberlain mcp` sends its working directory.
pub(crate) const DIRECTORY_HEADER: &str = "x-chamberlain-directory";
/// rmcp keeps a finished call's answer for a client that reconnects, and looks through all that it
/// keeps at each message. Its own minute makes a busy session slow and large.
const FINISHED_CALL_TTL: Duration = Duration::ZERO;

const NOT_IN_URI: &AsciiSet = &NON_ALPHANUMERIC.remove(b'.').remove(b'-').remove(b'_');

#[derive(Clone)]
struct Client {
    authority: Authority,
    directory: Option<String>,
    /// rmcp runs the call in a task of its own.
    parent: Parent,
}

impl Client {
    /// A limited token's word on where it works earns it nothing.
    async fn new(authority: Authority, directory: Option<String>) -> Self {
        let own_directory = match &directory {
            Some(directory) if authority.is_operator() => {
                checkouts::existing(directory.as_ref()).await
            }
            _ => None,
        };
        Self {
            authority: authority.over_mcp().working_in(own_directory),
            directory,
            parent: Parent::current(),
        }
    }
}

fn context_directory(headers: &HeaderMap) -> Option<String> {
    let encoded = headers.get(DIRECTORY_HEADER)?;
    let decoded = percent_encoding::percent_decode(encoded.as_bytes());
    Some(decoded.decode_utf8().ok()?.into_owned())
}

#[derive(Clone)]
pub(super) struct Service {
    protocol: StreamableHttpService<Connection, LocalSessionManager>,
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
        let connect = move || {
            let ended = CancellationToken::new();
            Ok(Connection {
                registry: registry.clone(),
                settings: settings.clone(),
                ended: ended.clone(),
                _end: ended.drop_guard(),
            })
        };
        let mut sessions = LocalSessionManager::default();
        sessions.session_config.completed_cache_ttl = FINISHED_CALL_TTL;
        Self {
            protocol: StreamableHttpService::new(connect, Arc::new(sessions), config),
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
        let number = mcp_seals::host_of_session(request.headers());
        if let Some(number) = number.filter(|number| *number != own.number) {
            // The client then begins a new session.
            let gone = || Failure::not_found("there is no such MCP session").into_response();
            let Some(host) = hosts.numbered(number).filter(|host| host.is_serving()) else {
                return gone();
            };
            return match passing::pass_on(hosts, host, authority, request).await {
                Err(failure) if failure.reason() == Some(Reason::HostAway) => gone(),
                passed => passed.into_response(),
            };
        }
        mcp_seals::remove_host(request.headers_mut());
        let mut response = self.handle_here(authority, request).await;
        mcp_seals::add_host(response.headers_mut(), own.number);
        response
    }

    async fn handle_here(&self, authority: Authority, request: HttpRequest) -> Response {
        if authority.is_visit() {
            // The audit could not tell its calls from the user's own.
            return Failure::denied("an MCP client cannot work in a user's place").into_response();
        }
        let accounts = self.accounts.clone();
        let bases: Vec<Basis> = authority.bases().cloned().collect();
        let directory = context_directory(request.headers());
        let (mut parts, body) = request.into_parts();
        let user = authority.user().cloned();
        if let Some(user) = &user
            && let Err(failure) = self.seals.open(user, &mut parts.headers)
        {
            return failure.into_response();
        }
        let body = match read_body(body).await {
            Ok(bytes) => Body::from(bytes),
            Err(failure) => return failure.into_response(),
        };
        parts
            .extensions
            .insert(Client::new(authority, directory).await);
        let mut response = self
            .protocol
            .handle(HttpRequest::from_parts(parts, body))
            .await;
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

struct Connection {
    registry: Arc<Registry>,
    settings: Arc<SettingsFile>,
    ended: CancellationToken,
    _end: DropGuard,
}

/// From the request at hand, so that a token that is revoked stops at once.
fn client(context: &RequestContext<RoleServer>) -> Result<Client, ErrorData> {
    let client = context
        .extensions
        .get::<Parts>()
        .and_then(|parts| parts.extensions.get::<Client>());
    client
        .cloned()
        .ok_or_else(|| ErrorData::internal_error("the request has no caller", None))
}

impl Connection {
    /// With progress, if the client has asked for that.
    async fn invoke(
        &self,
        request: Request,
        context: &RequestContext<RoleServer>,
    ) -> Result<String, Failure> {
        let Some(token) = context.meta.get_progress_token() else {
            return self.registry.invoke(request).await;
        };
        let tracker = Arc::<Tracker>::default();
        let (events, batches) = EventSink::open(None);
        let request = Request {
            tracker: Some(tracker.clone()),
            events,
            ..request
        };
        let reports = mcp_progress::report(&context.peer, token, &tracker, batches);
        tokio::join!(self.registry.invoke(request), reports).0
    }

    /// An action that exists can fail because one that it calls does not.
    fn has_tool(&self, name: &str) -> bool {
        let catalog = self.registry.catalog.current();
        let mut actions = catalog.actions();
        actions.any(|(family, action)| tool_name(family.manifest(), action) == name)
    }
}

fn tool_name(manifest: &Manifest, action: &Action) -> String {
    format!("{}_{}", manifest.name, action.name)
}

fn describe_tool(manifest: &Manifest, action: &Action) -> Tool {
    let name = tool_name(manifest, action);
    let description = if action.description() == action.title {
        action.title.clone()
    } else {
        format!("{}: {}", action.title, action.description())
    };
    Tool::new(
        name,
        description,
        schema::of_input(action.open_parameters()),
    )
    .with_title(&action.title)
    .with_annotations(ToolAnnotations::new().read_only(action.read_only))
}

/// An image becomes image content, and any other file an embedded resource.
fn with_attachments(mut value: Value) -> CallToolResult {
    let attachments = attachments::take(&mut value).unwrap_or_default();
    let mut result = CallToolResult::structured(value);
    result
        .content
        .extend(attachments.into_iter().map(|attachment| {
            if attachment.is_image() {
                return ContentBlock::image(attachment.data, attachment.media_type);
            }
            let name = utf8_percent_encode(&attachment.name, NOT_IN_URI);
            let resource = ResourceContents::blob(attachment.data, format!("attachment:{name}"));
            ContentBlock::resource(resource.with_mime_type(attachment.media_type))
        }));
    result
}

impl ServerHandler for Connection {
    fn get_info(&self) -> ServerConfig {
        let capabilities = ServerCapabilities::builder()
            .enable_tools()
            .enable_tool_list_changed()
            .build();
        ServerConfig::new(capabilities).with_server_info(Implementation::new(
            "chamberlain",
            env!("CARGO_PKG_VERSION"),
        ))
    }

    async fn list_tools(
        &self,
        _: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let authority = client(&context)?.authority;
        let catalog = self.registry.catalog.current();
        let offered = catalog.offered(&self.settings.current());
        let tools = offered
            .into_iter()
            .filter(|(manifest, action)| authority.may_call(&manifest.full_name(action)))
            .map(|(manifest, action)| describe_tool(manifest, action));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Client {
            authority,
            directory,
            parent,
        } = client(&context)?;
        // No family's name holds an underscore.
        let action = params.name.replacen('_', ".", 1);
        let input = params.arguments.map_or(Value::Null, Value::Object);
        let attaches = self.registry.catalog.current().attaches(&action);
        let request = Request {
            takes_saved: true,
            ..Request::new(action, input, authority, directory)
        };
        let result = context
            .ct
            .run_until_cancelled(parent.around(self.invoke(request, &context)))
            .await;
        let result =
            result.unwrap_or_else(|| Err(Code::Cancelled.because("the call was cancelled")));
        let result = result.and_then(|json| serde_json::from_str(&json).doing("read the result"));
        let response = match result {
            Ok(value) if attaches => with_attachments(value),
            Ok(value) => CallToolResult::structured(value),
            Err(failure)
                if failure.reason() == Some(Reason::UnknownAction)
                    && !self.has_tool(&params.name) =>
            {
                let message = format!("unknown tool {:?}", shorten(&params.name, 80));
                return Err(ErrorData::invalid_params(message, None));
            }
            Err(failure) => CallToolResult::structured_error(failure.into_json()),
        };
        Ok(response.into())
    }

    async fn on_initialized(&self, context: NotificationContext<RoleServer>) {
        let mut changes = self.registry.catalog.changes();
        tokio::spawn(self.ended.clone().run_until_cancelled_owned(async move {
            while changes.changed().await.is_ok()
                && context.peer.notify_tool_list_changed().await.is_ok()
            {}
        }));
    }

    fn accepted_subscription_filter(&self, _: &SubscriptionFilter) -> Option<SubscriptionFilter> {
        Some(SubscriptionFilter::builder().tools_list_changed().build())
    }

    /// What newer clients use in place of `on_initialized`.
    async fn listen(&self, context: SubscriptionContext) -> Result<(), ErrorData> {
        let mut changes = self.registry.catalog.changes();
        let notify = async {
            while changes.changed().await.is_ok()
                && context.sink().notify_tool_list_changed().await.is_ok()
            {}
        };
        tokio::select! {
            () = notify => {}
            () = context.cancelled() => {}
        }
        Ok(())
    }
}

//! What rmcp calls for each message of one client.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig, SubscriptionFilter,
};
use rmcp::service::{NotificationContext, RequestContext, SubscriptionContext};
use rmcp::{ErrorData, RoleServer, ServerHandler};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::direct::Begun;
use super::progress;
use super::tools::{self, Client, Outcome, ToolCall};
use crate::base::failure::Code;
use crate::capabilities::{EventSink, Tracker};
use crate::registry::Registry;
use crate::rules::settings::SettingsFile;

pub(super) struct Connection {
    registry: Arc<Registry>,
    settings: Arc<SettingsFile>,
    ended: CancellationToken,
    _end: DropGuard,
}

/// What the route has put into the HTTP request at hand.
fn from_route<T: Send + Sync + 'static>(context: &RequestContext<RoleServer>) -> Option<&T> {
    context.extensions.get::<Parts>()?.extensions.get()
}

/// Of this request, so that a token that is revoked stops at once.
fn client(context: &RequestContext<RoleServer>) -> Result<Client, ErrorData> {
    from_route(context)
        .cloned()
        .ok_or_else(|| ErrorData::internal_error("the request has no caller", None))
}

impl Connection {
    pub(super) fn new(registry: Arc<Registry>, settings: Arc<SettingsFile>) -> Self {
        let ended = CancellationToken::new();
        Self {
            registry,
            settings,
            ended: ended.clone(),
            _end: ended.drop_guard(),
        }
    }

    /// With progress, if the client has asked for that.
    async fn call(
        &self,
        params: CallToolRequestParams,
        context: &RequestContext<RoleServer>,
    ) -> Outcome {
        if let Some(call) = from_route(context).and_then(Begun::take) {
            return call.await.into_outcome();
        }
        let mut call = ToolCall::new(client(context)?, params.name.into_owned(), params.arguments);
        let Some(token) = context.meta.get_progress_token() else {
            return call.run(self.registry.clone()).await.into_outcome();
        };
        let tracker = Arc::<Tracker>::default();
        let (events, batches) = EventSink::open(None);
        call.request.tracker = Some(tracker.clone());
        call.request.events = events;
        let reports = progress::report(&context.peer, token, &tracker, batches);
        let (ended, ()) = tokio::join!(call.run(self.registry.clone()), reports);
        ended.into_outcome()
    }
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
            .map(|(manifest, action)| tools::describe(manifest, action));
        Ok(ListToolsResult::with_all_items(tools.collect()))
    }

    async fn call_tool(
        &self,
        params: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let Some(outcome) = context
            .ct
            .run_until_cancelled(self.call(params, &context))
            .await
        else {
            let cancelled = Code::Cancelled.because("the call was cancelled");
            return Ok(CallToolResult::structured_error(cancelled.into_json()).into());
        };
        outcome.map(Into::into)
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

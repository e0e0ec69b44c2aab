//! The route table. A request from a web page passes the `Origin` check first.

use std::sync::Arc;

use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::Response;
use axum::routing::post;
use axum::{Extension, Router};
use serde_json::{Map, Value};
use tokio_util::sync::CancellationToken;

use super::api::{Api, Route, Takes};
use super::origins::Routers;
use super::{
    App, Health, admin, agent_checks, agent_tool, auth, console, control, health, hooks, hosts,
    mcp, metrics, operator, people, relay, traceparent, workspace_files,
};
use crate::base::failure::Failure;
use crate::capabilities::{LogLine, Progress};
use crate::services::runtimes::{AGENT_TOOL, RELAY};

pub(crate) const CONTROL: &str = "/api/openchamber/control";

pub(super) fn routers(app: Arc<App>, closing: CancellationToken) -> Routers {
    let mut api = Api::default();
    let health = Route::new(Method::GET, "/health", Takes::None);
    api.add(
        health
            .summary("Say whether the server is ready")
            .output::<Health>(),
        health::report,
    );
    add_callers_routes(&mut api, mcp::Service::new(&app, closing));
    let hook = Route::new(Method::POST, hooks::ROUTE, Takes::None)
        .summary("Deliver a signed request to a hook");
    api.add(
        hook.input::<Map<String, Value>>()
            .output::<hooks::Accepted>(),
        hooks::receive,
    );
    add_peoples_routes(&mut api);
    add_plugins_routes(&mut api);
    add_operators_routes(&mut api);
    admin::add_routes(&mut api);
    metrics::add_route(&mut api);
    console::add_routes(&mut api);

    if app.services.hosts.is_some() {
        api.router = api.router.merge(hosts::router());
    }

    let router = api
        .into_described_router()
        .fallback(no_such_route)
        .method_not_allowed_fallback(wrong_method)
        .with_state(app.clone());
    Routers::checking_origins(traceparent::follow(router), app)
}

/// All that users' runtimes reach of the server.
pub(super) fn runtimes_router(app: Arc<App>) -> Router {
    Router::new()
        .route(AGENT_TOOL, post(agent_tool::call))
        .route(
            &format!("{AGENT_TOOL}/briefing"),
            post(agent_checks::briefing),
        )
        .route(
            &format!("{AGENT_TOOL}/approval"),
            post(agent_checks::approval),
        )
        .route(
            &format!("{AGENT_TOOL}/check"),
            post(agent_checks::check_tool),
        )
        .route(
            &format!("{RELAY}/{{provider}}/{{*path}}"),
            post(relay::call),
        )
        .layer(Extension(auth::FromRuntime))
        .with_state(app)
}

fn add_peoples_routes(api: &mut Api) {
    let me = Route::new(Method::GET, people::ME, Takes::Any).summary("Say who the caller is");
    api.add(me.output::<people::Me>(), people::me);
    // MCP clients look under the route's own path first.
    for path in [
        people::RESOURCE_METADATA,
        "/.well-known/oauth-protected-resource/mcp",
    ] {
        let route = Route::new(Method::GET, path, Takes::None).summary("Say where to sign in");
        api.add(
            route.output::<people::ResourceMetadata>(),
            people::resource_metadata,
        );
    }
    let file = |method, summary| {
        Route::new(method, workspace_files::ROUTE, Takes::Any)
            .summary(summary)
            .of_bytes()
    };
    api.add(
        file(Method::GET, "Download a file of a workspace"),
        workspace_files::download,
    );
    api.add(
        file(Method::PUT, "Upload a file into a workspace").output::<workspace_files::Uploaded>(),
        workspace_files::upload,
    );
}

fn add_callers_routes(api: &mut Api, mcp: mcp::Service) {
    let route = |method, path, summary| Route::new(method, path, Takes::Any).summary(summary);
    let call = route(Method::POST, CONTROL, "Call an action");
    api.add(call.input::<control::CallBody>(), control::call);
    let progress = route(Method::GET, "/api/calls/{key}", "See what a call waits for");
    api.add(progress.output::<Progress>(), control::progress);
    api.add(
        route(Method::DELETE, "/api/calls/{key}", "Cancel a call"),
        control::cancel,
    );
    let commands = route(Method::GET, "/api/commands", "List the families' commands");
    api.add(
        commands.output::<Vec<Map<String, Value>>>(),
        operator::commands,
    );

    // axum clones a handler for each request.
    let mcp = Arc::new(mcp);
    let handle_mcp = async move |bearer, request| mcp.handle(bearer, request).await;
    let send = route(Method::POST, "/mcp", "Send an MCP message");
    api.add(send.input::<Map<String, Value>>(), handle_mcp.clone());
    api.add(
        route(Method::GET, "/mcp", "Listen to an MCP session"),
        handle_mcp.clone(),
    );
    api.add(
        route(Method::DELETE, "/mcp", "End an MCP session"),
        handle_mcp,
    );
}

fn add_plugins_routes(api: &mut Api) {
    let route = |path, summary| Route::new(Method::POST, path, Takes::Plugin).summary(summary);
    let call = route(AGENT_TOOL, "Call an action as an agent");
    api.add(call.input::<agent_tool::CallBody>(), agent_tool::call);
    let briefing = route(
        "/api/openchamber/agent-tool/briefing",
        "Get an agent's briefings",
    );
    api.add(
        briefing.input::<agent_checks::BriefingBody>(),
        agent_checks::briefing,
    );
    let check = route(
        "/api/openchamber/agent-tool/check",
        "Ask if an agent may use a tool",
    );
    api.add(
        check.input::<agent_checks::ToolUse>(),
        agent_checks::check_tool,
    );
}

fn add_operators_routes(api: &mut Api) {
    let route = |method, path, summary| Route::new(method, path, Takes::Operator).summary(summary);
    api.add(
        route(Method::GET, "/api/actions", "List the actions"),
        operator::actions,
    );
    let reload = route(
        Method::POST,
        "/api/components/reload",
        "Take up stored changes",
    );
    api.add(reload, operator::reload);
    let log = route(
        Method::GET,
        "/api/components/{family}/log",
        "Read a component's log",
    );
    api.add(log.output::<Vec<LogLine>>(), operator::log);
    let models = route(
        Method::GET,
        "/api/opencode/models",
        "List OpenCode's models",
    );
    api.add(
        models
            .input::<operator::Directory>()
            .output::<Vec<String>>(),
        operator::models,
    );
    api.add(
        route(Method::POST, "/api/opencode/restart", "Restart OpenCode"),
        operator::restart,
    );
}

async fn no_such_route(method: Method, uri: Uri, headers: HeaderMap) -> Result<Response, Failure> {
    if console::is_page_request(&method, &uri, &headers) {
        return Ok(console::page());
    }
    Err(Failure::not_found(format!(
        "there is no such route; actions are posted to {CONTROL}"
    )))
}

async fn wrong_method() -> (StatusCode, Failure) {
    (
        StatusCode::METHOD_NOT_ALLOWED,
        Failure::invalid("this route does not take that method"),
    )
}

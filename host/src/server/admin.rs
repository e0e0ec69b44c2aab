//! The routes under `/api/admin/`. Each takes only the operator's token, and runs one operation.

use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{RawPathParams, RawQuery, State};
use axum::http::Method;
use serde_json::{Map, Value};

use super::App;
use super::api::{Api, Route, Takes};
use super::auth::Operator;
use super::reply::{read_body_up_to, without_bom};
use crate::admin::{
    Operation, audit, components, connectors, deliveries, download, grants, has_body, hooks, hosts,
    install, members, projects, secrets, settings, tokens, users,
};
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::text::{one_line, shorten};

pub(super) fn add_routes(api: &mut Api) {
    add::<projects::ListProjects>(api);
    add::<projects::AddProject>(api);
    add::<projects::RemoveProject>(api);
    add::<components::ListComponents>(api);
    add::<components::ShowComponent>(api);
    add::<components::SetEnabled>(api);
    add::<components::RollBack>(api);
    add::<components::RemoveComponent>(api);
    add::<download::Download>(api);
    add::<install::Install>(api);
    add::<grants::GiveGrants>(api);
    add::<grants::RevokeGrants>(api);
    add::<grants::SetHidden>(api);
    add::<settings::SetConfig>(api);
    add::<settings::SetLimit>(api);
    add::<secrets::SetSecret>(api);
    add::<secrets::RemoveSecret>(api);
    add::<tokens::ListTokens>(api);
    add::<tokens::CreateToken>(api);
    add::<tokens::RotateToken>(api);
    add::<tokens::RotateOperatorToken>(api);
    add::<tokens::RevokeToken>(api);
    add::<users::ListUsers>(api);
    add::<users::AddUser>(api);
    add::<users::SetUserEnabled>(api);
    add::<users::RemoveUser>(api);
    add::<users::ReadUsage>(api);
    add::<members::AddMember>(api);
    add::<members::RemoveMember>(api);
    add::<hooks::ListHooks>(api);
    add::<hooks::AddHook>(api);
    add::<hooks::RemoveHook>(api);
    add::<deliveries::ListDeliveries>(api);
    add::<deliveries::Replay>(api);
    add::<connectors::ListConnectors>(api);
    add::<connectors::AddConnector>(api);
    add::<connectors::ShowConnector>(api);
    add::<connectors::RemoveConnector>(api);
    add::<connectors::ApproveTools>(api);
    add::<connectors::BeginSignIn>(api);
    add::<connectors::FinishSignIn>(api);
    add::<hosts::ListHosts>(api);
    add::<hosts::SetDraining>(api);
    add::<hosts::RemoveHost>(api);
    add::<audit::ReadAudit>(api);
}

fn add<O: Operation>(api: &mut Api) {
    let route = Route::new(O::METHOD, O::PATH, Takes::Operator);
    api.add(route.input::<O>().output::<O::Output>(), handle::<O>);
}

/// Answers once a change is live.
async fn handle<O: Operation>(
    State(app): State<Arc<App>>,
    Operator(operator): Operator,
    path: RawPathParams,
    RawQuery(query): RawQuery,
    body: Body,
) -> Result<Json<O::Output>> {
    let from_path: Vec<(String, String)> = path
        .iter()
        .map(|(name, value)| (name.to_owned(), value.to_owned()))
        .collect();
    let operation: O = if has_body(&O::METHOD) {
        let bytes = read_body_up_to(body, O::MAX_BODY_BYTES).await?;
        blocking(move || from_body(&bytes, from_path)).await?
    } else {
        from_query(&query.unwrap_or_default(), &from_path)?
    };
    let admin = app.admin.acting_as(&operator);
    if O::METHOD == Method::GET {
        return operation.run(&admin).await.map(Json);
    }

    // In a task of its own, so that a caller who hangs up leaves no change half recorded.
    let change = tokio::spawn(async move {
        let output = operation.run(&admin).await?;
        for outcome in [app.admin.flush_audit().await, app.make_changes_live().await] {
            if let Err(failure) = outcome {
                tracing::error!("a change is saved, but: {}", one_line(&failure.to_string()));
            }
        }
        Ok(Json(output))
    });
    change.await.doing("make the change")?
}

fn from_body<O: Operation>(bytes: &[u8], from_path: Vec<(String, String)>) -> Result<O> {
    let mut members: Map<String, Value> = Map::new();
    if !bytes.is_empty() {
        members = serde_json::from_slice(without_bom(bytes))
            .map_err(|_| Failure::invalid("the body must be a JSON object"))?;
    }
    members.extend(
        from_path
            .into_iter()
            .map(|(name, value)| (name, value.into())),
    );
    serde_json::from_value(members.into()).map_err(wrong_request)
}

fn from_query<O: Operation>(query: &str, from_path: &[(String, String)]) -> Result<O> {
    let from_path = serde_urlencoded::to_string(from_path).map_err(wrong_request)?;
    serde_urlencoded::from_str(&format!("{query}&{from_path}")).map_err(wrong_request)
}

fn wrong_request(error: impl ToString) -> Failure {
    Failure::invalid(format!(
        "the request is not valid: {}",
        shorten(&error.to_string(), 300)
    ))
    .with_fix("/api/openapi.json describes each route")
}

//! Routes that describe and manage the server itself. All but `commands` take only the operator's
//! token.

use std::sync::Arc;

use axum::Json;
use axum::extract::{Path, Query, RawQuery, State};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::App;
use super::auth::{Bearer, Operator};
use crate::base::failure::Result;
use crate::capabilities::LogLine;
use crate::rules::manifest::{Audience, Commands};

pub(super) async fn actions(State(app): State<Arc<App>>, _: Operator) -> Json<Value> {
    let catalog = app.registry.catalog.current();
    let settings = app.services.settings.current();
    let callable = catalog
        .actions()
        .filter(|(_, action)| action.audience != Audience::Component);
    let described = callable.map(|(family, action)| {
        json!({
            "name": family.manifest().full_name(action),
            "title": action.title,
            "description": action.description(),
            "parameters": action.parameters,
            "agent": family.is_open(action) && family.is_offered(&settings),
        })
    });
    Json(json!({"actions": described.collect::<Vec<_>>()}))
}

/// What the CLI makes its commands from. If the query is a family's name, only that family's.
pub(super) async fn commands(
    State(app): State<Arc<App>>,
    _: Bearer,
    RawQuery(wanted): RawQuery,
) -> Json<Vec<Commands>> {
    let catalog = app.registry.catalog.current();
    let all = || catalog.families().map(|family| &family.manifest().commands);
    let named = all().find(|commands| Some(&*commands.name) == wanted.as_deref());
    match named {
        Some(named) => Json(vec![named.clone()]),
        None => Json(all().cloned().collect()),
    }
}

/// Answers once the change is live.
pub(super) async fn reload(State(app): State<Arc<App>>, _: Operator) -> Result<Json<Value>> {
    app.make_changes_live().await?;
    Ok(Json(json!({})))
}

pub(super) async fn log(
    State(app): State<Arc<App>>,
    _: Operator,
    Path(family): Path<String>,
) -> Json<Vec<LogLine>> {
    Json(app.services.journal.lines_of(&family))
}

pub(super) async fn restart(State(app): State<Arc<App>>, _: Operator) -> Result<Json<Value>> {
    app.supervisor.restart().await?;
    Ok(Json(json!({})))
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Directory {
    directory: Option<String>,
}

/// The models that this server's OpenCode offers, as `provider/model`.
pub(super) async fn models(
    State(app): State<Arc<App>>,
    _: Operator,
    Query(query): Query<Directory>,
) -> Result<Json<Vec<String>>> {
    let connection = app.services.opencode.connection().await?;
    let offered = connection.client.models(query.directory.as_deref()).await?;
    let ids = offered.iter().map(|offered| &offered.model.id);
    Ok(Json(
        ids.map(|id| format!("{}/{}", id.provider, id.model))
            .collect(),
    ))
}

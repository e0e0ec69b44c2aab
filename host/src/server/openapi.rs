//! `/api/openapi.json`: the routes, and the actions that the caller may call, as OpenAPI 3.1.

use std::sync::Arc;

use axum::extract::State;
use axum::{Extension, Json};
use serde_json::{Map, Value, json};

use super::api::{Route, Takes};
use super::auth::Bearer;
use super::{App, CONTROL, EVENT_STREAM};
use crate::admin::has_body;
use crate::base::failure::{Code, Result, blocking};
use crate::rules::manifest::{Action, schema};

const STREAM_DESCRIPTION: &str = "With this as the only Accept: the action's events, \
    and then one named result or error. An action that only reads takes Last-Event-ID.";

pub(super) async fn document(
    State(app): State<Arc<App>>,
    Bearer(authority): Bearer,
    Extension(routes): Extension<Arc<[Route]>>,
) -> Result<Json<Value>> {
    blocking(move || {
        let catalog = app.registry.catalog.current();
        let settings = app.services.settings.current();
        let mut calls = Map::new();
        for (family, action) in catalog.callable(&authority, &settings) {
            let name = family.manifest().full_name(action);
            calls.insert(
                name.clone(),
                call_schema(&name, action, authority.has_operators_rights()),
            );
        }
        Ok(Json(describe(&routes, calls)))
    })
    .await
}

/// `calls` are the bodies that the control route takes, by action.
fn describe(routes: &[Route], calls: Map<String, Value>) -> Value {
    let mut paths = json!({});
    for route in routes {
        paths[route.path.replace("{*", "{")][route.method.as_str().to_lowercase()] =
            operation(route);
    }
    if !calls.is_empty() {
        let references: Value = calls.keys().map(|name| reference(name)).collect();
        let any_call = json!({"oneOf": references, "discriminator": {"propertyName": "action"}});
        paths[CONTROL]["post"]["requestBody"]["content"] = content(any_call);
    }

    let stream = json!({"schema": {"type": "string", "description": STREAM_DESCRIPTION}});
    paths[CONTROL]["post"]["responses"]["200"]["content"][EVENT_STREAM] = stream;
    let mut schemas = calls;
    schemas.insert("Failure".to_owned(), failure_schema());
    json!({
        "openapi": "3.1.0",
        "info": {"title": "Chamberlain", "version": env!("CARGO_PKG_VERSION")},
        "security": [{"bearer": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"bearer": {"type": "http", "scheme": "bearer"}},
            "schemas": schemas,
        },
    })
}

fn operation(route: &Route) -> Value {
    let mut input = route.input.map_or(json!({}), |schema| schema());
    let token = match route.takes {
        Takes::None => "It needs no token.",
        Takes::Any => "It takes any token.",
        Takes::Operator => "It takes only the operator's token.",
        Takes::Metrics => "It takes the operator's token, or one for metrics.",
        Takes::Plugin => "It takes only the token of the managed OpenCode, from loopback.",
    };
    let mut operation = json!({
        "operationId": operation_id(route),
        "summary": route.summary.or(input["description"].as_str()),
        "description": token,
        "responses": {
            "200": {"description": "The result", "content": content((route.output)())},
            "default": {"description": "A failure", "content": content(reference("Failure"))},
        },
    });
    if route.takes == Takes::None {
        operation["security"] = json!([]);
    }

    let mut parameters = Vec::new();
    for name in route
        .path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
    {
        let name = name.trim_start_matches('*');
        remove_member(&mut input, name);
        parameters.push(
            json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}}),
        );
    }
    if !has_body(&route.method) {
        parameters.extend(query_parameters(&input));
    } else if route.input.is_some() {
        operation["requestBody"] = json!({"content": content(input)});
    }
    if route.carries_bytes {
        let bytes = json!({"application/octet-stream": {}});
        if has_body(&route.method) {
            operation["requestBody"] = json!({"content": bytes});
        } else {
            operation["responses"]["200"]["content"] = bytes;
        }
    }
    if route.answers_text {
        let text = json!({"text/plain": {"schema": {"type": "string"}}});
        operation["responses"]["200"]["content"] = text;
    }
    operation["parameters"] = parameters.into();
    operation
}

/// Such as `post_api_admin_tokens_name_rotate`.
fn operation_id(route: &Route) -> String {
    let text = format!("{} {}", route.method, route.path).to_lowercase();
    let words = text.split(|c: char| !c.is_ascii_alphanumeric());
    words
        .filter(|word| !word.is_empty())
        .collect::<Vec<_>>()
        .join("_")
}

fn remove_member(schema: &mut Value, name: &str) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.shift_remove(name);
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|other| other != name);
    }
}

fn query_parameters(input: &Value) -> impl Iterator<Item = Value> {
    let properties = input["properties"].as_object().into_iter().flatten();
    properties.map(|(name, schema)| {
        let is_required = input["required"]
            .as_array()
            .is_some_and(|required| required.iter().any(|other| other == name));
        json!({"name": name, "in": "query", "required": is_required, "schema": schema})
    })
}

fn call_schema(name: &str, action: &Action, is_operator: bool) -> Value {
    let parameters = action
        .parameters
        .iter()
        .filter(|parameter| is_operator || !parameter.operator_only);
    json!({
        "type": "object",
        "title": action.title,
        "description": action.description(),
        "properties": {
            "action": {"type": "string", "const": name},
            "input": schema::of_input(parameters),
            "contextDirectory": {"type": ["string", "null"]},
        },
        "required": ["action"],
    })
}

fn failure_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "error": {"type": "string", "description": "The cause and the fix"},
            "code": {"type": "string", "enum": Code::names()},
        },
        "required": ["error", "code"],
    })
}

fn content(schema: Value) -> Value {
    json!({"application/json": {"schema": schema}})
}

fn reference(name: &str) -> Value {
    json!({"$ref": format!("#/components/schemas/{name}")})
}

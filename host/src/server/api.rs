//! Builds the router together with its description, so that no route is left out of that.

use std::sync::Arc;

use axum::handler::Handler;
use axum::http::Method;
use axum::routing::{MethodFilter, get, on};
use axum::{Extension, Router};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::Value;

use super::{App, openapi};

/// Whose token a route takes. Its handler's extractor enforces it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Takes {
    None,
    Any,
    Operator,
    Metrics,
    Plugin,
}

pub(super) struct Route {
    pub(super) method: Method,
    pub(super) path: &'static str,
    pub(super) takes: Takes,
    /// Without it, the input's schema has it.
    pub(super) summary: Option<&'static str>,
    /// Functions, since only `/api/openapi.json` needs the schemas.
    pub(super) input: Option<fn() -> Value>,
    pub(super) output: fn() -> Value,
    /// A file's bytes are its request's body or, if that has none, its answer.
    pub(super) carries_bytes: bool,
    /// Its answer is plain text.
    pub(super) answers_text: bool,
}

fn schema_of<T: JsonSchema>() -> Value {
    let settings = SchemaSettings::draft2020_12().with(|settings| {
        settings.inline_subschemas = true;
        settings.meta_schema = None;
    });
    settings
        .into_generator()
        .into_root_schema_for::<T>()
        .to_value()
}

impl Route {
    pub(super) fn new(method: Method, path: &'static str, takes: Takes) -> Self {
        Self {
            method,
            path,
            takes,
            summary: None,
            input: None,
            carries_bytes: false,
            answers_text: false,
            output: schema_of::<serde_json::Map<String, Value>>,
        }
    }

    pub(super) fn summary(self, summary: &'static str) -> Self {
        Self {
            summary: Some(summary),
            ..self
        }
    }

    /// Its members come from the path, and then from the body or the query, by the method.
    pub(super) fn input<T: JsonSchema>(self) -> Self {
        Self {
            input: Some(schema_of::<T>),
            ..self
        }
    }

    pub(super) fn of_bytes(self) -> Self {
        Self {
            carries_bytes: true,
            ..self
        }
    }

    pub(super) fn of_text(self) -> Self {
        Self {
            answers_text: true,
            ..self
        }
    }

    pub(super) fn output<T: JsonSchema>(self) -> Self {
        Self {
            output: schema_of::<T>,
            ..self
        }
    }
}

#[derive(Default)]
pub(super) struct Api {
    pub(super) router: Router<Arc<App>>,
    pub(super) routes: Vec<Route>,
}

impl Api {
    pub(super) fn add<T: 'static>(&mut self, route: Route, handler: impl Handler<T, Arc<App>>) {
        let method =
            MethodFilter::try_from(route.method.clone()).expect("each route has a standard method");
        self.router = std::mem::take(&mut self.router).route(route.path, on(method, handler));
        self.routes.push(route);
    }

    /// With the route that describes them all.
    pub(super) fn into_described_router(mut self) -> Router<Arc<App>> {
        let path = "/api/openapi.json";
        let own = Route::new(Method::GET, path, Takes::Any);
        self.routes
            .push(own.summary("Describe the routes and actions"));
        let routes: Arc<[Route]> = self.routes.into();
        let document = openapi::document.layer(Extension(routes));
        self.router.route(path, get(document))
    }
}

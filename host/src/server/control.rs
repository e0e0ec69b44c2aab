//! The control route, for the CLI and for scripts. A caller can follow and cancel only the calls
//! made under its own label.

use std::collections::HashMap;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::App;
use super::auth::Bearer;
use super::reply::{json_body, read_json};
use crate::capabilities::Tracker;
use crate::failure::{Failure, Result};
use crate::registry::Request;

/// A name of the caller's choice, by which it can follow and cancel its call.
pub(crate) const CALL_KEY_HEADER: &str = "x-chamberlain-call";

/// By caller and key.
#[derive(Default)]
pub(super) struct Trackers(Mutex<HashMap<(String, String), Arc<Tracker>>>);

/// Removes the tracker when its call ends.
struct TrackerGuard<'a> {
    trackers: &'a Trackers,
    key: (String, String),
    tracker: Arc<Tracker>,
}

impl Trackers {
    fn track(&self, key: (String, String)) -> TrackerGuard<'_> {
        let tracker = Arc::<Tracker>::default();
        self.0.lock().insert(key.clone(), tracker.clone());
        TrackerGuard {
            trackers: self,
            key,
            tracker,
        }
    }

    fn find(&self, key: &(String, String)) -> Result<Arc<Tracker>> {
        self.0
            .lock()
            .get(key)
            .cloned()
            .ok_or_else(|| Failure::not_found("no call of yours runs under that key"))
    }
}

impl Drop for TrackerGuard<'_> {
    fn drop(&mut self) {
        self.trackers.0.lock().remove(&self.key);
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
struct CallBody {
    action: String,
    #[serde(default)]
    input: Value,
    context_directory: Option<String>,
}

pub(super) async fn call(
    State(app): State<Arc<App>>,
    Bearer(mut principal): Bearer,
    headers: HeaderMap,
    body: Body,
) -> Result<Response> {
    let CallBody {
        action,
        input,
        context_directory,
    } = read_json(body).await?;
    // A limited token's word on where it works earns it nothing.
    if principal.is_operator() {
        principal
            .own_directories
            .extend(context_directory.as_ref().map(Into::into));
    }
    let key = headers
        .get(CALL_KEY_HEADER)
        .and_then(|key| key.to_str().ok());
    let tracked = key.map(|key| app.trackers.track((principal.label(), key.to_owned())));
    let tracker = tracked.as_ref().map(|tracked| tracked.tracker.clone());
    let request = Request {
        tracker,
        ..Request::new(action, input, principal, context_directory)
    };
    app.registry.invoke(request).await.map(json_body)
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Progress {
    pub(crate) progress: String,
}

pub(super) async fn progress(
    State(app): State<Arc<App>>,
    Bearer(principal): Bearer,
    Path(key): Path<String>,
) -> Result<Json<Progress>> {
    let tracker = app.trackers.find(&(principal.label(), key))?;
    let progress = tracker.progress.lock().clone();
    Ok(Json(Progress { progress }))
}

/// Unlike hanging up, this lets the caller read what its call left behind.
pub(super) async fn cancel(
    State(app): State<Arc<App>>,
    Bearer(principal): Bearer,
    Path(key): Path<String>,
) -> Result<Response> {
    let tracker = app.trackers.find(&(principal.label(), key))?;
    tracker.cancel.cancel();
    Ok(json_body("{}"))
}

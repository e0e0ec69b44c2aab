//! The control route, for the CLI and for scripts. A caller can follow and cancel only the calls
//! made under its own label.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::HeaderMap;
use axum::response::Response;
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::App;
use super::auth::Bearer;
use super::reply::{json_body, read_json};
use crate::capabilities::{Progress, Tracker};
use crate::checkouts;
use crate::failure::{Code, Failure, Result};
use crate::registry::Request;

/// A name of the caller's choice, by which it can follow and cancel its call.
pub(crate) const CALL_KEY_HEADER: &str = "x-chamberlain-call";
/// Room for any id that a caller makes up.
const MAX_KEY_BYTES: usize = 1024;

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
    fn track(&self, caller: String, key: &str) -> Result<TrackerGuard<'_>> {
        if key.len() > MAX_KEY_BYTES {
            return Err(Failure::invalid(format!(
                "{CALL_KEY_HEADER} has at most {MAX_KEY_BYTES} bytes"
            )));
        }
        let key = (caller, key.to_owned());
        let mut trackers = self.0.lock();
        let Entry::Vacant(free) = trackers.entry(key.clone()) else {
            return Err(Code::Conflict.because(format!(
                "a call of yours runs under this {CALL_KEY_HEADER}; give each call its own key"
            )));
        };
        let tracker = free.insert(Arc::default()).clone();
        Ok(TrackerGuard {
            trackers: self,
            key,
            tracker,
        })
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
    if let Some(directory) = &context_directory {
        checkouts::check_length(directory.as_ref())?;
    }
    // A limited token's word on where it works earns it nothing.
    if principal.is_operator() {
        principal
            .own_directories
            .extend(context_directory.as_ref().map(Into::into));
    }
    let key = headers
        .get(CALL_KEY_HEADER)
        .and_then(|key| key.to_str().ok());
    let tracked = key
        .map(|key| app.trackers.track(principal.label(), key))
        .transpose()?;
    let tracker = tracked.as_ref().map(|tracked| tracked.tracker.clone());
    let request = Request {
        tracker,
        ..Request::new(action, input, principal, context_directory)
    };
    app.registry.invoke(request).await.map(json_body)
}

pub(super) async fn progress(
    State(app): State<Arc<App>>,
    Bearer(principal): Bearer,
    Path(key): Path<String>,
) -> Result<Json<Progress>> {
    let tracker = app.trackers.find(&(principal.label(), key))?;
    let progress = tracker.progress.borrow().clone();
    Ok(Json(progress))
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

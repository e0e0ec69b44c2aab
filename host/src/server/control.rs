//! The control route, for the CLI and for scripts. A caller can follow and cancel only the calls
//! of its own actor.

use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::sync::Arc;

use axum::Json;
use axum::body::Body;
use axum::extract::{Path, Request as HttpRequest, State};
use axum::http::HeaderMap;
use axum::response::{IntoResponse, Response};
use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::auth::Bearer;
use super::hosts::passing;
use super::reply::{json_body, read_json};
use super::{App, stream};
use crate::base::failure::{Code, Failure, Result};
use crate::capabilities::{EventSink, Tracker};
use crate::registry::Request;
use crate::rules::checkouts;
use crate::rules::policy::{Actor, Authority};

/// A name of the caller's choice, by which it can follow and cancel its call.
pub(crate) const CALL_KEY_HEADER: &str = "x-chamberlain-call";
/// With any value, it asks for the data of attachments that are saved in the project.
pub(crate) const ATTACHMENTS_HEADER: &str = "x-chamberlain-attachments";
/// Room for any id that a caller makes up.
const MAX_KEY_BYTES: usize = 1024;

/// By caller and key.
#[derive(Default)]
pub(super) struct Trackers(Mutex<HashMap<(Actor, String), Arc<Tracker>>>);

/// Removes the tracker when its call ends.
struct TrackerGuard {
    trackers: Arc<Trackers>,
    key: (Actor, String),
    tracker: Arc<Tracker>,
}

impl Trackers {
    fn track(self: &Arc<Self>, caller: Actor, key: &str) -> Result<TrackerGuard> {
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
            trackers: self.clone(),
            key,
            tracker,
        })
    }

    fn find(&self, caller: &Actor, key: String) -> Option<Arc<Tracker>> {
        self.0.lock().get(&(caller.clone(), key)).cloned()
    }
}

impl Drop for TrackerGuard {
    fn drop(&mut self) {
        self.trackers.0.lock().remove(&self.key);
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct CallBody {
    action: String,
    #[serde(default)]
    input: Value,
    context_directory: Option<String>,
}

pub(super) async fn call(
    State(app): State<Arc<App>>,
    Bearer(mut authority): Bearer,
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
    if authority.is_operator() {
        authority = authority.working_in(context_directory.as_ref().map(Into::into));
    }
    let key = headers
        .get(CALL_KEY_HEADER)
        .and_then(|key| key.to_str().ok());
    let tracked = key
        .map(|key| app.trackers.track(authority.actor().clone(), key))
        .transpose()?;
    let tracker = tracked.as_ref().map(|tracked| tracked.tracker.clone());
    let mut request = Request {
        takes_saved: headers.contains_key(ATTACHMENTS_HEADER),
        tracker,
        ..Request::new(action, input, authority, context_directory)
    };

    let last_event_id = stream::last_event_id(&headers);
    if !stream::is_asked_for(&headers) {
        request.events = EventSink::unread(last_event_id);
        return app.registry.invoke(request).await.map(json_body);
    }
    let (events, batches) = EventSink::open(last_event_id);
    let call = async move {
        let _tracked = tracked;
        app.registry.invoke(Request { events, ..request }).await
    };
    Ok(stream::respond(call, batches))
}

pub(super) async fn progress(
    State(app): State<Arc<App>>,
    Bearer(authority): Bearer,
    Path(key): Path<String>,
    request: HttpRequest,
) -> Result<Response> {
    let Some(tracker) = app.trackers.find(authority.actor(), key) else {
        return ask_other_hosts(&app, authority, request).await;
    };
    let progress = tracker.progress.borrow().clone();
    Ok(Json(progress).into_response())
}

/// Unlike hanging up, this lets the caller read what its call left behind.
pub(super) async fn cancel(
    State(app): State<Arc<App>>,
    Bearer(authority): Bearer,
    Path(key): Path<String>,
    request: HttpRequest,
) -> Result<Response> {
    let Some(tracker) = app.trackers.find(authority.actor(), key) else {
        return ask_other_hosts(&app, authority, request).await;
    };
    tracker.cancel.cancel();
    Ok(json_body("{}"))
}

/// A load balancer may have given the call to one of them.
async fn ask_other_hosts(
    app: &App,
    authority: Authority,
    request: HttpRequest,
) -> Result<Response> {
    let (parts, _) = request.into_parts();
    if let Some(hosts) = passing::hosts_for(app, &parts.headers) {
        for host in hosts.others().await {
            let request = HttpRequest::from_parts(parts.clone(), Body::empty());
            if let Ok(response) = passing::pass_on(hosts, host, authority.clone(), request).await
                && response.status().is_success()
            {
                return Ok(response);
            }
        }
    }
    Err(Failure::not_found("no call of yours runs under that key"))
}

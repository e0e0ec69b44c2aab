//! What the browser reports: requests to let through, dialogs to close, loading, and errors.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Weak};

use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::cdp::browser_protocol::{fetch, page};
use chromiumoxide::types::{EventMessage, Method, MethodId};
use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::watch;

use super::devtools::DevTools;
use super::gate::Gate;
use crate::contract::browser::{ErrorSource, PageError};
use crate::text::shorten;

const KEPT_ERRORS: usize = 50;

/// Its parameters stay loose, because typed ones refuse the values that each new Chromium adds.
#[derive(Deserialize, Debug)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    method: MethodId,
    session_id: Option<SessionId>,
    #[serde(default)]
    params: Value,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_ref().map(AsRef::as_ref)
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Load {
    Idle,
    Requested,
    Loading,
    /// The document is there, and images or scripts are still coming.
    Parsed,
    Dead,
}

/// What the events have told of one page.
pub(super) struct Observed {
    main_frame: String,
    pub(super) load: watch::Sender<Load>,
    pub(super) errors: Mutex<VecDeque<PageError>>,
}

pub(super) struct Listener {
    gate: Arc<Gate>,
    pages: Mutex<HashMap<SessionId, Weak<Observed>>>,
}

impl Listener {
    pub(super) fn new(gate: Arc<Gate>) -> Self {
        Self {
            gate,
            pages: Mutex::default(),
        }
    }

    pub(super) fn observe(&self, session: SessionId, main_frame: String) -> Arc<Observed> {
        let observed = Arc::new(Observed {
            main_frame,
            load: watch::Sender::new(Load::Idle),
            errors: Mutex::default(),
        });
        let mut pages = self.pages.lock();
        pages.retain(|_, page| page.strong_count() > 0);
        pages.insert(session, Arc::downgrade(&observed));
        observed
    }

    pub(super) fn take(
        &self,
        Event {
            method,
            session_id,
            params,
        }: Event,
        devtools: &DevTools,
    ) {
        match &*method {
            "Fetch.requestPaused" => return self.judge(&params, devtools.clone()),
            // Accepting could confirm what nobody has read. Only leaving the page is agreed to.
            "Page.javascriptDialogOpening" => {
                devtools.tell(
                    session_id.as_ref(),
                    page::HandleJavaScriptDialogParams::new(params["type"] == "beforeunload"),
                );
            }
            _ => {}
        }
        let session = session_id.or_else(|| params["sessionId"].as_str().map(SessionId::new));
        if let Some(observed) =
            session.and_then(|session| self.pages.lock().get(&session)?.upgrade())
        {
            observed.take(&method, &params);
        }
    }

    fn judge(&self, paused: &Value, devtools: DevTools) {
        let (id, url, gate) = (
            text(&paused["requestId"]).to_owned(),
            text(&paused["request"]["url"]).to_owned(),
            self.gate.clone(),
        );
        tokio::spawn(async move {
            match gate.check_address(&url).await {
                Ok(_) => devtools.tell(None, fetch::ContinueRequestParams::new(id)),
                Err(_) => devtools.tell(
                    None,
                    fetch::FailRequestParams::new(id, ErrorReason::BlockedByClient),
                ),
            }
        });
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

impl Observed {
    fn take(&self, method: &str, params: &Value) {
        let is_main = params["frameId"] == self.main_frame;
        let load = *self.load.borrow();
        match method {
            "Inspector.targetCrashed" | "Target.detachedFromTarget" => self.set(Load::Dead),
            "Page.frameRequestedNavigation" if is_main && params["disposition"] == "currentTab" => {
                self.set(Load::Requested)
            }
            "Page.frameStartedLoading" if is_main => self.set(Load::Loading),
            "Page.domContentEventFired" if load == Load::Loading => self.set(Load::Parsed),
            "Page.frameStoppedLoading" if is_main && load != Load::Requested => {
                self.set(Load::Idle)
            }
            "Page.frameNavigated" if params["frame"]["id"] == self.main_frame => {
                self.errors.lock().clear()
            }
            "Page.javascriptDialogOpening" => {
                self.report(
                    ErrorSource::Console,
                    &format!(
                        "dismissed a dialog ({}): {}",
                        text(&params["type"]),
                        text(&params["message"])
                    ),
                );
            }
            "Runtime.consoleAPICalled"
                if params["type"] == "error" || params["type"] == "assert" =>
            {
                let shown = |argument: &Value| {
                    argument["value"]
                        .as_str()
                        .or(argument["description"].as_str())
                        .map_or(argument["value"].to_string(), str::to_owned)
                };
                self.report(
                    ErrorSource::Console,
                    &params["args"]
                        .as_array()
                        .into_iter()
                        .flatten()
                        .map(shown)
                        .collect::<Vec<_>>()
                        .join(" "),
                );
            }
            "Runtime.exceptionThrown" => self.report(
                ErrorSource::Console,
                describe_exception(&params["exceptionDetails"]),
            ),
            "Log.entryAdded" if params["entry"]["level"] == "error" => {
                let entry = &params["entry"];
                let source = if entry["source"] == "network" {
                    ErrorSource::Network
                } else {
                    ErrorSource::Console
                };
                // Chromium asks for the icon by itself.
                if !text(&entry["url"]).ends_with("/favicon.ico") {
                    self.report(
                        source,
                        format!("{} {}", text(&entry["text"]), text(&entry["url"])).trim(),
                    );
                }
            }
            _ => {}
        }
    }

    pub(super) fn set(&self, new: Load) {
        self.load
            .send_modify(|load| *load = if *load == Load::Dead { Load::Dead } else { new });
    }

    fn report(&self, source: ErrorSource, message: &str) {
        let mut errors = self.errors.lock();
        if errors.len() == KEPT_ERRORS {
            errors.pop_front();
        }
        errors.push_back(PageError {
            source,
            message: shorten(message, 500).into_owned(),
        });
    }
}

fn describe_exception(details: &Value) -> &str {
    details["exception"]["description"]
        .as_str()
        .or(details["exception"]["value"].as_str())
        .unwrap_or(text(&details["text"]))
}

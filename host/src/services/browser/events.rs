//! What the browser reports: requests to let through, dialogs and windows to close, loading, and
//! errors. No request goes out unless the address policy has passed it.

use std::collections::{HashMap, VecDeque};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};

use chromiumoxide::cdp::browser_protocol::network::ErrorReason;
use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::cdp::browser_protocol::{fetch, page, target};
use parking_lot::Mutex;
use serde_json::Value;
use tokio::sync::watch;

use super::address_policy::AddressPolicy;
use super::console;
use super::devtools::DevTools;
use super::wire::Event;
use crate::base::contract::browser::{ErrorSource, PageError};
use crate::base::text::shorten;

const KEPT_ERRORS: usize = 50;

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
    /// How many documents it has had.
    pub(super) documents: AtomicU64,
    /// While dialogs are accepted, what a prompt is answered with.
    dialog_answer: Mutex<Option<String>>,
}

/// A page accepts its dialogs until this is dropped.
pub(crate) struct AcceptingDialogs(Arc<Observed>);

impl AcceptingDialogs {
    pub(super) fn new(page: Arc<Observed>, answer: String) -> Self {
        *page.dialog_answer.lock() = Some(answer);
        Self(page)
    }
}

impl Drop for AcceptingDialogs {
    fn drop(&mut self) {
        *self.0.dialog_answer.lock() = None;
    }
}

pub(super) struct Listener {
    addresses: Arc<AddressPolicy>,
    pages: Mutex<HashMap<SessionId, Weak<Observed>>>,
}

impl Listener {
    pub(super) fn new(addresses: Arc<AddressPolicy>) -> Self {
        Self {
            addresses,
            pages: Mutex::default(),
        }
    }

    pub(super) fn observe(&self, session: SessionId, main_frame: String) -> Arc<Observed> {
        let observed = Arc::new(Observed {
            main_frame,
            load: watch::Sender::new(Load::Idle),
            errors: Mutex::default(),
            documents: AtomicU64::new(0),
            dialog_answer: Mutex::default(),
        });
        let mut pages = self.pages.lock();
        pages.retain(|_, page| page.strong_count() > 0);
        pages.insert(session, Arc::downgrade(&observed));
        observed
    }

    pub(super) fn handle(&self, event: Event, devtools: &DevTools) {
        let Event {
            method,
            session_id,
            params,
        } = event;
        match &*method {
            "Fetch.requestPaused" => return self.check_request(&params, devtools.clone()),
            "Target.targetCreated" => return self.close_window(&params["targetInfo"], devtools),
            "Page.javascriptDialogOpening" => {
                return self.answer_dialog(session_id, &params, devtools);
            }
            _ => {}
        }
        let session = session_id.or_else(|| params["sessionId"].as_str().map(SessionId::new));
        if let Some(observed) = self.page_of(session.as_ref()) {
            observed.handle(&method, &params);
        }
    }

    fn page_of(&self, session: Option<&SessionId>) -> Option<Arc<Observed>> {
        self.pages.lock().get(session?)?.upgrade()
    }

    /// Accepting could confirm what nobody has read, so unasked only leaving the page is agreed to.
    fn answer_dialog(&self, session: Option<SessionId>, dialog: &Value, devtools: &DevTools) {
        let observed = self.page_of(session.as_ref());
        let answer = observed
            .as_ref()
            .and_then(|page| page.dialog_answer.lock().clone());
        if let Some(observed) = observed.filter(|_| answer.is_none()) {
            let message = format!(
                "dismissed a dialog ({}): {}",
                text(&dialog["type"]),
                text(&dialog["message"])
            );
            observed.report(ErrorSource::Console, &message);
        }
        let reply = page::HandleJavaScriptDialogParams {
            accept: answer.is_some() || dialog["type"] == "beforeunload",
            prompt_text: answer,
        };
        devtools.tell(session.as_ref(), reply);
    }

    /// A window that stays open takes the place of its opener, whose captures then hang.
    fn close_window(&self, target: &Value, devtools: &DevTools) {
        let pages = self.pages.lock();
        let opener = pages
            .values()
            .filter_map(Weak::upgrade)
            .find(|page| target["openerId"] == page.main_frame);
        if opener.is_some() && target["type"] == "page" {
            let id = text(&target["targetId"]).to_owned();
            devtools.tell(None, target::CloseTargetParams::new(id));
        }
    }

    fn check_request(&self, paused: &Value, devtools: DevTools) {
        let id = text(&paused["requestId"]).to_owned();
        let url = text(&paused["request"]["url"]).to_owned();
        let addresses = self.addresses.clone();
        tokio::spawn(async move {
            match addresses.check_address(&url).await {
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
    fn handle(&self, method: &str, params: &Value) {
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
                self.documents.fetch_add(1, Ordering::Relaxed);
                self.errors.lock().clear();
            }
            "Page.windowOpen" => {
                let url = shorten(text(&params["url"]), 400);
                let message = format!("closed a new window for {url}; open that URL to see it");
                self.report(ErrorSource::Console, &message);
            }
            "Runtime.consoleAPICalled"
                if params["type"] == "error" || params["type"] == "assert" =>
            {
                self.report(ErrorSource::Console, &console::render(&params["args"]));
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

    /// A page that is dead stays so.
    pub(super) fn set(&self, new: Load) {
        self.load.send_modify(|load| {
            if *load != Load::Dead {
                *load = new;
            }
        });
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

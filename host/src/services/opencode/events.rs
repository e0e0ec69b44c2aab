//! The one subscription to OpenCode's events. For the state of a session an event is only a hint to
//! read it again. What a running turn says goes to the feeds, since nothing else tells of that.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use eventsource_stream::Eventsource;
use futures::StreamExt;
use parking_lot::Mutex;
use reqwest::Method;
use tokio::sync::broadcast;

use super::feed::{Feeds, Progress, What};
use super::settled::IdleSessions;
use super::transport::respond;
use super::{Client, OpenCode, StepUsage};
use crate::base::clock;
use crate::base::contract::sessions::Turn;
use crate::base::failure::{Failure, Result};
use crate::base::text::repair_surrogates;

/// Both lines send a heartbeat at least every 15 s.
const SILENCE_TIMEOUT: Duration = Duration::from_secs(45);
const RECORD_TTL_MS: u64 = 10 * 60 * 1000;

/// What an event of either line means.
pub(crate) enum Event {
    Started(String),
    /// Nothing runs in the session any more.
    Idle(String),
    Changed(String),
    /// A model call failed, and will be tried again.
    Retrying(String),
    /// 1.x reports some failures only here, and stores them nowhere.
    Ended(String, Turn),
    /// A permission or question was asked or answered.
    Request,
}

#[derive(Clone)]
pub(crate) enum Hint {
    Started(String),
    Changed(String),
    /// Anything may have changed.
    All,
}

/// The latest that events, and this server's own writes, have said about a session.
#[derive(Clone, Default)]
pub(super) struct SessionRecord {
    pub(super) at: u64,
    /// When this server last sent it a prompt.
    pub(super) prompted_at: u64,
    /// Whether a model call of the running turn has been retried.
    pub(super) has_retried: bool,
    pub(super) ending: Option<(u64, Turn)>,
}

pub(super) struct Events {
    hints: broadcast::Sender<Hint>,
    last_hint: Mutex<Instant>,
    last_hint_for_all: Mutex<Instant>,
    pub(super) idle: IdleSessions,
    records: Mutex<HashMap<String, SessionRecord>>,
    pub(super) feeds: Feeds,
    steps: broadcast::Sender<StepUsage>,
}

impl Default for Events {
    fn default() -> Self {
        Self {
            hints: broadcast::Sender::new(1024),
            last_hint: Mutex::new(Instant::now()),
            last_hint_for_all: Mutex::new(Instant::now()),
            idle: IdleSessions::default(),
            records: Mutex::default(),
            feeds: Feeds::default(),
            steps: broadcast::Sender::new(256),
        }
    }
}

impl Events {
    pub(super) fn hint(&self, hint: Hint) {
        match &hint {
            Hint::Started(session) | Hint::Changed(session) => self.idle.forget(session),
            Hint::All => {
                self.idle.forget_all();
                *self.last_hint_for_all.lock() = Instant::now();
            }
        }
        self.send(hint);
    }

    fn send(&self, hint: Hint) {
        *self.last_hint.lock() = Instant::now();
        _ = self.hints.send(hint);
    }

    /// State that was read before this may be out of date.
    pub(super) fn last_hint(&self) -> Instant {
        *self.last_hint.lock()
    }

    /// Requests that were read before this may be out of date.
    pub(super) fn last_hint_for_all(&self) -> Instant {
        *self.last_hint_for_all.lock()
    }

    pub(super) fn record_of(&self, session: &str) -> SessionRecord {
        self.records
            .lock()
            .get(session)
            .cloned()
            .unwrap_or_default()
    }

    pub(super) fn update_record(
        &self,
        session: &str,
        change: impl FnOnce(&mut SessionRecord, u64),
    ) {
        let mut records = self.records.lock();
        let now = clock::of_machine();
        let entry = records.entry(session.to_owned()).or_default();
        entry.at = now;
        change(entry, now);
    }

    /// The slow timer that covers lost events.
    pub(super) fn tick(&self) {
        let now = clock::of_machine();
        self.records
            .lock()
            .retain(|_, record| record.at + RECORD_TTL_MS > now);
        self.feeds.forget_old();
        self.hint(Hint::All);
    }

    /// Follows the stream until it ends.
    pub(super) async fn follow(&self, client: &dyn Client) -> Result<()> {
        let silent = |_| Failure::unavailable("OpenCode's event stream is silent");
        let request = client.transport().open(Method::GET, &client.events_path());
        let response = tokio::time::timeout(SILENCE_TIMEOUT, respond(request))
            .await
            .map_err(silent)??;
        // Nothing is replayed, so whatever happened meanwhile must be read.
        self.feeds.note_gap();
        self.hint(Hint::All);
        // On bytes, not events, because the heartbeat of 2.x is a comment.
        let chunks = futures::stream::unfold(response, async |mut response| {
            let chunk = tokio::time::timeout(SILENCE_TIMEOUT, response.chunk())
                .await
                .ok()?
                .transpose()?;
            Some((chunk, response))
        });
        let mut events = std::pin::pin!(chunks.eventsource());
        while let Some(Ok(event)) = events.next().await {
            let mut json = event.data.into_bytes();
            repair_surrogates(&mut json);
            let progress = serde_json::from_slice(&json)
                .ok()
                .and_then(|json| client.parse_progress(&json));
            match progress {
                Some(Progress {
                    what: What::Spent(step),
                    ..
                }) => _ = self.steps.send(step),
                Some(progress) => self.feeds.record(progress),
                None => {}
            }
            if let Some(event) = client.parse_event(&json) {
                self.handle(event);
            }
        }
        Ok(())
    }

    fn handle(&self, event: Event) {
        match event {
            Event::Started(session) => {
                self.feeds.begin_turn(&session);
                self.update_record(&session, |record, _| record.has_retried = false);
                self.hint(Hint::Started(session));
            }
            Event::Idle(session) => {
                self.update_record(&session, |_, _| {});
                self.idle.note(&session);
                self.send(Hint::Changed(session));
            }
            Event::Changed(session) => {
                self.update_record(&session, |_, _| {});
                self.hint(Hint::Changed(session));
            }
            Event::Retrying(session) => {
                self.update_record(&session, |record, _| record.has_retried = true);
                self.hint(Hint::Changed(session));
            }
            Event::Ended(session, turn) => {
                self.update_record(&session, |record, now| record.ending = Some((now, turn)));
                self.hint(Hint::Changed(session));
            }
            // The session that waits may be an ancestor of the one that asks.
            Event::Request => self.hint(Hint::All),
        }
    }
}

impl OpenCode {
    /// Each model call, as it ends.
    pub(crate) fn steps(&self) -> broadcast::Receiver<StepUsage> {
        self.events.steps.subscribe()
    }

    /// Whether this server has lately sent the session a caller's prompt.
    pub(crate) fn has_prompted(&self, session: &str) -> bool {
        self.events.record_of(session).prompted_at > 0
    }

    pub(crate) fn hints(&self) -> broadcast::Receiver<Hint> {
        self.events.hints.subscribe()
    }
}

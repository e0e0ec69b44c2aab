//! The items of one turn, numbered from its start. Past its size it drops the oldest.

use std::collections::VecDeque;
use std::sync::Arc;

use tokio::sync::watch;

use crate::base::clock;
use crate::base::contract::feeds::{Happening, Item, Page};
use crate::base::failure::{Failure, Result};
use crate::base::names::random_id;
use crate::services::opencode::tool_bytes;

/// About 60,000 deltas.
pub(super) const MAX_BYTES: usize = 8 << 20;
/// What an item takes beyond its text.
const ITEM_OVERHEAD: usize = 130;
/// A reader holds one page at a time.
const PAGE_BYTES: usize = 32 << 10;

pub(super) struct TurnLog {
    pub(super) id: String,
    state: watch::Sender<State>,
}

#[derive(Default)]
struct State {
    /// Each with its session.
    items: VecDeque<(String, Happening)>,
    dropped: usize,
    bytes: usize,
    /// When an event said that the session is idle.
    closed_at: Option<u64>,
    /// A newer turn has begun, so the session's state is no longer this one's.
    is_superseded: bool,
    /// No event told of its start.
    is_begun_unseen: bool,
    watcher: Watcher,
}

/// The one task that reads the turn's state for all its readers.
#[derive(Default)]
enum Watcher {
    #[default]
    None,
    Running,
    Failed(Failure),
    Finished,
}

fn size_of(happening: &Happening) -> usize {
    ITEM_OVERHEAD
        + match happening {
            Happening::Text(text) | Happening::Reasoning(text) => text.len(),
            Happening::Tool(call) => tool_bytes(call),
            Happening::Request(_) | Happening::State(_) | Happening::Gap => 0,
        }
}

impl TurnLog {
    pub(super) fn new() -> Self {
        Self {
            id: random_id(),
            state: watch::Sender::default(),
        }
    }

    pub(super) fn begun_unseen(self: Arc<Self>) -> Arc<Self> {
        self.state.send_modify(|state| state.is_begun_unseen = true);
        self
    }

    pub(super) fn is_begun_unseen(&self) -> bool {
        self.state.borrow().is_begun_unseen
    }

    pub(super) fn add(&self, session: &str, happening: Happening) {
        self.state.send_modify(|state| {
            state.bytes += size_of(&happening);
            state.items.push_back((session.to_owned(), happening));
            while state.bytes > MAX_BYTES
                && let Some((_, oldest)) = state.items.pop_front()
            {
                state.bytes -= size_of(&oldest);
                state.dropped += 1;
            }
        });
    }

    pub(super) fn bytes(&self) -> usize {
        self.state.borrow().bytes
    }

    /// Whether any event has told what the model said or did.
    pub(super) fn has_content(&self) -> bool {
        let state = self.state.borrow();
        let mut happenings = state.items.iter().map(|(_, happening)| happening);
        happenings.any(|happening| {
            matches!(
                happening,
                Happening::Text(_) | Happening::Reasoning(_) | Happening::Tool(_)
            )
        })
    }

    pub(super) fn is_open(&self) -> bool {
        self.state.borrow().closed_at.is_none()
    }

    pub(super) fn close(&self) {
        self.state
            .send_modify(|state| _ = state.closed_at.get_or_insert_with(clock::of_machine));
    }

    pub(super) fn supersede(&self) {
        self.close();
        self.state.send_modify(|state| state.is_superseded = true);
    }

    pub(super) fn is_superseded(&self) -> bool {
        self.state.borrow().is_superseded
    }

    /// Returns when it was closed. Cancel safe.
    pub(super) async fn until_superseded(&self) -> u64 {
        _ = self
            .state
            .subscribe()
            .wait_for(|state| state.is_superseded)
            .await;
        self.state.borrow().closed_at.unwrap_or_default()
    }

    pub(super) async fn until_closed(&self) {
        _ = self
            .state
            .subscribe()
            .wait_for(|state| state.closed_at.is_some())
            .await;
    }

    pub(super) fn is_watched(&self) -> bool {
        matches!(self.state.borrow().watcher, Watcher::Running)
    }

    /// True if the caller is to be its watcher.
    pub(super) fn start_watching(&self) -> bool {
        self.state.send_if_modified(|state| {
            let is_needed = matches!(state.watcher, Watcher::None | Watcher::Failed(_));
            if is_needed {
                state.watcher = Watcher::Running;
            }
            is_needed
        })
    }

    pub(super) fn stop_watching(&self, outcome: Result<()>) {
        self.state.send_modify(|state| {
            if outcome.is_ok() {
                state.closed_at.get_or_insert_with(clock::of_machine);
            }
            state.watcher = outcome.map_or_else(Watcher::Failed, |()| Watcher::Finished);
        });
    }

    /// Returns once there is an item of that number, or never will be. Cancel safe.
    pub(super) async fn until_item(&self, number: usize) -> Result<()> {
        let has_item = |state: &State| state.dropped + state.items.len() > number;
        let mut changes = self.state.subscribe();
        let state = changes
            .wait_for(|state| has_item(state) || !matches!(state.watcher, Watcher::Running))
            .await;
        match state.as_deref() {
            Ok(
                state @ State {
                    watcher: Watcher::Failed(failure),
                    ..
                },
            ) if !has_item(state) => Err(failure.clone()),
            _ => Ok(()),
        }
    }

    /// From the item of that number on.
    pub(super) fn page(&self, from: usize) -> Page {
        let state = self.state.borrow();
        let item = |next: usize, session: &str, happening| Item {
            cursor: format!("{}-{next}", self.id),
            session_id: session.to_owned(),
            happening,
        };
        let mut items = Vec::new();
        if from < state.dropped {
            items.push(item(state.dropped, "", Happening::Gap));
        }

        let mut next = from.max(state.dropped);
        let mut bytes = 0;
        while bytes < PAGE_BYTES
            && let Some((session, happening)) = state.items.get(next - state.dropped)
        {
            next += 1;
            bytes += size_of(happening);
            items.push(item(next, session, happening.clone()));
        }
        let is_at_end = next >= state.dropped + state.items.len();
        Page {
            turn_id: self.id.clone(),
            items,
            is_last: is_at_end && matches!(state.watcher, Watcher::Finished),
        }
    }
}

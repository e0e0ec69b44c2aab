//! Tells an MCP client, as progress, what its call emits and what it waits for.

use std::time::Duration;

use rmcp::model::{ProgressNotificationParam, ProgressToken};
use rmcp::{Peer, RoleServer};
use tokio::sync::mpsc;

use crate::capabilities::{Event, Tracker};

/// The official client gives up on a call that is silent for 60 s.
const MAX_SILENCE: Duration = Duration::from_secs(10);

/// An event's message is one line of JSON. It returns once the call has ended and all is sent.
pub(super) async fn report(
    peer: &Peer<RoleServer>,
    token: ProgressToken,
    tracker: &Tracker,
    mut batches: mpsc::Receiver<Vec<Event>>,
) {
    let mut progress = tracker.progress.subscribe();
    // It may have said something before this first runs.
    if !progress.borrow().progress.is_empty() {
        progress.mark_changed();
    }
    let mut count = 0.0;
    loop {
        let messages: Vec<String> = tokio::select! {
            biased;
            batch = batches.recv() => match batch {
                Some(batch) => batch.iter().flat_map(serde_json::to_string).collect(),
                None => return,
            },
            _ = tokio::time::timeout(MAX_SILENCE, progress.changed()) => {
                vec![progress.borrow_and_update().progress.clone()]
            }
        };
        for message in messages {
            count += 1.0;
            let notification = ProgressNotificationParam::new(token.clone(), count);
            _ = peer
                .notify_progress(notification.with_message(message))
                .await;
        }
    }
}

//! Follows sessions' turns, for the triggers that want to hear when one stops or is blocked.

use std::collections::HashSet;
use std::time::Instant;

use tokio::task::JoinSet;

use super::Triggers;
use crate::base::contract::sessions::Turn;
use crate::base::failure::Result;
use crate::rules::manifest::Event;
use crate::services::opencode::{Hint, is_over};

/// Follows each turn that starts, if some family wants to hear of it.
pub(super) async fn follow(triggers: &Triggers) {
    let mut hints = triggers.opencode.hints();
    let mut followed = HashSet::new();
    let mut followers = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(Ok(id)) = followers.join_next() => drop(followed.take(&id)),
            hint = hints.recv() => {
                if let Ok(Hint::Started(id)) = hint
                    && triggers.has_session_triggers()
                    && followed.insert(id.clone())
                {
                    followers.spawn(follow_and_log(triggers.clone(), id));
                }
            }
        }
    }
}

/// Returns the session's id, so that its next turn can be followed.
async fn follow_and_log(triggers: Triggers, id: String) -> String {
    if let Err(failure) = follow_turn(&triggers, &id).await {
        tracing::debug!(session = id, "its triggers do not fire: {failure}");
    }
    id
}

/// Whether the turn waits on a request that has not been announced yet.
fn has_new_request(turn: &Turn, announced: &HashSet<String>) -> bool {
    let Turn::Waiting(requests) = turn else {
        return false;
    };
    requests
        .iter()
        .any(|request| !announced.contains(&request.id))
}

async fn follow_turn(triggers: &Triggers, id: &str) -> Result<()> {
    let opencode = &triggers.opencode;
    let stored = opencode
        .connection()
        .await?
        .client
        .get(&id.parse()?)
        .await?;
    // A subagent's end is a step of its parent's turn, and its requests block the parent.
    if stored.is_temporary() || stored.session.parent_id.is_some() {
        return Ok(());
    }
    let mut announced: HashSet<String> = HashSet::new();
    loop {
        let should_announce = |turn: &Turn| is_over(turn) || has_new_request(turn, &announced);
        let turn = opencode
            .wait_until(&stored.session, None, Instant::now(), should_announce)
            .await?;
        let Turn::Waiting(requests) = turn else {
            break;
        };
        announced.extend(requests.into_iter().map(|request| request.id));
        triggers.announce(Event::SessionBlocked, &stored.session);
    }
    triggers.announce(Event::SessionStopped, &stored.session);
    Ok(())
}

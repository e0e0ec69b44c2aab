//! Follows sessions' turns, for the triggers that want to hear when one stops or is blocked.

use std::collections::HashSet;
use std::time::Instant;

use tokio::task::JoinSet;

use super::Triggers;
use crate::base::contract::sessions::Turn;
use crate::base::failure::Result;
use crate::rules::checkouts;
use crate::rules::manifest::Event;
use crate::rules::policy::UserRef;
use crate::services::opencode::{Hint, is_over};

/// Follows each turn that starts, if some family wants to hear of it.
pub(super) async fn follow(triggers: &Triggers) {
    let mut hints = triggers.runtimes.operators().hints();
    let mut users_turns = triggers.runtimes.turn_starts();
    let mut followed = HashSet::new();
    let mut followers = JoinSet::new();
    loop {
        let (user, id) = tokio::select! {
            biased;
            Some(Ok(id)) = followers.join_next() => {
                followed.remove(&id);
                continue;
            }
            hint = hints.recv() => match hint {
                Ok(Hint::Started(id)) => (None, id),
                _ => continue,
            },
            started = users_turns.recv() => match started {
                Ok((user, id)) => (Some(user), id),
                Err(_) => continue,
            },
        };
        if followed.insert(id.clone()) {
            followers.spawn(follow_and_log(triggers.clone(), user, id));
        }
    }
}

/// Returns the session's id, so that its next turn can be followed.
async fn follow_and_log(triggers: Triggers, user: Option<UserRef>, id: String) -> String {
    if let Err(failure) = follow_turn(&triggers, user.as_ref(), &id).await {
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

async fn follow_turn(triggers: &Triggers, user: Option<&UserRef>, id: &str) -> Result<()> {
    if !triggers.wants_turns_of(user).await? {
        return Ok(());
    }
    let Some(opencode) = triggers.runtimes.if_running(user) else {
        return Ok(());
    };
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
    let settings = triggers.settings.current();
    let place = match user {
        Some(user) => {
            let (session, _) = triggers
                .gate
                .open_for_runtime(user, &id.parse()?, &settings)
                .await?;
            session.place().clone()
        }
        None => {
            checkouts::look_up(stored.session.directory.as_ref(), &settings)
                .await?
                .place
        }
    };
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
        triggers.announce(Event::SessionBlocked, &stored.session, &place);
    }
    triggers.announce(Event::SessionStopped, &stored.session, &place);
    Ok(())
}

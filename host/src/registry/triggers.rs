//! Calls the actions that manifests tie to a timer, to a session's end, or to an agent's model
//! call. The grant is checked again each time a trigger fires.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{Family, Registry, Request, timers};
use crate::checkouts::{self, Found};
use crate::contract::call::Caller;
use crate::contract::sessions::{Session, Turn};
use crate::failure::Result;
use crate::manifest::{Event, Trigger};
use crate::names::SessionId;
use crate::opencode::{Hint, is_over};
use crate::policy::{Place, Principal, Right};
use crate::settings::Settings;
use crate::text::{one_line, shorten};

/// How long a trigger may hold an agent up.
const AGENT_WAIT: Duration = Duration::from_secs(3);
const MAX_BRIEFING_BYTES: usize = 24 << 10;

pub(super) async fn run(registry: &Arc<Registry>) {
    tokio::join!(timers::run(registry), follow_sessions(registry));
}

/// Follows each turn that starts, if some family wants to hear of it.
async fn follow_sessions(registry: &Arc<Registry>) {
    let mut hints = registry.services.opencode.hints();
    let mut followed = HashSet::new();
    let mut followers = JoinSet::new();
    loop {
        tokio::select! {
            biased;
            Some(Ok(id)) = followers.join_next() => drop(followed.take(&id)),
            hint = hints.recv() => {
                if let Ok(Hint::Started(id)) = hint
                    && registry.has_session_triggers()
                    && followed.insert(id.clone())
                {
                    followers.spawn(follow_and_log(registry.clone(), id));
                }
            }
        }
    }
}

/// Returns the session's id, so that its next turn can be followed.
async fn follow_and_log(registry: Arc<Registry>, id: String) -> String {
    if let Err(failure) = follow_turn(&registry, &id).await {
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

async fn follow_turn(registry: &Arc<Registry>, id: &str) -> Result<()> {
    let opencode = &registry.services.opencode;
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
        registry.announce(Event::SessionBlocked, &stored.session);
    }
    registry.announce(Event::SessionStopped, &stored.session);
    Ok(())
}

impl Registry {
    /// Each family with such a trigger, and that trigger's position.
    fn listeners(&self, event: Event) -> Vec<(Arc<Family>, usize)> {
        let catalog = self.catalog();
        let mut listeners = Vec::new();
        for family in catalog.families() {
            for (index, trigger) in family.manifest().triggers.iter().enumerate() {
                if trigger.event == event {
                    listeners.push((family.clone(), index));
                }
            }
        }
        listeners
    }

    fn has_session_triggers(&self) -> bool {
        [Event::SessionStopped, Event::SessionBlocked]
            .into_iter()
            .any(|event| !self.listeners(event).is_empty())
    }

    pub(crate) fn has_briefings(&self, settings: &Settings) -> bool {
        self.listeners(Event::Briefing).iter().any(|(family, _)| {
            family.manifest().is_switched_on(settings)
                && family.grantee.holds_somewhere(Right::Briefing)
        })
    }

    /// Does not wait for the triggers, so that a slow one delays no later event.
    fn announce(self: &Arc<Self>, event: Event, session: &Session) {
        let registry = self.clone();
        let session = session.clone();
        tokio::spawn(async move {
            let input = json!({"sessionId": session.id});
            registry.fire_for_session(event, &session, input).await;
        });
    }

    pub(super) async fn fire_agent_prompted(
        self: &Arc<Self>,
        prompted: &Session,
        agent: &SessionId,
    ) {
        let input = json!({"sessionId": prompted.id, "agentSessionId": agent});
        let registry = self.clone();
        let prompted = prompted.clone();
        // In a task of its own, so that it goes on past the timeout.
        let fired = tokio::spawn(async move {
            registry
                .fire_for_session(Event::AgentPrompted, &prompted, input)
                .await;
        });
        _ = tokio::time::timeout(AGENT_WAIT, fired).await;
    }

    async fn fire_for_session(self: &Arc<Self>, event: Event, session: &Session, input: Value) {
        let settings = self.services.settings.current();
        let Ok(found) = checkouts::look_up(Path::new(&session.directory), &settings).await else {
            return;
        };
        let place = &found.place;
        let listeners = self.listeners(event);
        let mut calls = Vec::new();
        for (family, index) in &listeners {
            if family.grantee.holds(Right::Read, place.project_path()) {
                let trigger = &family.manifest().triggers[*index];
                calls.push(self.fire_and_log(family, trigger, Some(place), input.clone()));
            }
        }
        join_all(calls).await;
    }

    /// What components add to the instructions of an agent that works in the directory.
    pub(crate) async fn briefing(self: &Arc<Self>, directory: &Path) -> Vec<String> {
        let settings = self.services.settings.current();
        let Ok(Found { place, .. }) = checkouts::look_up(directory, &settings).await else {
            return Vec::new();
        };
        let listeners = self.listeners(Event::Briefing);
        let mut briefings = Vec::new();
        for (family, index) in &listeners {
            if family.manifest().is_switched_on(&settings) {
                let trigger = &family.manifest().triggers[*index];
                briefings.push(self.briefing_text(family, trigger, &place));
            }
        }
        join_all(briefings).await.into_iter().flatten().collect()
    }

    /// None if the action is not allowed there, fails, is late, or has nothing to say.
    async fn briefing_text(
        self: &Arc<Self>,
        family: &Family,
        trigger: &Trigger,
        place: &Place,
    ) -> Option<String> {
        #[derive(Deserialize)]
        struct Briefing {
            text: String,
        }
        let call = self.fire(family, trigger, Some(place), Value::Null);
        let Ok(Some(Ok(json))) = tokio::time::timeout(AGENT_WAIT, call).await else {
            return None;
        };
        let briefing: Briefing = serde_json::from_str(&json).ok()?;
        let text = shorten(&briefing.text, MAX_BRIEFING_BYTES).into_owned();
        if text.trim().is_empty() {
            return None;
        }
        Some(text)
    }

    pub(super) async fn fire_and_log(
        self: &Arc<Self>,
        family: &Family,
        trigger: &Trigger,
        place: Option<&Place>,
        input: Value,
    ) {
        if let Some(Err(failure)) = self.fire(family, trigger, place, input).await {
            tracing::warn!(
                family = %family.grantee.name(),
                action = trigger.action,
                "a trigger failed: {}",
                one_line(&failure.to_string())
            );
        }
    }

    /// None if the grant, as it stands now, does not allow it there.
    async fn fire(
        self: &Arc<Self>,
        family: &Family,
        trigger: &Trigger,
        place: Option<&Place>,
        input: Value,
    ) -> Option<Result<String>> {
        let name = family.grantee.name();
        let right = if trigger.event == Event::Briefing {
            Right::Briefing
        } else {
            Right::Wakeups
        };
        let grantee = self.catalog().family(name)?.grantee.clone();
        if !grantee.holds(right, place.and_then(Place::project_path)) {
            return None;
        }
        let principal = Principal {
            own_directories: Vec::from_iter(place.map(|place| place.directory.clone())),
            projects: grantee.access.limit_of(|grant| *grant == right.into()),
            ..Principal::new(Caller::Component(name.to_string()))
        };
        let directory = place.map(|place| place.directory.to_string_lossy().into_owned());
        let routine = matches!(
            trigger.event,
            Event::Every { .. } | Event::Briefing | Event::AgentPrompted
        );
        let action = format!("{name}.{}", trigger.action);
        let request = Request {
            routine,
            ..Request::new(action, input, principal, directory)
        };
        Some(self.invoke(request).await)
    }
}

//! Calls the actions that manifests tie to a timer, to a session's end, or to an agent's model call.

use std::collections::{HashMap, HashSet};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::task::JoinSet;
use tokio_util::task::AbortOnDropHandle;

use super::{Family, Registry, Request};
use crate::checkouts;
use crate::contract::call::Caller;
use crate::contract::sessions::{Session, Turn};
use crate::failure::Result;
use crate::manifest::{Event, ScopeRule, Trigger};
use crate::opencode::{Hint, is_over};
use crate::policy::{Place, Principal, Right};
use crate::text::{one_line, shorten};

/// An agent's model call waits for it.
const BRIEFING_TIME: Duration = Duration::from_secs(3);
const BRIEFING_BYTES: usize = 24 << 10;

pub(super) async fn run(registry: &Arc<Registry>) {
    tokio::join!(run_timers(registry), follow_sessions(registry));
}

/// A version's timers run from when it is first seen until it is gone.
async fn run_timers(registry: &Arc<Registry>) {
    let (mut changes, mut timers) = (registry.changes(), HashMap::new());
    loop {
        let mut kept = HashMap::new();
        for family in registry
            .catalog()
            .families()
            .filter(|family| family.grantee.holds_somewhere(Right::Wakeups))
        {
            let start = || {
                AbortOnDropHandle::new(tokio::spawn(keep_time(registry.clone(), family.clone())))
            };
            kept.insert(
                family.grantee.digest.clone(),
                timers.remove(&family.grantee.digest).unwrap_or_else(start),
            );
        }
        timers = kept;
        _ = changes.changed().await;
    }
}

async fn keep_time(registry: Arc<Registry>, family: Arc<Family>) {
    let keep = async |trigger: &Trigger| match trigger.event {
        Event::Start => {
            registry
                .fire_and_log(&family, trigger, None, Value::Null)
                .await
        }
        Event::Every { seconds } => loop {
            let settings = registry.services.settings.current();
            if family
                .manifest()
                .action(&trigger.action)
                .is_some_and(|action| action.scope == ScopeRule::None)
            {
                registry
                    .fire_and_log(&family, trigger, None, Value::Null)
                    .await;
            } else {
                for project in settings
                    .projects
                    .iter()
                    .filter(|project| project.path.is_dir())
                {
                    registry
                        .fire_and_log(
                            &family,
                            trigger,
                            Some(&checkouts::locate(project.path.clone(), &settings.projects)),
                            Value::Null,
                        )
                        .await;
                }
            }
            tokio::time::sleep(Duration::from_secs(seconds.into())).await;
        },
        Event::SessionStopped | Event::SessionBlocked | Event::Briefing => {}
    };
    join_all(family.manifest().triggers.iter().map(keep)).await;
}

/// Follows each turn that starts, if some family wants to hear of it.
async fn follow_sessions(registry: &Arc<Registry>) {
    let (mut hints, mut followed, mut followers) = (
        registry.services.opencode.hints(),
        HashSet::new(),
        JoinSet::new(),
    );
    let is_wanted = || {
        [Event::SessionStopped, Event::SessionBlocked]
            .into_iter()
            .any(|event| !registry.listeners(event).is_empty())
    };
    loop {
        tokio::select! {
            biased;
            Some(Ok(id)) = followers.join_next() => drop(followed.take(&id)),
            hint = hints.recv() => if let Ok(Hint::Started(id)) = hint && is_wanted() && followed.insert(id.clone()) {
                let registry = registry.clone();
                followers.spawn(async move {
                    if let Err(failure) = follow_turn(&registry, &id).await {
                        tracing::debug!(session = id, "its triggers do not fire: {failure}");
                    }
                    id
                });
            },
        }
    }
}

async fn follow_turn(registry: &Arc<Registry>, id: &str) -> Result<()> {
    let opencode = &registry.services.opencode;
    let stored = opencode.connection().await?.client.get(id).await?;
    // A subagent's end is a step of its parent's turn, and its requests block the parent.
    if stored.is_temporary() || stored.session.parent_id.is_some() {
        return Ok(());
    }
    let mut told: HashSet<String> = HashSet::new();
    loop {
        let is_news = |turn: &Turn| {
            is_over(turn)
                || matches!(turn, Turn::Waiting(requests) if requests.iter().any(|request| !told.contains(&request.id)))
        };
        match opencode
            .wait_until(&stored.session, None, Instant::now(), is_news)
            .await?
        {
            Turn::Waiting(requests) => {
                told.extend(requests.into_iter().map(|request| request.id));
                registry.announce(Event::SessionBlocked, &stored.session);
            }
            _ => break,
        }
    }
    registry.announce(Event::SessionStopped, &stored.session);
    Ok(())
}

impl Registry {
    /// Each family with such a trigger, and that trigger's position.
    fn listeners(&self, event: Event) -> Vec<(Arc<Family>, usize)> {
        let catalog = self.catalog();
        let positions = |family: &Arc<Family>| {
            Vec::from_iter(
                (0..family.manifest().triggers.len())
                    .filter(|index| family.manifest().triggers[*index].event == event),
            )
        };
        catalog
            .families()
            .flat_map(|family| {
                positions(family)
                    .into_iter()
                    .map(|index| (family.clone(), index))
            })
            .collect()
    }

    pub(crate) fn has_briefings(&self, settings: &crate::settings::Settings) -> bool {
        self.listeners(Event::Briefing).iter().any(|(family, _)| {
            family.manifest().is_switched_on(settings)
                && family.grantee.holds_somewhere(Right::Briefing)
        })
    }

    fn announce(self: &Arc<Self>, event: Event, session: &Session) {
        let place = checkouts::locate_any(
            Path::new(&session.directory),
            &self.services.settings.current().projects,
        );
        for (family, index) in self
            .listeners(event)
            .into_iter()
            .filter(|(family, _)| family.grantee.holds(Right::Read, place.project_path()))
        {
            let (registry, place, input) = (
                self.clone(),
                place.clone(),
                json!({"sessionId": session.id}),
            );
            tokio::spawn(async move {
                registry
                    .fire_and_log(
                        &family,
                        &family.manifest().triggers[index],
                        Some(&place),
                        input,
                    )
                    .await
            });
        }
    }

    /// What components add to the instructions of an agent that works in the directory.
    pub(crate) async fn briefing(self: &Arc<Self>, directory: &Path) -> Vec<String> {
        #[derive(Deserialize)]
        struct Briefing {
            text: String,
        }
        let settings = self.services.settings.current();
        let place = checkouts::locate_any(directory, &settings.projects);
        let ask = async |(family, index): (Arc<Family>, usize)| {
            let answer = tokio::time::timeout(
                BRIEFING_TIME,
                self.fire(
                    &family,
                    &family.manifest().triggers[index],
                    Some(&place),
                    Value::Null,
                ),
            )
            .await;
            let text = serde_json::from_str::<Briefing>(&answer.ok()??.ok()?)
                .ok()?
                .text;
            Some(shorten(&text, BRIEFING_BYTES).into_owned()).filter(|text| !text.trim().is_empty())
        };
        let listeners = self
            .listeners(Event::Briefing)
            .into_iter()
            .filter(|(family, _)| family.manifest().is_switched_on(&settings));
        join_all(listeners.map(ask).collect::<Vec<_>>())
            .await
            .into_iter()
            .flatten()
            .collect()
    }

    async fn fire_and_log(
        self: &Arc<Self>,
        family: &Family,
        trigger: &Trigger,
        place: Option<&Place>,
        input: Value,
    ) {
        if let Some(Err(failure)) = self.fire(family, trigger, place, input).await {
            tracing::warn!(
                family = family.grantee.name(),
                action = trigger.action,
                "a trigger failed: {}",
                one_line(&failure.message)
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
        let (name, right) = (
            family.grantee.name(),
            if trigger.event == Event::Briefing {
                Right::Briefing
            } else {
                Right::Wakeups
            },
        );
        let grantee = self.catalog().family(name)?.grantee.clone();
        if !grantee.holds(right, place.and_then(Place::project_path)) {
            return None;
        }
        let principal = Principal {
            own_directories: Vec::from_iter(place.map(|place| place.directory.clone())),
            projects: grantee.access.limit_of(|grant| *grant == right.into()),
            ..Principal::new(Caller::Component(name.to_owned()))
        };
        let directory = place.map(|place| place.directory.to_string_lossy().into_owned());
        let routine = matches!(trigger.event, Event::Every { .. } | Event::Briefing);
        Some(
            self.invoke(Request {
                routine,
                ..Request::new(
                    format!("{name}.{}", trigger.action),
                    input,
                    principal,
                    directory,
                )
            })
            .await,
        )
    }
}

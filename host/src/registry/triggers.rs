//! Calls the actions that manifests tie to a timer, to a session's end, or to an agent's model
//! call. The grant is checked again each time a trigger fires.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Family, Registry, Request, timers, turn_ends};
use crate::base::contract::sessions::Session;
use crate::base::failure::{Failure, Result};
use crate::base::names::{FamilyName, SessionId};
use crate::base::text::{one_line, shorten};
use crate::capabilities::Services;
use crate::rules::checkouts::{self, Found};
use crate::rules::manifest::{Event, Trigger};
use crate::rules::policy::{Authority, Place, Right};
use crate::rules::settings::{Settings, SettingsFile};
use crate::services::opencode::OpenCode;
use crate::services::store::WakeupContext;

/// How long a trigger may hold an agent up.
const AGENT_WAIT: Duration = Duration::from_secs(3);
const MAX_BRIEFING_BYTES: usize = 24 << 10;

#[derive(Clone)]
pub(crate) struct Triggers {
    pub(super) registry: Arc<Registry>,
    pub(super) settings: Arc<SettingsFile>,
    pub(super) opencode: Arc<OpenCode>,
}

impl Triggers {
    pub(super) fn new(registry: Arc<Registry>, services: &Services) -> Self {
        Self {
            registry,
            settings: services.settings.clone(),
            opencode: services.opencode.clone(),
        }
    }

    pub(super) async fn run(&self) {
        tokio::join!(timers::run(self), turn_ends::follow(self));
    }

    /// Each family with such a trigger, and that trigger's position.
    fn listeners(&self, event: Event) -> Vec<(Arc<Family>, usize)> {
        let catalog = self.registry.catalog.current();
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

    pub(super) fn has_session_triggers(&self) -> bool {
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
    pub(super) fn announce(&self, event: Event, session: &Session) {
        let triggers = self.clone();
        let session = session.clone();
        tokio::spawn(async move {
            let input = json!({"sessionId": session.id});
            triggers.fire_for_session(event, &session, input).await;
        });
    }

    pub(super) async fn agent_prompted(&self, prompted: Session, agent: &SessionId) {
        let input = json!({"sessionId": prompted.id, "agentSessionId": agent});
        let triggers = self.clone();

        // In a task of its own, so that it goes on past the timeout.
        let fired = tokio::spawn(async move {
            triggers
                .fire_for_session(Event::AgentPrompted, &prompted, input)
                .await;
        });
        _ = tokio::time::timeout(AGENT_WAIT, fired).await;
    }

    async fn fire_for_session(&self, event: Event, session: &Session, input: Value) {
        let settings = self.settings.current();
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
    pub(crate) async fn briefing(&self, directory: &Path) -> Vec<String> {
        let settings = self.settings.current();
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
        &self,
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
        &self,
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
        &self,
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
        let grantee = self
            .registry
            .catalog
            .current()
            .family(name)?
            .grantee
            .clone();
        if !grantee.holds(right, place.and_then(Place::project_path)) {
            return None;
        }
        let authority = Authority::of_trigger(name, grantee.limit_of(right))
            .working_in(place.map(|place| place.directory.clone()));
        let directory = place.map(|place| place.directory.to_string_lossy().into_owned());
        let routine = matches!(
            trigger.event,
            Event::Every { .. } | Event::Briefing | Event::AgentPrompted
        );
        let action = format!("{name}.{}", trigger.action);
        let request = Request {
            routine,
            ..Request::new(action, input, authority, directory)
        };
        Some(self.registry.invoke(request).await)
    }

    /// The call that tells a family that its wake-up `name` is dropped. None if it has not asked.
    pub(super) fn authority_ended(
        &self,
        family: &FamilyName,
        name: &str,
        reason: &Failure,
        context: WakeupContext,
    ) -> Option<Request> {
        let grantee = self
            .registry
            .catalog
            .current()
            .family(family)?
            .grantee
            .clone();
        let mut triggers = grantee.manifest.triggers.iter();
        let trigger = triggers.find(|trigger| trigger.event == Event::AuthorityEnded)?;
        let authority = Authority::of_trigger(family, grantee.limit_of(Right::Wakeups));
        Some(Request::new(
            format!("{family}.{}", trigger.action),
            json!({"wakeup": name, "reason": reason.to_string()}),
            authority.working_in(context.own_directories),
            context
                .directory
                .map(|directory| directory.to_string_lossy().into_owned()),
        ))
    }
}

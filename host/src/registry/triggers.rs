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
use crate::capabilities::{Grantee, Services};
use crate::rules::manifest::{Event, Trigger};
use crate::rules::policy::{Authority, Place, ProjectLimit, Right, UserRef};
use crate::rules::settings::{Settings, SettingsFile};
use crate::services::accounts::Accounts;
use crate::services::gate::{OpenSession, SessionGate};
use crate::services::runtimes::Runtimes;
use crate::services::store::{Store, WakeupContext};

/// How long a trigger may hold an agent up.
const AGENT_WAIT: Duration = Duration::from_secs(3);
const MAX_BRIEFING_BYTES: usize = 24 << 10;

#[derive(Clone)]
pub(crate) struct Triggers {
    pub(super) registry: Arc<Registry>,
    pub(super) settings: Arc<SettingsFile>,
    pub(super) runtimes: Arc<Runtimes>,
    pub(super) gate: Arc<SessionGate>,
    pub(super) store: Arc<dyn Store>,
    accounts: Arc<Accounts>,
}

/// One trigger of one family.
pub(super) struct Listener {
    pub(super) family: Arc<Family>,
    /// The trigger's position in the manifest.
    pub(super) index: usize,
}

impl Listener {
    pub(super) fn trigger(&self) -> &Trigger {
        &self.family.manifest().triggers[self.index]
    }
}

impl Triggers {
    pub(super) fn new(registry: Arc<Registry>, services: &Services) -> Self {
        Self {
            registry,
            settings: services.settings.clone(),
            runtimes: services.runtimes.clone(),
            gate: services.gate.clone(),
            store: services.store.clone(),
            accounts: services.accounts.clone(),
        }
    }

    pub(super) async fn run(&self) {
        tokio::join!(timers::run(self), turn_ends::follow(self));
    }

    /// The triggers for that event, of the families that are on.
    pub(super) fn listeners(&self, event: Event) -> Vec<Listener> {
        let catalog = self.registry.catalog.current();
        let mut listeners = Vec::new();
        let settings = self.settings.current();
        for family in catalog.families() {
            if family.manifest().missing_setting(&settings).is_some() {
                continue;
            }
            for (index, trigger) in family.manifest().triggers.iter().enumerate() {
                if trigger.event == event {
                    listeners.push(Listener {
                        family: family.clone(),
                        index,
                    });
                }
            }
        }
        listeners
    }

    /// Whether some family wants to hear how a turn of that user's, or else the operator's, goes.
    pub(super) async fn wants_turns_of(&self, user: Option<&UserRef>) -> Result<bool> {
        for event in [Event::SessionStopped, Event::SessionBlocked] {
            for listener in self.listeners(event) {
                if !listener.trigger().if_heard || self.is_heard(&listener.family, user).await? {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }

    pub(crate) fn has_briefings(&self, settings: &Settings) -> bool {
        self.listeners(Event::Briefing).iter().any(|listener| {
            let family = &listener.family;
            family.manifest().is_switched_on(settings)
                && family.grantee.holds_somewhere(Right::Briefing)
        })
    }

    /// Does not wait for the triggers, so that a slow one delays no later event.
    pub(super) fn announce(&self, event: Event, session: &Session, place: &Place) {
        let triggers = self.clone();
        let input = json!({"sessionId": session.id});
        let place = place.clone();
        tokio::spawn(async move { triggers.fire_for_session(event, &place, input).await });
    }

    pub(super) async fn agent_prompted(&self, prompted: OpenSession, agent: &SessionId) {
        let input = json!({"sessionId": prompted.id, "agentSessionId": agent});
        let triggers = self.clone();

        // In a task of its own, so that it goes on past the timeout.
        let fired = tokio::spawn(async move {
            triggers
                .fire_for_session(Event::AgentPrompted, prompted.place(), input)
                .await;
        });
        _ = tokio::time::timeout(AGENT_WAIT, fired).await;
    }

    async fn fire_for_session(&self, event: Event, place: &Place, input: Value) {
        let listeners = self.listeners(event);
        let mut calls = Vec::new();
        for listener in &listeners {
            let family = &listener.family;
            if family.grantee.holds(Right::Read, place.project_path()) {
                let trigger = listener.trigger();
                calls.push(self.fire_and_log(family, trigger, Some(place), input.clone()));
            }
        }
        join_all(calls).await;
    }

    /// What components add to the instructions of an agent that works there.
    pub(crate) async fn briefing(&self, place: &Place) -> Vec<String> {
        let settings = self.settings.current();
        let listeners = self.listeners(Event::Briefing);
        let mut briefings = Vec::new();
        for listener in &listeners {
            let family = &listener.family;
            if family.manifest().is_switched_on(&settings) {
                let trigger = listener.trigger();
                briefings.push(self.briefing_text(family, trigger, place));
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
        if family
            .manifest()
            .missing_setting(&self.settings.current())
            .is_some()
        {
            return None;
        }
        let name = family.grantee.name();
        let right = if trigger.event == Event::Briefing {
            Right::Briefing
        } else {
            Right::Wakeups
        };
        let grantee = self.current_grantee(name)?;
        let user = place.and_then(|place| place.user.as_ref());
        let project = place.and_then(Place::project_path);
        let authority = self.authority_for(&grantee, grantee.limit_of(right), user, project)?;
        let authority = authority.working_in(place.map(|place| place.directory.clone()));
        let directory = place.map(|place| place.directory.to_string_lossy().into_owned());
        let routine = trigger.if_heard
            || matches!(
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

    /// None if the family is out of service now.
    fn current_grantee(&self, name: &FamilyName) -> Option<Arc<Grantee>> {
        let catalog = self.registry.catalog.current();
        catalog.family(name).map(|family| family.grantee.clone())
    }

    /// That of a trigger which is granted within `limit`, for work in that project and of that user.
    /// None if it may not fire for that work.
    pub(super) fn authority_for(
        &self,
        grantee: &Grantee,
        limit: ProjectLimit,
        user: Option<&UserRef>,
        project: Option<&Path>,
    ) -> Option<Authority> {
        if !limit.admits(project) {
            return None;
        }
        let Some(user) = user else {
            return Some(Authority::of_trigger(grantee.name(), limit));
        };
        if !grantee.holds(Right::UserTriggers, project) {
            return None;
        }
        let mandate = self.accounts.mandate_in(user, project)?;
        Some(Authority::of_users_trigger(grantee.name(), mandate, &limit))
    }

    /// The call that tells a family that its wake-up `name` is dropped. None if it has not asked.
    pub(super) fn authority_ended(
        &self,
        family: &FamilyName,
        name: &str,
        reason: &Failure,
        context: WakeupContext,
    ) -> Option<Request> {
        let grantee = self.current_grantee(family)?;
        let mut triggers = grantee.manifest.triggers.iter();
        let trigger = triggers.find(|trigger| trigger.event == Event::AuthorityEnded)?;
        let authority = match context.authority.mandate().user() {
            Some(_) => Authority::of_users_ending(family, context.authority),
            None => Authority::of_trigger(family, grantee.limit_of(Right::Wakeups)),
        };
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

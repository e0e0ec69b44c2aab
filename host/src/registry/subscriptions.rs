//! Says which families hear of an event. One hears only of what its triggers could fire for: the
//! projects of its grants and, with `users.triggers`, a user's work in that user's own name.

use serde_json::{Value, json};

use super::{Family, Triggers};
use crate::base::clock;
use crate::base::failure::Result;
use crate::base::names::random_id;
use crate::capabilities::Published;
use crate::rules::manifest::{Event, ScopeRule, Trigger};
use crate::rules::policy::topics::is_own_topic;
use crate::rules::policy::{Limit, ProjectLimit, Right, UserRef};
use crate::services::store::{Change, Key, Scan, Space, Wakeup, WakeupContext, stored_wakeup_name};

impl Triggers {
    /// A wake-up for each subscription.
    pub(super) async fn address(&self, event: &Published) -> Result<Vec<Change>> {
        let user = event.user.as_ref();
        let user_id = user.map(|user| user.id.as_str());
        let id = random_id();
        let mut changes = Vec::new();
        for listener in self.listeners(Event::Published) {
            let family = &listener.family;
            let trigger = listener.trigger();
            if !self.subscribes(family, trigger, &event.topic, user).await? {
                continue;
            }
            let Some(wakeup) = self.wakeup_for(family, trigger, event, &id) else {
                continue;
            };
            let subscriber = family.grantee.name();
            let quota = family.grantee.limits.bytes(Limit::StorageMib) as u64;
            if self.store.stored_bytes(subscriber, user_id).await? >= quota {
                tracing::warn!(
                    family = %subscriber,
                    topic = event.topic,
                    "an event is dropped, because its subscriber has used up its storage-mib"
                );
                continue;
            }
            let name = stored_wakeup_name(user_id, &format!("event/{id}/{}", listener.index));
            changes.push(Change::WakeSubscriber(
                subscriber.clone(),
                name,
                wakeup.into(),
            ));
        }
        Ok(changes)
    }

    /// Whether any event of that family about that user's work, or else the operator's, is heard.
    pub(super) async fn is_heard(&self, source: &Family, user: Option<&UserRef>) -> Result<bool> {
        for listener in self.listeners(Event::Published) {
            let family = &listener.family;
            let trigger = listener.trigger();
            let topics = &source.manifest().topics;
            let Some(topic) = topics.iter().find(|topic| is_for(trigger, topic)) else {
                continue;
            };
            if self.subscribes(family, trigger, topic, user).await? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    async fn subscribes(
        &self,
        family: &Family,
        trigger: &Trigger,
        topic: &str,
        user: Option<&UserRef>,
    ) -> Result<bool> {
        if !is_for(trigger, topic) {
            return Ok(false);
        }
        let Some(name) = trigger.if_stored.clone() else {
            return Ok(true);
        };
        let space = user.map_or(Space::Operator, |user| Space::User(user.id.clone()));
        let scan = Scan {
            prefix: Key { space, name },
            after: None,
            max_items: 1,
            max_bytes: 0,
        };
        let found = self.store.scan(family.grantee.name(), scan).await?;
        Ok(!found.is_empty())
    }

    /// None if the family's grants do not reach the event's subject.
    fn wakeup_for(
        &self,
        family: &Family,
        trigger: &Trigger,
        event: &Published,
        id: &str,
    ) -> Option<Wakeup> {
        let grantee = &family.grantee;
        let project = event.project.as_ref().map(|project| project.path.as_path());
        let heard_in = if is_own_topic(grantee.name(), &event.topic) {
            ProjectLimit::All
        } else {
            grantee
                .access
                .limit_of(|grant| grant.covers_subscribing(&event.topic))
        };
        let limit = grantee.limit_of(Right::Wakeups).intersect(&heard_in);
        let authority = self.authority_for(grantee, limit, event.user.as_ref(), project)?;

        let action = family.manifest().action(&trigger.action)?;
        let mut input = input_of(event, id);
        input
            .as_object_mut()?
            .retain(|name, _| action.parameter(name).is_some());
        // A user's scope is in the authority.
        let has_directory = action.scope != ScopeRule::None && event.user.is_none();
        let project = project.map(ToOwned::to_owned);
        Some(Wakeup {
            host: None,
            at: clock::now(),
            session: None,
            on_block: false,
            action: family.manifest().full_name(action),
            input,
            context: WakeupContext {
                directory: project.clone().filter(|_| has_directory),
                project,
                own_directories: Vec::new(),
                authority: authority.delegation().begun_by(event.origin.as_deref()),
            },
        })
    }
}

fn is_for(trigger: &Trigger, topic: &str) -> bool {
    trigger
        .topic
        .as_ref()
        .is_some_and(|topics| topics.covers(topic))
}

/// A subscriber gets those members that its action declares.
fn input_of(event: &Published, id: &str) -> Value {
    json!({
        "eventId": id,
        "topic": event.topic,
        "source": event.source,
        "at": clock::now(),
        "data": event.data,
    })
}

//! Runs the triggers that go by the clock. A version's timers run from when it is first seen until
//! it is gone. A call that has begun is never cut short here: it ends as any other call does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use serde_json::Value;
use tokio::task::JoinHandle;
use tokio_util::sync::{CancellationToken, DropGuard};

use super::leases::{LEASE_TERM, renew_until_lost};
use super::{Family, Triggers};
use crate::base::names::FamilyName;
use crate::rules::checkouts;
use crate::rules::manifest::{Event, ScopeRule, Trigger};
use crate::rules::policy::{Place, Right};
use crate::services::store::WakeupStore;

/// The timers of one version. Dropping it lets no further call begin.
struct Timers {
    digest: String,
    task: JoinHandle<()>,
    _stop: DropGuard,
}

pub(super) async fn run(triggers: &Triggers) {
    let mut changes = triggers.registry.catalog.changes();
    let mut running: HashMap<FamilyName, Timers> = HashMap::new();
    loop {
        let mut previous = std::mem::take(&mut running);
        for family in triggers.registry.catalog.current().families() {
            if !family.grantee.holds_somewhere(Right::Wakeups) {
                continue;
            }
            let name = family.grantee.name();
            let timers = match previous.remove(name) {
                Some(same) if same.digest == family.grantee.digest => same,
                older => Timers::start(triggers, family, older.map(|older| older.task)),
            };
            running.insert(name.clone(), timers);
        }
        drop(previous);
        _ = changes.changed().await;
    }
}

impl Timers {
    /// Waits for the older version's last call, so that a timer never overlaps itself.
    fn start(triggers: &Triggers, family: &Arc<Family>, older: Option<JoinHandle<()>>) -> Self {
        let stopped = CancellationToken::new();
        let version = Version {
            triggers: triggers.clone(),
            family: family.clone(),
            stopped: stopped.clone(),
        };
        let task = tokio::spawn(async move {
            if let Some(older) = older {
                _ = older.await;
            }
            let declared = version.family.manifest().triggers.iter();
            join_all(declared.map(|trigger| version.run_timer(trigger))).await;
        });
        Self {
            digest: family.grantee.digest.clone(),
            task,
            _stop: stopped.drop_guard(),
        }
    }
}

struct Version {
    triggers: Triggers,
    family: Arc<Family>,
    stopped: CancellationToken,
}

impl Version {
    async fn run_timer(&self, trigger: &Trigger) {
        if trigger.event == Event::Start && !self.stopped.is_cancelled() {
            self.triggers
                .fire_and_log(&self.family, trigger, None, Value::Null)
                .await;
        }
        let Event::Every { seconds } = trigger.event else {
            return;
        };
        while !self.stopped.is_cancelled() {
            let interval = Duration::from_secs(seconds.into());
            self.fire_everywhere(trigger, interval).await;
            let pause = tokio::time::sleep(interval);
            self.stopped.run_until_cancelled(pause).await;
        }
    }

    /// Once if the action has no scope, and otherwise once in each project.
    async fn fire_everywhere(&self, trigger: &Trigger, interval: Duration) {
        let Self {
            triggers,
            family,
            stopped,
        } = self;
        let action = family.manifest().action(&trigger.action);
        if action.is_some_and(|action| action.scope == ScopeRule::None) {
            return self.fire_on_one_host(trigger, None, interval).await;
        }
        let settings = triggers.settings.current();
        for project in settings.projects.iter() {
            if stopped.is_cancelled() {
                return;
            }
            if let Ok(found) = checkouts::look_up(&project.path, &settings).await
                && found.is_directory
            {
                self.fire_on_one_host(trigger, Some(&found.place), interval)
                    .await;
            }
        }
    }

    /// A host keeps a timer for as long as it goes on firing it.
    async fn fire_on_one_host(&self, trigger: &Trigger, place: Option<&Place>, interval: Duration) {
        let call = self
            .triggers
            .fire_and_log(&self.family, trigger, place, Value::Null);
        let Some(hosts) = &self.triggers.registry.services.hosts else {
            return call.await;
        };
        if hosts.is_leaving() {
            return;
        }
        let directory = place.map(|place| place.directory.to_string_lossy());
        let name = format!(
            "timer {}.{} {}",
            self.family.grantee.name(),
            trigger.action,
            directory.unwrap_or_default()
        );
        let Ok(Some(lease)) = hosts.store.claim(&name, &hosts.id, LEASE_TERM).await else {
            return;
        };
        tokio::select! {
                    biased;
                    () = renew_until_lost(&hosts.store, lease) => {}
                    () = call => {
         _ = hosts.store.renew(lease, interval + LEASE_TERM).await;
        }
                }
    }
}

//! Runs the triggers that go by the clock. A version's timers run from when it is first seen until
//! it is gone. A call that has begun is never cut short here: it ends as any other call does.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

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

/// One trigger that recurs.
struct Timer<'a> {
    trigger: &'a Trigger,
    interval: Duration,
    /// Among several hosts: when this one last fired it, by the name of its lease.
    fired_at: HashMap<String, Instant>,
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
        let mut timer = Timer {
            trigger,
            interval: Duration::from_secs(seconds.into()),
            fired_at: HashMap::new(),
        };
        // Another host may have the timer, and may die at any moment.
        let pause = match self.triggers.registry.services.hosts {
            Some(_) => timer.interval.min(LEASE_TERM),
            None => timer.interval,
        };
        while !self.stopped.is_cancelled() {
            self.fire_everywhere(&mut timer).await;
            self.stopped
                .run_until_cancelled(tokio::time::sleep(pause))
                .await;
        }
    }

    /// Once if the action has no scope, and otherwise once in each project.
    async fn fire_everywhere(&self, timer: &mut Timer<'_>) {
        let action = self.family.manifest().action(&timer.trigger.action);
        if action.is_some_and(|action| action.scope == ScopeRule::None) {
            return self.fire_on_one_host(timer, None).await;
        }
        let settings = self.triggers.settings.current();
        for project in settings.projects.iter() {
            if self.stopped.is_cancelled() {
                return;
            }
            if let Ok(found) = checkouts::look_up(&project.path, &settings).await
                && found.is_directory
            {
                self.fire_on_one_host(timer, Some(&found.place)).await;
            }
        }
    }

    /// A host keeps a timer for as long as it goes on firing it.
    async fn fire_on_one_host(&self, timer: &mut Timer<'_>, place: Option<&Place>) {
        let Self {
            triggers, family, ..
        } = self;
        let call = triggers.fire_and_log(family, timer.trigger, place, Value::Null);
        let Some(hosts) = &triggers.registry.services.hosts else {
            return call.await;
        };
        let directory = place.map(|place| place.directory.to_string_lossy());
        let action = format!("{}.{}", family.grantee.name(), timer.trigger.action);
        let name = format!("timer {action} {}", directory.unwrap_or_default());
        let fired_at = timer.fired_at.get(&name);
        if hosts.is_leaving() || fired_at.is_some_and(|time| time.elapsed() < timer.interval) {
            return;
        }
        let Ok(Some(lease)) = hosts.store.claim(&name, &hosts.id, LEASE_TERM).await else {
            return;
        };
        tokio::select! {
            biased;
            () = renew_until_lost(&hosts.store, lease) => return,
            () = call => {}
        }
        timer.fired_at.insert(name, Instant::now());
        _ = hosts
            .store
            .renew(lease, timer.interval + 2 * LEASE_TERM)
            .await;
    }
}

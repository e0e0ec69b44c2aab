//! Finds the wake-ups that are due, and starts each. Two of one name never run together.

mod firing;

use std::collections::{HashMap, HashSet};
use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use self::firing::Firing;
use super::{Registry, Triggers};
use crate::base::clock;
use crate::base::failure::{Reason, Result};
use crate::base::names::FamilyName;
use crate::capabilities::{Alarm, Services};
use crate::rules::policy::Right;
use crate::rules::settings::SettingsFile;
use crate::services::accounts::Accounts;
use crate::services::runtimes::Runtimes;
use crate::services::store::{Condition, Store, WakeupId};

/// For each family. Those that wait for a session have no such bound, since they cost no instance
/// until they fire.
const MAX_ACTIVE_TIMED: u32 = 32;

/// Timers stand still while the machine sleeps, and the clock may be set, so the time is read
/// often.
const MAX_SLEEP: Duration = Duration::from_secs(1);
/// A longer gap between two rounds means that the machine slept.
const SUSPEND_GAP_MS: u64 = 15_000;

pub(super) struct Wakeups {
    registry: Arc<Registry>,
    triggers: Triggers,
    store: Arc<dyn Store>,
    runtimes: Arc<Runtimes>,
    accounts: Arc<Accounts>,
    settings: Arc<SettingsFile>,
    alarm: Arc<Alarm>,
    /// This host's name in leases.
    holder: String,
}

/// The wake-ups that are waiting for their session, or running.
#[derive(Default)]
struct Active {
    by_family: HashMap<FamilyName, HashMap<String, Started>>,
    /// Each returns its family and its name.
    tasks: JoinSet<(FamilyName, String)>,
}

struct Started {
    id: WakeupId,
    /// Ends the waiting. A call that has begun is left to finish.
    withdrawn: CancellationToken,
}

impl Wakeups {
    pub(super) fn new(registry: Arc<Registry>, services: &Services, holder: String) -> Arc<Self> {
        Arc::new(Self {
            triggers: registry.triggers(),
            registry,
            store: services.store.clone(),
            runtimes: services.runtimes.clone(),
            accounts: services.accounts.clone(),
            settings: services.settings.clone(),
            alarm: services.alarm.clone(),
            holder,
        })
    }

    /// Returns after `stop`, once the outcome of every call that had begun is recorded.
    pub(super) async fn run(self: Arc<Self>, stop: &CancellationToken) {
        let mut active = Active::default();
        stop.run_until_cancelled(self.start_forever(&mut active, stop))
            .await;
        while active.tasks.join_next().await.is_some() {}
    }

    async fn start_forever(self: &Arc<Self>, active: &mut Active, stop: &CancellationToken) {
        let mut changes = self.registry.catalog.changes();
        let mut last_round = 0;
        let mut accounts_seen = None;
        loop {
            let now = clock::now();
            if now > last_round + SUSPEND_GAP_MS {
                self.alarm.awake_since.store(now, Ordering::Relaxed);
            }
            last_round = now;
            // The server's maintenance says so once, and notices when it is back.
            if self.store.condition() == Condition::Unreachable {
                tokio::time::sleep(MAX_SLEEP).await;
                continue;
            }
            let mark = Some(self.accounts.mark());
            if mark != accounts_seen {
                match self.advance_those_that_have_ended().await {
                    Ok(()) => accounts_seen = mark,
                    Err(failure) => {
                        tracing::error!("work whose authority has ended goes on: {failure}")
                    }
                }
            }
            let delay = self.start_all_due(active, stop).await;
            tokio::select! {
                () = tokio::time::sleep(delay) => {}
                () = self.alarm.wakeups_changed.notified() => {}
                _ = changes.changed() => {}
                Some(ended) = active.tasks.join_next() => {
                    let all = std::iter::successors(Some(ended), |_| active.tasks.try_join_next());
                    for (family, name) in all.flatten() {
                        active.by_family.entry(family).or_default().remove(&name);
                    }
                }
            }
        }
    }

    /// So that a family hears now, and not at the next slot, that an authority has ended.
    async fn advance_those_that_have_ended(&self) -> Result<()> {
        let rested_on = self.store.bases_of_wakeups().await?;
        // After that read, so that a token which another process has just made is known.
        self.registry.catalog.reload().await?;
        for basis in &rested_on {
            if self.accounts.check([basis]).is_err() {
                self.store.advance_wakeups_of(basis).await?;
            }
        }
        Ok(())
    }

    /// Returns how long to sleep.
    async fn start_all_due(
        self: &Arc<Self>,
        active: &mut Active,
        stop: &CancellationToken,
    ) -> Duration {
        let mut delay = MAX_SLEEP;
        for family in self.registry.catalog.current().families() {
            if !family.grantee.holds_somewhere(Right::Wakeups) {
                continue;
            }
            let name = family.grantee.name();
            match self.start_due(name, active, stop).await {
                Ok(next_in) => delay = delay.min(next_in.unwrap_or(MAX_SLEEP)),
                Err(failure) if failure.reason() == Some(Reason::DatabaseUnreachable) => break,
                Err(failure) => tracing::error!("the wake-ups of {name} cannot be read: {failure}"),
            }
        }
        delay
    }

    /// Returns how long it is until the next one is due.
    async fn start_due(
        self: &Arc<Self>,
        family: &FamilyName,
        active: &mut Active,
        stop: &CancellationToken,
    ) -> Result<Option<Duration>> {
        let due = self
            .store
            .due_wakeups(family, &self.holder, MAX_ACTIVE_TIMED)
            .await?;
        let started = active.by_family.entry(family.clone()).or_default();
        let due_ids: HashSet<WakeupId> = due.pending.iter().map(|pending| pending.id).collect();
        for wakeup in started.values() {
            if !due_ids.contains(&wakeup.id) {
                wakeup.withdrawn.cancel();
            }
        }
        for pending in due.pending {
            if started.contains_key(&pending.name) {
                continue;
            }
            let withdrawn = stop.child_token();
            let wakeup = Started {
                id: pending.id,
                withdrawn: withdrawn.clone(),
            };
            started.insert(pending.name.clone(), wakeup);
            let firing = Firing {
                wakeups: self.clone(),
                family: family.clone(),
                pending,
                withdrawn,
            };
            active.tasks.spawn(firing.run());
        }
        Ok(due.next_in)
    }
}

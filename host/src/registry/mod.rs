//! Holds the installed families and runs their actions. Every caller goes through
//! [`Registry::invoke`], so every call is checked in the same way.

mod access;
mod built_in;
mod catalog;
mod deliveries;
pub(crate) mod describe;
mod family;
mod forwarding;
mod help;
mod inspect;
mod invoke;
mod leases;
mod live;
mod programs;
mod record;
mod recording;
mod scope;
mod scratch;
mod slots;
mod subscriptions;
#[cfg(test)]
mod tests;
mod timers;
mod triggers;
mod turn_ends;
mod wakeups;

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

#[cfg(test)]
pub(crate) use self::built_in::built_in_manifests;
pub(crate) use self::catalog::Catalog;
pub(crate) use self::family::Family;
use self::forwarding::Received;
pub(crate) use self::forwarding::{CancelCall, ForwardedCall};
pub(crate) use self::help::HELP;
pub(crate) use self::inspect::{Candidate, Expected};
pub(crate) use self::invoke::UNAVAILABLE_HOSTS;
pub(crate) use self::live::LiveCatalog;
use self::programs::Programs;
pub(crate) use self::record::{Installations, Record, built_in_digests};
pub(crate) use self::scratch::ScratchRegistry;
use self::slots::Slots;
pub(crate) use self::triggers::Triggers;
use self::wakeups::Wakeups;
use crate::base::failure::{Result, blocking};
pub(crate) use crate::capabilities::Request;
use crate::capabilities::Services;
use crate::rules::home::Home;
use crate::sandbox::Sandbox;
use crate::services::store::once_reachable;

pub(crate) struct Registry {
    pub(crate) catalog: LiveCatalog,
    /// Handed to each call.
    services: Arc<Services>,
    sandbox: Arc<Sandbox>,
    slots: Slots,
    received: Received,
    /// No new call is taken.
    draining: CancellationToken,
    /// The calls that are left are ended.
    stopping: CancellationToken,
}

impl Registry {
    /// `data` is where installed components' files are.
    pub(crate) async fn open(
        services: Arc<Services>,
        sandbox: Arc<Sandbox>,
        data: &Home,
    ) -> Result<Arc<Self>> {
        let programs = Programs {
            sandbox: sandbox.clone(),
            data: data.clone(),
        };
        Ok(Arc::new(Self {
            catalog: LiveCatalog::load(&services, programs).await?,
            services,
            sandbox,
            slots: Slots::default(),
            received: Received::default(),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        }))
    }

    /// Does ahead what [`Self::open`] would do first.
    pub(crate) async fn parse_built_ins() -> Result<()> {
        blocking(|| {
            std::sync::LazyLock::force(&built_in::ALL);
            Ok(())
        })
        .await
    }

    /// Runs wake-ups, triggers and hooks' deliveries until the registry drains, and then records how
    /// those that were running have ended. `holder` names this host in leases.
    pub(crate) async fn run_background(self: Arc<Self>, holder: String) {
        let triggers = self.triggers();
        let wakeups = Wakeups::new(self.clone(), &self.services, holder.clone());
        tokio::join!(
            wakeups.run(&self.draining),
            self.run_deliveries(&holder),
            self.draining.run_until_cancelled(triggers.run())
        );
    }

    pub(crate) fn triggers(self: &Arc<Self>) -> Triggers {
        Triggers::new(self.clone(), &self.services)
    }

    /// Records how background work has ended. A server that stops makes just one try.
    async fn settle<F: Future<Output = Result<bool>>>(
        &self,
        write: impl Fn() -> F,
    ) -> Result<bool> {
        let retrying = self.stopping.run_until_cancelled(once_reachable(&write));
        match retrying.await {
            Some(outcome) => outcome,
            None => write().await,
        }
    }

    pub(crate) fn running_calls(&self) -> u32 {
        self.slots.taken()
    }

    pub(crate) fn calls_begun(&self) -> u64 {
        self.slots.ever_taken()
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.draining.is_cancelled()
    }

    /// Refuses new calls, gives the running ones `timeout` to finish, and then ends them.
    pub(crate) async fn drain(&self, timeout: Duration) {
        self.draining.cancel();
        _ = tokio::time::timeout(timeout, self.wait_until_idle()).await;
        self.stopping.cancel();
        self.wait_until_idle().await;
    }

    async fn wait_until_idle(&self) {
        while self.slots.taken() > 0 {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

//! Holds the installed families and runs their actions. Every caller goes through
//! [`Registry::invoke`], so every call is checked in the same way.

mod admin;

mod built_in;
mod catalog;
mod inspect;
mod invoke;
mod scope;
mod timers;
mod triggers;
mod wakeups;

use std::sync::Arc;
use std::time::Duration;

use arc_swap::ArcSwap;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, watch};
use tokio_util::sync::CancellationToken;

pub(crate) use self::admin::Admin;
pub(crate) use self::catalog::{Catalog, Family, Record};
pub(crate) use self::inspect::{Candidate, ScratchRegistry};
pub(crate) use self::invoke::Request;
use crate::capabilities::Services;
use crate::failure::Result;
use crate::home::Home;
use crate::sandbox::{MAX_CALLS, Sandbox};
use crate::settings::Settings;
use crate::text::one_line;

pub(crate) struct Registry {
    pub(crate) services: Arc<Services>,
    pub(crate) sandbox: Arc<Sandbox>,
    /// Where installed components' files are.
    data: Home,
    /// A call keeps the catalog that it began with, so it finishes on the old version.
    catalog: ArcSwap<Catalog>,
    /// The settings at the last reload. Holding it makes reloads take turns.
    reloading: Mutex<Arc<Settings>>,
    changed: watch::Sender<()>,
    slots: Semaphore,
    /// No new call is taken.
    draining: CancellationToken,
    /// The calls that are left are ended.
    stopping: CancellationToken,
}

impl Registry {
    /// Settings and the compile cache come from `home`. `data` differs from it only for a trial
    /// run.
    pub(crate) fn open(home: &Home, data: &Home) -> Result<Arc<Self>> {
        let registry = Self {
            services: Arc::new(Services::open(home, data)?),
            sandbox: Arc::new(Sandbox::new(home.cache())?),
            data: data.clone(),
            catalog: ArcSwap::default(),
            reloading: Mutex::default(),
            changed: watch::Sender::new(()),
            slots: Semaphore::new(MAX_CALLS as usize),
            draining: CancellationToken::new(),
            stopping: CancellationToken::new(),
        };
        registry.reload()?;
        Ok(Arc::new(registry))
    }

    pub(crate) fn catalog(&self) -> Arc<Catalog> {
        self.catalog.load_full()
    }

    /// Marked whenever the catalog or the settings are replaced.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Takes up what operator commands have stored since the last time. This blocks.
    pub(crate) fn reload(&self) -> Result<()> {
        let mut last_settings = self.reloading.lock();
        let settings = self.services.settings.current();
        let settings_changed = !Arc::ptr_eq(&*last_settings, &settings);
        *last_settings = settings;
        if settings_changed {
            self.changed.send_replace(());
        }
        let old = self.catalog();
        let generation = Some(self.services.store.generation()?);
        if old.generation != generation {
            let catalog = Catalog::read(&self.services.store, &self.sandbox, &self.data, &old)?;
            self.catalog.store(Arc::new(Catalog {
                generation,
                ..catalog
            }));
            self.changed.send_replace(());
            self.services.wakeups_changed.notify_one();
        }
        Ok(())
    }

    /// Loads every family now, so that no call has to wait for it. A damaged one stops no other.
    pub(crate) async fn preload(&self) {
        for family in self.catalog().families() {
            if let Err(failure) = family.program().await {
                tracing::error!("{}", one_line(&failure.to_string()));
            }
        }
    }

    /// Runs wake-ups and triggers, until the registry drains.
    pub(crate) async fn run_background(self: Arc<Self>) {
        self.draining
            .run_until_cancelled(async { tokio::join!(wakeups::run(&self), triggers::run(&self)) })
            .await;
    }

    /// Refuses new calls, gives the running ones `timeout` to finish, and then ends them.
    pub(crate) async fn drain(&self, timeout: Duration) {
        self.draining.cancel();
        _ = tokio::time::timeout(timeout, self.wait_until_idle()).await;
        self.stopping.cancel();
        self.wait_until_idle().await;
    }

    async fn wait_until_idle(&self) {
        while self.slots.available_permits() < MAX_CALLS as usize {
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
    }
}

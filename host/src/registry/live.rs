//! Keeps the catalog, the accounts and the connectors in step with the store. A call keeps the
//! catalog that it began with, so it finishes on the old version.

use std::sync::Arc;

use arc_swap::ArcSwap;
use tokio::sync::{Mutex, watch};

use super::catalog::Catalog;
use super::programs::Programs;
use crate::base::failure::{Result, blocking};
use crate::base::text::one_line;
use crate::capabilities::Services;
use crate::rules::settings::{Settings, SettingsFile};
use crate::services::accounts::Accounts;
use crate::services::connectors::Connectors;
use crate::services::store::{Generation, Store};

pub(crate) struct LiveCatalog {
    store: Arc<dyn Store>,
    settings: Arc<SettingsFile>,
    accounts: Arc<Accounts>,
    connectors: Arc<Connectors>,
    programs: Programs,
    current: ArcSwap<Catalog>,
    /// Holding it makes reloads take turns.
    loaded: Mutex<Loaded>,
    changed: watch::Sender<()>,
}

/// What the last reload found.
#[derive(Default)]
struct Loaded {
    settings: Arc<Settings>,
    generation: Option<Generation>,
}

impl LiveCatalog {
    pub(super) async fn load(services: &Services, programs: Programs) -> Result<Self> {
        let catalog = Self {
            store: services.store.clone(),
            settings: services.settings.clone(),
            accounts: services.accounts.clone(),
            connectors: services.connectors.clone(),
            programs,
            current: ArcSwap::default(),
            loaded: Mutex::default(),
            changed: watch::Sender::new(()),
        };
        catalog.reload().await?;
        Ok(catalog)
    }

    pub(crate) fn current(&self) -> Arc<Catalog> {
        self.current.load_full()
    }

    /// Marked whenever the catalog or the settings are replaced.
    pub(crate) fn changes(&self) -> watch::Receiver<()> {
        self.changed.subscribe()
    }

    /// Takes up what the operator has stored since the last time.
    pub(crate) async fn reload(&self) -> Result<()> {
        let mut loaded = self.loaded.lock().await;
        let file = self.settings.clone();
        let settings = blocking(move || Ok(file.current())).await?;
        if !Arc::ptr_eq(&loaded.settings, &settings) {
            loaded.settings = settings;
            self.changed.send_replace(());
        }
        if loaded.generation == Some(self.store.generation().await?) {
            return Ok(());
        }
        let configuration = self.store.configuration().await?;
        if let Some(shared) = self.store.shared() {
            shared
                .fetch_files(&configuration, &self.programs.data)
                .await?;
        }
        let programs = self.programs.clone();
        let old = self.current();
        let load = move || Ok((Catalog::of(&configuration, &programs, &old), configuration));
        let (catalog, configuration) = blocking(load).await?;
        self.connectors.replace(configuration.connectors);
        self.accounts.replace(
            configuration.tokens,
            configuration.users,
            configuration.hooks,
        );
        self.current.store(Arc::new(catalog));
        loaded.generation = Some(configuration.generation);
        self.changed.send_replace(());
        Ok(())
    }

    /// Frees the memory that calls have left in the sandbox.
    pub(crate) async fn shrink(&self) -> Result<()> {
        let sandbox = self.programs.sandbox.clone();
        let loaded: Vec<_> = self
            .current()
            .families()
            .filter_map(|family| family.program_if_loaded())
            .collect();
        // First, since the pool counts only what its free slots hold.
        loaded.iter().for_each(|program| program.drop_spare());
        if !sandbox.is_pool_worth_renewing() {
            for program in &loaded {
                sandbox.release_code(program);
            }
            return Ok(());
        }
        drop(loaded);
        // A reload would carry the old pool's programs over.
        let _turn = self.loaded.lock().await;
        let catalog = self.current();
        blocking(move || {
            sandbox.renew_pool()?;
            catalog.families().for_each(|family| family.unload());
            Ok(())
        })
        .await
    }

    /// Compiles what the cache lacks, so that no call of a family in use has to wait for that. A
    /// family is loaded at its first call. A damaged one stops no other.
    pub(crate) async fn compile_all(&self) {
        let settings = self.settings.current();
        let catalog = self.current();
        for family in catalog
            .families()
            .filter(|family| family.is_in_use(&settings))
        {
            if let Err(failure) = family.compile().await {
                tracing::error!("{}", one_line(&failure.to_string()));
            }
        }
    }
}

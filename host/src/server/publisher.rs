//! Keeps what the managed OpenCode reads up to date: the tools' definitions and the shell's
//! policy. The tools' switches stay as they were at its launch.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use tokio::sync::Mutex;

use crate::base::failure::{Result, blocking};
use crate::capabilities::Services;
use crate::registry::{Catalog, Registry};
use crate::rules::home::Home;
use crate::rules::settings::Settings;
use crate::services::confine::Confinement;
use crate::services::opencode::{Definitions, Managed, Reaching, configuration_of};

pub(super) struct Publisher {
    home: Home,
    registry: Arc<Registry>,
    services: Arc<Services>,
    callback_url: String,
    /// Absent until the first launch, and for an attached OpenCode.
    published: Mutex<Option<Published>>,
    /// Apart from the tools, whose refresh waits for OpenCode and may fail.
    shell: Mutex<Option<ShellPolicy>>,
}

struct Published {
    /// Their switches say which tools exist until the next launch.
    at_launch: Arc<Settings>,
    catalog: Arc<Catalog>,
    families_in_use: Vec<bool>,
}

fn families_in_use(catalog: &Catalog, settings: &Settings) -> Vec<bool> {
    let families = catalog.families();
    families.map(|family| family.is_in_use(settings)).collect()
}

struct ShellPolicy {
    confinement: Arc<Confinement>,
    applied: Arc<Settings>,
}

impl Publisher {
    pub(super) fn new(
        home: Home,
        registry: Arc<Registry>,
        services: Arc<Services>,
        callback_url: String,
    ) -> Self {
        Self {
            home,
            registry,
            services,
            callback_url,
            published: Mutex::default(),
            shell: Mutex::default(),
        }
    }

    fn write_definitions(&self, catalog: &Catalog, at_launch: &Settings) -> Result<Definitions> {
        let definitions = Definitions {
            tools: catalog.tools(at_launch, &self.services.settings.current()),
            briefing: self.registry.triggers().has_briefings(at_launch),
        };
        definitions.write(&self.home)?;
        Ok(definitions)
    }

    pub(super) async fn prepare_launch(&self) -> Result<Managed> {
        let mut published = self.published.lock().await;
        let settings = self.services.settings.current();
        let catalog = self.registry.catalog.current();
        let confinement = if settings.shell_sandbox.enabled {
            Some(Confinement::set_up(&self.home, &settings).await?)
        } else {
            None
        };
        let definitions = self.write_definitions(&catalog, &settings)?;
        let tools = definitions
            .tools
            .into_iter()
            .map(|tool| tool.name)
            .collect();
        self.services.runtimes.refresh_tools().await?;
        let shell = confinement.as_ref().map(Confinement::shell);
        self.services
            .shell_is_confined
            .store(shell.is_some(), Ordering::Relaxed);
        *self.shell.lock().await = confinement.map(|confinement| ShellPolicy {
            confinement: Arc::new(confinement),
            applied: settings.clone(),
        });
        *published = Some(Published {
            families_in_use: families_in_use(&catalog, &settings),
            at_launch: settings,
            catalog,
        });
        let models = self.services.models.as_deref();
        Ok(Managed {
            callback_url: self.callback_url.clone(),
            tools,
            shell,
            models: models
                .map(|file| configuration_of(file, &Reaching::Directly))
                .unwrap_or_default(),
        })
    }

    /// Returns once a running agent's next model call will see the current tools.
    pub(super) async fn publish_tools(&self) -> Result<()> {
        let mut published = self.published.lock().await;
        let Some(published) = published.as_mut() else {
            return Ok(());
        };
        let services = &self.services;
        let catalog = self.registry.catalog.current();
        let in_use = families_in_use(&catalog, &services.settings.current());
        let has_changed =
            !Arc::ptr_eq(&catalog, &published.catalog) || in_use != published.families_in_use;
        if has_changed && services.opencode.is_ready() {
            self.write_definitions(&catalog, &published.at_launch)?;
            let connection = services.opencode.connection().await?;
            connection.client.refresh_tools().await?;
            services.runtimes.refresh_tools().await?;
            published.catalog = catalog;
            published.families_in_use = in_use;
        }
        Ok(())
    }

    pub(super) async fn publish_shell_policy(&self) -> Result<()> {
        let mut shell = self.shell.lock().await;
        let settings = self.services.settings.current();
        if let Some(shell) = shell.as_mut()
            && !Arc::ptr_eq(&shell.applied, &settings)
        {
            let confinement = shell.confinement.clone();
            let wanted = settings.clone();
            blocking(move || confinement.update(&wanted)).await?;
            shell.applied = settings;
        }
        Ok(())
    }

    pub(super) async fn clean_up(&self) {
        *self.shell.lock().await = None;
    }
}

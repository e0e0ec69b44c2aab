//! `catalog`: OpenCode's models, agents and commands. Where there is a model file, no model exists
//! that it does not declare.

use std::sync::Arc;

use super::{Answer, Call};
use crate::base::contract::catalog::{Agent, Host, Inventory, Model, Role};
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;
use crate::rules::models::ModelFile;
use crate::rules::policy::Right;
use crate::services::opencode::{Connection, OfferedModel, Prober};

/// Kept for one call, so that checking many models asks OpenCode and each provider once.
pub(super) struct Probes {
    models: Vec<OfferedModel>,
    prober: Prober,
}

/// Where a call learns what is on offer.
enum Source {
    OpenCode(Arc<Connection>),
    /// All users' runtimes offer the same, and no commands.
    UsersMenu,
    /// There is a model file, and no server.
    FileAlone,
}

impl Call {
    async fn catalog_source(&self) -> Result<Source> {
        self.require(Right::Catalog)?;
        if self.authority.user().is_some() {
            return Ok(Source::UsersMenu);
        }
        if self.services.models.is_some() && self.services.opencode.is_absent() {
            return Ok(Source::FileAlone);
        }
        Ok(Source::OpenCode(self.services.opencode.connection().await?))
    }

    /// For a model that a prompt names.
    pub(super) fn check_selectable(&self, model: Option<&ModelRef>) -> Result<()> {
        if let Some(file) = &self.services.models
            && let Some(model) = model
            && !file.is_selectable(model)
        {
            return Err(not_offered(model));
        }
        Ok(())
    }

    pub(super) fn model_of_role(&self, role: Role) -> Option<ModelRef> {
        let file = self.services.models.as_ref()?;
        let name = match role {
            Role::Task => &file.defaults.task,
            Role::LearningGate => &file.defaults.learning_gate,
        };
        file.named(name).map(|declared| declared.id())
    }

    async fn probed_models(&self) -> Result<Vec<OfferedModel>> {
        match &self.services.models {
            Some(file) => declared_models(file),
            None => {
                let opencode = self.services.opencode.connection().await?;
                opencode.client.models(self.directory().as_deref()).await
            }
        }
    }
}

fn declared_models(file: &ModelFile) -> Result<Vec<OfferedModel>> {
    file.enabled().map(OfferedModel::of_declared).collect()
}

pub(super) fn not_offered(ModelRef { provider, model }: &ModelRef) -> Failure {
    Failure::invalid(format!(
        "the model {} is not on offer",
        shorten(&format!("{provider}/{model}"), 120)
    ))
    .with_fix("models.search lists those that are")
}

impl Host for Call {
    async fn models(&mut self) -> Answer<Vec<Model>> {
        let without_endpoints =
            |offered: Vec<OfferedModel>| offered.into_iter().map(|offered| offered.model).collect();
        let mut models: Vec<Model> = match self.catalog_source().await? {
            Source::OpenCode(opencode) => {
                without_endpoints(opencode.client.models(self.directory().as_deref()).await?)
            }
            Source::UsersMenu => self.services.runtimes.menu().await?.models.clone(),
            Source::FileAlone => without_endpoints(self.probed_models().await?),
        };
        if let Some(file) = &self.services.models {
            models.retain(|model| file.is_selectable(&model.id));
        }
        Ok(models)
    }

    async fn declared_models(&mut self) -> Answer<Vec<ModelRef>> {
        self.require(Right::Probe)?;
        // Hidden models are the operator's business.
        let file = self
            .services
            .models
            .iter()
            .filter(|_| self.authority.user().is_none());
        Ok(file
            .flat_map(|file| file.enabled())
            .map(|declared| declared.id())
            .collect())
    }

    async fn model_for(&mut self, role: Role) -> Answer<Option<ModelRef>> {
        self.require(Right::Catalog)?;
        Ok(self.model_of_role(role))
    }

    async fn agents(&mut self) -> Answer<Vec<Agent>> {
        Ok(match self.catalog_source().await? {
            Source::OpenCode(opencode) => {
                opencode.client.agents(self.directory().as_deref()).await?
            }
            Source::UsersMenu => self.services.runtimes.menu().await?.agents.clone(),
            Source::FileAlone => Vec::new(),
        })
    }

    async fn commands(&mut self) -> Answer<Vec<String>> {
        Ok(match self.catalog_source().await? {
            Source::OpenCode(opencode) => {
                opencode
                    .client
                    .commands(self.directory().as_deref())
                    .await?
            }
            Source::UsersMenu | Source::FileAlone => Vec::new(),
        })
    }

    async fn defaults(&mut self) -> Answer<Selection> {
        let mut defaults = match self.catalog_source().await? {
            Source::OpenCode(opencode) => {
                opencode
                    .client
                    .defaults(self.directory().as_deref())
                    .await?
            }
            Source::UsersMenu | Source::FileAlone => Selection {
                model: None,
                variant: None,
                agent: None,
            },
        };
        if let Some(file) = &self.services.models {
            defaults.model = file
                .named(&file.defaults.chat)
                .map(|declared| declared.id());
        }
        Ok(defaults)
    }

    async fn probe(&mut self, model: ModelRef) -> Answer<Inventory> {
        self.require(Right::Probe)?;
        if self.authority.user().is_some() {
            self.check_selectable(Some(&model))?;
        }
        let probes = match self.probes.take() {
            Some(probes) => probes,
            None => Probes {
                models: self.probed_models().await?,
                prober: Prober::default(),
            },
        };
        let Probes { models, prober } = self.probes.insert(probes);
        let Some(offered) = models.iter().find(|offered| offered.model.id == model) else {
            return Ok(Inventory::UnknownToOpencode);
        };
        let inventory = prober.probe(offered).await;
        if inventory != Inventory::AuthenticationRefused || self.services.models.is_some() {
            return Ok(inventory);
        }
        let opencode = self.services.opencode.connection().await?;
        let has_hidden_login = opencode
            .client
            .has_hidden_login(self.directory().as_deref(), &model.provider)
            .await?;
        Ok(if has_hidden_login {
            Inventory::Unsupported
        } else {
            inventory
        })
    }
}

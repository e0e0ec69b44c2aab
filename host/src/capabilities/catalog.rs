//! `catalog` and `inference`: OpenCode's models, agents and commands.

use std::sync::Arc;

use super::{Answer, Call};
use crate::base::contract::catalog::{Agent, Host, Inventory, Model};
use crate::base::contract::inference;
use crate::base::contract::types::{ModelRef, Selection};
use crate::base::failure::Result;
use crate::rules::policy::Right;
use crate::services::opencode::{Connection, OfferedModel, Prober};

/// Kept for one call, so that checking many models asks OpenCode and each provider once.
pub(super) struct Probes {
    models: Vec<OfferedModel>,
    prober: Prober,
}

impl Call {
    async fn opencode_with(&self, right: Right) -> Result<Arc<Connection>> {
        self.require(right)?;
        self.services.opencode.connection().await
    }
}

impl Host for Call {
    async fn models(&mut self) -> Answer<Vec<Model>> {
        let opencode = self.opencode_with(Right::Catalog).await?;
        let offered = opencode.client.models(self.directory().as_deref()).await?;
        Ok(offered.into_iter().map(|offered| offered.model).collect())
    }

    async fn agents(&mut self) -> Answer<Vec<Agent>> {
        let opencode = self.opencode_with(Right::Catalog).await?;
        Ok(opencode.client.agents(self.directory().as_deref()).await?)
    }

    async fn commands(&mut self) -> Answer<Vec<String>> {
        let opencode = self.opencode_with(Right::Catalog).await?;
        Ok(opencode
            .client
            .commands(self.directory().as_deref())
            .await?)
    }

    async fn defaults(&mut self) -> Answer<Selection> {
        let opencode = self.opencode_with(Right::Catalog).await?;
        Ok(opencode
            .client
            .defaults(self.directory().as_deref())
            .await?)
    }

    async fn probe(&mut self, model: ModelRef) -> Answer<Inventory> {
        let opencode = self.opencode_with(Right::Probe).await?;
        let probes = match self.probes.take() {
            Some(probes) => probes,
            None => Probes {
                models: opencode.client.models(self.directory().as_deref()).await?,
                prober: Prober::default(),
            },
        };
        let Probes { models, prober } = self.probes.insert(probes);
        let Some(offered) = models.iter().find(|offered| offered.model.id == model) else {
            return Ok(Inventory::UnknownToOpencode);
        };
        let inventory = prober.probe(offered).await;
        let directory = self.directory();
        if inventory == Inventory::AuthenticationRefused
            && opencode
                .client
                .has_hidden_login(directory.as_deref(), &model.provider)
                .await?
        {
            return Ok(Inventory::Unsupported);
        }
        Ok(inventory)
    }
}

impl inference::Host for Call {
    async fn generate(&mut self, prompt: String, model: Option<ModelRef>) -> Answer<String> {
        self.require(Right::Generate)?;
        let answer = self
            .services
            .opencode
            .generate(self.directory(), prompt, model)
            .await?;
        self.check_size(answer.len())?;
        Ok(answer)
    }
}

//! A connector's stored record, and the credentials that are sealed in it.

use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::base::failure::{Failure, Result};
use crate::rules::connector::Connector;
use crate::services::sealer::{Purpose, Sealer};
use crate::services::store::{Edit, Store, in_turn};

#[derive(Clone)]
pub(crate) struct Records(Arc<dyn Store>);

impl Records {
    pub(crate) fn new(store: Arc<dyn Store>) -> Self {
        Self(store)
    }

    /// Changes the record as it is stored now, and returns it. `change` may run more than once.
    pub(crate) async fn change(
        &self,
        connector: &Connector,
        change: impl Fn(&mut Connector) -> Result<()>,
    ) -> Result<Connector> {
        loop {
            let mut configuration = self.0.configuration().await?;
            let stored = configuration
                .connectors
                .remove(&connector.name)
                .transpose()?;
            let Some(stored) = stored.filter(|stored| stored.id == connector.id) else {
                return Err(Failure::not_found("the connector has been removed"));
            };
            let mut changed = stored.clone();
            change(&mut changed)?;
            let edits = vec![Edit::PutConnector(changed.clone().into())];
            if changed == stored || self.0.reconfigure(configuration.generation, edits).await? {
                return Ok(changed);
            }
        }
    }

    /// Does the work while no other host renews the connector's tokens.
    pub(super) async fn in_turn<T>(
        &self,
        connector: &Connector,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        in_turn(&*self.0, &format!("connector {}", connector.id), work).await
    }

    /// The record as it is stored now.
    pub(super) async fn reread(&self, connector: &Connector) -> Result<Connector> {
        self.change(connector, |_| Ok(())).await
    }

    pub(crate) async fn seals_for(&self, id: &str) -> Result<Seals> {
        Ok(Seals {
            sealer: Sealer::new(&self.0.sealing_key().await?)?,
            id: id.to_owned(),
        })
    }

    pub(super) async fn seals_of(&self, connector: &Connector) -> Result<Seals> {
        self.seals_for(&connector.id).await
    }
}

/// Seals for one connector.
pub(crate) struct Seals {
    sealer: Sealer,
    id: String,
}

impl Seals {
    pub(crate) fn seal(&self, value: &impl Serialize) -> Result<String> {
        self.sealer.seal(Purpose::Connector(&self.id), value)
    }

    pub(super) fn open<T: DeserializeOwned>(&self, sealed: &str) -> Result<T> {
        let opened = self.sealer.open(Purpose::Connector(&self.id), sealed);
        opened.ok_or_else(|| Failure::invalid("its credential cannot be decrypted"))
    }
}

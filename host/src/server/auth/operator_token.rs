//! The operator's token: the home's file `token`, as it was last read. Hosts that share a database
//! have one token there, and the file is a copy of it.

use std::sync::Arc;

use arc_swap::ArcSwap;

use crate::base::failure::{Result, blocking};
use crate::base::secret::Secret;
use crate::rules::home::Home;
use crate::services::store::Postgres;

pub(in crate::server) struct OperatorToken {
    home: Home,
    shared: Option<Postgres>,
    secret: ArcSwap<Secret>,
}

impl OperatorToken {
    pub(in crate::server) async fn load(home: &Home, shared: Option<&Postgres>) -> Result<Self> {
        let token = Self {
            home: home.clone(),
            shared: shared.cloned(),
            secret: ArcSwap::from_pointee(home.token()?),
        };
        token.reload().await?;
        Ok(token)
    }

    /// Takes up a rotation.
    pub(in crate::server) async fn reload(&self) -> Result<()> {
        let Some(shared) = &self.shared else {
            // While the file is missing, the last token stays.
            if let Some(token) = self.in_file().await {
                self.secret.store(Arc::new(token));
            }
            return Ok(());
        };
        let common = shared.operator_token(&self.secret.load_full()).await?;
        self.secret.store(Arc::new(common.clone()));
        let home = self.home.clone();
        blocking(move || home.write_token(&common)).await
    }

    /// A command on this machine may have rotated it just now.
    pub(super) async fn reload_if_file_has(&self, presented: &str) {
        if self
            .in_file()
            .await
            .is_some_and(|token| token.matches(presented))
        {
            _ = self.reload().await;
        }
    }

    async fn in_file(&self) -> Option<Secret> {
        let home = self.home.clone();
        blocking(move || Ok(home.read_token())).await.ok()?
    }

    pub(super) fn matches(&self, presented: &str) -> bool {
        self.secret.load().matches(presented)
    }
}

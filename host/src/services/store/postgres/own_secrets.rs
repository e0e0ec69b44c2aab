//! The secrets that all hosts have in common. The first host to ask for one decides it.

use super::{Notice, Postgres};
use crate::base::failure::{Failure, Result};
use crate::base::secret::Secret;
use crate::rules::private_variables::KEY_VARIABLE;

pub(super) const OPERATOR_TOKEN: &str = "operator's token";

impl Postgres {
    /// The stored one, which is `first` if there was none.
    pub(super) async fn own_secret(&self, name: &str, first: &[u8]) -> Result<Vec<u8>> {
        loop {
            let query = "SELECT value FROM own_secrets WHERE name = $1";
            if let Some(stored) = self.value::<Vec<u8>>(query, &[&name]).await? {
                return self.cipher.decrypt(name, &stored).ok_or_else(|| {
                    Failure::failed(format!(
                        "the key in {KEY_VARIABLE} is not that of the database"
                    ))
                    .with_fix("give every host the same file")
                });
            }
            let insert = "INSERT INTO own_secrets VALUES ($1, $2) ON CONFLICT DO NOTHING";
            self.execute(insert, &[&name, &self.cipher.encrypt(name, first)?])
                .await?;
        }
    }

    pub(crate) async fn operator_token(&self, first: &Secret) -> Result<Secret> {
        let stored = self
            .own_secret(OPERATOR_TOKEN, first.expose().as_bytes())
            .await?;
        Ok(Secret::new(&*String::from_utf8_lossy(&stored)))
    }

    pub(crate) async fn replace_operator_token(&self, token: &Secret) -> Result<()> {
        let encrypted = self
            .cipher
            .encrypt(OPERATOR_TOKEN, token.expose().as_bytes())?;
        let replace =
            "INSERT INTO own_secrets VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET value = $2";
        self.execute(replace, &[&OPERATOR_TOKEN, &encrypted])
            .await?;
        self.announce(Notice::Configuration).await;
        Ok(())
    }
}

//! The files of installed components, by digest. Each host keeps a copy in its home.

use super::Postgres;
use crate::base::failure::{Result, blocking};
use crate::rules::home::{Home, replace_file};
use crate::services::store::Configuration;

impl Postgres {
    pub(crate) async fn add_file(&self, digest: &str, wasm: &[u8]) -> Result<()> {
        let add = "INSERT INTO component_files VALUES ($1, now_ms(), $2) \
                   ON CONFLICT (digest) DO UPDATE SET added_at = now_ms()";
        self.execute(add, &[&digest, &wasm]).await
    }

    /// Puts those that the configuration names into the home, unless they are there.
    pub(crate) async fn fetch_files(
        &self,
        configuration: &Configuration,
        home: &Home,
    ) -> Result<()> {
        for digest in configuration.file_digests() {
            let path = home.component(digest);
            if tokio::fs::try_exists(&path).await.unwrap_or(false) {
                continue;
            }
            let query = "SELECT wasm FROM component_files WHERE digest = $1";
            if let Some(wasm) = self.value::<Vec<u8>>(query, &[&digest]).await? {
                blocking(move || replace_file(&path, wasm)).await?;
            }
        }
        Ok(())
    }

    /// A file of the last hour stays, since another host may be about to record it.
    pub(crate) async fn prune_files(&self, used: &[&str]) -> Result<()> {
        let prune = "DELETE FROM component_files WHERE digest <> ALL ($1) AND added_at < now_ms() - 3600000";
        self.execute(prune, &[&used]).await
    }
}

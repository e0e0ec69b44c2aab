//! Deletes the files that nothing uses any more.

use std::collections::HashSet;
use std::fs::File;

use super::Admin;
use crate::base::failure::{Result, blocking};
use crate::registry::built_in_digests;

impl Admin {
    /// While it is held, nothing is pruned.
    pub(super) async fn lock_files(&self) -> Result<File> {
        let home = self.home.clone();
        blocking(move || home.lock_for_edit()).await
    }

    /// Deletes component files and compiled code that no current or previous version uses.
    pub(crate) async fn prune(&self) -> Result<()> {
        let _lock = self.lock_files().await?;
        let configuration = self.store.configuration().await?;
        // It is not known which files a damaged record names.
        if configuration.installations.values().any(Result::is_err) {
            return Ok(());
        }
        let installed = Vec::from_iter(configuration.file_digests());
        if let Some(shared) = self.store.shared() {
            shared.prune_files(&installed).await?;
        }
        let mut used: HashSet<String> = built_in_digests().map(str::to_owned).collect();
        used.extend(installed.into_iter().map(str::to_owned));

        let folders = [self.home.components(), self.home.cache()];
        blocking(move || {
            for entry in folders
                .iter()
                .flat_map(|folder| folder.read_dir())
                .flatten()
                .flatten()
            {
                let file_name = entry.file_name().to_string_lossy().into_owned();
                let digest = file_name.split('.').next().unwrap_or_default();
                // A file that is being written has a name that starts with a dot.
                if !digest.is_empty() && !used.contains(digest) {
                    _ = std::fs::remove_file(entry.path());
                }
            }
            Ok(())
        })
        .await
    }
}

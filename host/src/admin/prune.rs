//! Deletes the files that nothing uses any more.

use std::collections::HashSet;
use std::fs::File;

use super::Admin;
use crate::base::failure::{Result, blocking};
use crate::registry::built_in_digests;
use crate::services::store::Installation;

impl Admin {
    /// While it is held, nothing is pruned.
    pub(super) async fn lock_files(&self) -> Result<File> {
        let home = self.home.clone();
        blocking(move || home.lock_for_edit()).await
    }

    /// Deletes component files and compiled code that no current or previous version uses.
    pub(super) async fn prune(&self) -> Result<()> {
        let _lock = self.lock_files().await?;
        let mut used: HashSet<String> = built_in_digests().map(str::to_owned).collect();
        for installation in self.installations().await?.into_values() {
            // It is not known which files a damaged record names.
            let Ok(Installation {
                current, previous, ..
            }) = installation
            else {
                return Ok(());
            };
            let versions = [Some(current), previous].into_iter().flatten();
            used.extend(versions.filter_map(|version| Some(version.upload?.digest)));
        }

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

//! Has 1.x read a project's configuration again after an edit, which it never does by itself.
//! That ends whatever runs in the directory, so it waits until nothing does.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde::de::IgnoredAny;
use tokio::sync::{RwLock, RwLockReadGuard};
use walkdir::WalkDir;

use super::V1;
use crate::base::failure::{Result, blocking};
use crate::services::opencode::program::CONFIGURATION;

/// A session reads as busy within 120 ms of its prompt.
const PROMPT_START: Duration = Duration::from_secs(1);

/// OpenCode writes the others in `.opencode` itself.
const EDITED_FOLDERS: [&str; 6] = ["agent", "agents", "command", "commands", "mode", "modes"];

/// Bounds the work for one directory, and the memory for all.
const MAX_FILES: usize = 2000;
const MAX_DIRECTORIES: usize = 10_000;

#[derive(Default)]
pub(super) struct Configurations {
    /// What each directory's files were like when OpenCode read them.
    fingerprints: Mutex<HashMap<String, u64>>,
    /// Prompts share it, and a reload needs it alone.
    prompting: RwLock<()>,
    last_prompt: Mutex<Option<Instant>>,
}

/// Held while a prompt is handed to OpenCode.
pub(super) struct Prompting<'a> {
    configurations: &'a Configurations,
    _shared: RwLockReadGuard<'a, ()>,
}

impl Drop for Prompting<'_> {
    fn drop(&mut self) {
        *self.configurations.last_prompt.lock() = Some(Instant::now());
    }
}

impl Configurations {
    pub(super) async fn begin_prompt(&self) -> Prompting<'_> {
        Prompting {
            configurations: self,
            _shared: self.prompting.read().await,
        }
    }

    /// A directory that is new is recorded as it is.
    fn has_changed(&self, directory: &str, current: u64) -> bool {
        let mut fingerprints = self.fingerprints.lock();
        if fingerprints.len() > MAX_DIRECTORIES {
            fingerprints.clear();
        }
        *fingerprints.entry(directory.to_owned()).or_insert(current) != current
    }
}

impl V1 {
    /// If it cannot be done now, the next call tries again.
    pub(super) async fn take_up_edits(&self, directory: Option<&str>) {
        let Some(directory) = directory else { return };
        if let Err(failure) = self.reload_if_edited(directory).await {
            tracing::debug!(directory, "its configuration is not read again: {failure}");
        }
    }

    async fn reload_if_edited(&self, directory: &str) -> Result<()> {
        let configurations = &self.configurations;
        let path = PathBuf::from(directory);
        let current = blocking(move || Ok(fingerprint(&path))).await?;
        if !configurations.has_changed(directory, current) || self.is_busy(directory).await? {
            return Ok(());
        }
        let Ok(_alone) = tokio::time::timeout(PROMPT_START, configurations.prompting.write()).await
        else {
            return Ok(());
        };
        let last_prompt = *configurations.last_prompt.lock();
        if let Some(last_prompt) = last_prompt {
            tokio::time::sleep_until((last_prompt + PROMPT_START).into()).await;
        }
        if !configurations.has_changed(directory, current) || self.is_busy(directory).await? {
            return Ok(());
        }
        let dispose = self.request_in(Method::POST, "/instance/dispose", Some(directory));
        self.transport.send(dispose).await?;
        configurations
            .fingerprints
            .lock()
            .insert(directory.to_owned(), current);
        Ok(())
    }

    async fn is_busy(&self, directory: &str) -> Result<bool> {
        let busy: HashMap<String, IgnoredAny> =
            self.read("/session/status", Some(directory)).await?;
        Ok(!busy.is_empty())
    }
}

/// Of the files that OpenCode reads from the directory up to the top of its checkout.
fn fingerprint(directory: &Path) -> u64 {
    let mut hasher = DefaultHasher::new();
    for folder in directory.ancestors() {
        let files = CONFIGURATION.iter().flat_map(|name| {
            WalkDir::new(folder.join(name))
                .sort_by_file_name()
                .into_iter()
                .filter_entry(is_edited_by_people)
        });
        for file in files.flatten().take(MAX_FILES) {
            if let Ok(metadata) = file.path().metadata()
                && metadata.is_file()
            {
                (file.path(), metadata.len(), metadata.modified().ok()).hash(&mut hasher);
            }
        }
        if folder.join(".git").exists() {
            break;
        }
    }
    hasher.finish()
}

fn is_edited_by_people(entry: &walkdir::DirEntry) -> bool {
    let name = entry.file_name().to_str().unwrap_or_default();
    entry.depth() != 1 || CONFIGURATION.contains(&name) || EDITED_FOLDERS.contains(&name)
}

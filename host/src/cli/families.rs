//! Finds the families whose commands a command line may name. A line that can only be a fixed
//! command looks for none.

use std::ffi::OsString;

use super::client::{self, Client};
use super::commands::{self, command_tree};
use super::twins::{self, SHARED_COMMAND};
use super::{Context, Global, from_matches};
use crate::admin::Admin;
use crate::base::failure::Result;
use crate::base::names::is_name;
use crate::registry::{Installations, Record};
use crate::rules::manifest::{Commands, LATER_COMMANDS};
use crate::rules::private_variables::database_url;
use crate::services::store;

impl Context {
    /// Those that the line needs. If their flags show that it names another server, the context
    /// changes to that one.
    pub(super) async fn families_for(
        &mut self,
        arguments: &[OsString],
        word: &str,
        next: &str,
    ) -> Result<Vec<Commands>> {
        if !needs_families(arguments, word, next) {
            return Ok(Vec::new());
        }
        let families = self.families(word).await?;
        // In `--wait --server URL`, only the family's own flags tell that `--wait` takes no value.
        if let Some(global) = named_in_full(&families, arguments)
            && (global.server != self.global.server || global.port != self.global.port)
        {
            self.global = global;
            return self.families(word).await;
        }
        Ok(families)
    }

    /// From the server. Without one, from the home, so that help still works.
    pub(super) async fn families(&self, word: &str) -> Result<Vec<Commands>> {
        let query = if is_name(word) { word } else { "" };
        let route = format!("/api/commands?{query}");
        if let Ok(client) = Client::find(self)
            && let Ok(families) = client.get::<Vec<Commands>>(&route).await
        {
            return Ok(families);
        }
        Ok(Record::sound(&self.installations().await?)
            .into_iter()
            .filter(|record| !record.installation.disabled)
            .map(|record| record.manifest.commands.clone())
            .collect())
    }

    /// As the home has them. Looking makes no home.
    async fn installations(&self) -> Result<Installations> {
        if self.home.shares_store() {
            // Help and backups also work while the database is away.
            let read = async { store::open(&self.home).await?.configuration().await };
            return Ok(read.await.unwrap_or_default().installations);
        }
        if !self.home.database().exists() || database_url().is_some() {
            return Ok(Installations::new());
        }
        Admin::open(&self.home).await?.installations().await
    }

    pub(super) async fn is_disabled(&self, word: &str) -> bool {
        if !is_name(word) || client::named_server(&self.global).is_some() {
            return false;
        }
        let installations = self.installations().await.unwrap_or_default();
        Record::named(&installations, word).is_ok_and(|record| record.installation.disabled)
    }
}

fn needs_families(arguments: &[OsString], word: &str, next: &str) -> bool {
    let is_version = arguments
        .get(1)
        .is_some_and(|first| first == "--version" || first == "-V");
    if !is_version && !commands::is_fixed(word, next) {
        return true;
    }
    let lists_families = ["completions", "reference"].contains(&word);
    let has_twin = word == SHARED_COMMAND || twins::may_mean_family(word, next);
    // A family may have had the name before the command did.
    let may_be_taken = word != "admin" && LATER_COMMANDS.contains(&word);
    lists_families || has_twin || may_be_taken
}

/// The common options by a full parse. None if no word can name a server, or the parse fails.
fn named_in_full(families: &[Commands], arguments: &[OsString]) -> Option<Global> {
    let mut words = arguments.iter().map(|word| word.to_string_lossy());
    if !words.any(|word| {
        ["--server", "--port", "-p"]
            .iter()
            .any(|flag| word.starts_with(flag))
    }) {
        return None;
    }
    let matches = command_tree(families)
        .try_get_matches_from(arguments)
        .ok()?;
    from_matches(&matches).ok()
}

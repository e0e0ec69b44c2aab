//! Checks `settings.json` for keys that have no effect.

use std::sync::Arc;

use super::Finding;
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, shorten};
use crate::registry::Record;
use crate::rules::settings::Settings;

const NAME: &str = "settings";

/// A slip fails the check. Any other unknown key may be another program's, and gets a note.
pub(super) fn check(
    loaded: &Result<Arc<Settings>>,
    records: &[(String, Result<Record>)],
) -> Finding {
    let settings = match loaded {
        Ok(settings) => settings,
        Err(failure) => return Finding::needed(NAME, Err(failure.clone())),
    };
    let switches: Vec<&str> = records
        .iter()
        .flat_map(|(_, record)| record)
        .flat_map(|record| record.manifest.settings_keys())
        .collect();
    let slips = settings.slips(&switches);
    if !slips.is_empty() {
        return Finding::needed(NAME, Err(Failure::invalid(slips.join(". "))));
    }
    let unknown = settings.unknown_keys(&switches);
    if !unknown.is_empty() {
        let keys = listed(unknown);
        let note = format!(
            "valid, but these keys have no effect: {}",
            shorten(&keys, 300)
        );
        return Finding::optional(NAME, Err(Failure::invalid(note)));
    }
    Finding::needed(NAME, Ok("valid".to_owned()))
}

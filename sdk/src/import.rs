//! The report that `chamberlain import` expects from a family's import action.

use serde::Serialize;
use serde_json::Value;

use crate::{Failure, Result};

/// What an action can take over. Its input is `records`, a JSON list as text, and `dryRun`.
#[derive(Serialize, Clone, Copy)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Records {
    /// A project's scheduled tasks. The input also has `enable`.
    OpenchamberTasks,
    /// Memories. The input also has `scope`, which is `global` or `project`.
    OpenchamberMemories,
}

/// What became of each record.
#[derive(Serialize)]
pub struct Report {
    items: Vec<Item>,
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<&'static str>,
}

impl Report {
    /// Adds a sentence that the command prints if a record was imported.
    #[must_use]
    pub fn with_note(self, note: &'static str) -> Self {
        Self {
            note: Some(note),
            ..self
        }
    }
}

#[derive(Serialize)]
struct Item {
    name: String,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

impl Item {
    fn new(name: &Value, taken: Result<bool>) -> Self {
        let name = name.as_str().unwrap_or("(unnamed)");
        let outcome = match &taken {
            Ok(true) => "imported",
            Ok(false) => "present",
            Err(_) => "refused",
        };
        Self {
            name: name.chars().take(100).collect(),
            outcome,
            reason: taken.err().map(|failure| failure.message),
        }
    }
}

/// Gives each record of a JSON list to `take`, which returns false for one that is there already.
/// A record's failure is reported under its member `name`, and stops no other.
///
/// # Errors
/// `invalid-input` when `records` is no JSON list.
pub fn each(
    records: &str,
    name: &str,
    mut take: impl FnMut(&Value) -> Result<bool>,
) -> Result<Report> {
    let records: Vec<Value> = serde_json::from_str(records)
        .map_err(|error| Failure::invalid(format!("records must be a JSON list: {error}")))?;
    let items = records
        .iter()
        .map(|record| Item::new(&record[name], take(record)))
        .collect();
    Ok(Report { items, note: None })
}

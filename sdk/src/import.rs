//! The report that `chamberlain import` expects from a family's import action.

use serde::Serialize;
use serde_json::Value;

use crate::{Failure, Result};

/// What became of each record.
#[derive(Serialize)]
pub struct Report {
    items: Vec<Item>,
}

#[derive(Serialize)]
struct Item {
    name: String,
    outcome: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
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
    let item = |record: &Value| {
        let (name, taken) = (
            record[name]
                .as_str()
                .unwrap_or("(unnamed)")
                .chars()
                .take(100)
                .collect(),
            take(record),
        );
        let outcome =
            taken.as_ref().map_or(
                "refused",
                |is_new| if *is_new { "imported" } else { "present" },
            );
        Item {
            name,
            outcome,
            reason: taken.err().map(|failure| failure.message),
        }
    };
    Ok(Report {
        items: records.iter().map(item).collect(),
    })
}

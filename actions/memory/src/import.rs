//! `memory.import`: takes over memories as OpenChamber stored them. It overwrites nothing, so it
//! can run again.

use chamberlain_sdk::import::{self, Report};
use chamberlain_sdk::{Failure, Result, call};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::store::{MAX_BODY, MAX_TITLE, Memory, MemoryStore, Scope};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    #[schemars(extend("help" = "Where to keep them"))]
    scope: Scope,
    /// A JSON list of entries
    #[schemars(extend("fromFile" = true))]
    records: String,
    /// Only report
    #[serde(default)]
    #[schemars(extend("help" = "Only report what would be taken"))]
    dry_run: bool,
}

pub(crate) fn import(input: Input) -> Result<Report> {
    // In a dry run the directory is not a project yet.
    let store = if input.scope == Scope::Project && input.dry_run {
        MemoryStore::of_directory(&call::scope()?.directory)
    } else {
        MemoryStore::of(input.scope)?
    };
    let import_all = |memories: &mut Vec<Memory>| {
        import::each(&input.records, "title", |record| {
            import_one(&store, memories, record)
        })
    };
    if input.dry_run {
        import_all(&mut store.memories()?)
    } else {
        store.change(import_all)
    }
}

/// False if it is there already. What was saved here is never overwritten.
fn import_one(store: &MemoryStore, memories: &mut Vec<Memory>, record: &Value) -> Result<bool> {
    let memory = Memory::deserialize(record)
        .map_err(|error| Failure::invalid(format!("it is no memory: {error}")))?;
    if record["flagged"] == true {
        return Err(Failure::invalid(
            "OpenChamber flagged it as an instruction to the model, and hid it; \
             save it by hand if it is harmless",
        ));
    }
    if !(1..=MAX_TITLE).contains(&memory.title.chars().count())
        || memory.body.chars().count() > MAX_BODY
    {
        return Err(Failure::invalid(format!(
            "a title has 1 to {MAX_TITLE} characters, and a body up to {MAX_BODY}"
        )));
    }
    match memories
        .iter()
        .find(|present| present.id == memory.id || present.is_titled(&memory.title))
    {
        Some(present) if present.id == memory.id || present.body == memory.body => Ok(false),
        Some(_) => Err(Failure::invalid("another memory has this title")),
        None => store.add(memories, memory).map(|()| true),
    }
}

//! The `memory` family: notes that agents keep across sessions, for one project or for all.

mod actions;
mod import;
mod store;
#[cfg(test)]
mod tests;

use chamberlain_sdk::import::Records;
use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Tool, Trigger, View};

chamberlain_sdk::export!(family);

const TOOL: Tool = Tool {
    name: "openchamber_memory",
    description: "Notes that last across sessions. Save what the user asks you to remember, \
                  and lasting facts that the repository does not hold. Never save secrets.",
    switch: "agentMemoryToolEnabled",
    opt_in: true,
};

const COLUMNS: &[Cell] = &[
    Cell::new("ID", "memoryId"),
    Cell::new("SCOPE", "scope"),
    Cell::new("TYPE", "type"),
    Cell::new("TITLE", "title"),
];
const ONE: &[Cell] = &[
    Cell::new("Memory", "memory.memoryId"),
    Cell::new("Title", "memory.title"),
    Cell::new("Scope", "memory.scope"),
    Cell::new("Replaced", "replaced"),
    Cell::new("Deleted", "memoryId"),
];

fn on_many(action: Action) -> Action {
    action
        .scope(ScopeRule::Optional)
        .read_only()
        .show(View::Table {
            rows: "memories",
            columns: COLUMNS,
            empty: "No memories.",
        })
        .quiet(&["memories.memoryId"])
}

fn on_one(action: Action) -> Action {
    action
        .scope(ScopeRule::Optional)
        .show(View::Fields { fields: ONE })
}

/// The manifest and actions.
pub fn family() -> Family {
    Family::new(
        "memory",
        env!("CARGO_PKG_VERSION"),
        "Notes that agents keep across sessions",
    )
    .requires(&[Feature::Spaces, Feature::Users])
    .needs(&["storage", "storage.project", "briefing", "users.triggers"])
    .tool(TOOL)
    .trigger(Trigger::Briefing, "brief")
    .action(on_many(Action::new("list", "List memories", actions::list)).example("--scope project"))
    .action(
        on_many(Action::new("search", "Search memories", actions::search))
            .description("Those whose title or body holds every word")
            .example("--query deploy"),
    )
    .action(
        on_one(Action::new("read", "Read a memory", actions::read))
            .description("By memoryId or title")
            .example("--title Deploys")
            .read_only()
            .show(View::Text {
                path: "memory.body",
            })
            .quiet(&["memory.body"]),
    )
    .action(
        on_one(Action::new("save", "Save a memory", actions::save))
            .description("The same title replaces an entry")
            .example("--scope project --title Deploys --body 'Use make ship'")
            .quiet(&["memory.memoryId"]),
    )
    .action(
        on_one(Action::new("delete", "Delete a memory", actions::delete))
            .example("--scope project --memory 7c9e"),
    )
    .action(
        Action::new("import", "Take over OpenChamber's memories", import::import)
            .example("--scope global --records-file memories.json")
            .imports(Records::OpenchamberMemories)
            .operator_only()
            .scope(ScopeRule::Optional),
    )
    .action(
        Action::new("brief", "Tell an agent the titles", actions::brief)
            .internal()
            .read_only()
            .scope(ScopeRule::Optional),
    )
}

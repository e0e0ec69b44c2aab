//! The `connector` family: the tools and resources of outside MCP servers.

mod call;
mod content;
mod list;
mod resources;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Cell, Family, Feature, Offered, ScopeRule, View};

chamberlain_sdk::export!(family);

const CONNECTORS: &[Cell] = &[
    Cell::new("CONNECTOR", "name"),
    Cell::new("STATUS", "status"),
    Cell::new("TOOLS", "toolCount"),
    Cell::new("NEXT CURSOR", "nextCursor"),
    Cell::new("PROBLEM", "problem"),
];
const TOOLS: &[Cell] = &[
    Cell::new("CONNECTOR", "connector"),
    Cell::new("TOOL", "name"),
    Cell::new("AGENTS", "agents"),
    Cell::new("DESCRIPTION", "description"),
];
const RESOURCES: &[Cell] = &[
    Cell::new("URI", "uri"),
    Cell::new("NAME", "name"),
    Cell::new("TYPE", "mimeType"),
];
const NEXT_PAGE: &[Cell] = &[Cell::new("Next cursor", "nextCursor")];

/// The manifest and actions.
pub fn family() -> Family {
    let list = Action::new("list", "List connectors and their tools", list::list)
        .description("Outside tools. Name a connector to get their schemas")
        .example("--connector tracker")
        .argument("connector")
        .read_only()
        .show(View::Table {
            rows: "connectors",
            columns: CONNECTORS,
            empty: "No connectors here. The operator adds one with `chamberlain connector add`.",
        })
        .show(View::Table {
            rows: "connectors.tools",
            columns: TOOLS,
            empty: "",
        })
        .quiet(&["connectors.name"]);
    let call = Action::new("call", "Call a connector's tool", call::call)
        .description("Unless the tool is readOnly, the user is asked first")
        .example("--connector tracker --tool search --arguments '{\"query\": \"login\"}'")
        .attaches()
        .timeout_seconds(call::MAX_SECONDS)
        .show(View::Text {
            path: "content.text",
        })
        .show(View::Text {
            path: "content.uri",
        })
        .show(View::Text {
            path: "content.resource.text",
        })
        .quiet(&["content.text"]);
    let resources = Action::new("resources", "List a connector's resources", resources::list)
        .example("--connector tracker")
        .argument("connector")
        .unlisted()
        .read_only()
        .show(View::Table {
            rows: "resources",
            columns: RESOURCES,
            empty: "No resources.",
        })
        .show(View::Fields { fields: NEXT_PAGE })
        .quiet(&["resources.uri"]);
    let read = Action::new("read", "Read a connector's resource", resources::read)
        .example("--connector tracker --uri tracker://boards/main")
        .unlisted()
        .read_only()
        .attaches()
        .show(View::Text {
            path: "contents.text",
        })
        .quiet(&["contents.text"]);

    let family = Family::new(
        "connector",
        env!("CARGO_PKG_VERSION"),
        "Use the tools of outside MCP servers",
    )
    .requires(&[
        Feature::Asks,
        Feature::Attachments,
        Feature::Connectors,
        Feature::Structures,
        Feature::Users,
    ])
    .needs(&["connectors", "asks"])
    .offered(Offered::WithConnectors);
    [list, call, resources, read]
        .map(|action| action.scope(ScopeRule::Optional))
        .into_iter()
        .fold(family, Family::action)
}

//! The `models` family: the user's model preferences, what OpenCode offers, and whether those
//! models work. Every action is read-only.

mod check;
mod preferences;
mod search;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, View};

chamberlain_sdk::export!(family);

const PREFERENCES: &[Cell] = &[
    Cell::new("Default model", "defaultModel"),
    Cell::new("Default variant", "defaultVariant"),
    Cell::new("Default agent", "defaultAgent"),
];
const FAVORITES: &[Cell] = &[
    Cell::new("FAVORITE", "modelID"),
    Cell::new("PROVIDER", "providerID"),
];
const RECENT: &[Cell] = &[
    Cell::new("RECENT", "modelID"),
    Cell::new("PROVIDER", "providerID"),
];
const FOUND: &[Cell] = &[
    Cell::new("MODEL", "model"),
    Cell::new("NAME", "name"),
    Cell::new("VARIANTS", "variants"),
];
const CHECKED: &[Cell] = &[
    Cell::new("MODEL", "model"),
    Cell::new("STATUS", "status"),
    Cell::new("REASON", "reason"),
    Cell::new("USED BY", "usedBy"),
];

/// Many providers may each take their time to answer, or not to.
const CHECK_SECONDS: u32 = 600;

/// The manifest and actions.
pub fn family() -> Family {
    let no_favorites =
        "No favorite models in settings. `chamberlain models search` lists what OpenCode offers.";
    Family::new(
        "models",
        env!("CARGO_PKG_VERSION"),
        "Model preferences, and the models that OpenCode offers",
    )
    .requires(&[Feature::Users])
    .needs(&[
        "settings",
        "opencode.catalog",
        "opencode.probe",
        "actions=schedule.list",
    ])
    .default_action("list")
    .action(
        Action::new("list", "List model preferences", preferences::list)
            .description("The user's default, favorite and recent models")
            .example("")
            .read_only()
            .show(View::Fields {
                fields: PREFERENCES,
            })
            .show(View::Table {
                rows: "favoriteModels",
                columns: FAVORITES,
                empty: no_favorites,
            })
            .show(View::Table {
                rows: "recentModels",
                columns: RECENT,
                empty: "",
            })
            .quiet(&["defaultModel"]),
    )
    .action(
        Action::new("search", "Search models", search::search)
            .description("Find available models by query")
            .example("--query sonnet")
            .read_only()
            .scope(ScopeRule::Optional)
            .show(View::Table {
                rows: "models",
                columns: FOUND,
                empty: "No model matches.",
            })
            .quiet(&["models.model"]),
    )
    .action(
        Action::new(
            "check",
            "Check that the configured models work",
            check::check,
        )
        .example("--all")
        .operator_only()
        .standalone()
        .read_only()
        .scope(ScopeRule::Optional)
        .timeout_seconds(CHECK_SECONDS)
        .show(View::Table {
            rows: "models",
            columns: CHECKED,
            empty: "Nothing refers to a model.",
        }),
    )
    .action(
        Action::new(
            "check-project",
            "Check one project's models",
            check::check_project,
        )
        .internal()
        .read_only()
        .scope(ScopeRule::Project)
        .timeout_seconds(CHECK_SECONDS),
    )
}

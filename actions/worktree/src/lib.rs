//! The `worktree` family: the git worktrees that sessions were given, and tidying them up.

mod list;
mod remove;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, View};

chamberlain_sdk::export!(family);

/// Measuring or deleting many checkouts with their dependencies takes minutes.
const TIMEOUT_SECONDS: u32 = 600;

const WORKTREES: &[Cell] = &[
    Cell::new("NAME", "name"),
    Cell::new("BRANCH", "branch"),
    Cell::new("SESSION", "sessionId"),
    Cell::new("DIRTY", "dirty"),
    Cell::new("UNMERGED", "unmergedCommits"),
    Cell::new("BYTES", "size"),
    Cell::time("LAST USED", "lastUsedAt"),
];
const REMOVED: &[Cell] = &[
    Cell::new("Removed", "removed"),
    Cell::new("Removed branches", "removedBranches"),
];
const KEPT: &[Cell] = &[Cell::new("KEPT", "name"), Cell::new("BECAUSE", "reason")];

/// The manifest and actions.
pub fn family() -> Family {
    let list = Action::new("list", "List worktrees, and the work in them", list::list)
        .example("")
        .read_only()
        .unlisted()
        .show(View::Table {
            rows: "worktrees",
            columns: WORKTREES,
            empty: "No worktrees.",
        })
        .quiet(&["worktrees.name"]);
    let remove = removing(Action::new(
        "remove",
        "Remove a worktree, and its branch if merged",
        remove::remove,
    ))
    .example("--name login-fix");
    let prune = removing(Action::new(
        "prune",
        "Remove old worktrees and merged branches",
        remove::prune,
    ))
    .example("--older-than 14d");

    let family = Family::new(
        "worktree",
        env!("CARGO_PKG_VERSION"),
        "List and remove the git worktrees of sessions",
    )
    .requires(&[Feature::Person, Feature::Review])
    .needs(&["opencode.read", "worktrees", "worktrees.remove"])
    .default_action("list");
    [list, remove, prune]
        .into_iter()
        .fold(family, |family, action| {
            family.action(
                action
                    .scope(ScopeRule::Directory)
                    .timeout_seconds(TIMEOUT_SECONDS),
            )
        })
}

fn removing(action: Action) -> Action {
    action
        .for_people()
        .show(View::Fields { fields: REMOVED })
        .show(View::Table {
            rows: "kept",
            columns: KEPT,
            empty: "",
        })
        .quiet(&["removed"])
}

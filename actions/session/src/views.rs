//! How the CLI shows the results.

use chamberlain_sdk::{Cell, View};

pub(crate) const SESSIONS: &[Cell] = &[
    Cell::new("ID", "id"),
    Cell::new("STATUS", "status.type"),
    Cell::new("LAST TURN", "lastTurn.outcome"),
    Cell::time("UPDATED", "time.updated"),
    Cell::new("MODEL", "model"),
    Cell::new("COST", "cost"),
    Cell::new("TITLE", "title"),
    Cell::new("DIRECTORY", "directory"),
    Cell::new("REASON", "lastTurn.reason"),
];
pub(crate) const SUMMARY: &[Cell] = &[
    Cell::new("Session", "sessionId"),
    Cell::new("Directory", "directory"),
    Cell::new("Branch", "worktree.branch"),
    Cell::new("Status", "sessionStatus.type"),
    Cell::new("Last turn", "lastTurn.outcome"),
    Cell::new("Cause", "lastTurn.reason"),
    Cell::new("Retrying after", "sessionStatus.message"),
    Cell::new("Goal", "goal.status"),
    Cell::new("Reason", "goal.statusReason"),
    Cell::new("Prompt not seen", "promptError"),
];
pub(crate) const REQUESTS: &[Cell] = &[
    Cell::new("REQUEST", "id"),
    Cell::new("KIND", "kind"),
    Cell::new("ASKS", "summary"),
    Cell::new("OPTIONS", "options"),
];
pub(crate) const MESSAGE_HEADING: &[Cell] = &[
    Cell::new("", "role"),
    Cell::time("", "createdAt"),
    Cell::new("", "id"),
];

pub(crate) const NEXT_PAGE: &[Cell] = &[Cell::new("For more, add --cursor", "nextCursor")];

pub(crate) const CHANGED: &[Cell] = &[
    Cell::new("Session", "sessionId"),
    Cell::new("Title", "title"),
    Cell::new("Archived", "archived"),
    Cell::new("Deleted", "deleted"),
];

pub(crate) const TOOLS: &[Cell] = &[
    Cell::new("TOOL", "name"),
    Cell::new("OUTCOME", "outcome"),
    Cell::new("INPUT", "input"),
];

pub(crate) const FILES: &[Cell] = &[
    Cell::new("FILE", "path"),
    Cell::new("STATUS", "status"),
    Cell::new("ADDED", "additions"),
    Cell::new("DELETED", "deletions"),
];

pub(crate) const TOTAL: &[Cell] = &[
    Cell::new("Cost", "cost"),
    Cell::new("Input tokens", "tokens.input"),
    Cell::new("Output tokens", "tokens.output"),
    Cell::new("Reasoning tokens", "tokens.reasoning"),
    Cell::new("Read from cache", "tokens.cacheRead"),
    Cell::new("Written to cache", "tokens.cacheWrite"),
];

pub(crate) const BY_MODEL: &[Cell] = &share("MODEL");
pub(crate) const BY_TASK: &[Cell] = &share("TASK");
pub(crate) const BY_DAY: &[Cell] = &share("DAY");

const fn share(label: &'static str) -> [Cell; 4] {
    [
        Cell::new(label, "name"),
        Cell::new("COST", "cost"),
        Cell::new("INPUT", "tokens.input"),
        Cell::new("OUTPUT", "tokens.output"),
    ]
}

/// One that says nothing when it is empty.
pub(crate) fn table(rows: &'static str, columns: &'static [Cell]) -> View {
    View::Table {
        rows,
        columns,
        empty: "",
    }
}

//! The `session` family: starting, following and steering OpenCode sessions, and Goal Mode.

mod create;
mod created;
mod dispatch;
mod expiry;
mod follow_up;
mod goal;
mod idempotency;
mod progress;
mod prompt;
mod read;
mod selection;
mod steer;
#[cfg(test)]
mod tests;
mod wait;
mod wire;
mod worktree;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};
use serde_json::json;

chamberlain_sdk::export!(family);

/// The longest wait, and time for the work around it.
const WAITING_TIMEOUT_SECONDS: u32 = wait::MAX_SECONDS + 600;

const GUIDANCE: &str = "Sessions and scheduled tasks are for the user to follow: create them \
    when the user asks, never to delegate your own work.";

const SESSIONS: &[Cell] = &[
    Cell::new("ID", "id"),
    Cell::new("STATUS", "status.type"),
    Cell::new("LAST TURN", "lastTurn.outcome"),
    Cell::time("UPDATED", "time.updated"),
    Cell::new("TITLE", "title"),
    Cell::new("DIRECTORY", "directory"),
    Cell::new("REASON", "lastTurn.reason"),
];
const SUMMARY: &[Cell] = &[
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
const REQUESTS: &[Cell] = &[
    Cell::new("REQUEST", "id"),
    Cell::new("KIND", "kind"),
    Cell::new("ASKS", "summary"),
    Cell::new("OPTIONS", "options"),
];
const MESSAGE_HEADING: &[Cell] = &[
    Cell::new("", "role"),
    Cell::time("", "createdAt"),
    Cell::new("", "id"),
];

/// The manifest and actions.
pub fn family() -> Family {
    let list = Action::new("list", "List sessions", read::list)
        .read_only()
        .scope(ScopeRule::Optional)
        .show(View::Table {
            rows: "sessions",
            columns: SESSIONS,
            empty: "No sessions.",
        })
        .quiet(&["sessions.id"]);

    let create = Action::new("create", "Create a session", create::create);
    let create = with_prompt(create).description("New session; prompt optional");

    let send = with_prompt(Action::new("send", "Send a prompt", follow_up::send));

    let fork = Action::new("fork", "Fork a session", follow_up::fork);
    let fork = with_prompt(fork).description("Copy a session; prompt optional");

    let status = Action::new("status", "Show a session's status", read::status);
    let status = with_summary(status)
        .description("idle, busy, retry or waiting")
        .read_only()
        .show(View::Table {
            rows: "sessionStatus.requests",
            columns: REQUESTS,
            empty: "",
        })
        .show(View::Text {
            path: "sessionStatus.requests.command",
        })
        .show(View::Text {
            path: "sessionStatus.requests.diff",
        })
        .quiet(&["sessionStatus.type"]);

    let messages = Action::new("messages", "Read messages", read::messages)
        .description("The newest text messages")
        .read_only()
        .scope(ScopeRule::Directory)
        .timeout_seconds(WAITING_TIMEOUT_SECONDS)
        .show(View::Sections {
            rows: "messages",
            heading: MESSAGE_HEADING,
            text: "text",
        })
        .quiet(&["messages.text"]);

    let recall = Action::new("recall", "Find the session of a key", create::recall);
    let recall = with_summary(recall).read_only().quiet(&["sessionId"]);

    let abort = with_summary(Action::new("abort", "Stop the running turn", steer::abort));

    let reply = Action::new(
        "reply",
        "Answer a permission request or question",
        steer::reply,
    );
    let reply = with_summary(reply).operator_only();

    let goal = Action::new("goal", "Pause or resume a goal", steer::switch_goal);
    let goal = with_summary(goal)
        .operator_only()
        .preset("pause", "Pause a goal", json!({"paused": true}))
        .preset("resume", "Resume a goal", json!({"paused": false}));

    let pursue = Action::new(
        "pursue",
        "Judge a turn and go on with the goal",
        goal::pursue::pursue,
    )
    .internal()
    .scope(ScopeRule::Directory)
    .timeout_seconds(600);

    let forget_key = Action::new("forget-key", "Delete an expired key", expiry::forget).internal();

    let stop_work = Action::new(
        "stop-work",
        "Pause the goal of an ended token",
        goal::on_authority_ended,
    )
    .internal()
    .scope(ScopeRule::Optional);

    Family::new(
        "session",
        env!("CARGO_PKG_VERSION"),
        "Start, follow and steer OpenCode sessions",
    )
    .requires(&[Feature::Authority])
    .needs(&[
        "settings",
        "opencode.catalog",
        "opencode.read",
        "opencode.write",
        "opencode.approve",
    ])
    .needs(&["opencode.generate", "worktrees", "storage", "wakeups"])
    .guidance(GUIDANCE)
    .trigger(Trigger::AuthorityEnded, "stop-work")
    .action(list)
    .action(create)
    .action(send)
    .action(fork)
    .action(status)
    .action(messages)
    .action(recall)
    .action(abort)
    .action(reply)
    .action(goal)
    .action(pursue)
    .action(forget_key)
    .action(stop_work)
}

/// An action on one session, whose summary the CLI prints.
fn with_summary(action: Action) -> Action {
    action
        .scope(ScopeRule::Directory)
        .show(View::Fields { fields: SUMMARY })
}

/// An action that may send a prompt and wait for its answer.
fn with_prompt(action: Action) -> Action {
    with_summary(action)
        .timeout_seconds(WAITING_TIMEOUT_SECONDS)
        .show(View::Text {
            path: "lastAssistantMessage.text",
        })
        .quiet(&["sessionId", "lastAssistantMessage.text"])
}

//! The `session` family: starting, following and steering OpenCode sessions, and Goal Mode.

mod announce;
mod awaited;
mod client_actions;
mod create;
mod created;
mod diff;
mod dispatch;
mod expiry;
mod export;
mod follow_up;
mod goal;
mod idempotency;
mod list;
mod progress;
mod prompt;
mod read;
mod relay;
mod return_result;
mod selection;
mod steer;
#[cfg(test)]
mod tests;
mod tidy;
mod usage;
mod views;
mod wait;
mod wire;
mod worktree;

use chamberlain_sdk::{Action, Family, Feature, ScopeRule, Trigger, View};
use serde_json::json;

use self::views::table;

chamberlain_sdk::export!(family);

/// The longest wait, and time for the work around it.
const WAITING_TIMEOUT_SECONDS: u32 = wait::MAX_SECONDS + 600;

const GUIDANCE: &str = "Sessions and scheduled tasks are for the user to follow: create them \
    when the user asks, never to delegate your own work.";

const ONE_SESSION: &str = "--session ses_4f1c9a7e";

/// The manifest and actions.
pub fn family() -> Family {
    let family = Family::new(
        "session",
        env!("CARGO_PKG_VERSION"),
        "Start, follow and steer OpenCode sessions",
    )
    .requires(&[
        Feature::Asks,
        Feature::Authority,
        Feature::Claims,
        Feature::Events,
        Feature::Person,
        Feature::Review,
        Feature::Structures,
        Feature::Users,
    ])
    .needs(&[
        "settings",
        "opencode.catalog",
        "opencode.read",
        "opencode.write",
        "opencode.approve",
        "opencode.delete",
    ])
    .needs(&["opencode.generate", "worktrees", "storage", "wakeups"])
    .needs(&[
        "topics.publish=goal.*",
        "users.triggers",
        "actions=client.offer",
    ])
    .topics(&[
        announce::BLOCKED,
        announce::FAILED,
        announce::STOPPED,
        goal::settled::TOPIC,
    ])
    // A stream of a day's deltas.
    .limit("cpu-seconds", 120)
    .guidance(GUIDANCE)
    .trigger_if_heard(Trigger::SessionStopped, "announce-end")
    .trigger_if_heard(Trigger::SessionBlocked, "announce-block")
    .trigger(Trigger::AuthorityEnded, "stop-work");
    let groups = [
        starting(),
        reading(),
        steering(),
        reviewing(),
        tidying(),
        internal(),
    ];
    groups.into_iter().flatten().fold(family, Family::action)
}

fn starting() -> Vec<Action> {
    let list = Action::new("list", "List sessions", list::list)
        .example("--query login --since 7d")
        .read_only()
        .scope(ScopeRule::Optional)
        .show(View::Table {
            rows: "sessions",
            columns: views::SESSIONS,
            empty: "No sessions.",
        })
        .show(View::Fields {
            fields: views::NEXT_PAGE,
        })
        .quiet(&["sessions.id"]);
    let create = with_prompt(Action::new("create", "Create a session", create::create))
        .description("New session; prompt optional")
        .example("--prompt 'Fix the failing test' --follow");
    let send = with_prompt(Action::new("send", "Send a prompt", follow_up::send))
        .example("--session ses_4f1c9a7e --prompt 'Now the docs' --follow");
    let fork = with_prompt(Action::new("fork", "Fork a session", follow_up::fork))
        .description("Copy a session; prompt optional")
        .example("--session ses_4f1c9a7e --prompt 'Try another way'");
    vec![list, create, send, fork]
}

fn reading() -> Vec<Action> {
    let status = with_summary(Action::new(
        "status",
        "Show a session's status",
        read::status,
    ))
    .description("idle, busy, retry or waiting")
    .read_only()
    .show(table("sessionStatus.requests", views::REQUESTS))
    .show(View::Text {
        path: "sessionStatus.requests.command",
    })
    .show(View::Text {
        path: "sessionStatus.requests.diff",
    })
    .quiet(&["sessionStatus.type"]);
    let messages = on_session(Action::new("messages", "Read messages", read::messages))
        .description("The newest text messages")
        .read_only()
        .timeout_seconds(WAITING_TIMEOUT_SECONDS)
        .show(View::Sections {
            rows: "messages",
            heading: views::MESSAGE_HEADING,
            text: "text",
        })
        .show(table("messages.tools", views::TOOLS))
        .quiet(&["messages.text"]);
    let recall = with_summary(Action::new(
        "recall",
        "Find the session of a key",
        create::recall,
    ))
    .example("--idempotency-key build-417")
    .read_only()
    .quiet(&["sessionId"]);
    let follow = with_summary(Action::new(
        "follow",
        "Watch the newest turn as it happens",
        read::follow,
    ))
    .description("Streams the newest turn from its start, and returns when it has ended")
    .unlisted()
    .always_followed()
    .read_only()
    .timeout_seconds(WAITING_TIMEOUT_SECONDS);
    vec![status, messages, recall, follow]
}

fn steering() -> Vec<Action> {
    let abort = with_summary(Action::new("abort", "Stop the running turn", steer::abort));
    let reply = with_summary(Action::new(
        "reply",
        "Answer a permission request or question",
        steer::reply,
    ))
    .example("--session ses_4f1c9a7e --decision once")
    .for_people();
    let goal = with_summary(Action::new(
        "goal",
        "Pause or resume a goal",
        steer::switch_goal,
    ))
    .example("--session ses_4f1c9a7e --paused")
    .for_people()
    .preset("pause", "Pause a goal", json!({"paused": true}))
    .preset("resume", "Resume a goal", json!({"paused": false}));
    vec![abort, reply, goal]
}

fn reviewing() -> Vec<Action> {
    let diff = on_session(Action::new(
        "diff",
        "Show what a session changed",
        diff::diff,
    ))
    .show(View::Table {
        rows: "files",
        columns: views::FILES,
        empty: "No changes.",
    })
    .show(View::Text {
        path: "files.patch",
    })
    .quiet(&["files.patch"]);
    let usage = on_session(Action::new(
        "usage",
        "Show a session's or a project's tokens and cost",
        usage::usage,
    ))
    .example("--since 7d")
    .show(View::Fields {
        fields: views::TOTAL,
    })
    .show(table("byModel", views::BY_MODEL))
    .show(table("byTask", views::BY_TASK))
    .show(table("byDay", views::BY_DAY))
    .quiet(&["cost"]);
    let export = on_session(Action::new(
        "export",
        "Print a session as Markdown",
        export::export,
    ))
    .show(View::Text { path: "markdown" })
    .quiet(&["markdown"]);
    [diff, usage, export]
        .map(|action| action.read_only().unlisted())
        .into()
}

fn tidying() -> Vec<Action> {
    let rename = on_session(Action::new(
        "rename",
        "Change a session's title",
        tidy::rename,
    ))
    .example("--session ses_4f1c9a7e --title 'Login bug'");
    let archive = on_session(Action::new(
        "archive",
        "Take a session out of lists, or bring it back",
        tidy::archive,
    ));
    let delete = Action::new("delete", "Delete a session for good", tidy::delete)
        .example(ONE_SESSION)
        .for_people()
        .scope(ScopeRule::Optional);
    [rename, archive, delete]
        .map(|action| {
            action.unlisted().show(View::Fields {
                fields: views::CHANGED,
            })
        })
        .into()
}

fn internal() -> Vec<Action> {
    let actions = [
        Action::new(
            "pursue",
            "Judge a turn and go on with the goal",
            goal::pursue::pursue,
        )
        .scope(ScopeRule::Directory)
        .timeout_seconds(600),
        Action::new(
            "return-result",
            "Give an agent the result that it asked for",
            return_result::settle,
        )
        .timeout_seconds(WAITING_TIMEOUT_SECONDS),
        Action::new(
            "announce-end",
            "Publish that a turn has ended",
            announce::end,
        )
        .scope(ScopeRule::Directory),
        Action::new(
            "announce-block",
            "Publish that a turn waits",
            announce::block,
        )
        .scope(ScopeRule::Directory),
        Action::new("forget-key", "Delete an expired key", expiry::forget),
        Action::new(
            "forget-session",
            "Delete what is kept of a deleted session",
            tidy::forget,
        ),
        Action::new(
            "stop-work",
            "Pause the goal of an ended token",
            goal::on_authority_ended,
        )
        .scope(ScopeRule::Optional),
    ];
    actions.map(Action::internal).into()
}

fn on_session(action: Action) -> Action {
    action.scope(ScopeRule::Directory).example(ONE_SESSION)
}

/// An action on one session, whose summary the CLI prints.
fn with_summary(action: Action) -> Action {
    on_session(action).show(View::Fields {
        fields: views::SUMMARY,
    })
}

/// An action that may send a prompt and wait for its answer.
fn with_prompt(action: Action) -> Action {
    with_summary(action)
        .followable(&["wait"])
        .timeout_seconds(WAITING_TIMEOUT_SECONDS)
        .show(View::Text {
            path: "lastAssistantMessage.text",
        })
        .quiet(&["sessionId", "lastAssistantMessage.text"])
}

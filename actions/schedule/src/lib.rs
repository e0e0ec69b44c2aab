//! The `schedule` family: prompts that run by the clock, and a true record of each run.
//!
//! Imports go one way. A module uses only those after it in this list: `run_now`, `history`,
//! `manage`, `naming`, `read`, `loops`, `import`, `input`, `loop_file`, `slots`, `run`, `queue`,
//! `store`, `active`, `announce`, `author`, `share`, `task`, `calendar`.

mod active;
mod announce;
mod author;
mod calendar;
#[cfg(test)]
mod fuzz;
mod history;
mod import;
mod input;
mod loop_file;
mod loops;
mod manage;
#[cfg(test)]
#[path = "../../../tests/harness/mutations.rs"]
mod mutations;
mod naming;
mod queue;
mod read;
mod run;
mod run_now;
mod share;
mod slots;
mod store;
mod task;
#[cfg(test)]
mod tests;
mod views;

use chamberlain_sdk::import::Records;
use chamberlain_sdk::{Action, Family, Feature, ScopeRule, Trigger, View};
use serde_json::json;

chamberlain_sdk::export!(family);

/// A worktree and a cold directory can each take minutes.
const DISPATCH_SECONDS: u32 = 600;

fn in_project(action: Action) -> Action {
    action.scope(ScopeRule::Project)
}

fn on_task(action: Action) -> Action {
    in_project(action)
        .example("--task nightly")
        .show(View::Fields {
            fields: views::TASK,
        })
        .quiet(&["task.id"])
}

fn on_session(action: Action) -> Action {
    action.internal().scope(ScopeRule::Directory)
}

/// The manifest and actions.
pub fn family() -> Family {
    let family = Family::new(
        "schedule",
        env!("CARGO_PKG_VERSION"),
        "Run prompts by the clock",
    )
    .requires(&[
        Feature::Asks,
        Feature::Authority,
        Feature::Review,
        Feature::Users,
    ])
    .needs(&[
        "settings",
        "storage",
        "wakeups",
        "opencode.catalog",
        "opencode.read",
        "opencode.approve",
        "worktrees",
        "worktrees.remove",
        "users.triggers",
    ])
    .needs(&[
        "actions=session.create",
        "actions=session.send",
        "actions=session.recall",
        "actions=session.status",
        "actions=session.abort",
        "files.read=.agents/loops/*.md",
        "topics.publish=run.*",
    ])
    .topics(&[announce::FAILED, announce::SUCCEEDED])
    // A list of 10,000 tasks.
    .limit("data-mib", 64)
    .limit("memory-mib", 256)
    // A day's wait for a run.
    .limit("cpu-seconds", 60)
    .trigger(Trigger::Every { seconds: 15 }, "sync-loops")
    .trigger(Trigger::Every { seconds: 15 }, "wake-queued")
    .trigger(Trigger::AgentPrompted, "notice-prompt")
    .trigger(Trigger::AuthorityEnded, "stop-work");
    let groups = [reading(), editing(), running(), upkeep(), internal()];
    groups.into_iter().flatten().fold(family, Family::action)
}

fn reading() -> Vec<Action> {
    let status = Action::new("status", "Count enabled and running tasks", read::status)
        .example("")
        .operator_only()
        .read_only()
        .show(View::Fields {
            fields: views::STATUS,
        });
    let list = in_project(Action::new("list", "List scheduled tasks", read::list))
        .example("")
        .read_only()
        .show(View::Table {
            rows: "tasks",
            columns: views::TASKS,
            empty: "No tasks.",
        })
        .show(View::Table {
            rows: "problems",
            columns: views::PROBLEMS,
            empty: "",
        })
        .show(View::Fields {
            fields: views::NEXT_PAGE,
        })
        .quiet(&["tasks.id"]);
    let preview = Action::new(
        "preview",
        "Show when a timing would run next",
        read::preview,
    )
    .example("--cron '0 9 * * mon-fri'")
    .unlisted()
    .read_only()
    .show(View::Text {
        path: "slots.local",
    })
    .quiet(&["slots.at"]);
    vec![status, list, preview]
}

fn editing() -> Vec<Action> {
    let create = on_task(Action::new("create", "Schedule a task", manage::create))
        .description("Needs one of daily, weekly, once, cron")
        .example("--name nightly --daily 3:00 --prompt 'Fix flaky tests'");
    let update = on_task(Action::new("update", "Change a task", manage::update))
        .description("Takes create's inputs; the rest stays")
        .example("--task nightly --weekly mon-fri --time 6:30");
    let toggle = on_task(Action::new(
        "toggle",
        "Enable or disable a task",
        manage::toggle,
    ))
    .example("--task nightly --disabled")
    .preset("enable", "Enable a task", json!({"disabled": false}))
    .preset("disable", "Disable a task", json!({"disabled": true}));
    vec![create, update, toggle]
}

fn running() -> Vec<Action> {
    let run = on_task(Action::new("run", "Run a task now", run_now::run_now))
        .example("--task nightly --wait")
        .timeout_seconds(DISPATCH_SECONDS + run_now::MAX_WAIT_SECONDS)
        .show(View::Text { path: "run.answer" })
        .quiet(&["sessionId", "run.answer"]);
    let runs = Action::new(
        "runs",
        "List a task's runs, or the last day's of all",
        history::runs,
    )
    .description("A task's newest runs; without one, the last day's of all")
    .example("--since 12h")
    .scope(ScopeRule::Optional)
    .read_only()
    .show(View::Table {
        rows: "runs",
        columns: views::RUNS,
        empty: "No runs yet.",
    })
    .quiet(&["runs.status"]);
    vec![run, runs]
}

fn upkeep() -> Vec<Action> {
    let delete = in_project(Action::new("delete", "Delete a task", manage::delete))
        .example("--task nightly")
        .show(View::Fields {
            fields: views::DELETED,
        });
    let adopt = on_task(Action::new(
        "adopt",
        "Have a task run as the operator",
        manage::adopt,
    ))
    .operator_only();
    let approve = on_task(Action::new(
        "approve",
        "Let a new or changed loop file run",
        loops::approval::approve,
    ))
    .example("--file nightly.md")
    .operator_only()
    .show(View::Text {
        path: "task.execution.prompt",
    });
    let stop_work = in_project(Action::new(
        "stop-work",
        "Stop the work of an ended token",
        run::ended::stop,
    ))
    .internal();
    let import = Action::new("import", "Take over OpenChamber's tasks", import::import)
        .example("--records-file tasks.json --dry-run")
        .imports(Records::OpenchamberTasks)
        .operator_only()
        .scope(ScopeRule::Directory);
    vec![delete, adopt, approve, stop_work, import]
}

fn internal() -> Vec<Action> {
    let due = in_project(Action::new("due", "Claim a slot", slots::due)).internal();
    let follow = in_project(Action::new("follow", "Move a run on", run::follow))
        .internal()
        .timeout_seconds(DISPATCH_SECONDS);
    let sync_loops = in_project(Action::new(
        "sync-loops",
        "Read the loop files",
        loops::sync_on_timer,
    ))
    .internal();
    let wake_queued = Action::new(
        "wake-queued",
        "Start slots that wait for room",
        queue::wake_on_timer,
    )
    .internal();
    let notice_prompt = on_session(Action::new(
        "notice-prompt",
        "Notice a session that a run prompted",
        run::spawned::notice_prompt,
    ));
    let attend = on_session(Action::new(
        "attend",
        "Refuse such a session's requests",
        run::spawned::attend,
    ));
    let abort = on_session(Action::new(
        "abort",
        "Stop a run that is past its limit",
        run::watch::abort,
    ));
    vec![
        due,
        follow,
        sync_loops,
        wake_queued,
        notice_prompt,
        attend,
        abort,
    ]
}

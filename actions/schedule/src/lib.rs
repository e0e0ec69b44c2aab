//! The `schedule` family: prompts that run by the clock, and a true record of each run.
//!
//! Imports go one way. A module uses only those after it in this list: `manage`, `read`, `loops`,
//! `import`, `input`, `loop_file`, `slots`, `run`, `queue`, `store`, `author`, `share`, `task`,
//! `calendar`.

mod author;
mod calendar;
mod import;
mod input;
mod loop_file;
mod loops;
mod manage;
mod queue;
mod read;
mod run;
mod share;
mod slots;
mod store;
mod task;
#[cfg(test)]
mod tests;

use chamberlain_sdk::import::Records;
use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};
use serde_json::json;

chamberlain_sdk::export!(family);

/// A worktree and a cold directory can each take minutes.
const DISPATCH_SECONDS: u32 = 600;

const TASKS: &[Cell] = &[
    Cell::new("ID", "id"),
    Cell::new("NAME", "name"),
    Cell::new("ENABLED", "enabled"),
    Cell::time_in("NEXT RUN", "state.nextRunAt", "schedule.timezone"),
    Cell::new("ZONE", "schedule.timezone"),
    Cell::new("LAST", "state.lastStatus"),
    Cell::new("DISABLED BECAUSE", "state.disabledReason"),
];
const PROBLEMS: &[Cell] = &[
    Cell::new("TASK", "taskId"),
    Cell::new("FILE", "file"),
    Cell::new("PROBLEM", "error"),
];
const TASK: &[Cell] = &[
    Cell::new("Task", "task.id"),
    Cell::new("Name", "task.name"),
    Cell::new("Enabled", "task.enabled"),
    Cell::new("Zone", "task.schedule.timezone"),
    Cell::time_in("Next runs", "nextRuns", "task.schedule.timezone"),
    Cell::new("Session", "sessionId"),
    Cell::new("Note", "warning"),
];
const RUNS: &[Cell] = &[
    Cell::new("STATUS", "status"),
    Cell::time("SCHEDULED", "scheduledFor"),
    Cell::time("STARTED", "startedAt"),
    Cell::time("FINISHED", "finishedAt"),
    Cell::new("SESSION", "sessionId"),
    Cell::new("REASON", "reason"),
];
const STATUS: &[Cell] = &[
    Cell::new("Enabled tasks", "enabledScheduledTasksCount"),
    Cell::new("Running tasks", "runningScheduledTasksCount"),
];

fn in_project(action: Action) -> Action {
    action.scope(ScopeRule::Project)
}

fn on_task(action: Action) -> Action {
    in_project(action)
        .show(View::Fields { fields: TASK })
        .quiet(&["task.id"])
}

fn on_session(action: Action) -> Action {
    action.internal().scope(ScopeRule::Directory)
}

/// The manifest and actions.
pub fn family() -> Family {
    Family::new(
        "schedule",
        env!("CARGO_PKG_VERSION"),
        "Run prompts by the clock",
    )
    .requires(&[Feature::Authority])
    .needs(&[
        "settings",
        "storage",
        "wakeups",
        "opencode.catalog",
        "opencode.read",
        "opencode.approve",
    ])
    .needs(&[
        "actions=session.create",
        "actions=session.recall",
        "actions=session.status",
        "actions=session.abort",
        "files.read=.agents/loops/*.md",
    ])
    // A list of 10,000 tasks.
    .limit("data-mib", 64)
    .limit("memory-mib", 256)
    .trigger(Trigger::Every { seconds: 15 }, "sync-loops")
    .trigger(Trigger::Every { seconds: 15 }, "wake-queued")
    .trigger(Trigger::AgentPrompted, "notice-prompt")
    .trigger(Trigger::AuthorityEnded, "stop-work")
    .action(
        Action::new("status", "Count enabled and running tasks", read::status)
            .operator_only()
            .read_only()
            .show(View::Fields { fields: STATUS }),
    )
    .action(
        in_project(Action::new("list", "List scheduled tasks", read::list))
            .read_only()
            .show(View::Table {
                rows: "tasks",
                columns: TASKS,
                empty: "No tasks.",
            })
            .show(View::Table {
                rows: "problems",
                columns: PROBLEMS,
                empty: "",
            })
            .quiet(&["tasks.id"]),
    )
    .action(
        on_task(Action::new("create", "Schedule a task", manage::create))
            .description("Needs one of daily, weekly, once, cron"),
    )
    .action(
        on_task(Action::new("update", "Change a task", manage::update))
            .description("Takes create's inputs; the rest stays"),
    )
    .action(
        on_task(Action::new(
            "toggle",
            "Enable or disable a task",
            manage::toggle,
        ))
        .preset("enable", "Enable a task", json!({"disabled": false}))
        .preset("disable", "Disable a task", json!({"disabled": true})),
    )
    .action(
        on_task(Action::new("run", "Run a task now", manage::run_now))
            .timeout_seconds(DISPATCH_SECONDS)
            .quiet(&["sessionId"]),
    )
    .action(
        in_project(Action::new("runs", "List a task's runs", read::runs))
            .description("The newest runs; 100 are kept")
            .read_only()
            .show(View::Table {
                rows: "runs",
                columns: RUNS,
                empty: "No runs yet.",
            })
            .quiet(&["runs.status"]),
    )
    .action(
        in_project(Action::new("delete", "Delete a task", manage::delete)).show(View::Fields {
            fields: &[const { Cell::new("Deleted", "taskId") }],
        }),
    )
    .action(
        on_task(Action::new(
            "adopt",
            "Have a task run as the operator",
            manage::adopt,
        ))
        .operator_only(),
    )
    .action(
        in_project(Action::new(
            "stop-work",
            "Stop the work of an ended token",
            run::ended::stop,
        ))
        .internal(),
    )
    .action(
        Action::new("import", "Take over OpenChamber's tasks", import::import)
            .imports(Records::OpenchamberTasks)
            .operator_only()
            .scope(ScopeRule::Directory),
    )
    .action(in_project(Action::new("due", "Claim a slot", slots::due)).internal())
    .action(
        in_project(Action::new("follow", "Move a run on", run::follow))
            .internal()
            .timeout_seconds(DISPATCH_SECONDS),
    )
    .action(
        in_project(Action::new(
            "sync-loops",
            "Read the loop files",
            loops::sync_on_timer,
        ))
        .internal(),
    )
    .action(
        Action::new(
            "wake-queued",
            "Start slots that wait for room",
            queue::wake_on_timer,
        )
        .internal(),
    )
    .action(on_session(Action::new(
        "notice-prompt",
        "Notice a session that a run prompted",
        run::spawned::notice_prompt,
    )))
    .action(on_session(Action::new(
        "attend",
        "Refuse such a session's requests",
        run::spawned::attend,
    )))
    .action(on_session(Action::new(
        "abort",
        "Stop a run that is past its limit",
        run::watch::abort,
    )))
}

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
const NEXT_PAGE: &[Cell] = &[Cell::new("For more, add --cursor", "nextCursor")];
const TASK: &[Cell] = &[
    Cell::new("Task", "task.id"),
    Cell::new("Name", "task.name"),
    Cell::new("Enabled", "task.enabled"),
    Cell::new("Zone", "task.schedule.timezone"),
    Cell::time_in("Next runs", "nextRuns", "task.schedule.timezone"),
    Cell::new("Session", "sessionId"),
    Cell::new("Cost", "run.cost"),
    Cell::new("Refused", "run.refused"),
    Cell::new("Note", "warning"),
];
const RUNS: &[Cell] = &[
    Cell::new("STATUS", "status"),
    Cell::new("PROJECT", "project"),
    Cell::new("TASK", "taskName"),
    Cell::time("SCHEDULED", "scheduledFor"),
    Cell::time("STARTED", "startedAt"),
    Cell::new("TOOK (MS)", "durationMs"),
    Cell::new("COST", "cost"),
    Cell::new("SESSION", "sessionId"),
    Cell::new("REASON", "reason"),
    Cell::new("REFUSED", "refused"),
    Cell::new("WORKTREE KEPT", "worktreeKept"),
    Cell::new("ANSWER", "answer"),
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
        .example("--task nightly")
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
    .trigger(Trigger::AuthorityEnded, "stop-work")
    .action(
        Action::new("status", "Count enabled and running tasks", read::status)
            .example("")
            .operator_only()
            .read_only()
            .show(View::Fields { fields: STATUS }),
    )
    .action(
        in_project(Action::new("list", "List scheduled tasks", read::list))
            .example("")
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
            .show(View::Fields { fields: NEXT_PAGE })
            .quiet(&["tasks.id"]),
    )
    .action(
        Action::new(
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
        .quiet(&["slots.at"]),
    )
    .action(
        on_task(Action::new("create", "Schedule a task", manage::create))
            .description("Needs one of daily, weekly, once, cron")
            .example("--name nightly --daily 3:00 --prompt 'Fix flaky tests'"),
    )
    .action(
        on_task(Action::new("update", "Change a task", manage::update))
            .description("Takes create's inputs; the rest stays")
            .example("--task nightly --weekly mon-fri --time 6:30"),
    )
    .action(
        on_task(Action::new(
            "toggle",
            "Enable or disable a task",
            manage::toggle,
        ))
        .example("--task nightly --disabled")
        .preset("enable", "Enable a task", json!({"disabled": false}))
        .preset("disable", "Disable a task", json!({"disabled": true})),
    )
    .action(
        on_task(Action::new("run", "Run a task now", run_now::run_now))
            .example("--task nightly --wait")
            .timeout_seconds(DISPATCH_SECONDS + run_now::MAX_WAIT_SECONDS)
            .show(View::Text { path: "run.answer" })
            .quiet(&["sessionId", "run.answer"]),
    )
    .action(
        Action::new(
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
            columns: RUNS,
            empty: "No runs yet.",
        })
        .quiet(&["runs.status"]),
    )
    .action(
        in_project(Action::new("delete", "Delete a task", manage::delete))
            .example("--task nightly")
            .show(View::Fields {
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
        on_task(Action::new(
            "approve",
            "Let a new or changed loop file run",
            loops::approval::approve,
        ))
        .example("--file nightly.md")
        .operator_only()
        .show(View::Text {
            path: "task.execution.prompt",
        }),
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
            .example("--records-file tasks.json --dry-run")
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

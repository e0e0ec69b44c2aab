//! How the CLI shows the results.

use chamberlain_sdk::Cell;

pub(crate) const TASKS: &[Cell] = &[
    Cell::new("ID", "id"),
    Cell::new("NAME", "name"),
    Cell::new("ENABLED", "enabled"),
    Cell::time_in("NEXT RUN", "state.nextRunAt", "schedule.timezone"),
    Cell::new("ZONE", "schedule.timezone"),
    Cell::new("LAST", "state.lastStatus"),
    Cell::new("DISABLED BECAUSE", "state.disabledReason"),
];
pub(crate) const PROBLEMS: &[Cell] = &[
    Cell::new("TASK", "taskId"),
    Cell::new("FILE", "file"),
    Cell::new("PROBLEM", "error"),
];
pub(crate) const NEXT_PAGE: &[Cell] = &[Cell::new("For more, add --cursor", "nextCursor")];
pub(crate) const TASK: &[Cell] = &[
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
pub(crate) const RUNS: &[Cell] = &[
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
pub(crate) const STATUS: &[Cell] = &[
    Cell::new("Enabled tasks", "enabledScheduledTasksCount"),
    Cell::new("Running tasks", "runningScheduledTasksCount"),
];
pub(crate) const DELETED: &[Cell] = &[Cell::new("Deleted", "taskId")];

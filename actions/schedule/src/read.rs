//! `schedule.status`, `list` and `runs`. They change nothing, so looking never costs a run.

use std::collections::HashSet;

use chamberlain_sdk::{NoInput, Result, call, settings, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::loops;
use crate::store::{MAX_RUNS, Target, TaskStore, active_runs, prefix};
use crate::task::{Problem, Run, Task};

const DEFAULT_LIMIT: usize = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Scheduler {
    has_enabled_scheduled_tasks: bool,
    has_running_scheduled_tasks: bool,
    enabled_scheduled_tasks_count: usize,
    running_scheduled_tasks_count: usize,
}

/// Over the projects that the caller may see.
pub(crate) fn status(_: NoInput) -> Result<Scheduler> {
    let projects: HashSet<String> = settings::projects()?
        .into_iter()
        .map(|project| project.id)
        .collect();
    let is_visible = |path: &&str| {
        path.split_once('/')
            .is_some_and(|(project, _)| projects.contains(project))
    };
    let enabled = storage::scan_all("enabled/")?
        .iter()
        .filter_map(|item| item.key.strip_prefix("enabled/"))
        .filter(is_visible)
        .count();
    let running = active_runs()?
        .keys()
        .map(String::as_str)
        .filter(is_visible)
        .count();
    Ok(Scheduler {
        has_enabled_scheduled_tasks: enabled > 0,
        has_running_scheduled_tasks: running > 0,
        enabled_scheduled_tasks_count: enabled,
        running_scheduled_tasks_count: running,
    })
}

/// The project's tasks, the oldest first, and those that cannot be read.
pub(crate) fn tasks() -> Result<(Vec<Task>, Vec<Problem>)> {
    let start = prefix("task", &call::project()?.id);
    let items = storage::scan_all(&start)?;
    let mut tasks: Vec<Task> = Vec::with_capacity(items.len());
    let mut problems = Vec::new();
    for item in items {
        match serde_json::from_slice(&item.value) {
            Ok(task) => tasks.push(task),
            Err(error) => {
                let error = format!(
                    "it is damaged and does not run: {error}. It is kept until it is deleted"
                );
                problems.push(Problem {
                    task_id: Some(item.key[start.len()..].to_owned()),
                    file: None,
                    error,
                });
            }
        }
    }
    tasks.sort_by_cached_key(|task| task.state.created_at);
    Ok((tasks, problems))
}

#[derive(Serialize)]
pub(crate) struct Listing {
    scheduler: Scheduler,
    tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
}

pub(crate) fn list(_: NoInput) -> Result<Listing> {
    let (mut tasks, mut problems) = tasks()?;
    problems.extend(loops::preview::apply(&mut tasks)?);
    Ok(Listing {
        scheduler: status(NoInput {})?,
        tasks,
        problems,
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct RunsInput {
    #[serde(flatten)]
    target: Target,
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Runs {
    runs: Vec<Run>,
}

pub(crate) fn runs(input: RunsInput) -> Result<Runs> {
    let store = TaskStore::of(&input.target.task_id)?;
    if storage::get(&store.key("task"))?.is_none() {
        // It may come from a loop file that was written a moment ago.
        let mut unstored = Vec::new();
        loops::preview::apply(&mut unstored)?;
        if !unstored.iter().any(|task| task.id == input.target.task_id) {
            return Err(store.missing());
        }
    }
    let mut runs: Vec<Run> = storage::load(&store.key("runs"))?.unwrap_or_default();
    // The run under way may be kept beside the newest `MAX_RUNS`.
    runs.truncate(input.limit.unwrap_or(DEFAULT_LIMIT).min(MAX_RUNS + 1));
    Ok(Runs { runs })
}

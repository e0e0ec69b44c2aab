//! `schedule.status`, `list` and `runs`. They change nothing, so looking never costs a run.

use std::collections::HashSet;

use chamberlain_sdk::{NoInput, Result, call, settings, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ledger::{MAX_RUNS, Place, Target, active_runs, prefix};
use crate::loops;
use crate::task::{Problem, Run, Task};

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
    let counts = |path: &&str| {
        path.split_once('/')
            .is_some_and(|(project, _)| projects.contains(project))
    };
    let enabled = storage::scan_all("enabled/")?
        .iter()
        .filter_map(|item| item.key.strip_prefix("enabled/"))
        .filter(counts)
        .count();
    let running = active_runs()?
        .keys()
        .map(String::as_str)
        .filter(counts)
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
    let (start, mut tasks, mut problems) = (
        prefix("task", &call::project()?.id),
        Vec::<Task>::new(),
        Vec::new(),
    );
    let items = storage::scan_all(&start)?;
    tasks.reserve_exact(items.len());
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
    let (tasks, mut problems) = tasks()?;
    problems.extend(loops::problems()?);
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
    /// Default 10. The newest 100 are kept
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<usize>,
}

#[derive(Serialize)]
pub(crate) struct Runs {
    runs: Vec<Run>,
}

pub(crate) fn runs(input: RunsInput) -> Result<Runs> {
    let place = Place::of(&input.target.task_id)?;
    storage::get(&place.key("task"))?.ok_or_else(|| place.missing())?;
    let mut runs: Vec<Run> = storage::load(&place.key("runs"))?.unwrap_or_default();
    runs.truncate(input.limit.unwrap_or(10).min(MAX_RUNS + 1));
    Ok(Runs { runs })
}

//! `schedule.runs`: one task's runs, or the morning's view of all.

use std::cmp::Reverse;

use chamberlain_sdk::{Project, Result, call, settings, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::naming;
use crate::store::{MAX_RUNS, prefix};
use crate::task::{Run, Status, Task};

const DEFAULT_LIMIT_OF_TASK: usize = 10;
const DEFAULT_LIMIT_OF_ALL: usize = 100;
const DEFAULT_SINCE: &str = "24h";

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    #[schemars(length(max = 200), extend("flags" = ["task"]))]
    #[schemars(extend("help" = "A task's id or name. Default: all projects' tasks"))]
    task_id: Option<String>,
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(extend("help" = "How many to show. Default: 10 of a task, or 100 of all"))]
    limit: Option<usize>,
    /// Only since then, such as 12h, 7d or a date. Default without a task: 24h
    #[schemars(extend("unlisted" = true))]
    since: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Row {
    #[serde(flatten)]
    source: Option<Source>,
    #[serde(flatten)]
    run: Run,
    #[serde(skip_serializing_if = "Option::is_none")]
    duration_ms: Option<u64>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Source {
    project: String,
    project_id: String,
    task_id: String,
    task_name: String,
    /// The one that the task names now.
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<String>,
}

impl From<Run> for Row {
    fn from(run: Run) -> Self {
        let duration_ms = run
            .finished_at
            .zip(run.started_at)
            .map(|(end, start)| end.saturating_sub(start));
        Self {
            source: None,
            run,
            duration_ms,
        }
    }
}

#[derive(Serialize)]
pub(crate) struct Runs {
    runs: Vec<Row>,
    /// How many there are, before the limit.
    total: usize,
}

pub(crate) fn runs(input: Input) -> Result<Runs> {
    let (mut runs, limit) = match &input.task_id {
        Some(task) => {
            let since = input.since.as_deref().map_or(Ok(0), call::parse_since)?;
            // The run under way may be kept beside the newest `MAX_RUNS`.
            let limit = input
                .limit
                .unwrap_or(DEFAULT_LIMIT_OF_TASK)
                .min(MAX_RUNS + 1);
            (rows_since(&naming::find(task)?.key("runs"), since)?, limit)
        }
        None => {
            let since = call::parse_since(input.since.as_deref().unwrap_or(DEFAULT_SINCE))?;
            (
                of_all_projects(since)?,
                input.limit.unwrap_or(DEFAULT_LIMIT_OF_ALL),
            )
        }
    };
    let total = runs.len();
    runs.truncate(limit);
    Ok(Runs { runs, total })
}

fn rows_since(key: &str, since: u64) -> Result<Vec<Row>> {
    let runs: Vec<Run> = storage::load(key)?.unwrap_or_default();
    let recent = runs
        .into_iter()
        .filter(|run| run.status == Status::Running || time_of(run) >= since);
    Ok(recent.map(Row::from).collect())
}

fn time_of(run: &Run) -> u64 {
    run.finished_at
        .or(run.started_at)
        .or(run.scheduled_for)
        .unwrap_or_default()
}

/// Failures first, then those with a refusal, and the newest first within each. A project that is
/// named is the only one.
fn of_all_projects(since: u64) -> Result<Vec<Row>> {
    let named = call::get_scope()
        .filter(|scope| scope.by_project_id)
        .and_then(|scope| scope.project);
    let mut rows = Vec::new();
    for project in named.map_or_else(settings::projects, |project| Ok(vec![project]))? {
        rows.extend(of_project(&project, since)?);
    }
    rows.sort_by_key(|Row { run, .. }| {
        Reverse((
            run.status.is_failure(),
            !run.refused.is_empty(),
            time_of(run),
        ))
    });
    Ok(rows)
}

fn of_project(project: &Project, since: u64) -> Result<Vec<Row>> {
    let mut rows = Vec::new();
    for item in storage::scan_all(&prefix("task", &project.id))? {
        // `schedule.list` names a task that is damaged.
        let Ok(task) = serde_json::from_slice::<Task>(&item.value) else {
            continue;
        };
        if task.state.updated_at < since && task.state.last_status != Status::Running {
            continue;
        }
        let model = task.execution.model_name();
        for row in rows_since(&(prefix("runs", &project.id) + &task.id), since)? {
            let source = Source {
                project: project.label.clone(),
                project_id: project.id.clone(),
                task_id: task.id.clone(),
                task_name: task.name.clone(),
                model: model.clone(),
            };
            rows.push(Row {
                source: Some(source),
                ..row
            });
        }
    }
    Ok(rows)
}

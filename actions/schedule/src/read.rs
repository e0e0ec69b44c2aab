//! `schedule.status`, `list` and `preview`. They change nothing, so looking never costs a run.

use std::collections::HashSet;

use chamberlain_sdk::{NoInput, Result, call, settings, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::active::active_runs;
use crate::input::When;
use crate::loops;
use crate::store::{decode_tasks, prefix, stored_tasks};
use crate::task::{Problem, Task};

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

const DEFAULT_PAGE: u32 = 100;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Paging {
    /// Give a page of this many, in the order of their ids. Default: all, the oldest first
    #[schemars(range(min = 1, max = 1000), extend("unlisted" = true))]
    limit: Option<u32>,
    /// Go on from the nextCursor of the page before
    #[schemars(length(max = 200), extend("unlisted" = true))]
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    /// A page lacks it, since counting takes every task.
    #[serde(skip_serializing_if = "Option::is_none")]
    scheduler: Option<Scheduler>,
    tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(crate) fn list(Paging { limit, cursor }: Paging) -> Result<Listing> {
    if limit.is_some() || cursor.is_some() {
        return page(limit.unwrap_or(DEFAULT_PAGE), cursor);
    }
    let (mut tasks, mut problems) = stored_tasks()?;
    problems.extend(loops::preview::apply(&mut tasks)?);
    Ok(Listing {
        scheduler: Some(status(NoInput {})?),
        tasks,
        problems,
        next_cursor: None,
    })
}

/// Loop files are in it as they were last stored.
fn page(limit: u32, cursor: Option<String>) -> Result<Listing> {
    let start = prefix("task", &call::project()?.id);
    let after = cursor.map(|id| format!("{start}{id}"));
    let items = storage::scan(&start, after.as_deref(), limit)?;
    let last = items.last().map(|item| item.key.as_str());
    let has_more = last.is_some() && !storage::scan(&start, last, 1)?.is_empty();
    let next_cursor = last
        .filter(|_| has_more)
        .map(|key| key[start.len()..].to_owned());
    let (tasks, problems) = decode_tasks(&start, items);
    Ok(Listing {
        scheduler: None,
        tasks,
        problems,
        next_cursor,
    })
}

/// Enough to see a weekly pattern.
const PREVIEWED_SLOTS: usize = 5;

#[derive(Serialize)]
pub(crate) struct Preview {
    timezone: String,
    slots: Vec<Slot>,
}

#[derive(Serialize)]
struct Slot {
    at: u64,
    /// As a clock in that zone shows it.
    local: String,
}

pub(crate) fn preview(when: When) -> Result<Preview> {
    let schedule = when.schedule(None)?;
    let first = schedule.first_after(call::now())?;
    let mut slots = Vec::new();
    for at in schedule.slots_after(first - 1)?.take(PREVIEWED_SLOTS) {
        let local = schedule.local(at)?;
        slots.push(Slot { at, local });
    }
    Ok(Preview {
        timezone: schedule.timezone,
        slots,
    })
}

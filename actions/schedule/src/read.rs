//! `schedule.status`, `list` and `preview`. They change nothing, so looking never costs a run.

use std::collections::HashSet;

use chamberlain_sdk::{NoInput, Result, call, settings, storage};

use serde::Serialize;

use crate::input::When;
use crate::loops;
use crate::store::{active_runs, stored_tasks};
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

#[derive(Serialize)]
pub(crate) struct Listing {
    scheduler: Scheduler,
    tasks: Vec<Task>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    problems: Vec<Problem>,
}

pub(crate) fn list(_: NoInput) -> Result<Listing> {
    let (mut tasks, mut problems) = stored_tasks()?;
    problems.extend(loops::preview::apply(&mut tasks)?);
    Ok(Listing {
        scheduler: status(NoInput {})?,
        tasks,
        problems,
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

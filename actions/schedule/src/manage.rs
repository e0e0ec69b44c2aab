//! `schedule.create`, `update`, `toggle`, `adopt` and `delete`. A task loses the right to
//! approve permission requests when anyone but the operator changes it.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::selection::Offer;
use chamberlain_sdk::{Failure, Result, call, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calendar::Schedule;
use crate::input::{How, When};
use crate::store::{Target, TaskStore, stored_tasks};
use crate::task::{Execution, MAX_NAME, MAX_PROMPT, Task};
use crate::{author, input, naming, slots};

const SHOWN_RUNS: usize = 3;

const APPROVAL_WITHDRAWN: &str =
    "The task no longer approves permission requests; only the operator can allow that again.";

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Saved {
    task: Task,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    created: bool,
    enabled: bool,
    next_runs: Vec<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    warning: Option<&'static str>,
}

impl Saved {
    fn of(task: Task) -> Result<Self> {
        let next_runs = match task.state.next_run_at {
            Some(next) => [next]
                .into_iter()
                .chain(task.schedule.slots_after(next)?)
                .take(SHOWN_RUNS)
                .collect(),
            None => Vec::new(),
        };
        Ok(Self {
            enabled: task.enabled,
            task,
            created: false,
            next_runs,
            warning: None,
        })
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Create {
    #[schemars(length(max = MAX_NAME))]
    #[schemars(extend("help" = "What lists call it. Commands take it in place of the id"))]
    name: String,
    /// Text, or /command with its arguments
    #[schemars(length(max = MAX_PROMPT), extend("fromFile" = true))]
    #[schemars(extend("help" = "What to ask: text, or /command with its arguments"))]
    prompt: String,
    /// provider/model
    #[schemars(extend("help" = "The model, as provider/model. Default: the default at each run"))]
    model: Option<String>,
    #[serde(flatten)]
    when: When,
    #[serde(flatten)]
    how: How,
    #[serde(default)]
    #[schemars(extend("help" = "Create it switched off"))]
    disabled: bool,
}

pub(crate) fn create(input: Create) -> Result<Saved> {
    let schedule = input.when.schedule(None)?;
    schedule.first_after(call::now())?;
    let mut execution = Execution {
        prompt: input.prompt,
        ..Execution::default()
    };
    if let Some(model) = &input.model {
        execution.set_model(model)?;
    }
    input.how.apply(&mut execution)?;
    Offer::look_up().check(&execution.selection())?;

    let mut task = Task::new(call::uuid(), input.name, schedule, execution);
    task.set_enabled(!input.disabled)?;
    let store = TaskStore::of(&task.id)?;
    storage::transact(|transaction| store.add(transaction, &task))?;
    Ok(Saved {
        created: true,
        ..Saved::of(task)?
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Update {
    #[serde(flatten)]
    target: Target,
    #[schemars(length(max = MAX_NAME))]
    #[schemars(extend("help" = "Its new name"))]
    name: Option<String>,
    /// Text, or /command with its arguments
    #[schemars(length(max = MAX_PROMPT), extend("fromFile" = true))]
    #[schemars(extend("help" = "What to ask: text, or /command with its arguments"))]
    prompt: Option<String>,
    /// provider/model. Another model drops the variant
    #[schemars(extend("help" = "The model, as provider/model. Another model drops the variant"))]
    model: Option<String>,
    #[serde(flatten)]
    when: When,
    #[serde(flatten)]
    how: How,
    #[schemars(extend("help" = "Switch it off; --no-disabled switches it on"))]
    disabled: Option<bool>,
    /// Back to its default: model, agent, variant, targetSessionId, baseBranch or maxCost
    #[serde(default)]
    #[schemars(extend("unlisted" = true))]
    unset: Vec<String>,
}

pub(crate) fn update(input: Update) -> Result<Saved> {
    edit(&input.target, |task| {
        if let Some(file) = &task.loop_file {
            return Err(Failure::invalid(format!(
                "this task comes from {file}; edit that file"
            )));
        }
        let before = task.execution.selection();
        for name in &input.unset {
            input::unset(&mut task.execution, name)?;
        }
        if let Some(name) = &input.name {
            task.name = name.clone();
        }
        if let Some(prompt) = &input.prompt {
            task.execution.prompt = prompt.clone();
        }
        if let Some(model) = &input.model
            && Some(model) != task.execution.model_name().as_ref()
        {
            task.execution.set_model(model)?;
            task.execution.variant = None;
        }
        input.how.apply(&mut task.execution)?;
        if task.execution.selection() != before {
            Offer::look_up().check(&task.execution.selection())?;
        }
        let schedule = input.when.schedule(Some(&task.schedule))?;
        if schedule != task.schedule {
            schedule.first_after(call::now())?;
        }
        let enabled = input.disabled.map_or(task.enabled, |disabled| !disabled);
        Ok((schedule, enabled))
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Toggle {
    #[serde(flatten)]
    target: Target,
    #[schemars(extend("help" = "Switch it off; --no-disabled switches it on"))]
    disabled: bool,
}

pub(crate) fn toggle(input: Toggle) -> Result<Saved> {
    edit(&input.target, |task| {
        Ok((task.schedule.clone(), !input.disabled))
    })
}

/// `change` edits the task, and returns the schedule that it is to have and whether it is to be
/// enabled.
fn edit(target: &Target, change: impl Fn(&mut Task) -> Result<(Schedule, bool)>) -> Result<Saved> {
    let store = naming::find_to_change(&target.task_id)?;
    store.change(|entry, transaction| {
        let before = entry.task.clone().ok_or_else(|| store.missing())?;
        let mut task = before.clone();
        let (schedule, enabled) = change(&mut task)?;
        if task.execution.prompt != before.execution.prompt {
            store.give_to_caller(entry, transaction)?;
        } else if task.execution.runs_otherwise_than(&before.execution)
            && call::get_caller() != Caller::Operator
        {
            store.share_with_caller(entry, transaction)?;
        }
        if enabled && !before.enabled {
            author::check(&entry.author)?;
        }
        let mut task = slots::reschedule(entry, task, schedule, enabled)?;
        // The operator trusted the task as it was.
        let is_withdrawn = task != before
            && task.execution.permission_auto_accept
            && call::get_caller() != Caller::Operator;
        task.execution.permission_auto_accept &= !is_withdrawn;
        entry.task = Some(task.clone());
        let warning = is_withdrawn.then_some(APPROVAL_WITHDRAWN);
        Ok(Saved {
            warning,
            ..Saved::of(task)?
        })
    })
}

/// A task that stopped with its author's token is enabled again.
pub(crate) fn adopt(target: Target) -> Result<Saved> {
    let store = naming::find_to_change(&target.task_id)?;
    store.change(|entry, transaction| {
        let mut task = entry.task.clone().ok_or_else(|| store.missing())?;
        store.give_to_caller(entry, transaction)?;
        if task.state.disabled_reason.is_some() {
            let has_slot = task.schedule.first_after(call::now()).is_ok();
            task.set_enabled(has_slot)?;
        }
        entry.task = Some(task.clone());
        Saved::of(task)
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Deleted {
    deleted: bool,
    task_id: String,
    tasks: Vec<Task>,
}

pub(crate) fn delete(target: Target) -> Result<Deleted> {
    let store = naming::find_to_change(&target.task_id)?;
    storage::get(&store.key("task"))?.ok_or_else(|| store.missing())?;
    if let Ok(Some(task)) = store.task()
        && let Some(file) = task.loop_file
    {
        return Err(Failure::invalid(format!(
            "this task comes from {file}; delete that file, or disable the task"
        )));
    }
    storage::transact(|transaction| {
        store.erase(transaction);
        Ok(())
    })?;
    let (tasks, _) = stored_tasks()?;
    Ok(Deleted {
        deleted: true,
        task_id: store.target.task_id,
        tasks,
    })
}

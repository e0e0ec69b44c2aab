//! `schedule.import`: takes over tasks as OpenChamber stored them. It overwrites nothing, so it
//! can run again.

use chamberlain_sdk::import::{self, Report};
use chamberlain_sdk::{Code, Failure, Result, call, storage};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::calendar::{Rule, Schedule};
use crate::store::TaskStore;
use crate::task::{Execution, MAX_NAME, MAX_PROMPT, Task, check_length};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    /// A JSON list of tasks
    #[schemars(extend("fromFile" = true))]
    records: String,
    /// Keep enabled tasks enabled
    #[serde(default)]
    enable: bool,
    /// Only report
    #[serde(default)]
    #[schemars(extend("help" = "Only report what would be taken"))]
    dry_run: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Theirs {
    id: String,
    name: String,
    enabled: Option<bool>,
    schedule: TheirSchedule,
    execution: Execution,
    loop_file: Option<String>,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct TheirSchedule {
    kind: String,
    timezone: Option<String>,
    times: Vec<String>,
    time: String,
    weekdays: Vec<u8>,
    date: String,
    cron: String,
}

/// Models are not checked, so that it works before OpenCode is set up. `models.check` covers them.
pub(crate) fn import(input: Input) -> Result<Report> {
    // In a dry run the directory is not a project yet.
    let scope = call::scope()?;
    let is_project = scope
        .project
        .is_some_and(|project| project.path == scope.directory);
    let report = import::each(&input.records, "name", |record| {
        let task = convert(record, input.enable)?;
        if input.dry_run && !is_project {
            return Ok(true);
        }
        add_if_absent(&task, input.dry_run)
    })?;
    if input.enable {
        return Ok(report);
    }
    Ok(report.with_note("Tasks arrive disabled; `chamberlain schedule enable` starts one."))
}

/// False if the task is there already.
fn add_if_absent(task: &Task, dry_run: bool) -> Result<bool> {
    let store = TaskStore::of(&task.id)?;
    storage::transact(|transaction| {
        if let Some(present) = transaction.get::<Task>(&store.key("task"))? {
            let is_unchanged = present.state.created_at == present.state.updated_at;
            if present.name != task.name && is_unchanged {
                return Err(Failure::new(
                    Code::Conflict,
                    format!("the task {} has its id", present.name),
                ));
            }
            return Ok(false);
        }
        if !dry_run {
            store.add(transaction, task)?;
        }
        Ok(true)
    })
}

/// As the host treats input: text is trimmed, and a number may be written as `"1"` or `1.0`.
fn normalize(value: &Value, member: &str) -> Value {
    let number = value
        .as_f64()
        .or_else(|| value.as_str()?.trim().parse().ok());
    let whole = number.filter(|number| {
        number.fract() == 0.0 && *number >= 0.0 && ["weekdays", "goalTokenBudget"].contains(&member)
    });
    match (whole, value) {
        (Some(whole), _) => (whole as u64).into(),
        (_, Value::String(text)) => text.trim().into(),
        (_, Value::Array(items)) => items.iter().map(|item| normalize(item, member)).collect(),
        (_, Value::Object(members)) => members
            .iter()
            .map(|(name, value)| (name.clone(), normalize(value, name)))
            .collect(),
        _ => value.clone(),
    }
}

fn convert(record: &Value, enable: bool) -> Result<Task> {
    let theirs = Theirs::deserialize(normalize(record, ""))
        .map_err(|error| Failure::invalid(format!("it is no task: {error}")))?;
    if theirs.loop_file.is_some() || theirs.id.starts_with("loop:") {
        return Err(Failure::invalid(
            "it comes from a loop file. One in the project's .agents/loops becomes a task \
             by itself, enabled if the file says so",
        ));
    }
    check_length("its id", &theirs.id, 200)?;
    check_length("its name", &theirs.name, MAX_NAME)?;
    check_length("its prompt", &theirs.execution.prompt, MAX_PROMPT)?;
    let mut execution = theirs.execution;
    match execution.model_name() {
        Some(model) => execution.set_model(&model)?,
        None if execution.provider.is_some() || execution.model.is_some() => {
            return Err(Failure::invalid(
                "its model needs both providerID and modelID",
            ));
        }
        None => {}
    }
    execution.goal_token_budget = execution
        .goal_token_budget
        .filter(|_| execution.goal_enabled);

    let TheirSchedule {
        kind,
        timezone,
        times,
        time,
        weekdays,
        date,
        cron,
    } = theirs.schedule;
    let times = if times.is_empty() {
        time
    } else {
        times.join(",")
    };
    let rule = match kind.as_str() {
        "daily" => Rule::daily(&times)?,
        "weekly" => Rule::weekly_by_number(&weekdays, &times)?,
        "once" => Rule::once(&date, &times)?,
        "cron" => Rule::cron(&cron)?,
        _ => {
            return Err(Failure::invalid(format!(
                "its schedule's kind \"{kind}\" is unknown"
            )));
        }
    };
    let schedule = Schedule::new(rule, &timezone.unwrap_or_else(call::time_zone))?;
    schedule.first_after(call::now())?;
    let mut task = Task::new(theirs.id, theirs.name, schedule, execution);
    task.set_enabled(enable && theirs.enabled != Some(false))?;
    Ok(task)
}

//! Keeps a task for each file in a project's `.agents/loops`. A broken file leaves its task at
//! the last good version, and does not stop the other files.

use std::collections::BTreeMap;

use chamberlain_sdk::selection::Offer;
use chamberlain_sdk::{Code, Failure, NoInput, Result, call, catalog, files, storage};
use serde::{Deserialize, Serialize};

use crate::calendar::Schedule;
use crate::loop_file;
use crate::slots::reschedule;
use crate::store::{TaskStore, prefix};
use crate::task::{Problem, Task};

const FOLDER: &str = ".agents/loops";

/// What is known of one file.
#[derive(Serialize, Deserialize, Clone, PartialEq, Default)]
#[serde(rename_all = "camelCase")]
struct Seen {
    /// Its size and time when it was last loaded.
    stamp: Option<(u64, u64)>,
    task_id: Option<String>,
    /// What the file said. A toggle holds until that changes.
    enabled: bool,
    problem: Option<String>,
}

impl Seen {
    fn has_task(&self, id: &str) -> bool {
        self.task_id.as_deref() == Some(id)
    }
}

/// By file name.
type Index = BTreeMap<String, Seen>;

fn index_key() -> Result<String> {
    Ok(prefix("loops", &call::project()?.id))
}

pub(crate) fn problems() -> Result<Vec<Problem>> {
    let index: Index = storage::load(&index_key()?)?.unwrap_or_default();
    let problems = index.into_iter().filter_map(|(name, seen)| {
        Some(Problem {
            error: seen.problem?,
            task_id: seen.task_id,
            file: Some(format!("{FOLDER}/{name}")),
        })
    });
    Ok(problems.collect())
}

#[derive(Serialize)]
pub(crate) struct Synced {
    files: usize,
}

/// The trigger. While nothing changes, it reads no file and writes nothing.
pub(crate) fn sync(_: NoInput) -> Result<Synced> {
    let found = list_files()?;
    let key = index_key()?;
    let before: Index = storage::load(&key)?.unwrap_or_default();
    let mut index: Index = before
        .clone()
        .into_iter()
        .filter(|(name, _)| found.iter().any(|entry| entry.name == *name))
        .collect();

    for entry in &found {
        let mut seen = index.remove(&entry.name).unwrap_or_default();
        let stamp = Some((entry.size, entry.modified_at));
        // A broken file is tried again each time, because the fault may be a model that is not set
        // up yet.
        if seen.stamp != stamp {
            match load_file(&entry.name, &before, &index) {
                Ok(loaded) => seen = Seen { stamp, ..loaded },
                Err(failure) => record_problem(&mut seen, failure.message)?,
            }
        }
        index.insert(entry.name.clone(), seen);
    }
    if index != before {
        save_index(&key, &before, &index)?;
    }
    Ok(Synced { files: found.len() })
}

fn list_files() -> Result<Vec<files::Entry>> {
    let found = match files::list_directory(FOLDER) {
        // Without the grant, or with the folder linked out of the project, there are no loop files
        // to run.
        Err(failure)
            if matches!(
                failure.code,
                Code::NotFound | Code::Denied | Code::InvalidInput
            ) =>
        {
            Vec::new()
        }
        listed => listed?,
    };
    // Editors keep their lock files beside the real ones.
    Ok(found
        .into_iter()
        .filter(|entry| !entry.is_directory && !entry.name.starts_with('.'))
        .collect())
}

/// Writes the index, and deletes the tasks that no file names any more.
fn save_index(key: &str, before: &Index, index: &Index) -> Result<()> {
    let orphans = before
        .values()
        .filter_map(|seen| seen.task_id.as_ref())
        .filter(|id| !index.values().any(|seen| seen.has_task(id)))
        .map(|id| TaskStore::of(id))
        .collect::<Result<Vec<_>>>()?;
    storage::transact(|transaction| {
        for store in &orphans {
            // A change of branch takes a file away and brings it back, which must not undo
            // a toggle.
            let file_said_enabled = before
                .values()
                .any(|seen| seen.enabled && seen.has_task(&store.target.task_id));
            if file_said_enabled
                && let Ok(Some(task)) = store.task()
                && !task.enabled
            {
                transaction.put(&store.key("switched-off"), &true)?;
            }
            store.erase(transaction);
        }
        transaction.put(key, index)
    })
}

/// Reads one file, and creates or updates its task.
fn load_file(name: &str, before: &Index, others: &Index) -> Result<Seen> {
    let path = format!("{FOLDER}/{name}");
    let parsed = loop_file::parse(&files::read(&path)?)?;
    // No stored task has such an id, so none is ever overwritten.
    let id = format!("loop:project:{}", parsed.name);
    if let Some((other, _)) = others.iter().find(|(_, other)| other.has_task(&id)) {
        return Err(Failure::invalid(format!(
            "{other} has the name {} too; rename one",
            parsed.name
        )));
    }
    // With OpenCode away every model passes, which must not clear a fault that was found before.
    if let Some(problem) = before.get(name).and_then(|seen| seen.problem.as_ref())
        && catalog::models().is_err_and(|failure| failure.code == Code::Unavailable)
    {
        return Err(Failure::invalid(problem));
    }
    // By task, since the file may have been renamed.
    let said_before = before
        .values()
        .find(|seen| seen.has_task(&id))
        .map(|seen| seen.enabled);
    Offer::look_up().check(&parsed.execution.selection())?;

    let loop_file = Some(format!("{}/{path}", call::project()?.path));
    let store = TaskStore::of(&id)?;
    store.change(|entry, transaction| {
        let was_switched_off = transaction
            .get::<bool>(&store.key("switched-off"))?
            .is_some();
        transaction.delete(&store.key("switched-off"));
        let zone = parsed
            .timezone
            .clone()
            .or_else(|| Some(entry.task.as_ref()?.schedule.timezone.clone()))
            .unwrap_or_else(call::time_zone);
        let schedule = Schedule::new(parsed.rule.clone(), &zone)?;
        schedule.first_after(call::now())?;
        let enabled = match &entry.task {
            Some(task) if said_before == Some(parsed.enabled) => task.enabled,
            _ => parsed.enabled && !was_switched_off,
        };
        let task = entry.task.clone().unwrap_or_else(|| {
            Task::new(
                id.clone(),
                parsed.name.clone(),
                schedule.clone(),
                parsed.execution.clone(),
            )
        });
        let task = Task {
            execution: parsed.execution.clone(),
            loop_file: loop_file.clone(),
            loop_error: None,
            ..task
        };
        entry.task = Some(reschedule(entry, task, schedule, enabled)?);
        Ok(())
    })?;
    let problem = (!parsed.unknown_keys.is_empty()).then(|| {
        format!(
            "these keys have no effect: {}",
            parsed.unknown_keys.join(", ")
        )
    });
    Ok(Seen {
        stamp: None,
        task_id: Some(id),
        enabled: parsed.enabled,
        problem,
    })
}

/// The task stays as it last was, and says what is wrong.
fn record_problem(seen: &mut Seen, problem: String) -> Result<()> {
    if let Some(id) = &seen.task_id
        && seen.problem.as_ref() != Some(&problem)
    {
        // A damaged task cannot say so, and must not stop the other files.
        _ = TaskStore::of(id)?.change(|entry, _| {
            if let Some(task) = &mut entry.task {
                task.loop_error = Some(problem.clone());
            }
            Ok(())
        });
    }
    seen.stamp = None;
    seen.problem = Some(problem);
    Ok(())
}

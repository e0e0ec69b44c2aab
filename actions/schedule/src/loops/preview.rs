//! Shows the loop files as they are now, ahead of the trigger that stores them. It changes nothing
//! and asks OpenCode nothing, so a model that is unknown is found only by the trigger.

use chamberlain_sdk::{Result, storage};

use super::folder::{FOLDER, Folder};
use super::{Index, Seen, Source, index_key, parse_file, stamp_of};
use crate::store::{Entry, TaskStore};
use crate::task::{Problem, Task};

/// Brings the project's stored tasks up to date with its files, and returns the files' problems.
pub(crate) fn apply(tasks: &mut Vec<Task>) -> Result<Vec<Problem>> {
    let folder = Folder::read()?;
    let before: Index = storage::load(&index_key()?)?.unwrap_or_default();
    let mut index = before.clone();
    index.retain(|name, _| folder.files.iter().any(|file| file.name == *name));
    for file in &folder.files {
        let mut seen = index.remove(&file.name).unwrap_or_default();
        if !seen.is_loaded(file) && seen.failed_stamp != stamp_of(file) {
            match preview_file(&file.name, &before, &index, tasks) {
                Ok(previewed) => seen = previewed,
                Err(failure) => seen.problem = Some(failure.message),
            }
        }
        index.insert(file.name.clone(), seen);
    }
    tasks.retain(|task| {
        task.loop_file.is_none() || index.values().any(|seen| seen.has_task(&task.id))
    });

    let mut problems = folder.problems()?;
    for (name, seen) in index {
        problems.extend(seen.problem.map(|error| Problem {
            task_id: seen.task_id,
            file: Some(format!("{FOLDER}/{name}")),
            error,
        }));
    }
    Ok(problems)
}

fn preview_file(name: &str, before: &Index, others: &Index, tasks: &mut Vec<Task>) -> Result<Seen> {
    let (id, parsed) = parse_file(name, before, others)?;
    let is_switched_off = storage::get(&TaskStore::of(&id)?.key("switched-off"))?.is_some();
    let position = tasks.iter().position(|task| task.id == id);
    let mut entry = Entry {
        task: position.map(|position| tasks[position].clone()),
        runs: Vec::new(),
        active: None,
        others_active: 0,
        author: String::new(),
    };
    let source = Source {
        name,
        id: &id,
        parsed: &parsed,
        before,
    };
    let task = source.apply(&mut entry, is_switched_off)?;
    match position {
        Some(position) => tasks[position] = task,
        None => tasks.push(task),
    }
    Ok(Seen::of(id, &parsed))
}

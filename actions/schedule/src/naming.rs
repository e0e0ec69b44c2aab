//! Finds the task that a caller means: by its id, else by a name that no other task has.

use chamberlain_sdk::{Code, Failure, Result, storage};

use crate::loops;
use crate::store::{TaskStore, stored_tasks};

/// It sees a loop file that was written a moment ago, and changes nothing.
pub(crate) fn find(id_or_name: &str) -> Result<TaskStore> {
    let by_id = TaskStore::of(id_or_name)?;
    if storage::get(&by_id.key("task"))?.is_some() {
        return Ok(by_id);
    }

    let (mut tasks, _) = stored_tasks()?;
    loops::preview::apply(&mut tasks)?;
    let named = tasks
        .iter()
        .filter(|task| task.id == id_or_name || task.name == id_or_name);
    match named.map(|task| task.id.as_str()).collect::<Vec<_>>()[..] {
        [] => Err(by_id.missing()),
        [id] => TaskStore::of(id),
        ref ids => Err(Failure::new(
            Code::Conflict,
            format!(
                "{} tasks are named {id_or_name}; give one's id: {}",
                ids.len(),
                ids.join(", ")
            ),
        )),
    }
}

/// As [`find`], and a task from a loop file is first brought up to date.
pub(crate) fn find_to_change(id_or_name: &str) -> Result<TaskStore> {
    let store = find(id_or_name)?;
    loops::sync_for(&store.target.task_id)?;
    Ok(store)
}

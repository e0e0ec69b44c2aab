//! Where tasks are kept. A task, its runs and its wake-ups change together or not at all.

use chamberlain_sdk::storage::{self, Item, Moment, Transaction};
use chamberlain_sdk::{Failure, Result, authority, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::active::{Active, count_live, load_active, save_active};
use crate::task::{Problem, Run, Status, Task};
use crate::{announce, author, share};

pub(crate) const MAX_RUNS: usize = 100;

/// The start of the keys of slots that wait for room. Each holds its task's path.
pub(crate) const QUEUE: &str = "queue/";

/// A slot that waits looks for room by itself this often. It is well below the time after which a
/// slot counts as missed.
const QUEUE_RECHECK_MS: u64 = 5 * 60 * 1000;

/// What a task keeps of its runs while its project's share of the storage is used up.
const TRIMMED_RUNS: usize = 1;
const TRIMMED_REASON_BYTES: usize = 200;

/// The input that names a task.
#[derive(Serialize, Deserialize, JsonSchema, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    #[schemars(length(max = 200), extend("flags" = ["task"]))]
    #[schemars(extend("help" = "The task's id, or its name"))]
    pub(crate) task_id: String,
}

/// The start of the keys of one kind, such as `task`, in a project.
pub(crate) fn prefix(kind: &str, project_id: &str) -> String {
    format!("{kind}/{project_id}/")
}

/// The project's tasks, the oldest first, and those that cannot be read.
pub(crate) fn stored_tasks() -> Result<(Vec<Task>, Vec<Problem>)> {
    let start = prefix("task", &call::project()?.id);
    let (mut tasks, problems) = decode_tasks(&start, storage::scan_all(&start)?);
    tasks.sort_by_cached_key(|task| task.state.created_at);
    Ok((tasks, problems))
}

/// The tasks in those items, whose keys begin with `start`, and those that cannot be read.
pub(crate) fn decode_tasks(start: &str, items: Vec<Item>) -> (Vec<Task>, Vec<Problem>) {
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
    (tasks, problems)
}

/// The stored state of one task of the scope's project.
pub(crate) struct TaskStore {
    project_id: String,
    pub(crate) target: Target,
}

/// What a change works on.
#[derive(Clone, PartialEq)]
pub(crate) struct Entry {
    /// None before it is created and after it is deleted.
    pub(crate) task: Option<Task>,
    /// Newest first.
    pub(crate) runs: Vec<Run>,
    pub(crate) active: Option<Active>,
    pub(crate) others_active: usize,
    /// The handle of whoever wrote its prompt.
    pub(crate) author: String,
}

impl Entry {
    /// The task goes on running, and keeps less of its history.
    fn trim_history(&mut self) {
        let mut position = 0;
        self.runs.retain(|run| {
            position += 1;
            position <= TRIMMED_RUNS || run.status == Status::Running
        });
        for run in &mut self.runs {
            run.answer = None;
            run.refused.clear();
        }
        let last_error = self
            .task
            .as_mut()
            .and_then(|task| task.state.last_error.as_mut());
        let reasons = self.runs.iter_mut().filter_map(|run| run.reason.as_mut());
        for reason in reasons.chain(last_error) {
            reason.truncate(reason.floor_char_boundary(TRIMMED_REASON_BYTES));
        }
    }
}

impl TaskStore {
    pub(crate) fn of(task_id: &str) -> Result<Self> {
        Ok(Self {
            project_id: call::project()?.id,
            target: Target {
                task_id: task_id.to_owned(),
            },
        })
    }

    pub(crate) fn path(&self) -> String {
        format!("{}/{}", self.project_id, self.target.task_id)
    }

    pub(crate) fn key(&self, kind: &str) -> String {
        format!("{kind}/{}", self.path())
    }

    pub(crate) fn task(&self) -> Result<Option<Task>> {
        storage::load(&self.key("task"))
    }

    fn is_share_used_up(&self) -> Result<bool> {
        share::is_used_up(&["task", "runs", "author"].map(|kind| prefix(kind, &self.project_id)))
    }

    /// None unless the task's slot waits for room.
    fn queue_key(&self, task: &Task) -> Option<String> {
        let slot = task.state.queued_at.and(task.state.next_run_at)?;
        Some(format!("{QUEUE}{slot:020}/{}", self.path()))
    }

    pub(crate) fn missing(&self) -> Failure {
        Failure::not_found(format!(
            "this project has no task {}; schedule.list has the ids and names",
            self.target.task_id
        ))
    }

    /// `change` may run more than once.
    pub(crate) fn change<T>(
        &self,
        mut change: impl FnMut(&mut Entry, &mut Transaction) -> Result<T>,
    ) -> Result<T> {
        storage::transact(|transaction| {
            let mut all_active = load_active(transaction)?;
            let active = all_active.remove(&self.path());
            let task = transaction.get(&self.key("task"))?;
            let runs = transaction.get(&self.key("runs"))?.unwrap_or_default();
            let others_active = count_live(&all_active);
            let before = Entry {
                task,
                runs,
                active,
                others_active,
                author: author::of(&self.key("author"), transaction)?,
            };
            let mut entry = before.clone();
            let output = change(&mut entry, transaction)?;

            if let Some(task) = &entry.task {
                announce::ended_runs(transaction, task, &before.runs, &entry.runs)?;
            }
            if entry.runs != before.runs && self.is_share_used_up()? {
                entry.trim_history();
            }
            if entry.active != before.active {
                all_active.extend(entry.active.map(|active| (self.path(), active)));
                save_active(transaction, &all_active)?;
            }
            if entry.task != before.task
                && let Some(task) = &mut entry.task
            {
                task.state.updated_at = call::now();
                self.save(transaction, task, before.task.as_ref(), &entry.author)?;
            }
            if entry.author != before.author
                && let Some(task) = &entry.task
            {
                self.rearm(transaction, task, &entry.author)?;
            }
            if entry.task.is_some() && entry.runs != before.runs {
                transaction.put(&self.key("runs"), &kept_runs(&entry.runs))?;
            }
            Ok(output)
        })
    }

    /// Writes a new task, whose author is the caller.
    pub(crate) fn add(&self, transaction: &mut Transaction, task: &Task) -> Result<()> {
        let author = author::set_to_caller(&self.key("author"), transaction)?;
        self.save(transaction, task, None, &author)
    }

    /// From now on the task runs with the caller's authority.
    pub(crate) fn give_to_caller(
        &self,
        entry: &mut Entry,
        transaction: &mut Transaction,
    ) -> Result<()> {
        entry.author = author::set_to_caller(&self.key("author"), transaction)?;
        Ok(())
    }

    /// From now on the task reaches only what both its author and the caller do.
    pub(crate) fn share_with_caller(
        &self,
        entry: &mut Entry,
        transaction: &mut Transaction,
    ) -> Result<()> {
        entry.author = authority::narrow(&entry.author)?;
        transaction.put(&self.key("author"), &entry.author)
    }

    /// The task and its author's handle. Neither is ever paired with an older or newer other.
    pub(crate) fn task_with_author(&self) -> Result<Option<(Task, String)>> {
        loop {
            let task = self.task()?;
            let author = author::of(&self.key("author"), &mut Transaction::default())?;
            if self.task()? == task {
                return Ok(task.map(|task| (task, author)));
            }
        }
    }

    /// Writes the task. Its wake-up and its place in the queue follow its next slot.
    fn save(
        &self,
        transaction: &mut Transaction,
        task: &Task,
        before: Option<&Task>,
        author: &str,
    ) -> Result<()> {
        let grows =
            before.is_none_or(|before| task.execution.prompt.len() > before.execution.prompt.len());
        if grows && self.is_share_used_up()? {
            return Err(share::used_up());
        }
        transaction.put(&self.key("task"), task)?;
        if let Some(key) = before.and_then(|before| self.queue_key(before)) {
            transaction.delete(&key);
        }
        if let Some(key) = self.queue_key(task) {
            transaction.put(&key, &self.path())?;
        }
        if before.is_some_and(|before| wake_time(before) == wake_time(task)) {
            return Ok(());
        }
        self.rearm(transaction, task, author)
    }

    /// Sets the wake-up for the task's next slot, or cancels it if there is none.
    pub(crate) fn rearm(
        &self,
        transaction: &mut Transaction,
        task: &Task,
        author: &str,
    ) -> Result<()> {
        match wake_time(task) {
            Some(at) => {
                transaction.put(&self.key("enabled"), &true)?;
                transaction.wake_as(
                    Some(author),
                    &self.key("due"),
                    Moment::At(at),
                    "schedule.due",
                    &self.target,
                )?;
            }
            None => {
                transaction.delete(&self.key("enabled"));
                transaction.cancel_wakeup(&self.key("due"));
            }
        }
        Ok(())
    }

    /// It reads nothing, so it also works on a damaged task. A run under way is still followed to
    /// its end.
    pub(crate) fn erase(&self, transaction: &mut Transaction) {
        for kind in ["task", "runs", "enabled", "author"] {
            transaction.delete(&self.key(kind));
        }
        transaction.cancel_wakeup(&self.key("due"));
    }
}

/// The task's next slot, or when one that found no room looks again unless it is woken.
fn wake_time(task: &Task) -> Option<u64> {
    let slot = task.state.next_run_at?;
    Some(
        task.state
            .queued_at
            .map_or(slot, |queued_at| queued_at + QUEUE_RECHECK_MS),
    )
}

/// The newest. The run under way stays, however many slots are skipped beside it.
fn kept_runs(runs: &[Run]) -> Vec<&Run> {
    runs.iter()
        .enumerate()
        .filter(|(index, run)| *index < MAX_RUNS || run.status == Status::Running)
        .map(|(_, run)| run)
        .collect()
}

//! Keeps a task for each file in a project's `.agents/loops`. A broken file leaves its task at
//! the last good version, and does not stop the other files.

pub(crate) mod approval;
mod folder;
pub(crate) mod preview;

use std::collections::BTreeMap;

use chamberlain_sdk::selection::Offer;
use chamberlain_sdk::{Code, Failure, NoInput, Result, call, catalog, files, storage};
use serde::{Deserialize, Serialize};

use self::folder::{FOLDER, Folder};
use crate::author;
use crate::calendar::Schedule;
use crate::loop_file::{self, Loop};
use crate::slots::reschedule;
use crate::store::{Entry, TaskStore, prefix};
use crate::task::Task;

/// No stored task has an id that starts so, so none is ever overwritten.
const ID_PREFIX: &str = "loop:project:";

/// Raising it has every file read again, for a parser that finds more problems.
const PARSER_VERSION: u32 = 1;

/// What is known of one file.
#[derive(Serialize, Deserialize, Clone, PartialEq, Default)]
#[serde(rename_all = "camelCase")]
struct Seen {
    /// Its size and time when it was last loaded.
    stamp: Option<(u64, u64)>,
    /// The same, when it last failed to load.
    #[serde(default)]
    failed_stamp: Option<(u64, u64)>,
    #[serde(default)]
    parser_version: u32,
    task_id: Option<String>,
    /// What the file said. A toggle holds until that changes.
    enabled: bool,
    problem: Option<String>,
    /// Of the text that was last loaded.
    #[serde(default)]
    digest: Option<String>,
}

impl Seen {
    fn of(task_id: String, parsed: &Loop) -> Self {
        Self {
            parser_version: PARSER_VERSION,
            task_id: Some(task_id),
            enabled: parsed.enabled,
            digest: Some(parsed.digest.clone()),
            problem: (!parsed.warnings.is_empty()).then(|| parsed.warnings.join(". ")),
            ..Self::default()
        }
    }
    fn is_loaded(&self, file: &files::Entry) -> bool {
        self.stamp == stamp_of(file) && self.parser_version == PARSER_VERSION
    }
    fn has_task(&self, id: &str) -> bool {
        self.task_id.as_deref() == Some(id)
    }
}

fn stamp_of(file: &files::Entry) -> Option<(u64, u64)> {
    Some((file.size, file.modified_at))
}

/// By file name.
type Index = BTreeMap<String, Seen>;

fn index_key() -> Result<String> {
    Ok(prefix("loops", &call::project()?.id))
}

/// For an action on a task that may come from a file which the trigger has not read yet.
pub(crate) fn sync_for(task_id: &str) -> Result<()> {
    if task_id.starts_with(ID_PREFIX) {
        sync()?;
    }
    Ok(())
}

#[derive(Serialize)]
pub(crate) struct Synced {
    files: usize,
}

/// The trigger.
pub(crate) fn sync_on_timer(_: NoInput) -> Result<Synced> {
    author::keep_operators()?;
    sync()
}

/// While nothing changes, it reads no file and writes nothing.
fn sync() -> Result<Synced> {
    let found = Folder::read()?.files;
    let key = index_key()?;
    let before: Index = storage::load(&key)?.unwrap_or_default();
    let mut index: Index = before
        .clone()
        .into_iter()
        .filter(|(name, _)| found.iter().any(|entry| entry.name == *name))
        .collect();

    for entry in &found {
        let mut seen = index.remove(&entry.name).unwrap_or_default();
        let stamp = stamp_of(entry);
        // A broken file is tried again each time, because the fault may be a model that is not set
        // up yet.
        if !seen.is_loaded(entry) {
            match load_file(&entry.name, &before, &index) {
                Ok(loaded) => seen = Seen { stamp, ..loaded },
                Err(failure) => {
                    record_problem(&mut seen, failure.message)?;
                    seen.failed_stamp = stamp;
                }
            }
        }
        index.insert(entry.name.clone(), seen);
    }
    if index != before {
        save_index(&key, &before, &index)?;
    }
    Ok(Synced { files: found.len() })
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
    let (id, parsed) = parse_file(name, before, others)?;
    // With OpenCode away every model passes, which must not clear a fault that was found before.
    if let Some(problem) = before.get(name).and_then(|seen| seen.problem.as_ref())
        && catalog::models().is_err_and(|failure| failure.code == Code::Unavailable)
    {
        return Err(Failure::invalid(problem));
    }
    Offer::look_up().check(&parsed.execution.selection())?;

    let store = TaskStore::of(&id)?;
    store.change(|entry, transaction| {
        let switched_off = store.key("switched-off");
        let is_switched_off = transaction.get::<bool>(&switched_off)?.is_some();
        transaction.delete(&switched_off);
        let source = Source {
            name,
            id: &id,
            parsed: &parsed,
            before,
        };
        entry.task = Some(source.apply(entry, is_switched_off)?);
        Ok(())
    })?;
    Ok(Seen::of(id, &parsed))
}

fn read_file(name: &str) -> Result<Loop> {
    loop_file::parse(&files::read(&format!("{FOLDER}/{name}"))?)
}

/// The file, and the id of its task.
fn parse_file(name: &str, before: &Index, others: &Index) -> Result<(String, Loop)> {
    let parsed = read_file(name)?;
    let loaded = before.get(name).and_then(|seen| seen.digest.as_ref());
    if loaded != Some(&parsed.digest) {
        approval::check(name, &parsed.digest)?;
    }
    let id = format!("{ID_PREFIX}{}", parsed.name);
    if let Some((other, _)) = others.iter().find(|(_, other)| other.has_task(&id)) {
        return Err(Failure::invalid(format!(
            "{other} has the name {} too; rename one",
            parsed.name
        )));
    }
    Ok((id, parsed))
}

/// A parsed file, with what was known before it was read.
struct Source<'a> {
    name: &'a str,
    id: &'a str,
    parsed: &'a Loop,
    before: &'a Index,
}

impl Source<'_> {
    /// The task as the file now has it. It stores nothing.
    fn apply(&self, entry: &mut Entry, is_switched_off: bool) -> Result<Task> {
        let parsed = self.parsed;
        let old_zone = entry
            .task
            .as_ref()
            .map(|task| task.schedule.timezone.clone());
        let zone = parsed.timezone.clone().or(old_zone);
        let schedule = Schedule::new(parsed.rule.clone(), &zone.unwrap_or_else(call::time_zone))?;
        schedule.first_after(call::now())?;
        // By task, since the file may have been renamed.
        let said_before = self.before.values().find(|seen| seen.has_task(self.id));
        let enabled = match &entry.task {
            Some(task) if said_before.is_some_and(|seen| seen.enabled == parsed.enabled) => {
                task.enabled
            }
            _ => parsed.enabled && !is_switched_off,
        };
        let execution = parsed.execution.clone();
        let mut task = match entry.task.clone() {
            Some(task) => Task { execution, ..task },
            None => Task::new(
                self.id.to_owned(),
                parsed.name.clone(),
                schedule.clone(),
                execution,
            ),
        };
        task.loop_file = Some(format!("{}/{FOLDER}/{}", call::project()?.path, self.name));
        task.loop_error = None;
        reschedule(entry, task, schedule, enabled)
    }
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

//! With `loopFiles: "confirm"`, a file's text becomes a task only once the operator has approved
//! just that text. Until then the task stays as it last was.

use std::collections::BTreeMap;

use chamberlain_sdk::{Failure, Result, call, settings, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::folder::{FOLDER, Folder};
use super::{ID_PREFIX, Index, index_key, read_file, sync};
use crate::store::{TaskStore, prefix};
use crate::task::Task;

/// The digest that was last approved, by file name.
type Approvals = BTreeMap<String, String>;

fn key() -> Result<String> {
    Ok(prefix("approved", &call::project()?.id))
}

pub(super) fn check(name: &str, digest: &str) -> Result<()> {
    if !settings::confirms_loop_files()? {
        return Ok(());
    }
    let approvals: Approvals = storage::load(&key()?)?.unwrap_or_default();
    if approvals
        .get(name)
        .is_some_and(|approved| approved == digest)
    {
        return Ok(());
    }
    Err(Failure::invalid(format!(
        "it is new or changed, and waits for the operator: read it, then run `chamberlain schedule approve --digest {digest}`"
    )))
}

fn record(name: &str, digest: &str) -> Result<()> {
    let key = key()?;
    storage::transact(|transaction| {
        let mut approvals: Approvals = transaction.get(&key)?.unwrap_or_default();
        approvals.insert(name.to_owned(), digest.to_owned());
        transaction.put(&key, &approvals)
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Approve {
    /// The digest that `schedule list` shows for it. It names the very text that you have read
    digest: Option<String>,
    /// The loop file's name, to approve whatever it says now
    file: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Approved {
    file: String,
    task: Task,
}

pub(crate) fn approve(input: Approve) -> Result<Approved> {
    if input.digest.is_none() && input.file.is_none() {
        return Err(Failure::invalid(
            "give digest or file; schedule.list shows what waits",
        ));
    }
    let wanted_name = input.file.as_ref().and_then(|file| file.rsplit('/').next());
    let names = Folder::read()?.files.into_iter().map(|entry| entry.name);
    let mut candidates = names
        .filter(|name| wanted_name.is_none_or(|wanted| wanted == name))
        .filter_map(|name| Some((read_file(&name).ok()?, name)));
    let (parsed, name) = candidates
        .find(|(parsed, _)| {
            input
                .digest
                .as_ref()
                .is_none_or(|digest| *digest == parsed.digest)
        })
        .ok_or_else(|| {
            Failure::not_found(
                "no sound loop file is like that; it may have changed again, so see schedule.list",
            )
        })?;

    record(&name, &parsed.digest)?;
    sync()?;
    let seen = storage::load::<Index>(&index_key()?)?
        .unwrap_or_default()
        .remove(&name)
        .unwrap_or_default();
    match TaskStore::of(&format!("{ID_PREFIX}{}", parsed.name))?.task()? {
        Some(task) if seen.digest == Some(parsed.digest) => Ok(Approved {
            file: format!("{FOLDER}/{name}"),
            task,
        }),
        _ => Err(Failure::invalid(format!(
            "{name} is approved, and does not load: {}",
            seen.problem.unwrap_or_default()
        ))),
    }
}

//! `worktree.remove` and `worktree.prune`. Without `force`, neither takes work or a running
//! session's folder.

use chamberlain_sdk::sessions::{self, Status};
use chamberlain_sdk::worktrees::{self, BRANCH_PREFIX};
use chamberlain_sdk::{Code, Failure, NoInput, Result, call, if_found};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::list::{Worktree, list};

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tidied {
    removed: Vec<String>,
    removed_branches: Vec<String>,
    kept: Vec<Kept>,
}

#[derive(Serialize)]
struct Kept {
    name: String,
    code: &'static str,
    reason: String,
}

impl Tidied {
    fn remove(&mut self, worktree: &Worktree, force: bool) -> Result<()> {
        if !force {
            check_unused(worktree)?;
        }
        self.removed_branches
            .extend(worktrees::remove(&worktree.name, force, BRANCH_PREFIX)?);
        self.removed.push(worktree.name.clone());
        Ok(())
    }
}

fn check_unused(worktree: &Worktree) -> Result<()> {
    for id in &worktree.sessions {
        let status = if_found(sessions::get_status(id))?;
        if status.is_some_and(|status| status != Status::Idle) {
            let message = format!(
                "{id} is at work in the worktree {}; abort it, or force removes it all the same",
                worktree.name
            );
            return Err(Failure::new(Code::Conflict, message));
        }
    }
    Ok(())
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Remove {
    /// Its name, from `worktree list`
    #[schemars(length(max = 200))]
    name: String,
    /// Even if it holds uncommitted or unmerged work. An unmerged branch still stays
    #[serde(default)]
    force: bool,
}

pub(crate) fn remove(input: Remove) -> Result<Tidied> {
    let all = list(NoInput {})?.worktrees;
    let worktree = all
        .iter()
        .find(|worktree| worktree.name == input.name)
        .ok_or_else(|| {
            Failure::not_found(format!(
                "there is no worktree {}; worktree.list has their names",
                input.name
            ))
        })?;
    let mut tidied = Tidied::default();
    tidied.remove(worktree, input.force)?;
    Ok(tidied)
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prune {
    /// Those not used for this long, such as 14d, or since a date
    older_than: String,
    /// Even those that hold uncommitted or unmerged work. Unmerged branches still stay
    #[serde(default)]
    force: bool,
}

/// One that must stay stops no other.
pub(crate) fn prune(input: Prune) -> Result<Tidied> {
    let before = call::parse_since(&input.older_than)?;
    let mut tidied = Tidied::default();
    for worktree in list(NoInput {})?
        .worktrees
        .iter()
        .filter(|worktree| worktree.last_used_at < before)
    {
        call::progress(&format!("Removing {}", worktree.name));
        if let Err(failure) = tidied.remove(worktree, input.force) {
            let code = match failure.code {
                Code::Conflict => "conflict",
                Code::Failed => "failed",
                _ => return Err(failure),
            };
            tidied.kept.push(Kept {
                name: worktree.name.clone(),
                code,
                reason: failure.message,
            });
        }
    }
    tidied
        .removed_branches
        .extend(worktrees::remove_merged_branches(BRANCH_PREFIX, before)?);
    Ok(tidied)
}

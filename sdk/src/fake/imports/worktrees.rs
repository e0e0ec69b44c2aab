//! The fake `worktrees`. It keeps their plans, and runs no git.

use crate::fake::with;
use crate::worktrees::{NewCheckout, Plan, Survey, Worktree};
use crate::{Code, Failure, Result};

pub fn list_worktrees() -> Result<Vec<Survey>> {
    Ok(with(|host| {
        let surveys = host.worktrees.iter().map(|plan| Survey {
            name: plan.name.clone(),
            path: format!("/worktrees/{}", plan.name),
            branch: Some(plan.branch.clone()),
            is_dirty: host.dirty_worktrees.contains(&plan.name),
            unmerged_commits: 0,
            size: 0,
            modified_at: 0,
        });
        surveys.collect()
    }))
}

pub fn remove(name: &str, force: bool, prefix: &str) -> Result<Option<String>> {
    let found = list_worktrees()?
        .into_iter()
        .find(|survey| survey.name == name);
    let survey = found.ok_or_else(|| Failure::not_found(format!("there is no worktree {name}")))?;
    if survey.is_dirty && !force {
        return Err(Failure::new(
            Code::Conflict,
            "it has changes that are not committed",
        ));
    }
    with(|host| host.worktrees.retain(|plan| plan.name != name));
    Ok(survey.branch.filter(|branch| branch.starts_with(prefix)))
}

pub fn remove_merged_branches(_: &str, _: u64) -> Result<Vec<String>> {
    Ok(Vec::new())
}

pub fn latest_of(branch: &str) -> Result<String> {
    Ok(format!("origin/{branch}"))
}

pub fn check_out(plan: &Plan) -> Result<NewCheckout> {
    let worktree = create(plan)?;
    let directory = worktree.path.clone();
    Ok(NewCheckout {
        worktree,
        directory,
    })
}

pub fn create(plan: &Plan) -> Result<Worktree> {
    with(|host| {
        let is_taken = host
            .worktrees
            .iter()
            .any(|made| made.name == plan.name || made.branch == plan.branch);
        if is_taken {
            return Err(Failure::new(
                Code::Conflict,
                "the name or the branch is taken",
            ));
        }
        host.worktrees.push(plan.clone());
        Ok(Worktree {
            path: format!("/worktrees/{}", plan.name),
            head: "0".repeat(40),
        })
    })
}

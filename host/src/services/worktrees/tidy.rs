//! Surveys and removes the worktrees that were made here. Without force, nothing is removed that
//! holds work, and a branch goes only if another has all its commits.

use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;

use walkdir::WalkDir;

use super::{COMMON_FOLDER, Git, git, is_safe_argument};
use crate::base::contract::worktrees::Survey;
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::locks::NamedLocks;
use crate::base::names::no_such;
use crate::rules::checkouts;
use crate::services::confine;

/// Whatever the repository's configuration would hide.
const STATUS: [&str; 5] = [
    "--no-optional-locks",
    "status",
    "--porcelain",
    "--untracked-files=normal",
    "--ignore-submodules=none",
];

/// A worktree as git has registered it.
struct Registered {
    name: String,
    path: PathBuf,
    head: String,
    branch: Option<String>,
}

impl Git {
    pub(crate) async fn survey_worktrees(&self) -> Result<Vec<Survey>> {
        let mut surveys = Vec::new();
        for worktree in self.registered().await? {
            let path = worktree.path.clone();
            let (size, modified_at) = blocking(move || Ok(size_and_last_change(&path))).await?;
            surveys.push(Survey {
                is_dirty: self.is_dirty(&worktree.path).await?,
                unmerged_commits: self
                    .unmerged_commits(&worktree.head, worktree.branch.as_deref())
                    .await?,
                name: worktree.name,
                path: worktree.path.to_string_lossy().into_owned(),
                branch: worktree.branch,
                size,
                modified_at,
            });
        }
        Ok(surveys)
    }

    /// Returns its branch, if that went too.
    pub(crate) async fn remove_worktree(
        &self,
        name: &str,
        force: bool,
        prefix: &str,
        locks: &NamedLocks,
    ) -> Result<Option<String>> {
        check_prefix(prefix)?;
        let _lock = self.lock_repository(locks).await?;
        let found = self
            .registered()
            .await?
            .into_iter()
            .find(|worktree| worktree.name == name);
        let worktree = found.ok_or_else(|| no_such("worktree", name))?;

        let unmerged = self
            .unmerged_commits(&worktree.head, worktree.branch.as_deref())
            .await?;
        if !force && self.is_dirty(&worktree.path).await? {
            return Err(holds_work(name, "changes that are not committed"));
        }
        if !force && unmerged > 0 {
            return Err(holds_work(
                name,
                &format!("{unmerged} commit(s) that no other branch has"),
            ));
        }

        // The call's own directory may be the one that goes.
        let repository = self.at(self.read(&COMMON_FOLDER).await?.as_ref());
        repository
            .read(&[
                "worktree",
                "remove",
                "--force",
                "--",
                &worktree.path.to_string_lossy(),
            ])
            .await?;
        match worktree.branch {
            Some(branch) if unmerged == 0 && branch.starts_with(prefix) => {
                Ok(repository.delete_branch(&branch).await?.then_some(branch))
            }
            _ => Ok(None),
        }
    }

    pub(crate) async fn remove_merged_branches(
        &self,
        prefix: &str,
        before: u64,
        locks: &NamedLocks,
    ) -> Result<Vec<String>> {
        check_prefix(prefix)?;
        let _lock = self.lock_repository(locks).await?;
        let format = "--format=%(committerdate:unix) %(objectname) %(refname:lstrip=2)";
        let listed = self.read(&["for-each-ref", format, "refs/heads"]).await?;

        let mut removed = Vec::new();
        for line in listed.lines() {
            let [seconds, head, branch] = line.split(' ').collect::<Vec<_>>()[..] else {
                continue;
            };
            let is_old = seconds
                .parse::<u64>()
                .is_ok_and(|seconds| seconds < before.div_ceil(1000));
            if is_old
                && branch.starts_with(prefix)
                && self.unmerged_commits(head, Some(branch)).await? == 0
                && self.delete_branch(branch).await?
            {
                removed.push(branch.to_owned());
            }
        }
        Ok(removed)
    }

    /// Those in our folder, by name.
    async fn registered(&self) -> Result<Vec<Registered>> {
        let folder = self.worktrees_folder().await?;
        let folder = checkouts::existing(&folder).await.unwrap_or(folder);
        let listed = self
            .read(&["worktree", "list", "--porcelain", "-z"])
            .await?;
        let parse = |record: &str| {
            let field = |name: &str| record.split('\0').find_map(|line| line.strip_prefix(name));
            let path = PathBuf::from(field("worktree ")?);
            Some(Registered {
                name: path.strip_prefix(&folder).ok()?.to_str()?.to_owned(),
                head: field("HEAD ")?.to_owned(),
                branch: field("branch refs/heads/").map(str::to_owned),
                path,
            })
        };
        let mut registered: Vec<Registered> = listed.split("\0\0").filter_map(parse).collect();
        registered.sort_by(|first, second| first.name.cmp(&second.name));
        Ok(registered)
    }

    /// One that git cannot read may hold anything, and so counts.
    async fn is_dirty(&self, path: &Path) -> Result<bool> {
        if checkouts::existing(path).await.is_none() {
            return Ok(false);
        }
        let status = match &self.confined_shell {
            // It runs the repository's filters.
            Some(shell) => {
                let script = format!("git {}", STATUS.join(" "));
                git::run(confine::command(shell, path).args(["-c", &script])).await?
            }
            None => self.at(path).run(STATUS).await?,
        };
        Ok(status != Ok(String::new()))
    }

    async fn unmerged_commits(&self, head: &str, branch: Option<&str>) -> Result<u32> {
        // An orphan branch has no commit yet.
        if head.bytes().all(|digit| digit == b'0') {
            return Ok(0);
        }
        let own = format!("--exclude={}", branch.unwrap_or_default());
        let count = self
            .read(&[
                "rev-list",
                "--count",
                head,
                "--not",
                &own,
                "--branches",
                "--remotes",
            ])
            .await?;
        count
            .parse()
            .map_err(|_| Failure::failed("git gave no count of commits"))
    }

    async fn read(&self, arguments: &[&str]) -> Result<String> {
        self.run(arguments)
            .await?
            .map_err(|complaint| Failure::failed(format!("git failed: {complaint}")))
    }
}

/// So that no prefix takes in `main`.
fn check_prefix(prefix: &str) -> Result<()> {
    if !is_safe_argument(prefix) || !prefix.ends_with('/') {
        return Err(Failure::invalid("a prefix of branches must end in a slash"));
    }
    Ok(())
}

fn holds_work(name: &str, work: &str) -> Failure {
    Code::Conflict
        .because(format!("the worktree {name} has {work}"))
        .with_fix("force removes it all the same")
}

/// In bytes, and in epoch milliseconds. It follows no link.
fn size_and_last_change(folder: &Path) -> (u64, u64) {
    let mut size = 0;
    let mut last_change = UNIX_EPOCH;
    for metadata in WalkDir::new(folder)
        .into_iter()
        .flatten()
        .flat_map(|entry| entry.metadata())
    {
        if metadata.is_file() {
            size += metadata.len();
        }
        last_change = last_change.max(metadata.modified().unwrap_or(UNIX_EPOCH));
    }
    let since_epoch = last_change.duration_since(UNIX_EPOCH).unwrap_or_default();
    (size, since_epoch.as_millis() as u64)
}

//! Clones a project into a workspace, and brings a workspace's commits back. They leave as a bundle
//! that is made inside a jail. No failure here names a path of this machine.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tokio::process::Command;

use super::{STAGING, Workspaces, jail};
use crate::base::contract::workspaces::Published;
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::base::text::{one_line, shorten};
use crate::rules::checkouts::WITHOUT_HOOKS;
use crate::services::store::UserSession;
use crate::services::subprocess;
use crate::services::worktrees::run_git;

/// Prints nothing and makes no bundle if there is no commit beyond `$0`. Its size limit is `$1` blocks.
const MAKE_BUNDLE: &str = r#"set -e
ulimit -f "$1"
commits=$(git rev-list --max-count=1 "$0..HEAD")
[ -z "$commits" ] || git bundle create --quiet /out/bundle "$0..HEAD"
echo "$commits""#;

const MAX_BUNDLE_HEADER_BYTES: u64 = 1 << 20;

fn git_in(project: &Path) -> Command {
    let mut git = Command::new("git");
    git.current_dir(project)
        .envs(WITHOUT_HOOKS)
        .env("GIT_TERMINAL_PROMPT", "0");
    git
}

async fn exits_with_zero(directory: &Path, arguments: &[&str]) -> Result<bool> {
    Ok(run_git(git_in(directory).args(arguments)).await?.is_ok())
}

/// What git printed. Its complaint goes only to the log.
async fn succeed<T: AsRef<OsStr>>(
    directory: &Path,
    arguments: impl IntoIterator<Item = T>,
    what: &str,
) -> Result<String> {
    run_git(git_in(directory).args(arguments)).await?.map_err(|complaint| {
        tracing::warn!(directory = %directory.display(), "git could not {what}: {}", one_line(&complaint));
        Failure::failed(format!("git could not {what}")).with_fix("the server's log says why")
    })
}

/// Returns the commit. The clone has the checked-out branch alone, and no trace of where it is from.
pub(super) async fn clone(project: &Path, target: &Path) -> Result<String> {
    let head =
        run_git(git_in(project).args(["rev-parse", "--show-cdup", "--verify", "HEAD"])).await;
    if !matches!(&head, Ok(Ok(printed)) if printed.lines().count() == 1) {
        return Err(Code::Conflict
            .because("this project cannot be cloned")
            .with_fix("it must be the top folder of a git repository that has a commit"));
    }
    let what = "clone the project";
    // A local clone would copy every object, also those of other people's branches.
    let options = [
        "-c",
        "core.logAllRefUpdates=false",
        "clone",
        "--quiet",
        "--no-local",
        "--single-branch",
        "--template=",
        "--origin=origin",
        "--",
        ".",
    ];
    succeed(
        project,
        options.map(OsStr::new).into_iter().chain([target.as_ref()]),
        what,
    )
    .await?;
    succeed(target, ["remote", "remove", "origin"], what).await?;
    succeed(target, ["rev-parse", "HEAD"], what).await
}

impl Workspaces {
    /// Makes the branch `users/USER/NAME` in the session's project. It changes no branch that exists.
    pub(crate) async fn publish(
        self: &Arc<Self>,
        session: &UserSession,
        name: &str,
    ) -> Result<Published> {
        let (Some(project), Some(base)) = (&session.project, &session.base_commit) else {
            return Err(Failure::invalid(
                "a session in personal scope has no project to publish to",
            ));
        };
        let branch = format!("users/{}/{name}", session.user.name);
        let reference = format!("refs/heads/{branch}");
        if !exits_with_zero(project, &["check-ref-format", &reference]).await? {
            return Err(Failure::invalid(format!(
                "{:?} is no name for a branch",
                shorten(name, 80)
            )));
        }

        let taken = || {
            Code::Conflict
                .because(format!(
                    "the branch {branch} is taken, or one whose name is a part of it"
                ))
                .with_fix("give another name")
        };
        // Before its objects come in, which would stay.
        if exits_with_zero(project, &["show-ref", "--verify", &reference]).await? {
            return Err(taken());
        }

        let staging = self.root.join(STAGING);
        let out =
            blocking(move || tempfile::tempdir_in(staging).doing("make a folder for the bundle"))
                .await?;
        self.make_bundle(session, base, out.path()).await?;
        let commit = import_bundle(project, out.path().join("bundle")).await?;

        // With an empty old value, git only creates.
        if !exits_with_zero(project, &["update-ref", &reference, &commit, ""]).await? {
            return Err(taken());
        }
        let range = format!("{base}..{commit}");
        let count = succeed(
            project,
            ["rev-list", "--count", &range],
            "count the commits",
        )
        .await?;
        Ok(Published {
            branch,
            commit,
            commits: count.parse().doing("count the commits")?,
        })
    }

    async fn make_bundle(
        self: &Arc<Self>,
        session: &UserSession,
        base: &str,
        out: &Path,
    ) -> Result<()> {
        // It has this workspace alone, since the repository can run code and borrow objects.
        let workspace = self
            .workspaces_of(&session.user.id)
            .join(&session.workspace);
        self.open(&session.user.id, &session.workspace).await?;
        let jail = self.jail_in(workspace).await?.writing(out, "/out");
        let max_blocks = (self.max_bytes() / 512).to_string();
        let mut command = jail.command("/bin/sh");
        let newest = jail::run(command.args(["-c", MAKE_BUNDLE, base, &max_blocks])).await?;
        let newest = newest.map_err(|complaint| {
            Code::Conflict.because(format!(
                "the workspace's commits cannot be read: {}",
                one_line(&complaint)
            ))
        })?;
        let bundle = tokio::fs::symlink_metadata(out.join("bundle")).await;
        if newest.is_empty() || !bundle.is_ok_and(|metadata| metadata.is_file()) {
            return Err(Code::Conflict
                .because("the session has made no commit")
                .with_fix("have its agent commit first"));
        }
        Ok(())
    }
}

/// Checks the bundle's objects, adds them to the project, and returns its commit.
///
/// Not by `git fetch`, which would take another kind of file for the way to a repository, and before
/// git 2.46 checked nothing in a bundle.
async fn import_bundle(project: &Path, bundle: PathBuf) -> Result<String> {
    let unsound = || Code::Conflict.because("the workspace's commits are damaged");
    let opened = blocking(move || open_bundle(&bundle).doing("read the bundle")).await?;
    let (head, pack) = opened.ok_or_else(unsound)?;
    let mut index = git_in(project);
    index.args(["index-pack", "--stdin", "--fix-thin", "--strict"]);
    subprocess::run("git", &mut index, pack.into())
        .await?
        .map_err(|_| unsound())?;
    let commit = format!("{head}^{{commit}}");
    let verified = run_git(git_in(project).args(["rev-parse", "--verify", &commit])).await?;
    verified.map_err(|_| unsound())
}

/// The object that its `HEAD` names, and the file at the start of its pack. This blocks.
fn open_bundle(path: &Path) -> std::io::Result<Option<(String, File)>> {
    let mut file = File::open(path)?;
    let mut start = Vec::new();
    (&file)
        .take(MAX_BUNDLE_HEADER_BYTES)
        .read_to_end(&mut start)?;
    let Some(length) = start.windows(2).position(|pair| pair == b"\n\n") else {
        return Ok(None);
    };
    file.seek(SeekFrom::Start(length as u64 + 2))?;
    let header = String::from_utf8_lossy(&start[..length]);
    let is_id = |id: &&str| id.len() >= 40 && id.chars().all(|c| c.is_ascii_hexdigit());
    let head = header
        .lines()
        .find_map(|line| line.strip_suffix(" HEAD").filter(is_id));
    Ok(head.map(|head| (head.to_owned(), file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_file_that_is_no_sound_bundle_adds_nothing() {
        let project = tempfile::tempdir().unwrap();
        succeed(project.path(), ["init", "--quiet"], "begin")
            .await
            .unwrap();
        let bundle = project.path().join("bundle");
        let without_objects = format!("# v2 git bundle\n{} HEAD\n\nPACK", "a".repeat(40));
        for contents in [
            "gitdir: .git\n",
            "# v2 git bundle\n--all HEAD\n\n",
            &without_objects,
        ] {
            std::fs::write(&bundle, contents).unwrap();
            let failure = import_bundle(project.path(), bundle.clone())
                .await
                .unwrap_err();
            assert_eq!(failure.code, Code::Conflict, "{contents}");
        }
    }
}

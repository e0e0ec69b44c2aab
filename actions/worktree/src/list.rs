//! `worktree.list`: each worktree with the sessions that were in it.

use std::path::Path;

use chamberlain_sdk::sessions::{self, Session, SessionQuery};
use chamberlain_sdk::{NoInput, Result, worktrees};
use serde::Serialize;

/// Worktrees' sessions are looked for among this many of the newest.
const MAX_SESSIONS: u32 = 10_000;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Worktree {
    pub(crate) name: String,
    path: String,
    branch: Option<String>,
    /// The one that was last at work there.
    session_id: Option<String>,
    dirty: bool,
    unmerged_commits: u32,
    size: u64,
    /// When a file or a session last changed there.
    pub(crate) last_used_at: u64,
    #[serde(skip)]
    pub(crate) sessions: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    pub(crate) worktrees: Vec<Worktree>,
}

pub(crate) fn list(_: NoInput) -> Result<Listing> {
    let surveys = worktrees::list_worktrees()?;
    let query = SessionQuery {
        all_directories: true,
        include_archived: true,
        limit: MAX_SESSIONS,
    };
    let all = if surveys.is_empty() {
        Vec::new()
    } else {
        sessions::list_sessions(query)?
    };

    let worktrees = surveys.into_iter().map(|survey| {
        let is_there = |session: &&Session| {
            session.parent_id.is_none() && Path::new(&session.directory).starts_with(&survey.path)
        };
        let there: Vec<&Session> = all.iter().filter(is_there).collect();
        Worktree {
            session_id: there.first().map(|session| session.id.clone()),
            last_used_at: there
                .iter()
                .map(|session| session.updated_at)
                .fold(survey.modified_at, u64::max),
            sessions: there.iter().map(|session| session.id.clone()).collect(),
            name: survey.name,
            path: survey.path,
            branch: survey.branch,
            dirty: survey.is_dirty,
            unmerged_commits: survey.unmerged_commits,
            size: survey.size,
        }
    });
    Ok(Listing {
        worktrees: worktrees.collect(),
    })
}

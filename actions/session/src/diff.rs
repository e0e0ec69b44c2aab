//! `session.diff`: what a session changed in all its turns.

use chamberlain_sdk::Result;
use chamberlain_sdk::review::{self, FileChange, FileStatus};
use serde::Serialize;

use crate::wire::Target;

#[derive(Serialize)]
pub(crate) struct Diff {
    files: Vec<File>,
}

#[derive(Serialize)]
struct File {
    path: String,
    status: &'static str,
    additions: u32,
    deletions: u32,
    patch: String,
}

impl From<FileChange> for File {
    fn from(change: FileChange) -> Self {
        let status = match change.status {
            FileStatus::Added => "added",
            FileStatus::Modified => "modified",
            FileStatus::Deleted => "deleted",
        };
        Self {
            path: change.path,
            status,
            additions: change.additions,
            deletions: change.deletions,
            patch: change.patch,
        }
    }
}

pub(crate) fn diff(target: Target) -> Result<Diff> {
    let files = review::diff(&target.session_id)?
        .into_iter()
        .map(File::from)
        .collect();
    Ok(Diff { files })
}

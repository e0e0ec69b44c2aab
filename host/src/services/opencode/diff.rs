//! What a session changed in all its turns. OpenCode has a diff for each turn, and they are joined
//! here so that what others changed between two turns is left out.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;
use similar::{ChangeTag, TextDiff};

use super::Client;
use crate::base::contract::review::{FileChange, FileStatus};
use crate::base::contract::sessions::Session;
use crate::base::failure::{Code, Result, blocking, if_found};

/// Past it, a file's diff is still right, and may not be the shortest.
const DIFF_TIMEOUT: Duration = Duration::from_secs(1);
/// Of all turns together. Each holds the whole of every file that it changed.
const MAX_PATCH_BYTES: usize = 128 << 20;

/// One file in one turn.
#[derive(Deserialize, Default)]
#[serde(default)]
pub(crate) struct FileDiff {
    file: String,
    patch: String,
    status: String,
    additions: u32,
    deletions: u32,
}

/// Turns in a row between which nobody else changed the file.
enum Stretch {
    Whole {
        before: String,
        after: String,
    },
    /// A binary file, or a patch that does not hold all of it.
    Opaque(FileDiff),
}

struct History {
    was_added: bool,
    is_deleted: bool,
    stretches: Vec<Stretch>,
}

impl dyn Client + '_ {
    pub(crate) async fn diff(&self, session: &Session) -> Result<Vec<FileChange>> {
        let entries = self.own_entries(session).await?;
        let mut diffs = Vec::new();
        let mut bytes = 0;
        for start in self.turn_starts(&entries) {
            // What stands for a subagent's report is no message of OpenCode's.
            let Some(turn) = if_found(self.turn_diff(session, &start.id).await)? else {
                continue;
            };
            bytes += turn.iter().map(|diff| diff.patch.len()).sum::<usize>();
            if bytes > MAX_PATCH_BYTES {
                return Err(Code::TooLarge.because(
                    "the files that this session changed have over 128 MiB; use git diff",
                ));
            }
            diffs.extend(turn);
        }
        blocking(move || Ok(join(diffs))).await
    }
}

/// `diffs` are in the order of their turns.
fn join(diffs: Vec<FileDiff>) -> Vec<FileChange> {
    let mut files: BTreeMap<String, History> = BTreeMap::new();
    for diff in diffs {
        let history = files.entry(diff.file.clone()).or_insert(History {
            was_added: diff.status == "added",
            is_deleted: false,
            stretches: Vec::new(),
        });
        history.is_deleted = diff.status == "deleted";
        match (history.stretches.last_mut(), sides(&diff.patch)) {
            (Some(Stretch::Whole { after, .. }), Some((before, next))) if *after == before => {
                *after = next
            }
            (_, Some((before, after))) => history.stretches.push(Stretch::Whole { before, after }),
            (_, None) => history.stretches.push(Stretch::Opaque(diff)),
        }
    }
    files
        .into_iter()
        .filter_map(|(path, history)| change_of(path, history))
        .collect()
}

/// None if the file is as it was.
fn change_of(path: String, history: History) -> Option<FileChange> {
    let status = match (history.was_added, history.is_deleted) {
        (true, true) => return None,
        (true, false) => FileStatus::Added,
        (false, true) => FileStatus::Deleted,
        (false, false) => FileStatus::Modified,
    };
    let last = history.stretches.len().saturating_sub(1);
    let mut change = FileChange {
        path,
        status,
        additions: 0,
        deletions: 0,
        patch: String::new(),
    };
    let mut is_changed = status != FileStatus::Modified;
    for (index, stretch) in history.stretches.into_iter().enumerate() {
        match stretch {
            Stretch::Whole { before, after } => {
                let diff = TextDiff::configure()
                    .timeout(DIFF_TIMEOUT)
                    .diff_lines(&before, &after);
                let count = |tag| {
                    diff.iter_all_changes()
                        .filter(|line| line.tag() == tag)
                        .count() as u32
                };
                change.additions += count(ChangeTag::Insert);
                change.deletions += count(ChangeTag::Delete);
                let existed = index > 0 || status != FileStatus::Added;
                let exists = index < last || status != FileStatus::Deleted;
                let old_name = header_name("a", &change.path, existed);
                let new_name = header_name("b", &change.path, exists);
                change.patch += &diff.unified_diff().header(&old_name, &new_name).to_string();
                is_changed |= before != after;
            }
            Stretch::Opaque(diff) => {
                change.additions += diff.additions;
                change.deletions += diff.deletions;
                change.patch += &diff.patch;
                is_changed = true;
            }
        }
    }
    is_changed.then_some(change)
}

/// One side's name in a patch's header, quoted where git would.
fn header_name(side: &str, path: &str, exists: bool) -> String {
    if !exists {
        return "/dev/null".to_owned();
    }
    if !path.contains(|c: char| c.is_ascii_control() || c == '"' || c == '\\') {
        return format!("{side}/{path}");
    }
    let escaped: String = path
        .chars()
        .map(|character| match character {
            '"' | '\\' => format!("\\{character}"),
            _ if character.is_ascii_control() => format!("\\{:03o}", character as u8),
            _ => character.to_string(),
        })
        .collect();
    format!("\"{side}/{escaped}\"")
}

/// The file before and after, if the patch is one hunk from its first line.
fn sides(patch: &str) -> Option<(String, String)> {
    let mut lines = patch
        .split_inclusive('\n')
        .skip_while(|line| !line.starts_with("@@ -"));
    let first_line = lines
        .next()?
        .strip_prefix("@@ -")?
        .split([',', ' '])
        .next()?;
    if !["0", "1"].contains(&first_line) {
        return None;
    }

    let mut before = String::new();
    let mut after = String::new();
    let mut last_mark = "";
    for line in lines {
        let (mark, text) = line.split_at_checked(1)?;
        let lacks_newline = mark == "\\";
        let mark = if lacks_newline { last_mark } else { mark };
        let sides = match mark {
            " " => vec![&mut before, &mut after],
            "-" => vec![&mut before],
            "+" => vec![&mut after],
            _ => return None,
        };
        for side in sides {
            if lacks_newline {
                side.pop();
            } else {
                side.push_str(text);
            }
        }
        last_mark = mark;
    }
    Some((before, after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn turn(status: &str, before: &str, after: &str) -> FileDiff {
        let patch = TextDiff::from_lines(before, after)
            .unified_diff()
            .context_radius(1000)
            .to_string();
        FileDiff {
            file: "f".to_owned(),
            patch,
            status: status.to_owned(),
            ..FileDiff::default()
        }
    }

    #[test]
    fn turns_are_joined_and_what_others_changed_between_them_is_left_out() {
        let joined = join(vec![
            turn("added", "", "a\n"),
            turn("modified", "a\n", "b\r\nc"),
        ]);
        assert_eq!(
            (joined[0].status, joined[0].additions, joined[0].deletions),
            (FileStatus::Added, 2, 0)
        );
        assert!(joined[0].patch.contains("+b\r\n+c\n\\ No newline"));

        let apart = join(vec![
            turn("modified", "a\n", "a\nb\n"),
            turn("modified", "a\nb\ntheirs\n", "a\nb\ntheirs\nc\n"),
        ]);
        assert_eq!(apart[0].additions, 2);
        assert!(!apart[0].patch.contains("+theirs"));
    }

    #[test]
    fn a_change_that_was_undone_is_none() {
        assert!(join(vec![turn("modified", "a", "b"), turn("modified", "b", "a")]).is_empty());
        assert!(join(vec![turn("added", "", "a"), turn("deleted", "a", "")]).is_empty());
    }
}

//! `skill.import`: each folder with a `SKILL.md` becomes a skill, byte for byte. Nothing is stored
//! unless every one of them is sound.

use std::collections::BTreeMap;

use chamberlain_sdk::{Code, Failure, NoInput, Result, call, files, storage};
use serde::Serialize;

use crate::briefing;
use crate::change::origin_of_call;
use crate::document::{self, Document};
use crate::store::{Files, History};

const MAX_SKILL_BYTES: u64 = 12 << 20;
const MAX_FILES: usize = 1000;
/// Deep enough for `plugins/NAME/skills/NAME` in a repository. A link that leads in a circle ends here.
const MAX_DEPTH: usize = 8;
const NEVER_SKILLS: [&str; 2] = ["node_modules", "target"];

#[derive(Serialize)]
pub(crate) struct Outcomes {
    pub(crate) skills: Vec<Outcome>,
}

#[derive(Serialize)]
pub(crate) struct Outcome {
    pub(crate) name: String,
    pub(crate) outcome: &'static str,
}

/// The scope's directory, as `files` names it.
pub(crate) fn named_folder() -> Result<String> {
    let scope = call::scope()?;
    let below = scope
        .directory
        .strip_prefix(&scope.root)
        .unwrap_or_default();
    Ok(below.trim_matches('/').to_owned())
}

pub(crate) fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        return name.to_owned();
    }
    format!("{folder}/{name}")
}

/// A skill's folder.
struct Folder {
    path: String,
    /// Relative to it.
    files: Vec<String>,
    bytes: u64,
}

pub(crate) fn import(_: NoInput) -> Result<Outcomes> {
    let mut paths = Vec::new();
    find_skills(&named_folder()?, 0, &mut paths)?;
    if paths.is_empty() {
        let directory = call::scope()?.directory;
        return Err(Failure::not_found(format!(
            "there is no SKILL.md in or below {directory}"
        )));
    }
    let mut folders: BTreeMap<String, Folder> = BTreeMap::new();
    for path in paths {
        let file = join(&path, document::FILE);
        let at_fault = |failure: Failure| Failure {
            message: format!(
                "nothing is imported, because of {file}: {}",
                failure.message
            ),
            ..failure
        };
        let (name, folder) = survey(path).map_err(at_fault)?;
        if let Some(other) = folders.insert(name.clone(), folder) {
            return Err(at_fault(Failure::invalid(format!(
                "{} has the name {name} too",
                other.path
            ))));
        }
    }

    let stored = folders
        .into_iter()
        .map(|(name, folder)| store(name, &folder));
    let skills = stored.collect::<Result<_>>()?;
    briefing::refresh();
    Ok(Outcomes { skills })
}

fn find_skills(folder: &str, depth: usize, found: &mut Vec<String>) -> Result<()> {
    let entries = files::list_directory(folder)?;
    if entries
        .iter()
        .any(|entry| entry.name == document::FILE && !entry.is_directory)
    {
        found.push(folder.to_owned());
        return Ok(());
    }
    for entry in entries {
        let path = join(folder, &entry.name);
        if !entry.is_directory && entry.name.eq_ignore_ascii_case(document::FILE) {
            return Err(Failure::invalid(format!(
                "{path} must be named SKILL.md, in capitals"
            )));
        }
        if entry.is_directory && depth < MAX_DEPTH && !NEVER_SKILLS.contains(&entry.name.as_str()) {
            find_skills(&path, depth + 1, found)?;
        }
    }
    Ok(())
}

fn survey(path: String) -> Result<(String, Folder)> {
    let text = String::from_utf8(files::read(&join(&path, document::FILE))?)
        .map_err(|_| Failure::invalid("it is not UTF-8; save it in that encoding"))?;
    let name = Document::parse(&text)?.name;
    let mut folder = Folder {
        path,
        files: Vec::new(),
        bytes: 0,
    };
    folder.add_files_of("", 0)?;
    Ok((name, folder))
}

impl Folder {
    fn add_files_of(&mut self, below: &str, depth: usize) -> Result<()> {
        let here = join(&self.path, below);
        if let Some((name, _)) = files::list_skipped(&here)?.first() {
            let link = join(below, name);
            return Err(Failure::invalid(format!(
                "{link} is a link that leads outside; put a copy in its place"
            )));
        }
        for entry in files::list_directory(&here)? {
            let path = join(below, &entry.name);
            if !entry.is_directory {
                self.bytes += entry.size;
                self.files.push(path);
            } else if depth < MAX_DEPTH {
                self.add_files_of(&path, depth + 1)?;
            } else {
                return Err(Failure::invalid(format!(
                    "{path} lies more than {MAX_DEPTH} folders deep"
                )));
            }
            if self.files.len() > MAX_FILES || self.bytes > MAX_SKILL_BYTES {
                let cause = format!("a skill has at most {MAX_FILES} files, and 12 MiB in all");
                return Err(Failure::new(Code::TooLarge, cause));
            }
        }
        Ok(())
    }
}

fn store(name: String, folder: &Folder) -> Result<Outcome> {
    let mut contents = Files::new();
    for path in &folder.files {
        contents.insert(path.clone(), files::read(&join(&folder.path, path))?);
    }
    let outcome = storage::transact(|transaction| {
        let mut history = History::load(transaction, &name)?;
        let outcome = if history.current().is_some() {
            "replaced"
        } else {
            "added"
        };
        let has_changed = history.put(
            transaction,
            BTreeMap::new(),
            &contents,
            origin_of_call(None),
        )?;
        Ok(if has_changed { outcome } else { "unchanged" })
    })?;
    Ok(Outcome { name, outcome })
}

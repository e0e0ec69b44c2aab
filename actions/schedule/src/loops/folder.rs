//! Lists a project's loop files, and says why any that look like one are not read.

use chamberlain_sdk::files::{self, SkipReason};
use chamberlain_sdk::{Code, Reason, Result};

use crate::task::Problem;

pub(super) const FOLDER: &str = ".agents/loops";

const LINKED_FOLDER: &str = "the folder is a link, which is not followed; make it a real folder";
const LINKED_FILE: &str = "it is a link out of the folder, which is not followed; copy it there";
const LETTER_CASE: &str = "a loop file's name ends in .md, in lower case; rename it";

#[derive(Default)]
pub(super) struct Folder {
    pub(super) files: Vec<files::Entry>,
    exists: bool,
    is_linked: bool,
}

impl Folder {
    pub(super) fn read() -> Result<Self> {
        let mut files = match files::list_directory(FOLDER) {
            // Without the grant, or with the folder linked away, there are no loop files to run.
            Err(failure)
                if matches!(
                    failure.code,
                    Code::NotFound | Code::Denied | Code::InvalidInput
                ) =>
            {
                let is_linked = failure.reason() == Some(Reason::BehindLink);
                return Ok(Self {
                    is_linked,
                    ..Self::default()
                });
            }
            listed => listed?,
        };
        files.retain(|entry| !entry.is_directory && !is_hidden(&entry.name));
        Ok(Self {
            files,
            exists: true,
            is_linked: false,
        })
    }

    pub(super) fn problems(&self) -> Result<Vec<Problem>> {
        if self.is_linked {
            return Ok(vec![problem(FOLDER.to_owned(), LINKED_FOLDER)]);
        }
        if !self.exists {
            return Ok(Vec::new());
        }
        let skipped = files::list_skipped(FOLDER)?.into_iter();
        let problems = skipped
            .filter(|(name, _)| !is_hidden(name))
            .map(|(name, reason)| {
                let error = match reason {
                    SkipReason::Link => LINKED_FILE,
                    SkipReason::LetterCase => LETTER_CASE,
                };
                problem(format!("{FOLDER}/{name}"), error)
            });
        Ok(problems.collect())
    }
}

/// Editors keep their lock files beside the real ones.
fn is_hidden(name: &str) -> bool {
    name.starts_with('.')
}

fn problem(file: String, error: &str) -> Problem {
    Problem {
        task_id: None,
        file: Some(file),
        error: error.to_owned(),
    }
}

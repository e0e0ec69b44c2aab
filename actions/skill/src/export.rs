//! `skill.export`: each skill as a folder of its name. No file that differs is replaced unasked.

use chamberlain_sdk::files::{self, Existing};
use chamberlain_sdk::{Code, Failure, Result, if_found};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::import::{Outcome, Outcomes, join, named_folder};
use crate::store::{self, History, missing};

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// Only this skill. Default: all
    name: Option<String>,
    /// Replace files that differ
    #[serde(default)]
    overwrite: bool,
}

pub(crate) fn export(input: Input) -> Result<Outcomes> {
    let names = match input.name {
        Some(name) => vec![name],
        None => store::heads()?.into_iter().map(|head| head.name).collect(),
    };
    if !input.overwrite {
        for name in &names {
            for_each_file(name, check_unchanged)?;
        }
    }
    let mut skills = Vec::new();
    for name in names {
        for_each_file(&name, |path, bytes| {
            files::write(path, bytes, Existing::Replace)
        })?;
        skills.push(Outcome {
            name,
            outcome: "written",
        });
    }
    Ok(Outcomes { skills })
}

/// With the path that it is exported to.
fn for_each_file(name: &str, visit: impl Fn(&str, &[u8]) -> Result<()>) -> Result<()> {
    let history = History::read(name)?;
    let version = history.current().ok_or_else(|| missing(name))?;
    let folder = join(&named_folder()?, name);
    for path in version.files.keys() {
        let bytes = history.file(version, path)?.ok_or_else(|| missing(name))?;
        visit(&join(&folder, path), &bytes)?;
    }
    Ok(())
}

fn check_unchanged(path: &str, bytes: &[u8]) -> Result<()> {
    if if_found(files::read(path))?.is_some_and(|there| there != bytes) {
        return Err(Failure::new(
            Code::Conflict,
            format!(
                "nothing is exported, because {path} exists and differs; give --overwrite to replace it"
            ),
        ));
    }
    Ok(())
}

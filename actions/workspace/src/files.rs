//! `workspace.list`, `read` and `write`.

use chamberlain_sdk::files::{self, Existing};
use chamberlain_sdk::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::Target;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Folder {
    #[serde(flatten)]
    target: Target,
    /// A folder, from the top of the workspace. Default: the top
    path: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    entries: Vec<Entry>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry {
    name: String,
    path: String,
    #[serde(rename = "type")]
    kind: &'static str,
    size: u64,
    modified_at: u64,
}

pub(crate) fn list(input: Folder) -> Result<Listing> {
    input.target.check()?;
    let folder = input.path.unwrap_or_default();
    let entries = files::list_directory(&folder)?
        .into_iter()
        .map(|entry| Entry {
            path: match folder.trim_end_matches('/') {
                "" | "." => entry.name.clone(),
                folder => format!("{folder}/{}", entry.name),
            },
            name: entry.name,
            kind: if entry.is_directory {
                "directory"
            } else {
                "file"
            },
            size: entry.size,
            modified_at: entry.modified_at,
        });
    Ok(Listing {
        entries: entries.collect(),
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct File {
    #[serde(flatten)]
    target: Target,
    /// The file, from the top of the workspace
    path: String,
}

#[derive(Serialize)]
pub(crate) struct Text {
    path: String,
    text: String,
}

pub(crate) fn read(File { target, path }: File) -> Result<Text> {
    target.check()?;
    let text = String::from_utf8(files::read(&path)?).map_err(|_| {
        let id = target.session_id;
        Failure::invalid(format!(
            "{path} is not UTF-8 text; GET /api/sessions/{id}/files/{path} gives its bytes"
        ))
    })?;
    Ok(Text { path, text })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct NewText {
    #[serde(flatten)]
    file: File,
    /// All that the file is to hold
    #[schemars(extend("verbatim" = true, "fromFile" = true))]
    text: String,
}

#[derive(Serialize)]
pub(crate) struct Written {
    path: String,
    size: usize,
}

pub(crate) fn write(NewText { file, text }: NewText) -> Result<Written> {
    file.target.check()?;
    files::write(&file.path, text.as_bytes(), Existing::Replace)?;
    Ok(Written {
        path: file.path,
        size: text.len(),
    })
}

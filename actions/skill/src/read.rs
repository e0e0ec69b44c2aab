//! `skill.list`, `skill.read` and `skill.history`. None shows a proposal.

use chamberlain_sdk::{Attachment, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::change::is_operator;
use crate::document::{self, Document, MAX_NAME};
use crate::store::{self, Head, History, Version, missing};

const PAGE: usize = 50;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Named {
    /// The skill's name, such as release-notes
    #[schemars(length(max = MAX_NAME))]
    pub(crate) name: String,
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct List {
    /// Words that must all be in the name or description
    query: Option<String>,
    /// The nextCursor of an earlier page
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    skills: Vec<Head>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

pub(crate) fn list(input: List) -> Result<Listing> {
    let query = input.query.unwrap_or_default().to_lowercase();
    let mut skills = store::heads()?;
    skills.retain(|head| {
        let text = format!("{} {}", head.name, head.description).to_lowercase();
        Some(&head.name) > input.cursor.as_ref()
            && query.split_whitespace().all(|word| text.contains(word))
    });
    let next_cursor = (skills.len() > PAGE).then(|| skills[PAGE - 1].name.clone());
    skills.truncate(PAGE);
    Ok(Listing {
        skills,
        next_cursor,
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Read {
    #[serde(flatten)]
    skill: Named,
    /// One of its further files, by its path
    file: Option<String>,
    /// An earlier version, from skill.history
    #[schemars(extend("flags" = ["at-version"]))]
    version: Option<u32>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Found {
    Skill(Skill),
    Text(String),
    Attachments([Attachment; 1]),
}

#[derive(Serialize)]
pub(crate) struct Skill {
    name: String,
    description: String,
    version: u32,
    body: String,
    /// Each can be read with `file`.
    files: Vec<String>,
}

pub(crate) fn read(input: Read) -> Result<Found> {
    let name = &input.skill.name;
    let history = History::read(name)?;
    // What the operator has deleted or replaced is no longer approved.
    let version = match input.version {
        Some(number) if is_operator() => {
            let kept = history.versions.iter().find(|kept| kept.number == number);
            kept.ok_or_else(|| {
                Failure::not_found(format!("version {number} of {name} is not kept"))
            })?
        }
        Some(_) => {
            return Err(Failure::invalid(
                "only the operator reads an earlier version",
            ));
        }
        None => history.current().ok_or_else(|| missing(name))?,
    };
    if let Some(path) = &input.file {
        return read_file(&history, version, path.trim_start_matches("./"));
    }
    let text = history.document_of(version)?;
    let document = Document::parse(&text)?;
    let further = version.files.keys().filter(|path| *path != document::FILE);
    Ok(Found::Skill(Skill {
        name: document.name,
        description: document.description,
        version: version.number,
        body: document.body.trim_end().to_owned(),
        files: further.cloned().collect(),
    }))
}

fn read_file(history: &History<'_>, version: &Version, path: &str) -> Result<Found> {
    let bytes = history.file(version, path)?;
    let bytes = bytes.ok_or_else(|| {
        Failure::not_found("the skill has no such file; without file, skill.read lists them")
    })?;
    Ok(match String::from_utf8(bytes) {
        Ok(text) => Found::Text(text),
        Err(binary) => {
            let name = path
                .rsplit('/')
                .next()
                .unwrap_or(path)
                .trim_start_matches(['.', '-']);
            Found::Attachments([Attachment::new(
                name,
                "application/octet-stream",
                binary.as_bytes(),
            )])
        }
    })
}

#[derive(Serialize)]
pub(crate) struct Versions {
    versions: Vec<Listed>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Listed {
    version: u32,
    saved_at: u64,
    change: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal_id: Option<String>,
    /// Users are not told of each other.
    #[serde(skip_serializing_if = "Option::is_none")]
    author: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
}

/// The newest first.
pub(crate) fn history(Named { name }: Named) -> Result<Versions> {
    let history = History::read(&name)?;
    if history.versions.is_empty() {
        return Err(missing(&name));
    }
    let listed = |version: Version| Listed {
        version: version.number,
        saved_at: version.saved_at,
        change: if version.files.is_empty() {
            "deleted"
        } else {
            "saved"
        },
        proposal_id: version.origin.proposal_id,
        author: is_operator().then_some(version.origin.author),
        source: version.origin.source.filter(|_| is_operator()),
    };
    Ok(Versions {
        versions: history.versions.into_iter().rev().map(listed).collect(),
    })
}

//! `skill.save`, `delete` and `restore`. Only the operator's own call changes a skill. Anyone else's makes
//! a proposal.

use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{self, MAX_DESCRIPTION};
use crate::read::Named;
use crate::store::{Files, History, Origin, missing};
use crate::{briefing, proposals};

const MAX_BODY: usize = 60_000;

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Change {
    Save { description: String, body: String },
    Delete,
}

impl Change {
    /// The `SKILL.md` that it would leave.
    pub(crate) fn outcome(&self, name: &str, earlier: Option<&str>) -> Result<Option<String>> {
        match self {
            Self::Save { description, body } => {
                document::compose(name, description, body, earlier).map(Some)
            }
            Self::Delete => Ok(None),
        }
    }

    pub(crate) fn apply(
        &self,
        transaction: &mut Transaction,
        name: &str,
        origin: Origin,
    ) -> Result<()> {
        let mut history = History::load(transaction, name)?;
        match self.outcome(name, history.document()?.as_deref())? {
            Some(text) => history.rewrite(transaction, &text, origin).map(drop),
            None => history.delete(transaction, origin),
        }
    }
}

pub(crate) fn is_operator() -> bool {
    call::get_caller() == Caller::Operator
}

pub(crate) fn origin_of_call(source: Option<String>) -> Origin {
    let (through, source) = match call::get_caller() {
        Caller::Operator => {
            return Origin {
                author: "operator".to_owned(),
                source,
                proposal_id: None,
            };
        }
        Caller::Client(name) if call::get_user().is_some() => (name, None),
        Caller::Client(name) => (format!("token {name}"), None),
        Caller::Agent(session) => ("agent".to_owned(), Some(session)),
        Caller::Component(family) => (family, source),
    };
    let author = match call::get_user() {
        Some(user) if user.name != through => format!("{} ({through})", user.name),
        _ => through,
    };
    Origin {
        author,
        source,
        proposal_id: None,
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Save {
    #[serde(flatten)]
    skill: Named,
    /// What it is for and when to use it. Every agent is told this
    #[schemars(length(max = MAX_DESCRIPTION))]
    description: String,
    /// The instructions, in Markdown
    #[schemars(length(max = MAX_BODY), extend("fromFile" = true))]
    body: String,
    /// For components: the session that it was learned from
    #[schemars(length(max = 100), extend("unlisted" = true))]
    source: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Status {
    Saved,
    Deleted,
    Proposed,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Changed {
    name: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal_id: Option<String>,
    message: String,
}

pub(crate) fn save(input: Save) -> Result<Changed> {
    if document::Document::parse(&input.body).is_ok() {
        return Err(Failure::invalid(
            "that body is a whole SKILL.md; leave out its front matter, or use `chamberlain skill import`",
        ));
    }
    let change = Change::Save {
        description: input.description,
        body: input.body,
    };
    make(input.skill.name, &change, origin_of_call(input.source))
}

pub(crate) fn delete(Named { name }: Named) -> Result<Changed> {
    History::read(&name)?
        .current()
        .ok_or_else(|| missing(&name))?;
    make(name, &Change::Delete, origin_of_call(None))
}

fn make(name: String, change: &Change, origin: Origin) -> Result<Changed> {
    document::check_name(&name)?;
    if !is_operator() {
        return Ok(Changed {
            status: Status::Proposed,
            proposal_id: Some(proposals::add(&name, change, origin)?),
            message: format!(
                "Proposed. It counts once the operator runs `chamberlain skill approve {name}`."
            ),
            name,
        });
    }
    storage::transact(|transaction| change.apply(transaction, &name, origin.clone()))?;
    Ok(match change {
        Change::Save { .. } => done(name, Status::Saved, "saved"),
        Change::Delete => done(name, Status::Deleted, "deleted"),
    })
}

fn done(name: String, status: Status, what: &str) -> Changed {
    briefing::refresh();
    Changed {
        status,
        proposal_id: None,
        message: format!("The skill {name} is {what}."),
        name,
    }
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Restore {
    #[serde(flatten)]
    skill: Named,
    /// One from `skill history`. Default: the one before the newest
    #[schemars(extend("flags" = ["at-version"]))]
    version: Option<u32>,
}

/// As a new version, so that this can be taken back too.
pub(crate) fn restore(Restore { skill, version }: Restore) -> Result<Changed> {
    let name = skill.name;
    let number = storage::transact(|transaction| {
        let mut history = History::load(transaction, &name)?;
        let newest = history
            .versions
            .last()
            .ok_or_else(|| missing(&name))?
            .number;
        let number = version.unwrap_or(newest - 1);
        let mut versions = history.versions.iter();
        let Some(old) = versions
            .find(|kept| kept.number == number && !kept.files.is_empty())
            .cloned()
        else {
            return Err(Failure::not_found(format!(
                "{name} has no version {number} to go back to; choose one from its history, or delete it"
            )));
        };
        let files = Files::from([(document::FILE.to_owned(), history.document_of(&old)?.into())]);
        history.put(transaction, old.files, &files, origin_of_call(None))?;
        Ok(number)
    })?;
    Ok(done(
        name,
        Status::Saved,
        &format!("as in version {number} again"),
    ))
}

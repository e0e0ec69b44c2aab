//! `skill.save` and `skill.delete`. Only the operator's own call changes a skill. Anyone else's makes
//! a proposal.

use chamberlain_sdk::Result;
use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::storage::{self, Transaction};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::document::{self, MAX_DESCRIPTION};
use crate::read::Named;
use crate::store::{History, Origin, missing};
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
        Caller::Client(name) => (name, None),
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
#[serde(rename_all = "camelCase")]
pub(crate) struct Changed {
    name: String,
    /// `saved`, `deleted` or `proposed`.
    status: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    proposal_id: Option<String>,
    message: String,
}

pub(crate) fn save(input: Save) -> Result<Changed> {
    let change = Change::Save {
        description: input.description,
        body: input.body,
    };
    make(
        input.skill.name,
        &change,
        "saved",
        origin_of_call(input.source),
    )
}

pub(crate) fn delete(Named { name }: Named) -> Result<Changed> {
    History::read(&name)?
        .current()
        .ok_or_else(|| missing(&name))?;
    make(name, &Change::Delete, "deleted", origin_of_call(None))
}

fn make(name: String, change: &Change, status: &'static str, origin: Origin) -> Result<Changed> {
    document::check_name(&name)?;
    if !is_operator() {
        return Ok(Changed {
            status: "proposed",
            proposal_id: Some(proposals::add(&name, change, origin)?),
            message: format!(
                "Proposed. It counts once the operator runs `chamberlain skill approve {name}`."
            ),
            name,
        });
    }
    storage::transact(|transaction| change.apply(transaction, &name, origin.clone()))?;
    briefing::refresh();
    Ok(Changed {
        status,
        proposal_id: None,
        message: format!("The skill {name} is {status}."),
        name,
    })
}

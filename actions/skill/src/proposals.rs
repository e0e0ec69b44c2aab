//! Changes that wait for the operator. A proposal never changes under its id, and only its maker and
//! the operator see it.

use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Failure, Result, call, spaces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use similar::TextDiff;

use crate::briefing;
use crate::change::{Change, is_operator, origin_of_call};
use crate::document::check_name;
use crate::read::Named;
use crate::store::{History, Origin, SHARED};

const MAX_PER_OWNER: usize = 20;
/// Each has its whole difference.
const MAX_SHOWN: usize = 50;

/// One owner's proposals are listed under `pending/OWNER`, and each change is under `proposal/ID`.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
struct Proposal {
    id: String,
    /// A user's id. The operator's agents and tokens share the empty one.
    owner: String,
    name: String,
    saved_at: u64,
    origin: Origin,
}

fn own_id() -> String {
    call::get_user().map(|user| user.id).unwrap_or_default()
}

fn pending_key(owner: &str) -> String {
    format!("pending/{owner}")
}

impl Proposal {
    fn change_key(&self) -> String {
        format!("proposal/{}", self.id)
    }

    fn change(&self, transaction: &mut Transaction) -> Result<Change> {
        let change = transaction.get_in(SHARED, &self.change_key())?;
        change.ok_or_else(|| {
            Failure::new(
                Code::Conflict,
                "that proposal has just been replaced or decided",
            )
        })
    }

    fn remove(&self, transaction: &mut Transaction) -> Result<()> {
        let key = pending_key(&self.owner);
        let mut pending: Vec<Self> = transaction.get_in(SHARED, &key)?.unwrap_or_default();
        pending.retain(|other| other.id != self.id);
        transaction.delete_in(SHARED, &self.change_key());
        transaction.put_in(SHARED, &key, &pending)
    }

    /// Against the skill as it is now.
    fn diff(&self, transaction: &mut Transaction) -> Result<String> {
        let before = History::load(transaction, &self.name)?.document()?;
        let after = self
            .change(transaction)?
            .outcome(&self.name, before.as_deref())?;
        let [before, after] =
            [before, after].map(|text| text.unwrap_or_default().replace("\r\n", "\n"));
        let diff = TextDiff::from_lines(&before, &after);
        Ok(diff
            .unified_diff()
            .header("approved", "proposed")
            .to_string())
    }
}

/// It replaces the earlier one of the same author and session for that skill. Returns its id.
pub(crate) fn add(name: &str, change: &Change, origin: Origin) -> Result<String> {
    let proposal = Proposal {
        id: format!("{:016x}", call::random()),
        owner: own_id(),
        name: name.to_owned(),
        saved_at: call::now(),
        origin,
    };
    storage::transact(|transaction| {
        let key = pending_key(&proposal.owner);
        let mut pending: Vec<Proposal> = transaction.get_in(SHARED, &key)?.unwrap_or_default();
        let is_replaced =
            |other: &mut Proposal| other.name == name && other.origin == proposal.origin;
        for replaced in pending.extract_if(.., is_replaced) {
            transaction.delete_in(SHARED, &replaced.change_key());
        }
        if pending.len() >= MAX_PER_OWNER {
            return Err(Failure::new(
                Code::TooLarge,
                format!(
                    "{MAX_PER_OWNER} proposals of yours wait for the operator; drop one with skill.reject"
                ),
            ));
        }
        pending.push(proposal.clone());
        transaction.put_in(SHARED, &proposal.change_key(), change)?;
        transaction.put_in(SHARED, &key, &pending)
    })?;
    Ok(proposal.id)
}

/// Those that the caller may see, the oldest first.
fn visible(name: Option<&str>) -> Result<Vec<Proposal>> {
    let mut proposals: Vec<Proposal> = if is_operator() {
        spaces::load_all::<Vec<Proposal>>(SHARED, &pending_key(""))?.concat()
    } else {
        spaces::load_from(SHARED, &pending_key(&own_id()))?.unwrap_or_default()
    };
    proposals.retain(|proposal| name.is_none_or(|name| proposal.name == name));
    // The operator's agents and tokens are not all one maker, as a user's are.
    if !is_operator() && call::get_user().is_none() {
        let own = origin_of_call(None);
        proposals.retain(|proposal| proposal.origin.is_by(&own));
    }
    proposals.sort_by_key(|proposal| proposal.saved_at);
    Ok(proposals)
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct List {
    /// Only those for this skill
    name: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    proposals: Vec<Shown>,
    message: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Shown {
    proposal_id: String,
    name: String,
    author: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    source: Option<String>,
    saved_at: u64,
    diff: String,
}

pub(crate) fn list(input: List) -> Result<Listing> {
    let waiting = visible(input.name.as_deref())?;
    let message = match waiting.len() {
        1 => "1 proposal waits.".to_owned(),
        count if count > MAX_SHOWN => format!("{count} proposals wait, and these are the oldest."),
        count => format!("{count} proposals wait."),
    };
    let mut proposals = Vec::new();
    for proposal in waiting.into_iter().take(MAX_SHOWN) {
        proposals.push(Shown {
            diff: proposal.diff(&mut Transaction::default())?,
            proposal_id: proposal.id,
            name: proposal.name,
            author: proposal.origin.author,
            source: proposal.origin.source,
            saved_at: proposal.saved_at,
        });
    }
    Ok(Listing { proposals, message })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Choice {
    #[serde(flatten)]
    skill: Named,
    /// The one that you have read, from skill.proposals. Default: the skill's only one
    #[schemars(extend("flags" = ["proposal"]))]
    proposal_id: Option<String>,
}

impl Choice {
    fn find(&self) -> Result<Proposal> {
        let name = &self.skill.name;
        check_name(name)?;
        let mut found = visible(Some(name))?;
        found.retain(|proposal| {
            self.proposal_id
                .as_ref()
                .is_none_or(|id| proposal.id == *id)
        });
        if found.len() > 1 {
            return Err(Failure::invalid(format!(
                "{name} has {} proposals; give proposalId, from skill.proposals",
                found.len()
            )));
        }
        found.pop().ok_or_else(|| {
            Failure::not_found(format!(
                "{name} has no such proposal; skill.proposals shows those that wait"
            ))
        })
    }
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Decided {
    name: String,
    proposal_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    diff: Option<String>,
    message: String,
}

pub(crate) fn approve(choice: Choice) -> Result<Decided> {
    let proposal = choice.find()?;
    let diff = storage::transact(|transaction| {
        let diff = proposal.diff(transaction)?;
        let origin = Origin {
            proposal_id: Some(proposal.id.clone()),
            ..proposal.origin.clone()
        };
        proposal
            .change(transaction)?
            .apply(transaction, &proposal.name, origin)?;
        proposal.remove(transaction)?;
        Ok(diff)
    })?;
    briefing::refresh();
    Ok(Decided {
        message: format!(
            "Approved this change to {}, by {}.",
            proposal.name, proposal.origin.author
        ),
        name: proposal.name,
        proposal_id: proposal.id,
        diff: Some(diff),
    })
}

pub(crate) fn reject(choice: Choice) -> Result<Decided> {
    let proposal = choice.find()?;
    storage::transact(|transaction| {
        proposal.change(transaction)?;
        proposal.remove(transaction)
    })?;
    Ok(Decided {
        message: format!("Dropped the proposal for {}.", proposal.name),
        name: proposal.name,
        proposal_id: proposal.id,
        diff: None,
    })
}

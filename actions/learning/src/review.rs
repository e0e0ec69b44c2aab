//! When a session is reviewed. A review is marked and counted before the model is asked, so no message
//! is reviewed twice, even across a crash.

use chamberlain_sdk::sessions::{self, Message, MessageQuery, Role, Session};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Code, Number, Result, call, restrictions, review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{gate, lessons};

pub(crate) const QUIET_SECONDS: Number = Number {
    name: "quietSeconds",
    description: "How many seconds a session is quiet before its review",
    default: 120,
    range: [0, 86_400],
};
pub(crate) const REVIEWS_PER_DAY: Number = Number {
    name: "reviewsPerDay",
    description: "How many reviews each person has in a day",
    default: 20,
    range: [0, 10_000],
};

const DAY_MS: u64 = 86_400_000;
/// No older message is reviewed, so an older mark can go.
const HORIZON_MS: u64 = 7 * DAY_MS;
const MAX_MESSAGES: u32 = 100;
const PROBLEM_KEY: &str = "problem";
const SPENT_KEY: &str = "spent";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Target {
    session_id: String,
}

impl Target {
    /// Of the time of the last message that was reviewed.
    fn mark_key(&self) -> String {
        format!("reviewed/{}", self.session_id)
    }
}

#[derive(Serialize, Deserialize, Default)]
struct Spent {
    /// Since the epoch, in UTC.
    day: u64,
    reviews: u32,
}

impl Spent {
    fn today(stored: Option<Self>) -> Self {
        let day = call::now() / DAY_MS;
        stored
            .filter(|spent| spent.day == day)
            .unwrap_or(Self { day, reviews: 0 })
    }
}

pub(crate) fn reviews_today() -> Result<u32> {
    Ok(Spent::today(storage::load(SPENT_KEY)?).reviews)
}

/// Why the newest review came to nothing, if the model did not answer as it should.
pub(crate) fn last_problem() -> Result<Option<String>> {
    Ok(storage::load(PROBLEM_KEY)?.flatten())
}

/// Each stop puts the review off again, so a conversation is reviewed as a whole.
pub(crate) fn notice(target: Target) -> Result<Target> {
    let due = call::now() + u64::from(QUIET_SECONDS.get()) * 1000;
    let name = format!("review/{}", target.session_id);
    storage::transact(|transaction| {
        transaction.wake(&name, Moment::At(due), "learning.review", &target)
    })?;
    Ok(target)
}

pub(crate) fn review(target: Target) -> Result<Target> {
    let id = &target.session_id;
    let Some(session) = persons_session(id)? else {
        return Ok(target);
    };
    // Its next stop plans another review.
    if !sessions::get_turn(id, None)?.is_over() {
        return Ok(target);
    }
    let messages = claim_new_messages(&target, &session)?;
    if messages.is_empty() {
        return Ok(target);
    }
    let found = gate::findings_in(&messages);
    let problem = found
        .as_ref()
        .err()
        .map(|failure| format!("{id}: {}", failure.message));
    storage::transact(|transaction| transaction.put(PROBLEM_KEY, &problem))?;
    let findings = found.unwrap_or_default();
    // It may have been deleted while the model thought.
    if !findings.is_empty() && persons_session(id)?.is_some() {
        for finding in findings {
            lessons::keep(finding, id)?;
        }
    }
    Ok(target)
}

/// None if it is deleted, or if its prompts may be an agent's, a token's or a stranger's.
fn persons_session(id: &str) -> Result<Option<Session>> {
    let session = match sessions::get(id) {
        Err(failure) if matches!(failure.code, Code::NotFound | Code::Denied) => return Ok(None),
        found => found?,
    };
    let details = review::get_details(&[id.to_owned()])?;
    let is_agents = details.iter().any(|details| details.started_by.is_some());
    Ok((!is_agents && !restrictions::is_restricted(id)?).then_some(session))
}

/// Those that no review has seen. There are none once the day's budget is spent.
fn claim_new_messages(target: &Target, session: &Session) -> Result<Vec<Message>> {
    let newest = MessageQuery {
        role: None,
        limit: Some(MAX_MESSAGES),
        after: None,
    };
    let messages = sessions::messages(&session.id, &newest)?;
    // A fork begins with the messages of another session.
    let earliest = session
        .created_at
        .max(call::now().saturating_sub(HORIZON_MS));
    let budget = REVIEWS_PER_DAY.get();
    storage::transact(|transaction| {
        let key = target.mark_key();
        let mark: Option<u64> = transaction.get(&key)?;
        let is_new =
            |message: &&Message| message.created_at >= earliest && Some(message.created_at) > mark;
        let new: Vec<Message> = messages.iter().filter(is_new).cloned().collect();
        let mut spent = Spent::today(transaction.get(SPENT_KEY)?);
        if spent.reviews >= budget || !new.iter().any(|message| message.role == Role::User) {
            return Ok(Vec::new());
        }
        spent.reviews += 1;
        transaction.put(SPENT_KEY, &spent)?;
        transaction.put(&key, &new.iter().map(|message| message.created_at).max())?;
        transaction.wake(
            &key,
            Moment::At(call::now() + HORIZON_MS),
            "learning.forget",
            target,
        )?;
        Ok(new)
    })
}

pub(crate) fn forget(target: Target) -> Result<Target> {
    storage::transact(|transaction| {
        transaction.delete(&target.mark_key());
        Ok(())
    })?;
    Ok(target)
}

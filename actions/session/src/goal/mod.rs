//! Goal Mode: a session is continued until an independent judge finds its objective met.
//!
//! Every change of a goal commits together with the wake-up that carries it on, so a restart
//! at any point loses nothing.

mod judge;
pub(crate) mod pursue;
pub(crate) mod settled;

use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Code, Failure, Result, authority, call, if_found, sessions};
use serde::{Deserialize, Serialize};

use crate::expiry;
use crate::wire::Target;

/// Sent with the first prompt, and hidden from the transcript.
pub(crate) const NOTE: &str = "Goal Mode is on. Work until the objective in the user's message is \
    fully met. An independent judge reads your final answer after each turn, so end by saying \
    what is done, how you verified it, and what remains or blocks you.";

/// When to look for a first prompt that the call which sends it has not confirmed.
const DISPATCH_CHECK_MS: u64 = 60_000;

/// A complete goal cannot be resumed, so the start of its objective is enough to know it by.
const KEPT_OBJECTIVE_BYTES: usize = 1000;

const MAX_CONTINUATIONS: u32 = 20;

/// How long a goal that is not active stays stored.
const PAUSED_RETENTION_DAYS: u64 = 90;
const ENDED_RETENTION_DAYS: u64 = 7;

const ABORTED: &str = "the turn was aborted";

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Debug)]
#[serde(rename_all = "camelCase")]
enum Status {
    Active,
    Paused,
    Blocked,
    BudgetLimited,
    Complete,
}

/// What callers see of a goal.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    id: String,
    objective: String,
    status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    status_reason: Option<String>,
    /// The judge's last remark.
    note: String,
    token_budget: Option<u64>,
    tokens_used: u64,
    /// Continuations sent.
    turns_used: u32,
    created_at: u64,
    updated_at: u64,
}

impl Summary {
    /// Why it has stopped, unless it is met or goes on.
    pub(crate) fn problem(self) -> Option<String> {
        let reason = self
            .status_reason
            .filter(|_| self.status != Status::Complete)?;
        Some(format!("its goal is not met: {reason}"))
    }
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
enum Phase {
    /// The caller is sending the first prompt, which has this id.
    Dispatching(String),
    Working,
    /// A continuation with this id is decided on, and may or may not have been sent.
    Continuing(String),
    /// The operator resumed it, so how the last turn ended no longer counts.
    Resuming,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
struct Goal {
    summary: Summary,
    phase: Phase,
    blocked_streak: u32,
    failed_audits: u32,
    /// The session's token count at the last look. Only growth from there is the goal's.
    tokens_seen: u64,
    /// The handle of whoever set it. A goal of release 1.0.0 has none, and is the operator's.
    author: Option<String>,
}

impl Goal {
    fn is_active(&self) -> bool {
        self.summary.status == Status::Active
    }

    fn has_lost_its_author(&self) -> bool {
        self.author
            .as_deref()
            .is_some_and(|author| authority::check(author).is_err())
    }

    fn is_over_budget(&self) -> bool {
        let used = self.summary.tokens_used;
        self.summary
            .token_budget
            .is_some_and(|budget| used >= budget)
    }

    fn resume(&mut self) {
        self.summary.status = Status::Active;
        self.summary.status_reason = None;
        self.summary.turns_used %= MAX_CONTINUATIONS;
        self.phase = Phase::Resuming;
        self.blocked_streak = 0;
        self.failed_audits = 0;
    }

    fn stop(&mut self, status: Status, reason: impl Into<String>) {
        self.summary.status = status;
        self.summary.status_reason = Some(reason.into());
    }

    fn save(&mut self, transaction: &mut storage::Transaction, session_id: &str) -> Result<()> {
        let key = key(session_id);
        let now = call::now();
        self.summary.updated_at = now;
        if self.summary.status == Status::Complete {
            let objective = &mut self.summary.objective;
            let end = objective.floor_char_boundary(KEPT_OBJECTIVE_BYTES);
            objective.truncate(end);
        }
        if transaction
            .get::<Self>(&key)?
            .is_some_and(|before| before.is_active())
        {
            settled::publish(transaction, session_id, &self.summary)?;
        }
        transaction.put(&key, self)?;
        if !self.is_active() {
            let days = if self.summary.status == Status::Paused {
                PAUSED_RETENTION_DAYS
            } else {
                ENDED_RETENTION_DAYS
            };
            return expiry::set(transaction, &key, days);
        }
        let moment = match self.phase {
            Phase::Dispatching(_) => Moment::At(now + DISPATCH_CHECK_MS),
            Phase::Continuing(_) => Moment::At(now),
            Phase::Working | Phase::Resuming => Moment::SessionStops(session_id.to_owned()),
        };
        let target = Target {
            session_id: session_id.to_owned(),
        };
        transaction.wake_as(
            self.author.as_deref(),
            &key,
            moment,
            "session.pursue",
            &target,
        )
    }
}

fn key(session_id: &str) -> String {
    format!("goal/{session_id}")
}

/// Without the storage grant no goal can exist, and the rest of the family still works.
fn load(session_id: &str) -> Result<Option<Goal>> {
    match storage::load(&key(session_id)) {
        Err(failure) if failure.code == Code::Denied => Ok(None),
        loaded => loaded,
    }
}

/// Changes the session's goal, if it has one and `change` changes it.
fn update(session_id: &str, change: impl Fn(&mut Goal) -> Result<()>) -> Result<()> {
    storage::transact(|transaction| {
        let Some(before) = transaction.get::<Goal>(&key(session_id))? else {
            return Ok(());
        };
        let mut goal = before.clone();
        change(&mut goal)?;
        if goal == before {
            return Ok(());
        }
        goal.save(transaction, session_id)
    })
}

pub(crate) fn summary(session_id: &str) -> Result<Option<Summary>> {
    Ok(load(session_id)?.map(|goal| goal.summary))
}

pub(crate) fn is_active(session_id: &str) -> Result<bool> {
    Ok(load(session_id)?.is_some_and(|goal| goal.is_active()))
}

/// Stores a new goal, in place of any earlier one, before its prompt is sent.
pub(crate) fn start(
    session_id: &str,
    objective: &str,
    token_budget: Option<u64>,
    prompt_id: &str,
) -> Result<()> {
    let now = call::now();
    let summary = Summary {
        id: call::uuid(),
        objective: objective.to_owned(),
        status: Status::Active,
        status_reason: None,
        note: String::new(),
        token_budget,
        tokens_used: 0,
        turns_used: 0,
        created_at: now,
        updated_at: now,
    };
    let mut goal = Goal {
        summary,
        phase: Phase::Dispatching(prompt_id.to_owned()),
        blocked_streak: 0,
        failed_audits: 0,
        tokens_seen: sessions::last_tokens(session_id)?,
        author: Some(authority::get_handle()?),
    };
    storage::transact(|transaction| goal.save(transaction, session_id))
}

/// Records whether the first prompt was seen in the session.
pub(crate) fn dispatched(session_id: &str, seen: bool) -> Result<()> {
    update(session_id, |goal| {
        if matches!(goal.phase, Phase::Dispatching(_)) {
            goal.phase = Phase::Working;
            if !seen {
                goal.stop(Status::Blocked, "the prompt did not reach the session");
            }
        }
        Ok(())
    })
}

/// With its wake-up.
pub(crate) fn erase(transaction: &mut storage::Transaction, session_id: &str) {
    transaction.delete(&key(session_id));
    transaction.cancel_wakeup(&key(session_id));
}

pub(crate) fn pause_for_abort(session_id: &str) -> Result<()> {
    if !is_active(session_id)? {
        return Ok(());
    }
    update(session_id, |goal| {
        if goal.is_active() {
            goal.stop(Status::Paused, ABORTED);
        }
        Ok(())
    })
}

/// The trigger for a wake-up that is dropped. Each is named after the key that it is about.
pub(crate) fn on_authority_ended(ended: authority::Ended) -> Result<authority::Ended> {
    let key = &ended.wakeup;
    let Some(session_id) = key.strip_prefix("goal/") else {
        storage::transact(|transaction| expiry::set(transaction, key, 1))?;
        return Ok(ended);
    };
    // As when its host has been removed.
    let is_gone = sessions::get(session_id).is_err_and(|failure| failure.code == Code::NotFound);
    let stops = |goal: &Goal| goal.is_active() && (is_gone || goal.has_lost_its_author());
    // First, so that this is called again if it fails.
    if load(session_id)?.is_some_and(|goal| stops(&goal)) {
        if_found(sessions::abort(session_id))?;
    }
    storage::transact(|transaction| {
        let Some(mut goal) = transaction.get::<Goal>(key)? else {
            return Ok(());
        };
        if stops(&goal) {
            goal.stop(Status::Paused, &ended.reason);
        }
        // Also for one that had stopped before, so that it still expires.
        goal.save(transaction, session_id)
    })?;
    Ok(ended)
}

/// Pauses or resumes the session's goal. A `token_budget` replaces the goal's own.
pub(crate) fn set_paused(session_id: &str, paused: bool, token_budget: Option<u64>) -> Result<()> {
    if load(session_id)?.is_none() {
        return Err(Failure::not_found(format!(
            "{session_id} has no goal; session.send with goal sets one"
        )));
    }
    update(session_id, |goal| {
        if goal.summary.status == Status::Complete {
            return Err(Failure::new(Code::Conflict, "the goal is complete"));
        }
        goal.summary.token_budget = token_budget.or(goal.summary.token_budget);
        if paused && goal.is_active() {
            goal.stop(Status::Paused, "the operator paused it");
        } else if !paused && !goal.is_active() {
            if goal.is_over_budget() {
                let used = goal.summary.tokens_used;
                return Err(Failure::invalid(format!(
                    "the goal has used {used} tokens; resume it with a larger goalTokenBudget"
                )));
            }
            // Resuming the goal of a token that has ended takes it over.
            if goal.has_lost_its_author() {
                goal.author = Some(authority::get_handle()?);
            }
            goal.resume();
        }
        Ok(())
    })
}

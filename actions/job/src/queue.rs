//! Who runs next. Each owner has a line of their own jobs, and only its first asks for a claim. Of
//! the owners who wait, those with the fewest running jobs go first, and then by turns.
//!
//! No call can wake another owner's job, so waiting is asking again. Whatever is not renewed lapses,
//! so nobody can hold up the rest.

use chamberlain_sdk::spaces::Space;
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Failure, Number, Result, call};
use serde::{Deserialize, Serialize};

pub(crate) const MAX_RUNNING: Number = Number {
    name: "maxRunning",
    description: "How many jobs run at once, for everyone together",
    default: 2,
    range: [1, 1000],
};
/// A user's runtime may have to start, and a workspace to be cloned.
pub(crate) const START_SECONDS: u32 = 300;
/// Four heartbeats, so that a slow one loses nothing.
pub(crate) const CLAIM_MS: u64 = 60_000;

/// A free claim is kept this long for an owner who has stopped asking.
const WAITER_MS: u64 = 20_000;
/// A first job that is silent this long cannot be woken, as when its project is removed.
const SILENCE_MS: u64 = 120_000;
/// Each is woken once a minute.
const MAX_QUEUED: usize = 50;
const LINE: &str = "line";
const QUEUE: &str = "queue";

/// A user's id, or none for the operator.
type Owner = Option<String>;

fn owner_of_call() -> Owner {
    call::get_user().map(|user| user.id)
}

/// All owners share it.
#[derive(Serialize, Deserialize, Default, Clone, PartialEq)]
struct Queue {
    claims: Vec<Claim>,
    /// In the order in which they came.
    waiters: Vec<Waiter>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Claim {
    job: String,
    owner: Owner,
    until: u64,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Waiter {
    owner: Owner,
    until: u64,
}

impl Queue {
    fn change<T>(transaction: &mut Transaction, change: impl FnOnce(&mut Self) -> T) -> Result<T> {
        let stored: Self = transaction
            .get_in(Space::Deployment, QUEUE)?
            .unwrap_or_default();
        let mut queue = stored.clone();
        let now = call::now();
        queue.claims.retain(|claim| claim.until > now);
        queue.waiters.retain(|waiter| waiter.until > now);
        let output = change(&mut queue);
        if queue != stored {
            transaction.put_in(Space::Deployment, QUEUE, &queue)?;
        }
        Ok(output)
    }

    /// It is renewed only at half its time, so that most asking writes nothing here.
    fn keep_waiting(&mut self, owner: &Owner) {
        let until = call::now() + WAITER_MS;
        match self
            .waiters
            .iter_mut()
            .find(|waiter| waiter.owner == *owner)
        {
            Some(waiter) if waiter.until + WAITER_MS / 2 < until => waiter.until = until,
            Some(_) => {}
            None => self.waiters.push(Waiter {
                owner: owner.clone(),
                until,
            }),
        }
    }

    fn is_turn_of(&self, owner: &Owner) -> bool {
        let running = |waiter: &&Waiter| {
            self.claims
                .iter()
                .filter(|claim| claim.owner == waiter.owner)
                .count()
        };
        let mut order: Vec<&Waiter> = self.waiters.iter().collect();
        order.sort_by_key(running);
        let free = (MAX_RUNNING.get() as usize).saturating_sub(self.claims.len());
        order.iter().take(free).any(|waiter| waiter.owner == *owner)
    }

    fn try_claim(&mut self, job: &str) -> bool {
        let owner = owner_of_call();
        self.keep_waiting(&owner);
        if !self.is_turn_of(&owner) {
            return false;
        }
        self.waiters.retain(|waiter| waiter.owner != owner);
        self.claims.push(Claim {
            job: job.to_owned(),
            owner,
            until: call::now() + u64::from(START_SECONDS) * 1000,
        });
        true
    }
}

/// One owner's queued jobs.
#[derive(Serialize, Deserialize, Default)]
#[serde(rename_all = "camelCase")]
struct Line {
    jobs: Vec<String>,
    /// When its first job last asked, or became the first.
    heard_at: u64,
}

impl Line {
    fn load(transaction: &mut Transaction) -> Result<Self> {
        Ok(transaction.get(LINE)?.unwrap_or_default())
    }

    fn is_first(&self, job: &str) -> bool {
        self.jobs.first().is_some_and(|first| first == job)
    }

    fn remove(&mut self, job: &str) {
        if self.is_first(job) {
            self.heard_at = call::now();
        }
        self.jobs.retain(|other| other != job);
    }
}

pub(crate) fn join(transaction: &mut Transaction, job: &str) -> Result<()> {
    let mut line = Line::load(transaction)?;
    if line.jobs.len() >= MAX_QUEUED {
        return Err(Failure::new(
            Code::Busy,
            format!("{MAX_QUEUED} jobs of yours are queued; wait for one, or cancel one"),
        ));
    }
    if line.jobs.is_empty() {
        line.heard_at = call::now();
    }
    line.jobs.push(job.to_owned());
    transaction.put(LINE, &line)
}

/// Where a job stands once it has asked for a claim.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Place {
    Claimed,
    /// It is the first of its line.
    Waiting,
    Behind,
}

pub(crate) fn ask_for_claim(transaction: &mut Transaction, job: &str) -> Result<Place> {
    let mut line = Line::load(transaction)?;
    let now = call::now();
    if !line.is_first(job) {
        if line
            .heard_at
            .max(call::awake_since())
            .saturating_add(SILENCE_MS)
            > now
        {
            return Ok(Place::Behind);
        }
        line.remove(job);
        line.jobs.insert(0, job.to_owned());
    }
    line.heard_at = now;
    let is_claimed = Queue::change(transaction, |queue| queue.try_claim(job))?;
    if is_claimed {
        line.remove(job);
    }
    transaction.put(LINE, &line)?;
    Ok(if is_claimed {
        Place::Claimed
    } else {
        Place::Waiting
    })
}

pub(crate) fn is_claimed(transaction: &mut Transaction, job: &str) -> Result<bool> {
    Queue::change(transaction, |queue| {
        queue.claims.iter().any(|claim| claim.job == job)
    })
}

/// False if the claim has lapsed.
pub(crate) fn renew(transaction: &mut Transaction, job: &str) -> Result<bool> {
    Queue::change(transaction, |queue| {
        let Some(claim) = queue.claims.iter_mut().find(|claim| claim.job == job) else {
            return false;
        };
        claim.until = call::now() + CLAIM_MS;
        true
    })
}

/// The job gives up its claim, and is the first of its line again.
pub(crate) fn give_back(transaction: &mut Transaction, job: &str) -> Result<()> {
    let mut line = Line::load(transaction)?;
    line.jobs.insert(0, job.to_owned());
    line.heard_at = call::now();
    transaction.put(LINE, &line)?;
    release(transaction, job, true)
}

pub(crate) fn leave(transaction: &mut Transaction, job: &str) -> Result<()> {
    let mut line = Line::load(transaction)?;
    line.remove(job);
    transaction.put(LINE, &line)?;
    release(transaction, job, line.jobs.is_empty())
}

fn release(transaction: &mut Transaction, job: &str, stops_waiting: bool) -> Result<()> {
    let owner = owner_of_call();
    Queue::change(transaction, |queue| {
        queue.claims.retain(|claim| claim.job != job);
        if stops_waiting {
            queue.waiters.retain(|waiter| waiter.owner != owner);
        }
    })
}

/// It would ask by itself within a minute.
pub(crate) fn wake_first() {
    let line = Line::load(&mut Transaction::default()).unwrap_or_default();
    if let Some(first) = line.jobs.first() {
        _ = storage::fire_wakeup(first);
    }
}

//! Who runs next. Each owner has a line of their own jobs, and only its first asks for a claim. Of
//! the owners who wait, those with the fewest running jobs go first, and then by turns.
//!
//! No call can wake another owner's job, so waiting is asking again. A claim or a place that is not
//! renewed lapses, so nobody can hold up the rest.

use chamberlain_sdk::spaces::Space;
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Failure, Result, call};
use serde::{Deserialize, Serialize};

pub(crate) const MAX_RUNNING_KEY: &str = "maxRunning";
/// A user's runtime may have to start, and a workspace to be cloned.
pub(crate) const START_SECONDS: u32 = 300;
pub(crate) const CLAIM_MS: u64 = 60_000;

const PLACE_MS: u64 = 20_000;
const MAX_QUEUED: usize = 50;
const LINE: &str = "line";
const BOARD: &str = "board";

/// All owners share it.
#[derive(Serialize, Deserialize, Default, Clone, PartialEq)]
struct Board {
    claims: Vec<Claim>,
    /// In the order in which they came.
    waiting: Vec<Place>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Claim {
    job: String,
    owner: String,
    until: u64,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
struct Place {
    owner: String,
    until: u64,
}

fn own_id() -> String {
    call::get_user().map(|user| user.id).unwrap_or_default()
}

fn change_board<T>(
    transaction: &mut Transaction,
    change: impl FnOnce(&mut Board) -> T,
) -> Result<T> {
    let stored: Board = transaction
        .get_in(Space::Deployment, BOARD)?
        .unwrap_or_default();
    let mut board = stored.clone();
    let now = call::now();
    board.claims.retain(|claim| claim.until > now);
    board.waiting.retain(|place| place.until > now);
    let output = change(&mut board);
    if board != stored {
        transaction.put_in(Space::Deployment, BOARD, &board)?;
    }
    Ok(output)
}

impl Board {
    /// It is renewed only at half its time, so that most asking writes nothing here.
    fn keep_place(&mut self, owner: &str) {
        let until = call::now() + PLACE_MS;
        match self.waiting.iter_mut().find(|place| place.owner == owner) {
            Some(place) if place.until + PLACE_MS / 2 < until => place.until = until,
            Some(_) => {}
            None => self.waiting.push(Place {
                owner: owner.to_owned(),
                until,
            }),
        }
    }

    fn is_turn_of(&self, owner: &str, max_running: usize) -> bool {
        let running = |place: &&Place| {
            self.claims
                .iter()
                .filter(|claim| claim.owner == place.owner)
                .count()
        };
        let mut order: Vec<&Place> = self.waiting.iter().collect();
        order.sort_by_key(running);
        let free = max_running.saturating_sub(self.claims.len());
        order.iter().take(free).any(|place| place.owner == owner)
    }
}

fn line(transaction: &mut Transaction) -> Result<Vec<String>> {
    Ok(transaction.get(LINE)?.unwrap_or_default())
}

pub(crate) fn join(transaction: &mut Transaction, job: &str) -> Result<()> {
    let mut line = line(transaction)?;
    if line.len() >= MAX_QUEUED {
        return Err(Failure::new(
            Code::Busy,
            format!("{MAX_QUEUED} jobs of yours are queued; wait for one, or cancel one"),
        ));
    }
    line.push(job.to_owned());
    transaction.put(LINE, &line)
}

pub(crate) enum Turn {
    Claimed,
    /// It is the first of its line.
    Waiting,
    Behind,
}

pub(crate) fn ask_for_claim(transaction: &mut Transaction, job: &str) -> Result<Turn> {
    let mut line = line(transaction)?;
    if line.first().is_none_or(|first| first != job) {
        return Ok(Turn::Behind);
    }
    let owner = own_id();
    let max_running = call::number(MAX_RUNNING_KEY, 2)? as usize;
    let is_claimed = change_board(transaction, |board| {
        board.keep_place(&owner);
        if !board.is_turn_of(&owner, max_running) {
            return false;
        }
        board.waiting.retain(|place| place.owner != owner);
        board.claims.push(Claim {
            job: job.to_owned(),
            owner,
            until: call::now() + u64::from(START_SECONDS) * 1000,
        });
        true
    })?;
    if !is_claimed {
        return Ok(Turn::Waiting);
    }
    line.remove(0);
    transaction.put(LINE, &line)?;
    Ok(Turn::Claimed)
}

pub(crate) fn is_claimed(transaction: &mut Transaction, job: &str) -> Result<bool> {
    change_board(transaction, |board| {
        board.claims.iter().any(|claim| claim.job == job)
    })
}

/// False if the claim has lapsed.
pub(crate) fn renew(transaction: &mut Transaction, job: &str) -> Result<bool> {
    change_board(transaction, |board| {
        let claim = board.claims.iter_mut().find(|claim| claim.job == job);
        claim
            .map(|claim| claim.until = call::now() + CLAIM_MS)
            .is_some()
    })
}

pub(crate) fn leave(transaction: &mut Transaction, job: &str) -> Result<()> {
    let mut line = line(transaction)?;
    line.retain(|other| other != job);
    transaction.put(LINE, &line)?;
    let owner = own_id();
    change_board(transaction, |board| {
        board.claims.retain(|claim| claim.job != job);
        board
            .waiting
            .retain(|place| place.owner != owner || !line.is_empty());
    })
}

/// It would ask by itself within a minute.
pub(crate) fn nudge_first() {
    if let Some(first) = line(&mut Transaction::default())
        .unwrap_or_default()
        .first()
    {
        _ = storage::fire_wakeup(first);
    }
}

//! Notices on their way. Each is stored until it has arrived or is given up, so a restart loses none.
//!
//! A channel has one wake-up, for the notice that is due first. So a receiver that never answers
//! holds up no other channel.

use chamberlain_sdk::call::Level;
use chamberlain_sdk::storage::{self, Moment, Transaction};
use chamberlain_sdk::{Result, authority, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::{self, Channel};
use crate::format::Notice;
use crate::post::post;

const FIRST_PAUSE_MS: u64 = 2000;
const MAX_PAUSE_MS: u64 = 60 * 60 * 1000;
/// The pauses between them add up to a day.
pub(crate) const MAX_ATTEMPTS: u32 = 35;
/// For each channel. It is room for about two thousand notices.
const MAX_WAITING_BYTES: u64 = 1 << 20;
/// For each channel, the newest that were given up.
const KEPT_FAILURES: usize = 20;

/// The input of a channel's wake-up.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Due {
    channel: String,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    notice: Notice,
    due_at: u64,
    attempts: u32,
    error: Option<String>,
}

/// A notice that has not arrived, as people see it.
#[derive(Serialize, Deserialize)]
pub(crate) struct Undelivered {
    channel: String,
    state: State,
    at: u64,
    topic: String,
    text: String,
    attempts: u32,
    error: Option<String>,
}

#[derive(Serialize, Deserialize, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum State {
    Waiting,
    Failed,
}

fn waiting_prefix(channel: &Channel) -> String {
    format!("waiting/{}/", channel.id)
}

fn failures_key(channel: &Channel) -> String {
    format!("failed/{}", channel.id)
}

/// The name of the wake-up, and a key that changes whenever a notice is queued.
fn wakeup_key(channel: &Channel) -> String {
    format!("alarm/{}", channel.id)
}

impl Waiting {
    /// Keys sort by when they are due.
    fn key(&self, channel: &Channel) -> String {
        let prefix = waiting_prefix(channel);
        format!("{prefix}{:020}/{}", self.due_at, self.notice.id)
    }

    fn shown(&self, channel: &Channel, state: State) -> Undelivered {
        Undelivered {
            channel: channel.shown.name.clone(),
            state,
            at: self.notice.at,
            topic: self.notice.topic.clone(),
            text: self.notice.text.clone(),
            attempts: self.attempts,
            error: self.error.clone(),
        }
    }

    /// Stores it as it is now, for another attempt after that pause.
    fn postpone(&mut self, channel: &Channel, pause_ms: u64) -> Result<()> {
        let earlier_key = self.key(channel);
        self.due_at = call::now() + pause_ms.min(MAX_PAUSE_MS);
        storage::transact(|transaction| {
            transaction.delete(&earlier_key);
            if !still_exists(transaction, channel)? {
                return Ok(());
            }
            transaction.put(&self.key(channel), self)
        })
    }

    fn pause_ms(&self) -> u64 {
        let doublings = self.attempts.saturating_sub(1).min(u32::BITS);
        FIRST_PAUSE_MS << doublings
    }

    fn give_up(&self, transaction: &mut Transaction, channel: &Channel) -> Result<()> {
        let key = failures_key(channel);
        let mut failures: Vec<Undelivered> = transaction.get(&key)?.unwrap_or_default();
        failures.insert(0, self.shown(channel, State::Failed));
        failures.truncate(KEPT_FAILURES);
        transaction.put(&key, &failures)
    }
}

/// False if too many wait already. The notice is then recorded as failed.
pub(crate) fn queue(
    transaction: &mut Transaction,
    channel: &Channel,
    notice: &Notice,
) -> Result<bool> {
    let mut waiting = Waiting {
        notice: notice.clone(),
        due_at: call::now(),
        attempts: 0,
        error: None,
    };
    let has_room = storage::measure(&waiting_prefix(channel))? <= MAX_WAITING_BYTES;
    if has_room {
        transaction.put(&waiting.key(channel), &waiting)?;
    } else {
        waiting.error = Some("too many notices were waiting".to_owned());
        waiting.give_up(transaction, channel)?;
    }
    transaction.put(&wakeup_key(channel), &notice.id)?;
    set_wakeup(transaction, channel, waiting.due_at)?;
    Ok(has_room)
}

fn set_wakeup(transaction: &mut Transaction, channel: &Channel, at: u64) -> Result<()> {
    let action = match channel.project_id {
        Some(_) => "notify.deliver-in-project",
        None => "notify.deliver",
    };
    // A user's own may have ended with the token that they had then.
    let owner = Some(channel.owner.as_str()).filter(|owner| authority::check(owner).is_ok());
    let due = Due {
        channel: channel.shown.name.clone(),
    };
    transaction.wake_as(owner, &wakeup_key(channel), Moment::At(at), action, &due)
}

/// The wake-up. It makes one attempt. If a silent receiver ends the call, the host runs it again.
pub(crate) fn deliver(due: Due) -> Result<Due> {
    let Some(channel) = storage::load::<Channel>(&channel::key(&due.channel))? else {
        return Ok(due);
    };
    let first = first_due(&channel, 1)?.pop();
    if let Some(waiting) = first.filter(|waiting| waiting.due_at <= call::now()) {
        attempt(&channel, waiting)?;
    }
    storage::transact(|transaction| {
        // Read first, so that a notice that is queued meanwhile is not passed over.
        transaction.get::<String>(&wakeup_key(&channel))?;
        match first_due(&channel, 1)?.pop() {
            Some(next) => set_wakeup(transaction, &channel, next.due_at),
            None => Ok(()),
        }
    })?;
    Ok(due)
}

fn attempt(channel: &Channel, mut waiting: Waiting) -> Result<()> {
    if waiting.attempts >= MAX_ATTEMPTS {
        return abandon(channel, &waiting);
    }
    // First, since a receiver that never answers ends this call.
    waiting.attempts += 1;
    waiting.error = Some("it has not answered".to_owned());
    waiting.postpone(channel, waiting.pause_ms())?;

    let Err(failed) = post(channel, &waiting.notice) else {
        return storage::transact(|transaction| {
            transaction.delete(&waiting.key(channel));
            Ok(())
        });
    };
    waiting.error = Some(failed.error);
    if failed.is_final {
        return abandon(channel, &waiting);
    }
    waiting.postpone(channel, waiting.pause_ms().max(failed.retry_after_ms))
}

fn abandon(channel: &Channel, waiting: &Waiting) -> Result<()> {
    let name = &channel.shown.name;
    let error = waiting.error.as_deref().unwrap_or_default();
    call::log(
        Level::Warn,
        &format!("a notice to {name} is given up: {error}"),
    );
    storage::transact(|transaction| {
        transaction.delete(&waiting.key(channel));
        if !still_exists(transaction, channel)? {
            return Ok(());
        }
        waiting.give_up(transaction, channel)
    })
}

/// A person may remove it during an attempt.
fn still_exists(transaction: &mut Transaction, channel: &Channel) -> Result<bool> {
    let stored = transaction.get::<Channel>(&channel::key(&channel.shown.name))?;
    Ok(stored.is_some_and(|stored| stored.id == channel.id))
}

fn first_due(channel: &Channel, limit: u32) -> Result<Vec<Waiting>> {
    let items = storage::scan(&waiting_prefix(channel), None, limit)?;
    items
        .iter()
        .map(|item| Ok(serde_json::from_slice(&item.value)?))
        .collect()
}

/// Deletes all that is kept for a channel.
pub(crate) fn clear(transaction: &mut Transaction, channel: &Channel) -> Result<()> {
    transaction.delete(&failures_key(channel));
    transaction.delete(&wakeup_key(channel));
    transaction.cancel_wakeup(&wakeup_key(channel));
    for item in storage::scan_all(&waiting_prefix(channel))? {
        transaction.delete(&item.key);
    }
    Ok(())
}

/// Those that are due first, and then the newest that were given up.
pub(crate) fn undelivered(channel: &Channel) -> Result<Vec<Undelivered>> {
    let waiting = first_due(channel, KEPT_FAILURES as u32)?;
    let waiting = waiting
        .iter()
        .map(|waiting| waiting.shown(channel, State::Waiting));
    let failures: Option<Vec<Undelivered>> = storage::load(&failures_key(channel))?;
    Ok(waiting.chain(failures.into_iter().flatten()).collect())
}

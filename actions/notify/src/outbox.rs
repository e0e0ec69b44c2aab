//! Notices on their way. Each is stored together with the wake-up for its next attempt, until it has
//! arrived or is given up, so a restart loses none.

use chamberlain_sdk::call::Level;
use chamberlain_sdk::http::{self, Request, Response};
use chamberlain_sdk::storage::{self, Moment, Transaction};
use chamberlain_sdk::{Result, call, spaces};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::{self, Channel};
use crate::format::Notice;

const FIRST_PAUSE_MS: u64 = 2000;
const MAX_PAUSE_MS: u64 = 60 * 60 * 1000;
/// The pauses between them add up to a day.
pub(crate) const MAX_ATTEMPTS: u32 = 35;
/// For each channel. It is room for about two thousand notices.
const MAX_WAITING_BYTES: u64 = 1 << 20;
/// For each channel, the newest that were given up.
const KEPT_FAILURES: usize = 20;

/// The input of the wake-up, which has this same name.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Due {
    key: String,
}

#[derive(Serialize, Deserialize)]
struct Waiting {
    channel_key: String,
    notice: Notice,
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

/// Why an attempt did not succeed. It quotes nothing of the answer, which may echo the URL's path.
pub(crate) struct Setback {
    pub(crate) error: String,
    /// The same request would be refused again.
    is_final: bool,
    retry_after_ms: u64,
}

fn waiting_prefix(channel: &Channel) -> String {
    format!("waiting/{}/", channel.id)
}

fn failures_key(channel: &Channel) -> String {
    format!("failed/{}", channel.id)
}

impl Waiting {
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

    fn save(&self, transaction: &mut Transaction, key: &str, pause_ms: u64) -> Result<()> {
        transaction.put(key, self)?;
        let moment = Moment::At(call::now() + pause_ms);
        let due = Due {
            key: key.to_owned(),
        };
        transaction.wake(key, moment, "notify.deliver", &due)
    }

    fn pause_ms(&self) -> u64 {
        let doublings = self.attempts.saturating_sub(1).min(u32::BITS);
        (FIRST_PAUSE_MS << doublings).min(MAX_PAUSE_MS)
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
    let prefix = waiting_prefix(channel);
    let mut waiting = Waiting {
        channel_key: channel::key(&channel.shown.name),
        notice: notice.clone(),
        attempts: 0,
        error: None,
    };
    if storage::measure(&prefix)? > MAX_WAITING_BYTES {
        waiting.error = Some("too many notices were waiting".to_owned());
        waiting.give_up(transaction, channel)?;
        return Ok(false);
    }
    let key = format!("{prefix}{:020}/{}", notice.at, notice.id);
    waiting.save(transaction, &key, 0)?;
    Ok(true)
}

/// The wake-up for one attempt.
pub(crate) fn deliver(due: Due) -> Result<Due> {
    let key = &due.key;
    let Some(mut waiting) = storage::load::<Waiting>(key)? else {
        return Ok(due);
    };
    let channel = storage::load::<Channel>(&waiting.channel_key)?;
    let Some(channel) = channel.filter(|channel| key.starts_with(&waiting_prefix(channel))) else {
        storage::transact(|transaction| erase(transaction, key))?;
        return Ok(due);
    };
    if waiting.attempts < MAX_ATTEMPTS {
        // First, since a receiver that never answers ends this call.
        waiting.attempts += 1;
        waiting.error = Some("it has not answered".to_owned());
        storage::transact(|transaction| waiting.save(transaction, key, waiting.pause_ms()))?;

        let Err(setback) = post(&channel, &waiting.notice) else {
            storage::transact(|transaction| erase(transaction, key))?;
            return Ok(due);
        };
        waiting.error = Some(setback.error);
        if !setback.is_final {
            let pause_ms = waiting.pause_ms().max(setback.retry_after_ms);
            storage::transact(|transaction| waiting.save(transaction, key, pause_ms))?;
            return Ok(due);
        }
    }
    storage::transact(|transaction| {
        waiting.give_up(transaction, &channel)?;
        erase(transaction, key)
    })?;
    let name = &channel.shown.name;
    let error = waiting.error.unwrap_or_default();
    call::log(
        Level::Warn,
        &format!("a notice to {name} is given up: {error}"),
    );
    Ok(due)
}

fn erase(transaction: &mut Transaction, key: &str) -> Result<()> {
    transaction.delete(key);
    transaction.cancel_wakeup(key);
    Ok(())
}

/// Deletes all that is kept for a channel.
pub(crate) fn clear(transaction: &mut Transaction, channel: &Channel) -> Result<()> {
    transaction.delete(&failures_key(channel));
    let waiting = storage::scan_all(&waiting_prefix(channel))?;
    waiting
        .iter()
        .try_for_each(|item| erase(transaction, &item.key))
}

/// The oldest that still wait, and then the newest that were given up.
pub(crate) fn undelivered(channel: &Channel) -> Result<Vec<Undelivered>> {
    let mut notices = Vec::new();
    for item in storage::scan(&waiting_prefix(channel), None, KEPT_FAILURES as u32)? {
        let waiting: Waiting = serde_json::from_slice(&item.value)?;
        notices.push(waiting.shown(channel, State::Waiting));
    }
    let failures: Option<Vec<Undelivered>> = storage::load(&failures_key(channel))?;
    notices.extend(failures.into_iter().flatten());
    Ok(notices)
}

/// One attempt.
pub(crate) fn post(channel: &Channel, notice: &Notice) -> Result<(), Setback> {
    // A missing grant or a host that is down may be put right.
    let response = request(channel, notice)
        .and_then(|request| http::fetch(&request))
        .map_err(|failure| Setback {
            error: failure.message,
            is_final: false,
            retry_after_ms: 0,
        })?;
    let status = response.status;
    if (200..300).contains(&status) {
        return Ok(());
    }
    Err(Setback {
        error: format!("{} answered with the status {status}", channel.shown.origin),
        is_final: status < 500 && ![408, 425, 429].contains(&status),
        retry_after_ms: retry_after_ms(&response).unwrap_or_default(),
    })
}

fn request(channel: &Channel, notice: &Notice) -> Result<Request> {
    let mut message = channel.shown.format.message(notice)?;
    if let Some(sealed) = &channel.sealed_secret {
        message.sign(&notice.id, call::now() / 1000, &spaces::unseal(sealed)?)?;
    }
    let headers = message.headers.into_iter();
    Ok(Request {
        method: "POST".to_owned(),
        url: spaces::unseal(&channel.sealed_url)?,
        headers: headers
            .map(|(name, value)| (name.to_owned(), value))
            .collect(),
        body: message.body.into_bytes(),
        secrets: Vec::new(),
    })
}

fn retry_after_ms(response: &Response) -> Option<u64> {
    let (_, value) = response
        .headers
        .iter()
        .find(|(name, _)| name == "retry-after")?;
    let seconds: u64 = value.trim().parse().ok()?;
    Some(seconds.saturating_mul(1000).min(MAX_PAUSE_MS))
}

//! Makes a repeated `session.create` or `session.send` return the first result, without prompting
//! again. A claim on a key ends with the call that holds it, also if that call can write nothing.

use chamberlain_sdk::storage::Transaction;
use chamberlain_sdk::{Code, Failure, Reason, Result, call, sessions, storage};
use serde::{Deserialize, Serialize};

use crate::created::Created;
use crate::dispatch::Plan;
use crate::expiry;
use crate::progress::note_progress;
use crate::relay;

/// How long after the first request a repeat waits for it to finish.
const REPEAT_WAIT_MS: u64 = 20_000;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Record {
    updated_at: u64,
    created: Option<Created>,
    finished: bool,
    /// The id of the first request's call. Release 1.0.0 stored none.
    #[serde(default)]
    holder: String,
}

impl Record {
    fn new(created: Option<Created>, finished: bool) -> Self {
        Self {
            updated_at: call::now(),
            created,
            finished,
            holder: call::get_id(),
        }
    }

    fn is_at_work(&self) -> bool {
        !self.finished && call::is_running(&self.holder)
    }
}

/// The storage key of a request. With no idempotency key, every method does nothing.
pub(crate) struct Key(Option<String>);

impl Key {
    /// Each directory has its own keys, so that no caller can learn of a session beyond its reach.
    pub(crate) fn new(directory: &str, key: Option<String>) -> Self {
        Self(key.map(|key| format!("idempotency/{}:{directory}/{key}", directory.len())))
    }

    /// Gets the session from `begin` and prompts it, unless a request with this key has done so.
    pub(crate) fn dispatch_once(
        &self,
        plan: &Plan,
        begin: impl FnOnce() -> Result<(sessions::Session, Created)>,
    ) -> Result<Created> {
        if let Some(first) = self.claim()? {
            relay::announce(&first.session_id)?;
            return Ok(first);
        }
        let (session, mut created) = begin().inspect_err(|_| self.release())?;
        self.record(&created, false)?;
        created.dispatch = plan
            .dispatch(&session)
            .inspect_err(|_| _ = self.record(&created, true))?;
        self.record(&created, true)?;
        Ok(created)
    }

    /// Claims the key, or returns what the request that holds it created.
    fn claim(&self) -> Result<Option<Created>> {
        let Some(key) = &self.0 else { return Ok(None) };
        while let Some(first) = try_claim(key)? {
            let has_waited = call::now() > first.updated_at + REPEAT_WAIT_MS;
            if first.finished || has_waited {
                let Some(created) = confirm_prompt(first)? else {
                    let message = "a request with this idempotencyKey has begun and has no \
                                   session yet; try again later";
                    let failure = Failure::new(Code::Conflict, message);
                    return Err(failure.with_reason(Reason::InProgress));
                };
                return Ok(Some(created));
            }
            call::sleep(100);
        }
        Ok(None)
    }

    /// What the request with this key created, if it got that far.
    pub(crate) fn recall(&self) -> Result<Option<Created>> {
        let Some(key) = &self.0 else { return Ok(None) };
        storage::load(key)?.map_or(Ok(None), confirm_prompt)
    }

    fn record(&self, created: &Created, finished: bool) -> Result<()> {
        let Some(key) = &self.0 else { return Ok(()) };
        let record = Record::new(Some(created.clone()), finished);
        storage::transact(|transaction| {
            if !is_own(transaction, key)? {
                let message = "another request with this idempotencyKey has taken over; try again";
                return Err(Failure::new(Code::Conflict, message).with_reason(Reason::InProgress));
            }
            transaction.put(key, &record)
        })
    }

    /// Frees the key of a request that created no session. If this fails, the claim lapses.
    fn release(&self) {
        let Some(key) = &self.0 else { return };
        _ = storage::transact(|transaction| {
            if is_own(transaction, key)? {
                transaction.delete(key);
                transaction.cancel_wakeup(key);
            }
            Ok(())
        });
    }
}

/// A call whose host was paused can find that it has been taken for dead.
fn is_own(transaction: &mut Transaction, key: &str) -> Result<bool> {
    let record = transaction.get::<Record>(key)?;
    Ok(record.is_some_and(|record| record.holder == call::get_id()))
}

fn try_claim(key: &str) -> Result<Option<Record>> {
    storage::transact(|transaction| {
        let holder = transaction
            .get::<Record>(key)?
            .filter(|first| first.created.is_some() || first.is_at_work());
        if holder.is_none() {
            transaction.put(key, &Record::new(None, false))?;
            expiry::set(transaction, key, 1)?;
        }
        Ok(holder)
    })
}

/// The first request may have died around its prompt, so the session says whether it arrived.
fn confirm_prompt(first: Record) -> Result<Option<Created>> {
    // OpenCode may store a prompt a moment after its sender has hung up.
    let is_recent = first.updated_at >= call::awake_since().max(call::now() - sessions::ARRIVAL_MS);
    let may_be_sending = first.is_at_work() || (!first.finished && is_recent);
    let Some(mut created) = first.created else {
        return Ok(None);
    };
    note_progress(&sessions::get(&created.session_id)?, None);
    let dispatch = &mut created.dispatch;
    if let Some(prompt_id) = &dispatch.prompt_id
        && !dispatch.prompt_dispatched
    {
        dispatch.prompt_dispatched = sessions::has_message(&created.session_id, prompt_id)?;
        dispatch.prompt_pending = may_be_sending && !dispatch.prompt_dispatched;
        let problem = if may_be_sending {
            "the first request with this idempotencyKey may still be sending its prompt"
        } else {
            "the first request with this idempotencyKey stopped before its prompt was seen"
        };
        dispatch.prompt_error = (!dispatch.prompt_dispatched).then(|| problem.to_owned());
    }
    Ok(Some(created))
}

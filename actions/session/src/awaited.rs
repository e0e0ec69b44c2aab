//! Which sessions an agent waits on. Its own session shows their requests, and an abort reaches
//! them. Each link has a wake-up of the same name, so none outlasts the turn that it is about.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::sessions::{self, Request, Turn};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Code, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize, JsonSchema, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Link {
    pub(crate) waiter: String,
    pub(crate) awaited: String,
    /// Also that of the message which brings the result
    pub(crate) id: String,
    /// Set if its result is to be returned
    pub(crate) prompt_id: Option<String>,
    /// The call that sends that prompt. Absent once it has arrived
    pub(crate) sender: Option<String>,
    /// That prompt set a goal
    pub(crate) has_goal: bool,
}

/// The session of the agent that calls, or the one that this subagent works for.
pub(crate) fn calling_session() -> Result<Option<String>> {
    let Caller::Agent(id) = call::get_caller() else {
        return Ok(None);
    };
    sessions::root_of(&id).map(Some)
}

impl Link {
    pub(crate) fn new(waiter: String, awaited: &str) -> Self {
        Self {
            waiter,
            awaited: awaited.to_owned(),
            id: sessions::new_prompt_id(),
            prompt_id: None,
            sender: None,
            has_goal: false,
        }
    }

    fn key(&self) -> String {
        format!("{}{}", prefix(&self.waiter), self.id)
    }

    pub(crate) fn when_it_stops(&self) -> Moment {
        Moment::SessionStops(self.awaited.clone())
    }

    pub(crate) fn exists(&self) -> Result<bool> {
        Ok(storage::get(&self.key())?.is_some())
    }

    pub(crate) fn add(&self, moment: Moment) -> Result<()> {
        storage::transact(|transaction| {
            transaction.put(&self.key(), self)?;
            transaction.wake(&self.key(), moment.clone(), "session.return-result", self)
        })
    }

    /// Unless it has been removed meanwhile.
    pub(crate) fn rearm(&self, moment: Moment) -> Result<()> {
        storage::transact(|transaction| {
            if transaction.get::<Self>(&self.key())?.is_none() {
                return Ok(());
            }
            transaction.wake(&self.key(), moment.clone(), "session.return-result", self)
        })
    }

    pub(crate) fn remove(&self) -> Result<()> {
        storage::transact(|transaction| {
            transaction.delete(&self.key());
            transaction.cancel_wakeup(&self.key());
            Ok(())
        })
    }
}

/// Links the calling agent, if there is one, for as long as `wait` runs. A link that cannot be
/// stored does not fail the wait.
pub(crate) fn while_waiting<T>(awaited: &str, wait: impl FnOnce() -> Result<T>) -> Result<T> {
    let link = calling_session()
        .unwrap_or_default()
        .map(|waiter| Link::new(waiter, awaited));
    let link = link.filter(|link| link.add(link.when_it_stops()).is_ok());
    let outcome = wait();
    if let Some(link) = link {
        _ = link.remove();
    }
    outcome
}

fn prefix(waiter: &str) -> String {
    format!("awaits/{waiter}/")
}

/// Without the storage grant there are none, and the rest of the family still works.
fn links_of(waiter: &str) -> Result<Vec<Link>> {
    let items = match storage::scan_all(&prefix(waiter)) {
        Err(failure) if failure.code == Code::Denied => Vec::new(),
        items => items?,
    };
    items
        .iter()
        .map(|item| Ok(serde_json::from_slice(&item.value)?))
        .collect()
}

/// Those that the session waits on, those that they wait on, and so on. Each comes once.
/// The way leads through none that is gone, or beyond the caller's reach.
fn sessions_of(waiter: &str) -> Result<Vec<String>> {
    let mut found = vec![waiter.to_owned()];
    let mut next = 0;
    while let Some(id) = found.get(next) {
        for link in links_of(id)? {
            if !found.contains(&link.awaited) && is_within_reach(&link.awaited)? {
                found.push(link.awaited);
            }
        }
        next += 1;
    }
    Ok(found.split_off(1))
}

fn is_within_reach(id: &str) -> Result<bool> {
    match sessions::get(id) {
        Err(failure) if matches!(failure.code, Code::NotFound | Code::Denied) => Ok(false),
        found => found.map(|_| true),
    }
}

/// As [`sessions_of`], and removes the links, so that no result wakes any of them again.
pub(crate) fn release(waiter: &str) -> Result<Vec<String>> {
    let awaited = sessions_of(waiter)?;
    for id in awaited.iter().map(String::as_str).chain([waiter]) {
        links_of(id)?.iter().try_for_each(Link::remove)?;
    }
    Ok(awaited)
}

/// What those sessions ask, as far as the caller may read them.
pub(crate) fn requests_of(waiter: &str) -> Result<Vec<Request>> {
    let mut requests = Vec::new();
    for id in sessions_of(waiter)? {
        if let Ok(Turn::Waiting(pending)) = sessions::get_turn(&id, None) {
            requests.extend(pending);
        }
    }
    Ok(requests)
}

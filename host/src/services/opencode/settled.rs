//! The moment after a turn's end. Those who waited then ask for the turn, its answer and the
//! session's status, and one read of the transcript answers them all.
//!
//! It only ever says that a turn is over. In any doubt it says nothing, and OpenCode is asked.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use tokio::sync::OnceCell;

use super::activity::MAX_READ_AGE;
use super::client::TurnEnd;
use super::transcript::{Entry, answer_to};
use super::{Client, OpenCode};
use crate::base::contract::sessions::{Message, Session, Turn};
use crate::base::failure::Result;

/// The newest turn of a session in which nothing runs or is queued.
#[derive(Clone)]
pub(super) struct Settled {
    prompt_id: String,
    pub(super) turn: Turn,
    pub(super) answer: Option<Message>,
}

impl Settled {
    async fn read(client: &dyn Client, session: &Session) -> Result<Option<Self>> {
        if !client.queued(session).await?.is_empty() {
            return Ok(None);
        }
        let (entries, found) = client.read_back(session, Entry::is_prompt).await?;
        let Some(prompt) = entries.first().filter(|_| found) else {
            return Ok(None);
        };
        let TurnEnd::Over(turn) = client.turn_end(&entries) else {
            return Ok(None);
        };
        Ok(Some(Self {
            prompt_id: prompt.id.clone(),
            turn,
            answer: answer_to(entries),
        }))
    }
}

struct WentIdle {
    at: Instant,
    settled: OnceCell<Option<Settled>>,
}

impl WentIdle {
    fn is_recent(&self) -> bool {
        self.at.elapsed() < MAX_READ_AGE
    }
}

/// The sessions whose last event said that they are idle.
#[derive(Default)]
pub(super) struct IdleSessions(Mutex<HashMap<String, Arc<WentIdle>>>);

impl IdleSessions {
    /// 1.x says it twice, and the second time changes nothing.
    pub(super) fn note(&self, session: &str) {
        let mut sessions = self.0.lock();
        sessions.retain(|_, idle| idle.is_recent());
        sessions.entry(session.to_owned()).or_insert_with(|| {
            Arc::new(WentIdle {
                at: Instant::now(),
                settled: OnceCell::new(),
            })
        });
    }

    pub(super) fn forget(&self, session: &str) {
        self.0.lock().remove(session);
    }

    pub(super) fn forget_all(&self) {
        self.0.lock().clear();
    }

    /// Whether no event has told of the session since.
    fn still_holds(&self, session: &str, idle: &Arc<WentIdle>) -> bool {
        let sessions = self.0.lock();
        sessions
            .get(session)
            .is_some_and(|now| Arc::ptr_eq(now, idle))
    }

    fn since(&self, session: &str, since: Instant) -> Option<Arc<WentIdle>> {
        let idle = self.0.lock().get(session)?.clone();
        (idle.at >= since && idle.is_recent()).then_some(idle)
    }
}

impl OpenCode {
    /// The turn of that prompt, else of the newest, if it has ended after `since` and just now.
    pub(super) async fn settled(
        &self,
        client: &dyn Client,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
    ) -> Result<Option<Settled>> {
        let Some(idle) = self.events.idle.since(&session.id, since) else {
            return Ok(None);
        };
        // A subagent's request blocks the session even when that is idle.
        if !self.is_known_to_have_no_requests(session) {
            return Ok(None);
        }
        let read = || Settled::read(client, session);
        let settled = idle.settled.get_or_try_init(read).await?.as_ref();
        if !self.events.idle.still_holds(&session.id, &idle) {
            return Ok(None);
        }
        Ok(settled
            .filter(|settled| prompt.is_none_or(|id| id == settled.prompt_id))
            .cloned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_end_from_before_the_question_is_no_answer_to_it() {
        let sessions = IdleSessions::default();
        let before = Instant::now();
        sessions.note("ses_1");
        assert!(sessions.since("ses_2", before).is_none());
        let later = Instant::now() + MAX_READ_AGE;
        assert!(sessions.since("ses_1", later).is_none());
    }

    #[test]
    fn an_end_no_longer_holds_once_the_session_has_worked_again() {
        let sessions = IdleSessions::default();
        sessions.note("ses_1");
        let first = sessions.0.lock()["ses_1"].clone();
        assert!(sessions.still_holds("ses_1", &first));
        sessions.forget("ses_1");
        assert!(!sessions.still_holds("ses_1", &first));
        sessions.note("ses_1");
        assert!(!sessions.still_holds("ses_1", &first));
    }
}

//! Requests that components put to the person behind a session. They show beside OpenCode's own,
//! and each is settled once: by its first reply, or when its asker stops waiting.

use std::collections::VecDeque;
use std::time::Duration;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::client::PendingRequest;
use super::{Hint, OpenCode};
use crate::base::contract::asks::{Receipt, Standing, Subject};
use crate::base::contract::sessions::{Decision, Request, RequestDetail, RequestKind};
use crate::base::failure::{Code, Failure, Result};
use crate::base::names::{SessionId, random_id};

/// So that a second reply is told that it is one.
const KEPT_SETTLED: usize = 1000;

#[derive(Default)]
pub(super) struct Asks(Mutex<Book>);

#[derive(Default)]
struct Book {
    pending: Vec<Pending>,
    /// Each id with the sessions that it blocked. The oldest is first.
    settled: VecDeque<(String, Vec<SessionId>)>,
}

struct Pending {
    request: Request,
    subject: Subject,
    /// The session that asks, and its ancestors.
    blocked: Vec<SessionId>,
    reply: oneshot::Sender<Receipt>,
}

impl Pending {
    fn as_request(&self) -> PendingRequest {
        let command = match &self.subject {
            Subject::Permission(text) => Some(text.clone()),
            Subject::Question | Subject::Application(_) => None,
        };
        PendingRequest {
            request: self.request.clone(),
            detail: RequestDetail {
                command,
                diff: None,
            },
        }
    }

    fn receipt_for(&self, decision: Decision) -> Result<Receipt> {
        match (self.request.kind, decision) {
            (_, Decision::Refuse(message)) => Ok(Receipt::Refused(message)),
            (RequestKind::Permission, Decision::AllowOnce) => Ok(Receipt::Allowed),
            (RequestKind::Permission, Decision::Answer(_)) => {
                Err(Failure::invalid("a permission request takes no answer"))
            }
            (RequestKind::Question, Decision::Answer(mut answers)) if answers.len() == 1 => {
                Ok(Receipt::Answered(answers.remove(0)))
            }
            (RequestKind::Question, _) => Err(Failure::invalid("this request takes one answer")),
        }
    }
}

impl Book {
    fn settle(&mut self, id: &str) -> Option<Pending> {
        let position = self.pending.iter().position(|ask| ask.request.id == id)?;
        let ask = self.pending.remove(position);
        if self.settled.len() == KEPT_SETTLED {
            self.settled.pop_front();
        }
        self.settled.push_back((id.to_owned(), ask.blocked.clone()));
        Some(ask)
    }
}

impl Asks {
    /// Each with the sessions that it blocks.
    pub(super) fn requests(&self) -> Vec<(PendingRequest, Vec<SessionId>)> {
        let book = self.0.lock();
        let asks = book.pending.iter();
        asks.map(|ask| (ask.as_request(), ask.blocked.clone()))
            .collect()
    }
}

/// Dropping it settles the ask, if no reply has.
struct Waiting<'a> {
    opencode: &'a OpenCode,
    id: String,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        let settled = self.opencode.asks.0.lock().settle(&self.id);
        if let Some(ask) = settled {
            self.opencode.hint_at(&ask.blocked);
        }
    }
}

impl OpenCode {
    /// Cancel safe.
    pub(crate) async fn ask(
        &self,
        session: &SessionId,
        summary: String,
        subject: Subject,
        timeout: Duration,
    ) -> Result<Receipt> {
        let blocked = self.whole_ancestry(session).await?;
        let id = format!("ask_{}", random_id());
        let kind = match subject {
            Subject::Permission(_) => RequestKind::Permission,
            Subject::Question | Subject::Application(_) => RequestKind::Question,
        };
        let (reply, mut receipt) = oneshot::channel();
        self.asks.0.lock().pending.push(Pending {
            request: Request {
                id: id.clone(),
                session_id: session.to_string(),
                kind,
                summary,
                options: Vec::new(),
            },
            subject,
            blocked: blocked.clone(),
            reply,
        });
        let waiting = Waiting { opencode: self, id };
        self.hint_at(&blocked);

        if let Ok(Ok(receipt)) = tokio::time::timeout(timeout, &mut receipt).await {
            return Ok(receipt);
        }
        drop(waiting);
        // A reply that was taken at the last moment counts.
        Ok(receipt.try_recv().unwrap_or(Receipt::Expired))
    }

    /// None unless that is an ask of the session, or of one of its subagents.
    pub(crate) fn standing_of_ask(&self, session: &str, id: &str) -> Option<Standing> {
        let blocks = |blocked: &[SessionId]| blocked.iter().any(|other| &**other == session);
        let book = self.asks.0.lock();
        if let Some(ask) = book.pending.iter().find(|ask| ask.request.id == id) {
            return blocks(&ask.blocked).then(|| Standing::Pending(ask.subject.clone()));
        }
        let (_, blocked) = book.settled.iter().find(|(settled, _)| settled == id)?;
        blocks(blocked).then_some(Standing::Settled)
    }

    pub(crate) fn reply_to_ask(&self, id: &str, decision: Decision) -> Result<()> {
        let too_late =
            || Code::Conflict.because(format!("{id} is answered already, or has expired"));
        let mut book = self.asks.0.lock();
        let pending = book.pending.iter().find(|ask| ask.request.id == id);
        let receipt = pending.ok_or_else(too_late)?.receipt_for(decision)?;
        let ask = book.settle(id).ok_or_else(too_late)?;
        self.hint_at(&ask.blocked);
        ask.reply.send(receipt).map_err(|_| too_late())
    }

    /// So that no reply lets an aborted turn's call go on.
    pub(super) fn refuse_asks_of(&self, session: &str) {
        for (pending, blocked) in self.asks.requests() {
            if blocked.iter().any(|other| &**other == session) {
                let refusal = Decision::Refuse("The turn was aborted.".to_owned());
                _ = self.reply_to_ask(&pending.request.id, refusal);
            }
        }
    }

    fn hint_at(&self, sessions: &[SessionId]) {
        for session in sessions {
            self.events.hint(Hint::Changed(session.to_string()));
        }
    }
}

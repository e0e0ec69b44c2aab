//! `asks`: a request to the person behind the calling agent. Only a person allows or answers one.

use std::time::{Duration, Instant};

use serde_json::{Map, Value};

use super::forwarding::{Function, on_its_host};
use super::{Answer, Call};
use crate::base::contract::asks::{Host, Receipt, Standing, Subject};
use crate::base::contract::sessions::Decision;
use crate::base::failure::{Code, Failure, Result};
use crate::base::names::SessionId;
use crate::base::text::{one_line, shorten};
use crate::rules::policy::{Right, Route};
use crate::services::gate::OpenSession;

/// OpenCode's own tool for asking. An agent that is denied it has nobody to ask.
const QUESTION_TOOL: &str = "question";
const MAX_SUMMARY_BYTES: usize = 500;
/// A longer text is refused and not cut, since a person must see all that they allow.
const MAX_SUBJECT_BYTES: usize = 64 << 10;

fn check_subject(subject: &Subject) -> Result<()> {
    match subject {
        Subject::Permission(text) | Subject::Application(text)
            if text.len() > MAX_SUBJECT_BYTES =>
        {
            Err(Code::TooLarge.because("what a person is asked about is at most 64 KiB"))
        }
        Subject::Application(json) if serde_json::from_str::<Map<String, Value>>(json).is_err() => {
            Err(Failure::invalid(
                "an application is asked with a JSON object",
            ))
        }
        _ => Ok(()),
    }
}

impl Call {
    /// That of the calling agent, if it may ask.
    fn asking_session(&self) -> Option<SessionId> {
        let Route::Agent(session) = self.authority.route() else {
            return None;
        };
        let may_ask = self.authority.mandate().reach().tools.admits(QUESTION_TOOL);
        session.parse().ok().filter(|_| may_ask)
    }

    /// Only a user's session has approved rounds.
    async fn is_round_approved(&self, session: &SessionId) -> Result<bool> {
        if self.authority.user().is_none() {
            return Ok(false);
        }
        let gate = &self.services.gate;
        let session = gate.open(&self.authority, session, &self.settings).await?;
        gate.is_round_approved(&session).await
    }

    pub(super) fn standing_of_ask(&self, session: &OpenSession, id: &str) -> Option<Standing> {
        let runtime = self.services.runtimes.if_running(self.authority.user())?;
        runtime.standing_of_ask(&session.id, id)
    }

    pub(super) async fn reply_to_ask(&self, id: &str, decision: Decision) -> Result<()> {
        if !matches!(decision, Decision::Refuse(_)) && !self.authority.is_person() {
            return Err(self.trace.deny(Failure::denied(
                "only a person may allow or answer what a component asks",
            )));
        }
        self.runtime().await?.reply_to_ask(id, decision)
    }
}

impl Host for Call {
    async fn ask(&mut self, summary: String, subject: Subject, timeout_ms: u32) -> Answer<Receipt> {
        self.require(Right::Asks)?;
        let is_permission = matches!(subject, Subject::Permission(_));
        let is_in_person = self.authority.is_person() && !self.authority.mandate().is_restricted();
        if is_permission && is_in_person {
            return Ok(Receipt::Allowed);
        }
        let Some(session) = self.asking_session() else {
            return Ok(Receipt::Unattended);
        };
        if is_permission && self.is_round_approved(&session).await? {
            return Ok(Receipt::Allowed);
        }
        check_subject(&subject)?;
        // The family's name comes first, so that it cannot pose as OpenCode or as another.
        let summary = one_line(&shorten(&summary, MAX_SUMMARY_BYTES));
        let summary = format!("{}: {summary}", self.grantee().name());
        let timeout = Duration::from_millis(timeout_ms.into());
        let runtime = self.runtime().await?;
        let receipt = runtime.ask(&session, summary, subject, timeout).await?;
        self.fresh_since = Instant::now();
        Ok(receipt)
    }

    async fn find(&mut self, session_id: String, request_id: String) -> Answer<Option<Standing>> {
        on_its_host!(self, session_id, Function::FindAsk(request_id));
        let session = self.session(&session_id, Right::Read).await?;
        Ok(self.standing_of_ask(&session, &request_id))
    }
}

//! Writes a call's audit entry however the call ends, also when its caller hangs up.

use std::time::Instant;

use super::Request;
use crate::base::failure::Code;
use crate::base::text::shorten;
use crate::capabilities::CallId;
use crate::services::audit::{Attribution, Audit, Entry};

pub(super) struct AuditGuard<'a> {
    audit: &'a Audit,
    pub(super) entry: Entry,
    began: Instant,
    routine: bool,
    pub(super) outcome: Option<Code>,
}

impl<'a> AuditGuard<'a> {
    pub(super) fn begin(audit: &'a Audit, id: CallId, request: &Request) -> Self {
        let entry = Entry {
            call_id: id.to_string(),
            by: Attribution::of(&request.authority),
            action: shorten(&request.action, 80).into_owned(),
            ..Entry::default()
        };
        Self {
            audit,
            entry,
            began: Instant::now(),
            routine: request.routine,
            outcome: Some(Code::Cancelled),
        }
    }
}

impl Drop for AuditGuard<'_> {
    fn drop(&mut self) {
        let outcome = self.outcome.map_or("ok", Code::as_str);
        let duration_us = self.began.elapsed().as_micros() as i64;
        let entry = Entry {
            outcome: outcome.to_owned(),
            duration_us,
            ..std::mem::take(&mut self.entry)
        };
        tracing::debug!(
            call = entry.call_id,
            action = ?entry.action,
            who = entry.by.who,
            outcome,
            duration_us,
            "call"
        );
        if !self.routine || self.outcome.is_some() {
            self.audit.record(entry);
        }
    }
}

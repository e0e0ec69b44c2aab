//! Writes a call's audit entry, metrics and span however the call ends, also when its caller hangs up.

use std::time::Instant;

use super::Request;
use crate::base::failure::Code;
use crate::base::metrics;
use crate::base::spans::CallSpan;
use crate::base::text::shorten;
use crate::capabilities::CallId;
use crate::services::audit::{Attribution, Audit, Entry};

/// In metrics and spans, it stands for every name that is no action's.
const UNKNOWN_ACTION: &str = "unknown";

pub(super) struct AuditGuard<'a> {
    audit: &'a Audit,
    pub(super) id: CallId,
    pub(super) entry: Entry,
    began: Instant,
    routine: bool,
    pub(super) outcome: Option<Code>,
    /// The catalog has its action. Until then the name is only the caller's word.
    pub(super) is_found: bool,
    /// Another host has taken the call.
    pub(super) is_recorded_elsewhere: bool,
    pub(super) span: CallSpan,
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
            id,
            entry,
            began: Instant::now(),
            routine: request.routine,
            outcome: Some(Code::Cancelled),
            is_found: false,
            is_recorded_elsewhere: false,
            span: CallSpan::begin(request.authority.is_direct()),
        }
    }
}

impl Drop for AuditGuard<'_> {
    fn drop(&mut self) {
        let outcome = self.outcome.map_or("ok", Code::as_str);
        let duration = self.began.elapsed();
        let action = if self.is_found {
            self.entry.action.as_str()
        } else {
            UNKNOWN_ACTION
        };
        self.span.end(action, &self.entry.call_id, self.outcome);
        if self.is_recorded_elsewhere {
            return;
        }
        metrics::call_ended(action, outcome, duration);

        let duration_us = duration.as_micros() as i64;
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

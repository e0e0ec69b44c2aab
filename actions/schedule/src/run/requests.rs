//! Answers the requests of a session that nobody attends.

use chamberlain_sdk::sessions::{self, Decision, Request, RequestKind};
use chamberlain_sdk::{Code, Result};

const REFUSAL: &str = "This is a scheduled run and nobody is there to answer. Go on without it, \
                       and say in your answer what you left out.";

/// Returns what was refused.
pub(super) fn answer(session_id: &str, requests: &[Request], approve: bool) -> Result<Vec<String>> {
    let mut refused = Vec::new();
    for request in requests {
        let decision = if approve && request.kind == RequestKind::Permission {
            Decision::AllowOnce
        } else {
            refused.push(request.summary.clone());
            Decision::Refuse(REFUSAL.to_owned())
        };
        match sessions::reply(session_id, &request.id, &decision) {
            // The operator was quicker, or refusing one request ended its neighbours.
            Err(failure) if failure.code == Code::NotFound => {}
            replied => replied?,
        }
    }
    Ok(refused)
}

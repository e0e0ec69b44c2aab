//! Answers the requests of a session that nobody attends.

use chamberlain_sdk::sessions::{self, Decision, Request, RequestKind};
use chamberlain_sdk::{Result, asks};

const REFUSAL: &str = "This is a scheduled run and nobody is there to answer. Go on without it, \
                       and say in your answer what you left out.";

/// Returns what was refused.
pub(super) fn answer(session_id: &str, requests: &[Request], approve: bool) -> Result<Vec<String>> {
    let mut refused = Vec::new();
    for request in requests {
        // What a component asks, such as a connector's call, only a person can allow.
        let is_allowed = approve
            && request.kind == RequestKind::Permission
            && asks::find(session_id, &request.id)?.is_none();
        let decision = if is_allowed {
            Decision::AllowOnce
        } else {
            Decision::Refuse(REFUSAL.to_owned())
        };
        let has_replied = sessions::try_reply(session_id, &request.id, &decision)?;
        if has_replied && !is_allowed {
            refused.push(request.summary.clone());
        }
    }
    Ok(refused)
}

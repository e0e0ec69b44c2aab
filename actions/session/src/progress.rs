//! Records how far a request got, so that a failure tells the caller what already exists.

use chamberlain_sdk::call;
use chamberlain_sdk::sessions::Session;
use serde_json::json;

/// Makes any later failure say that the session exists, and at which step the request stopped.
pub(crate) fn note_progress(session: &Session, partial_action: Option<&str>) {
    let mut details = json!({"sessionId": session.id, "directory": session.directory});
    if let Some(step) = partial_action {
        details["partial"] = true.into();
        details["partialAction"] = step.into();
    }
    call::set_failure_details(&details.to_string());
}

//! Sends one prompt, and looks for it in the session.

use chamberlain_sdk::Result;
use chamberlain_sdk::sessions::{self, ARRIVAL_MS, Prompt};

/// The host gives OpenCode 120 s to take a prompt, which a slow command uses, and then it is
/// looked for. A call that is still sending after this has died.
pub(crate) const MAX_DISPATCH_MS: u64 = 120_000 + 2 * ARRIVAL_MS;

/// Sends a prompt, and returns its message's id once that is seen in the session.
pub(crate) fn deliver(session_id: &str, prompt: &Prompt) -> Result<Option<String>> {
    confirm(session_id, sessions::send(session_id, prompt)?)
}

/// The id of a prompt that was sent, once that is seen in the session.
pub(crate) fn confirm(session_id: &str, id: String) -> Result<Option<String>> {
    Ok(sessions::has_arrived(session_id, &id)?.then_some(id))
}

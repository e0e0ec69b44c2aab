//! Sends one prompt. A prompt counts as delivered only once its message is
//! seen in the session.

use chamberlain_sdk::sessions::{self, Prompt};
use chamberlain_sdk::{Result, call};

/// OpenCode stores a prompt within milliseconds, but a cold directory first has to load.
pub(crate) const CONFIRM_MS: u64 = 15_000;
/// The host gives OpenCode 120 s to take a prompt, which a slow command uses, and then it is
/// looked for. A call that is still sending after this has died.
pub(crate) const MAX_DISPATCH_MS: u64 = 120_000 + 2 * CONFIRM_MS;

pub(crate) fn new_prompt_id() -> String {
    format!("msg_{:012x}{:016x}", call::now(), call::random())
}

/// Sends a prompt, and returns its message's id once that is seen in the session.
pub(crate) fn deliver(session_id: &str, prompt: &Prompt) -> Result<Option<String>> {
    confirm(session_id, sessions::send(session_id, prompt)?)
}

/// The id of a prompt that was sent, once that is seen in the session.
pub(crate) fn confirm(session_id: &str, id: String) -> Result<Option<String>> {
    let deadline = call::now() + CONFIRM_MS;
    let mut pause = 10;
    while !sessions::has_message(session_id, &id)? {
        if call::now() >= deadline {
            return Ok(None);
        }
        call::sleep(pause);
        pause = (pause * 2).min(250);
    }
    Ok(Some(id))
}

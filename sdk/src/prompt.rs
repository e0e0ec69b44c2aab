//! A prompt counts as delivered only once its message is seen in the session.

use crate::{Result, call, sessions};

/// OpenCode stores a prompt within milliseconds, but a cold directory first has to load.
pub const ARRIVAL_MS: u64 = 15_000;

/// An id for a [`Prompt`](sessions::Prompt).
pub fn new_prompt_id() -> String {
    format!("msg_{:012x}{:016x}", call::now(), call::random())
}

/// Waits up to [`ARRIVAL_MS`] for the message whose id [`sessions::send`] has returned.
///
/// # Errors
/// Those of [`sessions::has_message`].
pub fn has_arrived(session_id: &str, message_id: &str) -> Result<bool> {
    let deadline = call::now() + ARRIVAL_MS;
    let mut pause = 10;
    while !sessions::has_message(session_id, message_id)? {
        if call::now() >= deadline {
            return Ok(false);
        }
        call::sleep(pause);
        pause = (pause * 2).min(250);
    }
    Ok(true)
}

//! Sends one prompt and finds its answer. A prompt counts as delivered only once its message is
//! seen in the session.

use chamberlain_sdk::sessions::{self, Message, MessageQuery, Prompt, Role};
use chamberlain_sdk::{Result, call};

/// OpenCode stores a prompt within milliseconds, but a cold directory first has to load.
pub(crate) const CONFIRM_MS: u64 = 15_000;

pub(crate) fn new_prompt_id() -> String {
    format!("msg_{:012x}{:016x}", call::now(), call::random())
}

/// Sends a prompt, and returns its message's id once that is seen in the session.
pub(crate) fn deliver(session_id: &str, prompt: &Prompt) -> Result<Option<String>> {
    let id = sessions::send(session_id, prompt)?;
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

/// The last text that answers the prompt, or the newest prompt. Never an earlier turn's.
pub(crate) fn last_answer(session_id: &str, prompt_id: Option<&str>) -> Result<Option<Message>> {
    let query = MessageQuery {
        role: None,
        limit: prompt_id.is_none().then_some(1),
        after: prompt_id.map(str::to_owned),
    };
    let messages = sessions::messages(session_id, &query)?.into_iter();
    // Prompts that were queued together share the answer that follows the last of them.
    Ok(messages
        .skip_while(|message| message.role == Role::User)
        .take_while(|message| message.role == Role::Assistant)
        .last())
}

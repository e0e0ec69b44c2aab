//! Waits for a turn, or a goal, to end.

use chamberlain_sdk::sessions::{self, Message, MessageQuery, Role, Turn};
use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::goal;
use crate::wire::require;

pub(crate) const MAX_SECONDS: u32 = 86_400;
const DEFAULT_SECONDS: u32 = 600;

/// How often to look at the goal between two of its turns.
const GOAL_POLL_MS: u32 = 200;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Options {
    /// Wait for the turn to end. Default false. Set only if the user asks or your next step needs the result
    #[serde(default)]
    pub(crate) wait: bool,
    /// Seconds, default 600. Needs wait
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    timeout: Option<u32>,
}

impl Options {
    pub(crate) fn check(&self) -> Result<()> {
        require("wait", self.wait, &[("timeout", self.timeout.is_some())])
    }

    /// Returns the prompt whose answer counts: `None`, the newest, once a goal has sent its own.
    pub(crate) fn until_settled<'a>(
        &self,
        session_id: &str,
        prompt_id: Option<&'a str>,
        has_goal: bool,
    ) -> Result<Option<&'a str>> {
        let seconds = self.timeout.unwrap_or(DEFAULT_SECONDS);
        let wait = Wait {
            session_id,
            seconds,
            deadline: call::now() + u64::from(seconds) * 1000,
        };
        let mut prompt_id = prompt_id.filter(|_| !has_goal);
        while goal::is_active(session_id)? {
            prompt_id = None;
            wait.for_turn(None)?;
            call::progress(&format!(
                "Waiting for the goal of {session_id} to be judged"
            ));
            call::sleep(wait.remaining_ms()?.min(GOAL_POLL_MS));
        }
        wait.for_turn(prompt_id)?
            .problem()
            .map_or(Ok(prompt_id), |problem| Err(Failure::failed(problem)))
    }
}

struct Wait<'a> {
    session_id: &'a str,
    seconds: u32,
    deadline: u64,
}

impl Wait<'_> {
    fn for_turn(&self, prompt_id: Option<&str>) -> Result<Turn> {
        let id = self.session_id;
        let mut turn = sessions::get_turn(id, prompt_id)?;
        while !turn.is_over() {
            call::progress(&match &turn {
                Turn::Waiting(requests) => {
                    let asked: Vec<String> = requests
                        .iter()
                        .map(|request| format!("{} ({})", request.id, request.summary))
                        .collect();
                    format!(
                        "Waiting for the operator's reply in {id} to {}",
                        asked.join(", ")
                    )
                }
                _ => format!("Waiting for the answer in {id}"),
            });
            turn = sessions::wait_for_change(id, prompt_id, &turn, self.remaining_ms()?)?;
        }
        Ok(turn)
    }

    fn remaining_ms(&self) -> Result<u32> {
        match self.deadline.saturating_sub(call::now()) {
            0 => Err(Failure::new(
                Code::Timeout,
                format!(
                    "{} did not finish within {} s and goes on; wait again with session.messages",
                    self.session_id, self.seconds
                ),
            )),
            left => Ok(u32::try_from(left).unwrap_or(u32::MAX)),
        }
    }
}

/// The last text that answers the prompt, or the newest prompt. Never an earlier turn's.
pub(crate) fn answer(session_id: &str, prompt_id: Option<&str>) -> Result<Option<Message>> {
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

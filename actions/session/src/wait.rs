//! Waits for a turn, or a goal, to end. A timeout ends only the wait, and the session goes on.

use chamberlain_sdk::sessions::{self, Turn};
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
        if let Some(problem) = wait.for_turn(prompt_id)?.problem() {
            return Err(Failure::failed(problem));
        }
        Ok(prompt_id)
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
            call::progress(&progress_message(id, &turn));
            turn = sessions::wait_for_change(id, prompt_id, &turn, self.remaining_ms()?)?;
        }
        Ok(turn)
    }

    fn remaining_ms(&self) -> Result<u32> {
        let left = self.deadline.saturating_sub(call::now());
        if left == 0 {
            let message = format!(
                "{} did not finish within {} s and goes on; wait again with session.messages",
                self.session_id, self.seconds
            );
            return Err(Failure::new(Code::Timeout, message));
        }
        Ok(u32::try_from(left).unwrap_or(u32::MAX))
    }
}

fn progress_message(id: &str, turn: &Turn) -> String {
    let Turn::Waiting(requests) = turn else {
        return format!("Waiting for the answer in {id}");
    };
    let asked: Vec<String> = requests
        .iter()
        .map(|request| format!("{} ({})", request.id, request.summary))
        .collect();
    let asked = asked.join(", ");
    format!("Waiting for the operator's reply in {id} to {asked}")
}

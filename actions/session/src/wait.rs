//! Waits for a turn, or a goal, to end. A timeout ends only the wait, and the session goes on.

use chamberlain_sdk::sessions::{self, Request, RequestKind, Retry, Turn, TurnState};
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
        let mut wait = Wait {
            state: UNKNOWN,
            last_retry: None,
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

/// No turn waits on nothing, so watching for a change returns that at once.
const UNKNOWN: TurnState = TurnState {
    turn: Turn::Waiting(Vec::new()),
    retry: None,
};

struct Wait<'a> {
    session_id: &'a str,
    seconds: u32,
    deadline: u64,
    /// As last seen. The timeout's error is made from it, since OpenCode may not be answering.
    state: TurnState,
    /// Between two attempts a turn has no retry for a moment.
    last_retry: Option<Retry>,
}

impl Wait<'_> {
    fn for_turn(&mut self, prompt_id: Option<&str>) -> Result<Turn> {
        let id = self.session_id;
        self.state = UNKNOWN;
        loop {
            let state = sessions::watch_turn(id, prompt_id, &self.state, self.remaining_ms()?)?;
            if state.turn.is_over() {
                return Ok(state.turn);
            }
            self.report(&state);
            self.state = state;
        }
    }

    /// Tells the caller what is new.
    fn report(&mut self, state: &TurnState) {
        let id = self.session_id;
        if let Some(retry) = &state.retry {
            if self
                .last_retry
                .as_ref()
                .is_none_or(|last| last.attempt != retry.attempt)
            {
                call::notice(&format!("In {id}, {}", describe_retry(retry)));
            }
            self.last_retry = Some(retry.clone());
            return;
        }
        let pending = requests_of(state);
        if pending.is_empty() {
            call::progress(&format!("Waiting for the answer in {id}"));
        }
        for request in pending {
            if !requests_of(&self.state).contains(request) {
                call::notice(&format!("In {id}, {}", describe_request(id, request)));
            }
        }
    }

    fn remaining_ms(&self) -> Result<u32> {
        let left = self.deadline.saturating_sub(call::now());
        if left == 0 {
            return Err(self.timeout());
        }
        Ok(u32::try_from(left).unwrap_or(u32::MAX))
    }

    fn timeout(&self) -> Failure {
        let id = self.session_id;
        let mut parts = vec![format!(
            "{id} did not finish within {} s and goes on",
            self.seconds
        )];
        parts.extend(self.last_retry.iter().map(describe_retry));
        parts.extend(
            requests_of(&self.state)
                .iter()
                .map(|request| describe_request(id, request)),
        );
        parts.push("wait again with session.messages".to_owned());
        Failure::new(Code::Timeout, parts.join("; "))
    }
}

fn requests_of(state: &TurnState) -> &[Request] {
    match &state.turn {
        Turn::Waiting(requests) => requests,
        _ => &[],
    }
}

fn describe_retry(retry: &Retry) -> String {
    let Retry {
        attempt, message, ..
    } = retry;
    format!("the provider failed, so OpenCode tries again (attempt {attempt}): {message}")
}

fn describe_request(session_id: &str, request: &Request) -> String {
    let Request { id, summary, .. } = request;
    let reply = match request.kind {
        RequestKind::Permission => "--decision once",
        RequestKind::Question => "--answer TEXT",
    };
    format!(
        "the agent waits for the operator's reply \
         (`chamberlain session reply --session {session_id} --request {id} {reply}`) to {summary}"
    )
}

//! Waits for a turn, or a goal, to end. A timeout ends only the wait, and the session goes on.

use chamberlain_sdk::sessions::{self, Request, RequestKind, Retry, Turn, TurnState};
use chamberlain_sdk::{Code, Failure, Result, call, events};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::relay::{self, Relay};
use crate::wire::require;
use crate::{awaited, goal};

pub(crate) const MAX_SECONDS: u32 = 86_400;
const DEFAULT_SECONDS: u32 = 600;

/// How often to look at the goal between two of its turns.
const GOAL_POLL_MS: u32 = 200;
/// How often a followed wait looks for a turn that its feed has not begun yet.
const FEED_POLL_MS: u32 = 200;
/// How often to look at the sessions that its agent waits on, whose requests are no part of its turn.
const AWAITED_POLL_MS: u32 = 3000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Options {
    /// Wait for the turn to end. Default false. Set only if the user asks or your next step needs the result
    #[serde(default)]
    #[schemars(extend("help" = "Return when the turn has ended. Default: at once"))]
    pub(crate) wait: bool,
    /// Seconds, default 600. Needs wait
    #[schemars(range(min = 1, max = MAX_SECONDS))]
    #[schemars(extend("help" = "With --wait, give up after this many seconds. Default 600"))]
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
        let mut wait = Wait::new(session_id, self.timeout.unwrap_or(DEFAULT_SECONDS));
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

/// Emits one turn to its end, however that ends.
pub(crate) fn follow(session_id: &str, seconds: Option<u32>) -> Result<()> {
    let mut wait = Wait::new(session_id, seconds.unwrap_or(MAX_SECONDS));
    if wait.relay.is_none() {
        return wait.for_turn(None).map(drop);
    }
    wait.relay_turn()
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
    /// Set if the caller reads events.
    relay: Option<Relay<'a>>,
    /// Those of the sessions that its agent waits on, as last seen.
    awaited_requests: Vec<Request>,
    awaited_seen_at: u64,
}

impl<'a> Wait<'a> {
    fn new(session_id: &'a str, seconds: u32) -> Self {
        Self {
            session_id,
            seconds,
            deadline: call::now() + u64::from(seconds) * 1000,
            state: UNKNOWN,
            last_retry: None,
            relay: events::is_streamed().then(|| Relay::new(session_id, events::last_event_id())),
            awaited_requests: Vec::new(),
            awaited_seen_at: call::now(),
        }
    }

    fn for_turn(&mut self, prompt_id: Option<&str>) -> Result<Turn> {
        self.state = UNKNOWN;
        loop {
            self.relay_turn()?;
            let poll_ms = if self.relay.is_some() {
                FEED_POLL_MS
            } else {
                AWAITED_POLL_MS
            };
            let timeout_ms = self.remaining_ms()?.min(poll_ms);
            let state = sessions::watch_turn(self.session_id, prompt_id, &self.state, timeout_ms)?;
            if state.turn.is_over() {
                self.relay_turn()?;
                return Ok(state.turn);
            }
            self.note(state);
            self.look_at_awaited()?;
        }
    }

    /// Emits the newest turn to its end, unless that has been done.
    fn relay_turn(&mut self) -> Result<()> {
        loop {
            let timeout_ms = self.remaining_ms()?.min(AWAITED_POLL_MS);
            let Some(relay) = &mut self.relay else {
                return Ok(());
            };
            let relayed = match relay.next(timeout_ms) {
                // The caller has read too slowly, which is no fault of the turn.
                Err(failure)
                    if failure.code == Code::Conflict && events::last_event_id().is_none() =>
                {
                    self.relay = None;
                    return relay::emit_gap(self.session_id);
                }
                relayed => relayed?,
            };
            if relayed.is_last {
                return Ok(());
            }
            for state in relayed.states {
                self.note(state);
            }
            self.look_at_awaited()?;
        }
    }

    fn look_at_awaited(&mut self) -> Result<()> {
        if call::now() < self.awaited_seen_at + u64::from(AWAITED_POLL_MS) / 2 {
            return Ok(());
        }
        self.awaited_seen_at = call::now();
        let pending = awaited::requests_of(self.session_id)?;
        for request in pending
            .iter()
            .filter(|request| !self.awaited_requests.contains(request))
        {
            call::notice(&format!(
                "In {}, {}",
                request.session_id,
                describe_request(self.session_id, request)
            ));
            relay::emit_request(request.clone())?;
        }
        self.awaited_requests = pending;
        Ok(())
    }

    fn note(&mut self, state: TurnState) {
        if state != self.state {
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
                .chain(&self.awaited_requests)
                .map(|request| describe_request(id, request)),
        );
        parts.push(
            "wait again with session.messages (`chamberlain session messages --wait`)".to_owned(),
        );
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
        "the agent waits for a reply \
         (`chamberlain session reply --session {session_id} --request {id} {reply}`) to {summary}"
    )
}

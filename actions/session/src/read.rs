//! `session.status`, `session.follow` and `session.messages`. None of them changes a session.

use chamberlain_sdk::sessions::{self, MessageQuery, Role};
use chamberlain_sdk::{Failure, Result, review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::progress::note_progress;

use crate::wire::{LastTurn, Message, Status, Target, ToolCall};
use crate::{goal, wait};

const DEFAULT_LIMIT: u32 = 10;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    session_id: String,
    directory: String,
    title: String,
    updated_at: u64,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    archived: bool,
    session_status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_turn: Option<LastTurn>,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<goal::Summary>,
}

pub(crate) fn status(target: Target) -> Result<State> {
    let mut state = state_of(target)?;
    state.last_turn = LastTurn::of(&state.session_id, &state.session_status)?;
    Ok(state)
}

fn state_of(target: Target) -> Result<State> {
    let session = sessions::get(&target.session_id)?;
    let session_status = Status::of(&session.id)?;
    let goal = goal::summary(&session.id)?;
    Ok(State {
        session_id: session.id,
        directory: session.directory,
        title: session.title,
        updated_at: session.updated_at,
        archived: session.archived_at.is_some(),
        session_status,
        last_turn: None,
        goal,
    })
}

#[derive(Deserialize, JsonSchema)]
pub(crate) struct FollowInput {
    #[serde(flatten)]
    target: Target,
    /// Give up after this many seconds. Default: a day
    #[schemars(range(min = 1, max = wait::MAX_SECONDS))]
    timeout: Option<u32>,
}

pub(crate) fn follow(input: FollowInput) -> Result<State> {
    wait::follow(&input.target.session_id, input.timeout)?;
    status(input.target)
}

#[derive(Deserialize, Serialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum RoleFilter {
    All,
    User,
    Assistant,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct MessagesInput {
    #[serde(flatten)]
    target: Target,
    #[schemars(extend("help" = "Whose messages to show. Default: all"))]
    role: Option<RoleFilter>,
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(extend("help" = "How many of the newest to show. Default 10"))]
    limit: Option<u32>,
    /// Every message
    #[serde(default)]
    #[schemars(extend("help" = "Show every message"))]
    all: bool,
    /// Only the newest message
    #[serde(default)]
    last: bool,
    /// Only the last answer
    #[serde(default)]
    last_assistant: bool,
    /// With each message's tool calls
    #[serde(default)]
    #[schemars(extend("unlisted" = true))]
    tools: bool,
    #[serde(flatten)]
    waiting: wait::Options,
}

#[derive(Serialize)]
pub(crate) struct Transcript {
    #[serde(flatten)]
    state: State,
    role: RoleFilter,
    messages: Vec<Message>,
}

impl MessagesInput {
    fn check(&self) -> Result<()> {
        self.waiting.check()?;
        let limits = [self.all, self.wants_last(), self.limit.is_some()];
        if limits.into_iter().filter(|given| *given).count() > 1 {
            return Err(Failure::invalid(
                "give only one of all, limit, and last or lastAssistant",
            ));
        }
        if self.last_assistant && self.role == Some(RoleFilter::User) {
            return Err(Failure::invalid("lastAssistant contradicts role \"user\""));
        }
        Ok(())
    }

    fn wants_last(&self) -> bool {
        self.last || self.last_assistant
    }

    fn role(&self) -> RoleFilter {
        if self.last_assistant {
            return RoleFilter::Assistant;
        }
        self.role.unwrap_or(RoleFilter::All)
    }

    fn query(&self) -> MessageQuery {
        let role = match self.role() {
            RoleFilter::All => None,
            RoleFilter::User => Some(Role::User),
            RoleFilter::Assistant => Some(Role::Assistant),
        };
        let limit = if self.all {
            None
        } else if self.wants_last() {
            Some(1)
        } else {
            Some(self.limit.unwrap_or(DEFAULT_LIMIT))
        };
        MessageQuery {
            role,
            limit,
            after: None,
        }
    }
}

pub(crate) fn messages(input: MessagesInput) -> Result<Transcript> {
    input.check()?;
    let id = &input.target.session_id;
    if input.waiting.wait {
        note_progress(&sessions::get(id)?, None);
        input.waiting.until_settled(id, None, false)?;
    }
    let role = input.role();
    let messages = wanted_messages(&input)?;
    Ok(Transcript {
        state: state_of(input.target)?,
        role,
        messages,
    })
}

fn wanted_messages(input: &MessagesInput) -> Result<Vec<Message>> {
    let id = &input.target.session_id;
    if input.last_assistant {
        let answer = sessions::get_answer(id, None)?;
        // Without a wait, an earlier turn's answer stands in while the newest has none.
        if answer.is_some() || input.waiting.wait {
            return Ok(Vec::from_iter(answer.map(Message::from)));
        }
    }
    read_messages(id, &input.query(), input.tools)
}

fn read_messages(id: &str, query: &MessageQuery, with_tools: bool) -> Result<Vec<Message>> {
    if !with_tools {
        return Ok(sessions::messages(id, query)?
            .into_iter()
            .map(Message::from)
            .collect());
    }
    let mut messages = Vec::new();
    for (message, tools) in review::messages_with_tools(id, query)? {
        let mut message = Message::from(message);
        message.tools = Some(tools.into_iter().map(ToolCall::from).collect());
        messages.push(message);
    }
    Ok(messages)
}

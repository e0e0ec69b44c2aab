//! `session.list`, `session.status` and `session.messages`. None of them changes a session.

use std::collections::HashSet;

use chamberlain_sdk::sessions::{self, MessageQuery, Role, SessionQuery};
use chamberlain_sdk::{Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::progress::note_progress;

use crate::wire::{LastTurn, Message, Status, Target};
use crate::{goal, wait};

const DEFAULT_LIMIT: u32 = 10;
/// The last turn costs each row a read of its transcript, so a long list has it only at the top.
const ROWS_WITH_LAST_TURN: usize = 100;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ListInput {
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<u32>,
    /// session.list: archived too. session.messages: no limit
    #[serde(default)]
    all: bool,
    #[serde(default)]
    with_status: bool,
    #[serde(default)]
    all_directories: bool,
}

#[derive(Serialize)]
pub(crate) struct Listing {
    sessions: Vec<Listed>,
    limit: u32,
    directory: Option<String>,
    archived: &'static str,
}

#[derive(Serialize)]
struct Listed {
    id: String,
    title: String,
    directory: String,
    #[serde(rename = "parentID", skip_serializing_if = "Option::is_none")]
    parent_id: Option<String>,
    time: Times,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(rename = "lastTurn", skip_serializing_if = "Option::is_none")]
    last_turn: Option<LastTurn>,
}

#[derive(Serialize)]
struct Times {
    created: u64,
    updated: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    archived: Option<u64>,
}

impl From<sessions::Session> for Listed {
    fn from(session: sessions::Session) -> Self {
        Self {
            id: session.id,
            title: session.title,
            directory: session.directory,
            parent_id: session.parent_id,
            time: Times {
                created: session.created_at,
                updated: session.updated_at,
                archived: session.archived_at,
            },
            status: None,
            last_turn: None,
        }
    }
}

pub(crate) fn list(input: ListInput) -> Result<Listing> {
    let limit = input.limit.unwrap_or(DEFAULT_LIMIT);
    let scope = call::get_scope().filter(|_| !input.all_directories);
    let query = SessionQuery {
        all_directories: scope.is_none(),
        include_archived: input.all,
        limit,
    };
    let found = if scope.as_ref().is_some_and(|scope| scope.by_project_id) {
        sessions::list_project_sessions(query)?
    } else {
        sessions::list_sessions(query)?
    };
    let mut rows: Vec<Listed> = found.into_iter().map(Listed::from).collect();
    if input.with_status {
        add_statuses(&mut rows);
    }
    let directory = scope.map(|scope| scope.directory);
    Ok(Listing {
        sessions: rows,
        limit,
        directory,
        archived: if input.all { "included" } else { "excluded" },
    })
}

fn add_statuses(rows: &mut [Listed]) {
    let mut unreadable = HashSet::new();
    for (index, row) in rows.iter_mut().enumerate() {
        let status = status_of(row, &mut unreadable);
        if index < ROWS_WITH_LAST_TURN {
            row.last_turn = LastTurn::of(&row.id, &status).unwrap_or_default();
        }
        row.status = Some(status);
    }
}

/// Status is read by directory, so after one failure the rest there would fail too, as slowly.
fn status_of(session: &Listed, unreadable: &mut HashSet<String>) -> Status {
    if unreadable.contains(&session.directory) {
        return Status::Unknown;
    }
    Status::of(&session.id).unwrap_or_else(|_| {
        unreadable.insert(session.directory.clone());
        Status::Unknown
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    session_id: String,
    directory: String,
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
        session_status,
        last_turn: None,
        goal,
    })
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
    role: Option<RoleFilter>,
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    limit: Option<u32>,
    /// Every message
    #[serde(default)]
    all: bool,
    /// Only the newest message
    #[serde(default)]
    last: bool,
    /// Only the last answer
    #[serde(default)]
    last_assistant: bool,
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

pub(crate) fn messages(input: MessagesInput) -> Result<Transcript> {
    input.waiting.check()?;
    let last = input.last || input.last_assistant;
    let limits = [input.all, last, input.limit.is_some()];
    if limits.into_iter().filter(|given| *given).count() > 1 {
        return Err(Failure::invalid(
            "give only one of all, limit, and last or lastAssistant",
        ));
    }
    if input.last_assistant && input.role == Some(RoleFilter::User) {
        return Err(Failure::invalid("lastAssistant contradicts role \"user\""));
    }
    let role = if input.last_assistant {
        RoleFilter::Assistant
    } else {
        input.role.unwrap_or(RoleFilter::All)
    };
    let id = &input.target.session_id;
    if input.waiting.wait {
        note_progress(&sessions::get(id)?, None);
        input.waiting.until_settled(id, None, false)?;
    }
    let answer = if input.last_assistant {
        sessions::get_answer(id, None)?
    } else {
        None
    };
    // Without a wait, an earlier turn's answer stands in while the newest has none.
    let messages = if answer.is_some() || input.waiting.wait && input.last_assistant {
        Vec::from_iter(answer)
    } else {
        let limit = if input.all {
            None
        } else if last {
            Some(1)
        } else {
            Some(input.limit.unwrap_or(DEFAULT_LIMIT))
        };
        let role = match role {
            RoleFilter::All => None,
            RoleFilter::User => Some(Role::User),
            RoleFilter::Assistant => Some(Role::Assistant),
        };
        let query = MessageQuery {
            role,
            limit,
            after: None,
        };
        sessions::messages(id, &query)?
    };
    Ok(Transcript {
        state: state_of(input.target)?,
        role,
        messages: messages.into_iter().map(Message::from).collect(),
    })
}

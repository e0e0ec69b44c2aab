//! Each import that works on one session, with its arguments other than the session's id.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::base::contract::lifecycle::{self, Terms};
use crate::base::contract::sessions::{self, Decision, MessageQuery, Prompt, Turn, TurnState};
use crate::base::contract::{asks, feeds, restrictions, review};
use crate::base::failure::{Doing, Result};
use crate::capabilities::{Answer, Call};

#[derive(Serialize, Deserialize)]
pub(in crate::capabilities) enum Function {
    Get,
    GetStatus,
    Messages(MessageQuery),
    GetAnswer(Option<String>),
    GetRequestDetail(String),
    SelectionBefore(String),
    PromptSelection(String),
    HasMessage(String),
    LastSelection,
    LastTokens,
    GetTurn(Option<String>),
    WaitForChange(Option<String>, Turn, u32),
    WatchTurn(Option<String>, TurnState, u32),
    Metadata,
    SetMetadata(String),
    Fork(Option<String>),
    Send(Prompt),
    Abort,
    Reply(String, Decision),
    SendWith(Prompt, Terms),
    Rename(String),
    SetArchived(bool),
    Delete,
    ReadFeed(Option<String>, u32),
    MessagesWithTools(MessageQuery),
    Diff,
    IsRestricted,
    FindAsk(String),
    Details,
    Usage(u64),
}

/// What an import does beside answering.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Effect {
    Read,
    /// What is read after it must be newer than its answer.
    Wait,
    /// As for a wait, and a read-only call may not make it.
    Change,
}

impl Function {
    pub(super) fn effect(&self) -> Effect {
        match self {
            Self::Get
            | Self::GetStatus
            | Self::Messages(_)
            | Self::GetAnswer(_)
            | Self::GetRequestDetail(_)
            | Self::SelectionBefore(_)
            | Self::PromptSelection(_)
            | Self::HasMessage(_)
            | Self::LastSelection
            | Self::LastTokens
            | Self::GetTurn(_)
            | Self::Metadata
            | Self::MessagesWithTools(_)
            | Self::Diff
            | Self::IsRestricted
            | Self::FindAsk(_)
            | Self::Details
            | Self::Usage(_) => Effect::Read,
            Self::WaitForChange(..) | Self::WatchTurn(..) | Self::ReadFeed(..) => Effect::Wait,
            Self::SetMetadata(_)
            | Self::Fork(_)
            | Self::Send(_)
            | Self::Abort
            | Self::Reply(..)
            | Self::SendWith(..)
            | Self::Rename(_)
            | Self::SetArchived(_)
            | Self::Delete => Effect::Change,
        }
    }

    pub(super) async fn call(self, call: &mut Call, id: String) -> Result<Value> {
        match self {
            Self::Get => encode(sessions::Host::get(call, id).await),
            Self::GetStatus => encode(sessions::Host::get_status(call, id).await),
            Self::Messages(query) => encode(sessions::Host::messages(call, id, query).await),
            Self::GetAnswer(prompt_id) => {
                encode(sessions::Host::get_answer(call, id, prompt_id).await)
            }
            Self::GetRequestDetail(request_id) => {
                encode(sessions::Host::get_request_detail(call, id, request_id).await)
            }
            Self::SelectionBefore(message_id) => {
                encode(sessions::Host::selection_before(call, id, message_id).await)
            }
            Self::PromptSelection(prompt_id) => {
                encode(sessions::Host::prompt_selection(call, id, prompt_id).await)
            }
            Self::HasMessage(message_id) => {
                encode(sessions::Host::has_message(call, id, message_id).await)
            }
            Self::LastSelection => encode(sessions::Host::last_selection(call, id).await),
            Self::LastTokens => encode(sessions::Host::last_tokens(call, id).await),
            Self::GetTurn(prompt_id) => encode(sessions::Host::get_turn(call, id, prompt_id).await),
            Self::WaitForChange(prompt_id, known, timeout_ms) => encode(
                sessions::Host::wait_for_change(call, id, prompt_id, known, timeout_ms).await,
            ),
            Self::WatchTurn(prompt_id, known, timeout_ms) => {
                encode(sessions::Host::watch_turn(call, id, prompt_id, known, timeout_ms).await)
            }
            Self::Metadata => encode(sessions::Host::metadata(call, id).await),
            Self::SetMetadata(value) => encode(sessions::Host::set_metadata(call, id, value).await),
            Self::Fork(before) => encode(sessions::Host::fork(call, id, before).await),
            Self::Send(prompt) => encode(sessions::Host::send(call, id, prompt).await),
            Self::Abort => encode(sessions::Host::abort(call, id).await),
            Self::Reply(request_id, decision) => {
                encode(sessions::Host::reply(call, id, request_id, decision).await)
            }
            Self::SendWith(prompt, terms) => {
                encode(lifecycle::Host::send_with(call, id, prompt, terms).await)
            }
            Self::Rename(title) => encode(lifecycle::Host::rename(call, id, title).await),
            Self::SetArchived(archived) => {
                encode(lifecycle::Host::set_archived(call, id, archived).await)
            }
            Self::Delete => encode(lifecycle::Host::delete(call, id).await),
            Self::ReadFeed(after, timeout_ms) => {
                encode(feeds::Host::read(call, id, after, timeout_ms).await)
            }
            Self::MessagesWithTools(query) => {
                encode(review::Host::messages_with_tools(call, id, query).await)
            }
            Self::Diff => encode(review::Host::diff(call, id).await),
            Self::IsRestricted => encode(restrictions::Host::is_restricted(call, id).await),
            Self::FindAsk(request_id) => encode(asks::Host::find(call, id, request_id).await),
            Self::Details => encode(call.details_of(id).await),
            Self::Usage(since) => encode(review::Host::usage(call, Some(id), since).await),
        }
    }
}

pub(super) fn encode(answer: Answer<impl Serialize>) -> Result<Value> {
    serde_json::to_value(answer?).doing("encode an answer")
}

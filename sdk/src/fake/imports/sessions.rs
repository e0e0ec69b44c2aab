//! The fake host's sessions.

use crate::fake::{FakeSession, with};
use crate::sessions::{
    Content, Decision, Message, MessageQuery, Prompt, RequestDetail, Role, Session, SessionQuery,
    Status, Turn, TurnState,
};
use crate::{Failure, Result, Selection, call};

pub(super) fn session<T>(id: &str, read: impl FnOnce(&mut FakeSession) -> T) -> Result<T> {
    with(|host| host.sessions.get_mut(id).map(read))
        .ok_or_else(|| Failure::not_found(format!("no session {id}")))
}

pub fn list_sessions(query: SessionQuery) -> Result<Vec<Session>> {
    let mut all: Vec<Session> = with(|host| {
        host.sessions
            .values()
            .map(|session| session.info.clone())
            .collect()
    });
    all.retain(|session| query.include_archived || session.archived_at.is_none());
    all.sort_by_key(|session| std::cmp::Reverse(session.updated_at));
    all.truncate(query.limit as usize);
    Ok(all)
}

pub fn get(id: &str) -> Result<Session> {
    session(id, |session| session.info.clone())
}

pub fn get_status(id: &str) -> Result<Status> {
    if session(id, |session| session.is_broken)? {
        return Err(Failure::failed("the status cannot be read"));
    }
    let retry = session(id, |session| session.retry.clone())?;
    Ok(match get_turn(id, None)? {
        Turn::Running => retry.map_or(Status::Busy, Status::Retrying),
        Turn::Waiting(requests) => Status::Waiting(requests),
        _ => Status::Idle,
    })
}

pub fn messages(id: &str, query: &MessageQuery) -> Result<Vec<Message>> {
    session(id, |session| {
        let newer = session
            .messages
            .iter()
            .rev()
            .take_while(|message| Some(&message.id) != query.after.as_ref());
        let wanted = newer.filter(|message| query.role.is_none_or(|role| role == message.role));
        let mut found: Vec<Message> = wanted
            .take(query.limit.unwrap_or(u32::MAX) as usize)
            .cloned()
            .collect();
        found.reverse();
        found
    })
}

pub fn has_message(id: &str, message_id: &str) -> Result<bool> {
    session(id, |session| {
        !session.is_broken
            && session
                .messages
                .iter()
                .any(|message| message.id == message_id)
    })
}

pub fn last_selection(id: &str) -> Result<Selection> {
    session(id, |session| {
        session
            .prompts
            .last()
            .map_or(Selection::NONE, |prompt| prompt.selection.clone())
    })
}

pub fn last_tokens(id: &str) -> Result<u64> {
    session(id, |session| session.tokens)
}

pub fn get_turn(id: &str, _: Option<&str>) -> Result<Turn> {
    session(id, |session| session.turn.clone())
}

pub fn wait_for_change(
    id: &str,
    prompt_id: Option<&str>,
    known: &Turn,
    timeout_ms: u32,
) -> Result<Turn> {
    let turn = get_turn(id, prompt_id)?;
    if turn == *known {
        call::sleep(timeout_ms);
    }
    Ok(turn)
}

pub fn metadata(id: &str) -> Result<Option<String>> {
    session(id, |session| session.metadata.clone())
}

pub fn set_metadata(id: &str, value: &str) -> Result<()> {
    session(id, |session| session.metadata = Some(value.to_owned()))
}

pub fn create(directory: Option<&str>, title: Option<&str>) -> Result<Session> {
    Ok(with(|host| {
        let info = &mut host.add_session(title.unwrap_or_default()).info;
        if let Some(directory) = directory {
            info.directory = directory.to_owned();
        }
        info.clone()
    }))
}

pub fn fork(id: &str, before: Option<&str>) -> Result<Session> {
    let mut kept = session(id, |session| session.messages.clone())?;
    let boundary = kept
        .iter()
        .position(|message| Some(message.id.as_str()) == before);
    if let Some(boundary) = boundary {
        kept.truncate(boundary);
    }
    let fork = create(None, Some("fork"))?;
    session(&fork.id, |session| session.messages = kept)?;
    Ok(fork)
}

pub fn check_content(_: &Content) -> Result<()> {
    Ok(())
}

pub fn send(id: &str, prompt: &Prompt) -> Result<String> {
    let text = match &prompt.content {
        Content::Text(text) => text.clone(),
        Content::Command((name, arguments)) => format!("/{name} {arguments}"),
    };
    let created_at = call::now();
    session(id, |session| {
        let id = prompt.id.clone();
        session.messages.push(Message {
            id,
            role: Role::User,
            created_at,
            completed_at: None,
            model: None,
            text,
        });
        session.prompts.push(prompt.clone());
        session.turn = Turn::Running;
        prompt.id.clone()
    })
}

pub fn abort(id: &str) -> Result<()> {
    session(id, |session| {
        if !session.turn.is_over() {
            session.turn = Turn::Aborted;
        }
    })
}

pub fn reply(id: &str, request_id: &str, decision: &Decision) -> Result<()> {
    session(id, |session| {
        session
            .replies
            .push((request_id.to_owned(), decision.clone()));
        session.turn = Turn::Running;
    })
}

pub fn list_project_sessions(query: SessionQuery) -> Result<Vec<Session>> {
    list_sessions(query)
}

pub fn watch_turn(
    id: &str,
    _: Option<&str>,
    known: &TurnState,
    timeout_ms: u32,
) -> Result<TurnState> {
    let state = session(id, |session| TurnState {
        turn: session.turn.clone(),
        retry: session.retry.clone(),
    })?;
    if state == *known {
        call::sleep(timeout_ms);
    }
    Ok(state)
}

pub fn get_answer(id: &str, _: Option<&str>) -> Result<Option<Message>> {
    let newest = session(id, |session| session.messages.last().cloned())?;
    Ok(newest.filter(|message| message.role == Role::Assistant))
}

pub fn get_request_detail(id: &str, _: &str) -> Result<RequestDetail> {
    session(id, |_| RequestDetail {
        command: None,
        diff: None,
    })
}

pub fn selection_before(id: &str, message_id: &str) -> Result<Selection> {
    session(id, |session| {
        let earlier = session
            .prompts
            .iter()
            .take_while(|prompt| prompt.id != message_id);
        earlier
            .last()
            .map_or(Selection::NONE, |prompt| prompt.selection.clone())
    })
}

pub fn prompt_selection(id: &str, _: &str) -> Result<Selection> {
    last_selection(id)
}

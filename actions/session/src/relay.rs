//! Turns what a session does into events for the caller. An event's id is its place in the turn,
//! so `session.follow` can go on from any of them.

use chamberlain_sdk::Result;
use chamberlain_sdk::events::{self, Event};
use chamberlain_sdk::feeds::{self, Happening, Item};
use chamberlain_sdk::sessions::{self, RequestKind, Turn, TurnState};
use serde::Serialize;
use serde_json::{Value, json};

use crate::client_actions;
use crate::wire::{LastTurn, Request, ToolCall};

const GAP: &str = "A part is missing here; session.messages has the whole answer.";

pub(crate) struct Relay<'a> {
    session_id: &'a str,
    /// Within the turn that is being read.
    cursor: Option<String>,
    /// The last turn that was read to its end.
    finished: Option<String>,
}

/// What one read has found.
pub(crate) struct Relayed {
    pub(crate) states: Vec<TurnState>,
    pub(crate) is_last: bool,
}

impl<'a> Relay<'a> {
    /// After that event, else from the start of the newest turn.
    pub(crate) fn new(session_id: &'a str, cursor: Option<String>) -> Self {
        Self {
            session_id,
            cursor,
            finished: None,
        }
    }

    /// Emits what comes next. After a turn's end, that is a newer turn's start, or nothing.
    pub(crate) fn next(&mut self, timeout_ms: u32) -> Result<Relayed> {
        let page = feeds::read(self.session_id, self.cursor.as_deref(), timeout_ms)?;
        let mut states = Vec::new();
        if self.finished.as_ref() == Some(&page.turn_id) {
            return Ok(Relayed {
                states,
                is_last: true,
            });
        }

        let mut batch = Vec::with_capacity(page.items.len());
        for item in page.items {
            if let Happening::State(state) = &item.happening {
                states.push(state.clone());
            }
            self.cursor = Some(item.cursor.clone());
            batch.push(self.event_of(item)?);
        }
        events::emit(&batch)?;
        if page.is_last {
            self.cursor = None;
            self.finished = Some(page.turn_id);
        }
        Ok(Relayed {
            states,
            is_last: page.is_last,
        })
    }

    fn event_of(
        &self,
        Item {
            cursor,
            session_id,
            happening,
        }: Item,
    ) -> Result<Event> {
        let (name, mut data) = match happening {
            Happening::Text(delta) => ("text", json!({"delta": delta})),
            Happening::Reasoning(delta) => ("reasoning", json!({"delta": delta})),
            Happening::Tool(call) => {
                let call = ToolCall::from(call);
                ("tool", with_message(&call, Some(call.summary())))
            }
            Happening::Request(request) => request_event(request),
            Happening::State(state) => ("status", status_data(&state)),
            Happening::Gap => ("gap", json!({"message": GAP})),
        };
        let session_id = if session_id.is_empty() {
            self.session_id
        } else {
            &session_id
        };
        data["sessionId"] = session_id.into();
        Ok(Event {
            id: Some(cursor),
            name: name.to_owned(),
            data: data.to_string(),
        })
    }
}

/// Before anything else, so that a caller who is cut off knows what to follow.
pub(crate) fn announce(session_id: &str) -> Result<()> {
    events::send(
        "session",
        &json!({"sessionId": session_id, "message": format!("Session {session_id}")}),
    )
}

/// For the rest of a turn that is no longer kept.
pub(crate) fn emit_gap(session_id: &str) -> Result<()> {
    events::send("gap", &json!({"sessionId": session_id, "message": GAP}))
}

/// For a request that is no part of the turn, and so has no id.
pub(crate) fn emit_request(request: sessions::Request) -> Result<()> {
    let (name, data) = request_event(request);
    events::send(name, &data)
}

fn request_event(request: sessions::Request) -> (&'static str, Value) {
    let Some(mut asked) = client_actions::asked_by(&request) else {
        return ("request", request_data(request));
    };
    asked.insert("id".to_owned(), request.id.into());
    asked.insert("sessionId".to_owned(), request.session_id.into());
    let message = format!("Waits for the application: {}", request.summary);
    ("client-action", with_message(&asked, Some(message)))
}

/// `message` is the line that a person is shown.
fn with_message(data: &impl Serialize, message: Option<String>) -> Value {
    let mut data = json!(data);
    if let Some(message) = message {
        data["message"] = message.into();
    }
    data
}

/// Only one that is still pending says how to answer it.
fn request_data(request: sessions::Request) -> Value {
    let Ok(detail) = sessions::get_request_detail(&request.session_id, &request.id) else {
        let message = format!("Asked: {}", request.summary);
        return with_message(&Request::from(request), Some(message));
    };

    let mut ask = match request.kind {
        RequestKind::Permission => {
            // Several may be pending, so the question names its own.
            let asked = detail.command.as_ref().unwrap_or(&request.summary);
            json!({
                "confirm": format!("{asked}: allow it once?"),
                "yes": {"decision": "once"},
                "no": {"decision": "reject"},
            })
        }
        RequestKind::Question => {
            json!({"questions": request.summary.lines().collect::<Vec<_>>(), "into": "answer"})
        }
    };
    ask["action"] = "reply".into();
    ask["input"] = json!({"sessionId": request.session_id, "requestId": request.id});
    let shown = detail
        .diff
        .clone()
        .or(detail.command.clone())
        .unwrap_or_else(|| request.options.join("\n"));
    let message = format!(
        "{0} waits for a reply (`chamberlain session reply --session {0} {2}`) to {1}",
        request.session_id,
        request.summary,
        if request.kind == RequestKind::Permission {
            "--decision once"
        } else {
            "--answer …"
        }
    );

    let mut data = with_message(&Request::with(request, detail), Some(message));
    data["detail"] = shown.into();
    data["ask"] = ask;
    data
}

fn status_data(state: &TurnState) -> Value {
    if let Some(retry) = &state.retry {
        let message = format!(
            "Attempt {} failed, and OpenCode tries again: {}",
            retry.attempt, retry.message
        );
        return json!({"type": "retry", "attempt": retry.attempt, "next": retry.next_at, "message": message});
    }
    match &state.turn {
        Turn::Starting | Turn::Running => json!({"type": "busy"}),
        Turn::Waiting(_) => json!({"type": "waiting"}),
        turn => json!({"type": "idle", "lastTurn": LastTurn::of_turn(turn)}),
    }
}

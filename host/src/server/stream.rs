//! A call as Server-Sent Events: what it emits, and then exactly one `result` or `error`.

use std::convert::Infallible;
use std::time::Duration;

use axum::http::{HeaderMap, header};
use axum::response::sse::{self, KeepAlive, Sse};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use serde_json::Value;
use tokio::sync::mpsc;
use tokio_util::task::AbortOnDropHandle;

use crate::base::failure::{Doing, Result};
use crate::base::spans::Parent;
use crate::capabilities::{ERROR_EVENT, Event, RESULT_EVENT};

pub(crate) const EVENT_STREAM: &str = "text/event-stream";
/// Below the minute after which proxies close a silent connection.
const KEEP_ALIVE: Duration = Duration::from_secs(15);

/// Only if the client takes nothing else. One that also takes JSON gets that.
pub(super) fn is_asked_for(headers: &HeaderMap) -> bool {
    let values = headers.get_all(header::ACCEPT).iter();
    let mut kinds = values.flat_map(|value| value.to_str().unwrap_or_default().split(','));
    let first = kinds.next().and_then(|kind| kind.split(';').next());
    first.is_some_and(|kind| kind.trim().eq_ignore_ascii_case(EVENT_STREAM))
        && kinds.next().is_none()
}

pub(super) fn last_event_id(headers: &HeaderMap) -> Option<String> {
    let id = headers.get("last-event-id").filter(|id| !id.is_empty())?;
    Some(String::from_utf8_lossy(id.as_bytes()).into_owned())
}

/// The call is a task of its own, so that its time limit and its token's end reach it while its
/// caller reads nothing. It ends when the caller hangs up.
pub(super) fn respond(
    call: impl Future<Output = Result<String>> + Send + 'static,
    mut batches: mpsc::Receiver<Vec<Event>>,
) -> Response {
    let call = AbortOnDropHandle::new(tokio::spawn(Parent::current().around(call)));
    let emitted = stream::poll_fn(move |context| batches.poll_recv(context)).flat_map(stream::iter);
    let last = stream::once(async { last_event(call.await.doing("finish the call").flatten()) });
    let events = emitted
        .chain(last)
        .map(|event| Ok::<_, Infallible>(encode(event)));
    // The header keeps nginx from holding events back.
    let unbuffered = [("x-accel-buffering", "no")];
    (
        unbuffered,
        Sse::new(events).keep_alive(KeepAlive::new().interval(KEEP_ALIVE)),
    )
        .into_response()
}

fn last_event(outcome: Result<String>) -> Event {
    let result =
        outcome.and_then(|json| serde_json::from_str::<Value>(&json).doing("read the result"));
    let (name, data) = match result {
        Ok(result) => (RESULT_EVENT, result),
        Err(failure) => (ERROR_EVENT, failure.into_json()),
    };
    Event {
        id: None,
        name: name.to_owned(),
        data,
    }
}

fn encode(Event { id, name, data }: Event) -> sse::Event {
    let mut event = sse::Event::default();
    if let Some(id) = id {
        event = event.id(id);
    }
    event.event(name).data(data.to_string())
}

//! `events`: what a call tells its caller while it runs. A call waits for a caller who is slow, so
//! little is ever held and no other call is delayed.

use serde_json::Value;
use tokio::sync::mpsc;

use super::{Answer, Call, parse_json};
use crate::base::contract::events::{self, Host};
use crate::base::failure::{Code, Failure, Result};
use crate::base::names::{MAX_ID_BYTES, is_name};
use crate::base::text::shorten;

const MAX_DATA_BYTES: usize = 1 << 20;

/// The names of the event that ends a stream.
pub(crate) const RESULT_EVENT: &str = "result";
pub(crate) const ERROR_EVENT: &str = "error";

/// Its id and its name are safe in a line of a stream.
#[derive(serde::Serialize, serde::Deserialize)]
pub(crate) struct Event {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<String>,
    #[serde(rename = "event")]
    pub(crate) name: String,
    pub(crate) data: Value,
}

/// Where a call's events go. By default that is nowhere.
#[derive(Default)]
pub(crate) struct EventSink {
    batches: Option<mpsc::Sender<Vec<Event>>>,
    last_event_id: Option<String>,
}

impl EventSink {
    pub(crate) fn open(last_event_id: Option<String>) -> (Self, mpsc::Receiver<Vec<Event>>) {
        let (sender, receiver) = mpsc::channel(1);
        let sink = Self {
            batches: Some(sender),
            last_event_id,
        };
        (sink, receiver)
    }

    /// For a caller who reads no events, and has named one all the same.
    pub(crate) fn unread(last_event_id: Option<String>) -> Self {
        Self {
            batches: None,
            last_event_id,
        }
    }

    pub(crate) fn last_event_id(&self) -> Option<&str> {
        self.last_event_id.as_deref()
    }

    pub(crate) fn is_read(&self) -> bool {
        self.batches.is_some()
    }

    pub(crate) async fn send(&self, batch: Vec<Event>) {
        if let Some(batches) = &self.batches
            && !batch.is_empty()
        {
            // A caller who has hung up ends the call anyway.
            _ = batches.send(batch).await;
        }
    }
}

impl TryFrom<events::Event> for Event {
    type Error = Failure;

    fn try_from(events::Event { id, name, data }: events::Event) -> Result<Self> {
        if !is_name(&name) || [RESULT_EVENT, ERROR_EVENT].contains(&name.as_str()) {
            return Err(Failure::invalid(format!(
                "the event name {:?} must be up to 30 lower-case letters, digits and dashes, \
                 and neither result nor error",
                shorten(&name, 40)
            )));
        }
        let is_id = |id: &String| {
            (1..=MAX_ID_BYTES).contains(&id.len()) && id.bytes().all(|byte| byte.is_ascii_graphic())
        };
        if !id.iter().all(is_id) {
            return Err(Failure::invalid(
                "an event's id must be up to 200 printable ASCII characters, with no space",
            ));
        }
        if data.len() > MAX_DATA_BYTES {
            return Err(Code::TooLarge.because("an event is at most 1 MiB; send it in parts"));
        }
        let data = parse_json("an event's data", &data)?;
        Ok(Self { id, name, data })
    }
}

impl Host for Call {
    async fn is_streamed(&mut self) -> bool {
        self.events.is_read()
    }

    async fn last_event_id(&mut self) -> Option<String> {
        self.events.last_event_id.clone()
    }

    async fn emit(&mut self, events: Vec<events::Event>) -> Answer<()> {
        let batch: Vec<Event> = events
            .into_iter()
            .map(Event::try_from)
            .collect::<Result<_>>()?;
        self.events.send(batch).await;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn event(id: &str, name: &str, data: &str) -> Result<Event> {
        Event::try_from(events::Event {
            id: Some(id.to_owned()),
            name: name.to_owned(),
            data: data.to_owned(),
        })
    }

    #[test]
    fn no_event_can_pose_as_another_or_as_the_end() {
        assert_eq!(event("1", "step", "{\n}").unwrap().data.to_string(), "{}");
        for (id, name, data) in [
            ("1\nevent: result", "step", "{}"),
            ("1", "result", "{}"),
            ("1", "a\nb", "{}"),
            ("1", "step", "{}\n\ndata: 1"),
        ] {
            assert!(event(id, name, data).is_err(), "{id} {name} {data}");
        }
    }
}

//! Reads an action's Server-Sent Events as they come.

use std::io::{BufRead, BufReader, Read};

use serde_json::Value;

use crate::{CONTROL, Server};

#[derive(Debug, Default, Clone)]
pub struct Event {
    pub id: String,
    pub name: String,
    pub data: Value,
}

/// Dropping it hangs up.
pub struct Events(BufReader<ureq::BodyReader<'static>>);

impl Server {
    pub fn events(&self, action: &str, input: Value) -> Events {
        self.events_after("", action, input)
    }

    /// Its bytes, for a server that may go away at any moment.
    pub fn try_stream(&self, action: &str, input: Value) -> Option<impl Read + use<>> {
        let response = self.ask_for_events("", action, input).ok()?;
        Some(response.into_body().into_reader())
    }

    /// With that `Last-Event-ID`.
    pub fn events_after(&self, id: &str, action: &str, input: Value) -> Events {
        Events::of(self.ask_for_events(id, action, input).unwrap())
    }

    fn ask_for_events(
        &self,
        id: &str,
        action: &str,
        input: Value,
    ) -> Result<ureq::http::Response<ureq::Body>, ureq::Error> {
        crate::calls::client()
            .post(format!("{}{CONTROL}", self.url))
            .header("authorization", format!("Bearer {}", self.token()))
            .header("accept", "text/event-stream")
            .header("last-event-id", id)
            .send(self.body(action, input))
    }
}

impl Events {
    pub(crate) fn of(response: ureq::http::Response<ureq::Body>) -> Self {
        assert_eq!(response.headers()["content-type"], "text/event-stream");
        Self(BufReader::new(response.into_body().into_reader()))
    }
}

impl Iterator for Events {
    type Item = Event;

    fn next(&mut self) -> Option<Event> {
        let mut event = Event::default();
        for line in (&mut self.0).lines() {
            match line.unwrap().split_once(": ") {
                Some(("id", id)) => event.id = id.to_owned(),
                Some(("event", name)) => event.name = name.to_owned(),
                Some(("data", data)) => event.data = serde_json::from_str(data).unwrap(),
                None if !event.name.is_empty() => return Some(event),
                _ => {}
            }
        }
        None
    }
}

/// The deltas of the events of that name, joined.
pub fn deltas(events: &[Event], name: &str) -> String {
    let named = events.iter().filter(|event| event.name == name);
    named
        .map(|event| crate::text(&event.data["delta"]))
        .collect()
}

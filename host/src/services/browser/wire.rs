//! How messages reach the browser. Our own has a pipe, which no other user of the machine can
//! open. A remote one has a WebSocket.

use chromiumoxide::Connection;
use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::error::CdpError;
use chromiumoxide::types::{CallId, EventMessage, Message, Method, MethodId};
use futures::{SinkExt, StreamExt};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::net::UnixStream;
use tokio_util::codec::{AnyDelimiterCodec, Framed};

use crate::base::text::repair_surrogates;

/// Its parameters stay loose, because typed ones refuse the values that each new Chromium adds.
#[derive(Deserialize, Debug)]
#[serde(rename_all = "camelCase")]
pub(super) struct Event {
    pub(super) method: MethodId,
    pub(super) session_id: Option<SessionId>,
    #[serde(default)]
    pub(super) params: Value,
}

impl Method for Event {
    fn identifier(&self) -> MethodId {
        self.method.clone()
    }
}

impl EventMessage for Event {
    fn session_id(&self) -> Option<&str> {
        self.session_id.as_ref().map(AsRef::as_ref)
    }
}

pub(super) enum Wire {
    Pipe {
        frames: Framed<UnixStream, AnyDelimiterCodec>,
        sent: usize,
    },
    WebSocket(Box<Connection<Event>>),
}

impl Wire {
    /// Each message ends in a NUL.
    pub(super) fn over_pipe(stream: UnixStream) -> Self {
        let codec = AnyDelimiterCodec::new(vec![0], vec![0]);
        Self::Pipe {
            frames: Framed::new(stream, codec),
            sent: 0,
        }
    }

    /// The id that its answer will have. None if it could not be sent.
    pub(super) async fn send(
        &mut self,
        method: MethodId,
        session: Option<SessionId>,
        parameters: Value,
    ) -> Option<CallId> {
        match self {
            Self::WebSocket(connection) => {
                connection.submit_command(method, session, parameters).ok()
            }
            Self::Pipe { frames, sent } => {
                *sent += 1;
                let mut call = json!({"id": sent, "method": method, "params": parameters});
                if let Some(session) = session {
                    call["sessionId"] = json!(session);
                }
                frames.send(call.to_string()).await.ok()?;
                Some(CallId::new(*sent))
            }
        }
    }

    /// The next message that can be read. None once the browser is gone. Cancel safe.
    pub(super) async fn receive(&mut self) -> Option<Message<Event>> {
        loop {
            let message = match self {
                Self::WebSocket(connection) => match connection.next().await? {
                    Err(CdpError::InvalidMessage(..)) => None,
                    message => Some(message.ok()?),
                },
                Self::Pipe { frames, .. } => {
                    let mut json = Vec::from(frames.next().await?.ok()?);
                    repair_surrogates(&mut json);
                    serde_json::from_slice(&json).ok()
                }
            };
            if message.is_some() {
                return message;
            }
        }
    }
}

//! One DevTools connection, shared by all pages. An event is handled before any answer that
//! follows it.
//!
//! It uses chromiumoxide's connection and typed commands, but not its `Browser`, whose pages
//! answer no dialog, keep time limits of their own, and attach to a remote browser's other tabs.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::error::CdpError;
use chromiumoxide::types::{CallId, EventMessage, Message, Method, MethodId, Response};
use chromiumoxide::{Command, Connection};
use futures::StreamExt;
use serde::Deserialize;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use url::Url;

use crate::base::failure::{Code, Doing, Failure, Reason, Result};

/// A page that is silent for this long hangs.
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(15);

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

struct Request {
    method: MethodId,
    session: Option<SessionId>,
    parameters: Value,
    reply: oneshot::Sender<Result<Value>>,
}

/// The connection closes when its last clone is dropped.
#[derive(Clone)]
pub(super) struct DevTools(mpsc::UnboundedSender<Request>);

pub(super) fn gone() -> Failure {
    Failure::unavailable("the browser or its page has crashed; open the URL again")
        .with_reason(Reason::BrowserGone)
}

impl DevTools {
    pub(super) async fn connect(
        url: &Url,
        on_event: impl Fn(Event, &DevTools) + Send + 'static,
    ) -> Result<Self> {
        let connecting = Connection::<Event>::connect(url.as_str());
        let Ok(Ok(connection)) = tokio::time::timeout(COMMAND_TIMEOUT, connecting).await else {
            return Err(Failure::unavailable(
                "the browser's DevTools address refuses the connection",
            ));
        };
        let (requests, inbox) = mpsc::unbounded_channel();
        let own = requests.downgrade();
        tokio::spawn(relay(connection, inbox, move |event| {
            if let Some(requests) = own.upgrade() {
                on_event(event, &DevTools(requests));
            }
        }));
        Ok(Self(requests))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    /// Sends at once, and waits for the answer only if the result is awaited.
    pub(super) fn send_json(
        &self,
        session: Option<&SessionId>,
        method: MethodId,
        parameters: Value,
    ) -> impl Future<Output = Result<Value>> + use<> {
        let (reply, answer) = oneshot::channel();
        _ = self.0.send(Request {
            method,
            session: session.cloned(),
            parameters,
            reply,
        });
        async { answer.await.map_err(|_| gone())? }
    }

    /// As [`Self::send_json`], with types.
    pub(super) fn send<C: Command>(
        &self,
        session: Option<&SessionId>,
        command: C,
    ) -> impl Future<Output = Result<C::Response>> + use<C> {
        let parameters = serde_json::to_value(&command).doing("encode a browser command");
        let answer = parameters.map(|json| self.send_json(session, command.identifier(), json));
        async { C::response_from_value(answer?.await?).doing("read the browser's answer") }
    }

    /// Sends without waiting for the answer.
    pub(super) fn tell(&self, session: Option<&SessionId>, command: impl Command) {
        drop(self.send(session, command));
    }

    pub(super) async fn call<C: Command>(
        &self,
        session: Option<&SessionId>,
        command: C,
    ) -> Result<C::Response> {
        let answer = tokio::time::timeout(COMMAND_TIMEOUT, self.send(session, command)).await;
        answer.map_err(|_| Code::Timeout.because("the browser did not answer within 15 s"))?
    }
}

type Waiting = HashMap<CallId, oneshot::Sender<Result<Value>>>;

async fn relay(
    mut connection: Connection<Event>,
    mut inbox: mpsc::UnboundedReceiver<Request>,
    on_event: impl Fn(Event),
) {
    let mut waiting = Waiting::new();
    loop {
        tokio::select! {
            request = inbox.recv() => match request {
                Some(request) => submit(&mut connection, request, &mut waiting),
                None => return,
            },
            message = connection.next() => match message {
                Some(Ok(Message::Response(response))) => deliver(response, &mut waiting),
                Some(Ok(Message::Event(event))) => on_event(event),
                Some(Err(CdpError::InvalidMessage(..))) => {}
                _ => return inbox.close(),
            },
        }
    }
}

fn submit(connection: &mut Connection<Event>, request: Request, waiting: &mut Waiting) {
    waiting.retain(|_, reply| !reply.is_closed());
    let Request {
        method,
        session,
        parameters,
        reply,
    } = request;
    if let Ok(id) = connection.submit_command(method, session, parameters) {
        waiting.insert(id, reply);
    }
}

fn deliver(response: Response, waiting: &mut Waiting) {
    let result = match response.error {
        Some(error) => Err(Failure::failed(format!(
            "the browser refused: {}",
            error.message
        ))),
        None => Ok(response.result.unwrap_or_default()),
    };
    if let Some(reply) = waiting.remove(&response.id) {
        _ = reply.send(result);
    }
}

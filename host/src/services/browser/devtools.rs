//! One DevTools connection, shared by all pages. An event is handled before any answer that
//! follows it.
//!
//! It uses chromiumoxide's typed commands, but not its `Browser`, whose pages
//! answer no dialog, keep time limits of their own, and attach to a remote browser's other tabs.

use std::collections::HashMap;
use std::time::Duration;

use chromiumoxide::Command;
use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::types::{CallId, Message, MethodId, Response};
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};

use super::wire::{Event, Wire};
use crate::base::failure::{Code, Doing, Failure, Reason, Result};

/// A page that is silent for this long hangs.
pub(super) const COMMAND_TIMEOUT: Duration = Duration::from_secs(15);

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
    pub(super) fn new(wire: Wire, on_event: impl Fn(Event, &DevTools) + Send + 'static) -> Self {
        let (requests, inbox) = mpsc::unbounded_channel();
        let own = requests.downgrade();
        tokio::spawn(relay(wire, inbox, move |event| {
            if let Some(requests) = own.upgrade() {
                on_event(event, &DevTools(requests));
            }
        }));
        Self(requests)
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
    mut wire: Wire,
    mut inbox: mpsc::UnboundedReceiver<Request>,
    on_event: impl Fn(Event),
) {
    let mut waiting = Waiting::new();
    loop {
        tokio::select! {
            request = inbox.recv() => match request {
                Some(request) => submit(&mut wire, request, &mut waiting).await,
                None => return,
            },
            message = wire.receive() => match message {
                Some(Message::Response(response)) => deliver(response, &mut waiting),
                Some(Message::Event(event)) => on_event(event),
                None => return inbox.close(),
            },
        }
    }
}

async fn submit(wire: &mut Wire, request: Request, waiting: &mut Waiting) {
    waiting.retain(|_, reply| !reply.is_closed());
    let Request {
        method,
        session,
        parameters,
        reply,
    } = request;
    if let Some(id) = wire.send(method, session, parameters).await {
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

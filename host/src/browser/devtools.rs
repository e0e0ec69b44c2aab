//! One DevTools connection, shared by all pages.
//!
//! It uses chromiumoxide's connection and typed commands, but not its `Browser`, whose pages
//! answer no dialog, keep time limits of their own, and attach to a remote browser's other tabs.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use chromiumoxide::cdp::browser_protocol::target::SessionId;
use chromiumoxide::types::{Message, MethodId};
use chromiumoxide::{Command, Connection};
use futures::StreamExt;
use serde_json::Value;
use tokio::sync::{mpsc, oneshot};
use url::Url;

use super::events::{Event, Listener};
use crate::failure::{Code, Doing, Failure, Result};

pub(super) const PATIENCE: Duration = Duration::from_secs(15);
const GONE: &str = "the browser or its page has crashed; open the URL again";

struct Order {
    method: MethodId,
    session: Option<SessionId>,
    parameters: Value,
    reply: oneshot::Sender<Result<Value>>,
}

/// The connection closes when its last clone is dropped.
#[derive(Clone)]
pub(super) struct DevTools(mpsc::UnboundedSender<Order>);

pub(super) fn gone() -> Failure {
    Failure::unavailable(GONE)
}

pub(super) fn is_gone(failure: &Failure) -> bool {
    failure.message == GONE
}

impl DevTools {
    pub(super) async fn connect(url: &Url, listener: Arc<Listener>) -> Result<Self> {
        let connected = tokio::time::timeout(PATIENCE, Connection::<Event>::connect(url.as_str()))
            .await
            .ok()
            .and_then(Result::ok);
        let connection = connected.ok_or_else(|| {
            Failure::unavailable("the browser's DevTools address refuses the connection")
        })?;
        let (orders, inbox) = mpsc::unbounded_channel();
        tokio::spawn(relay(connection, inbox, orders.downgrade(), listener));
        Ok(Self(orders))
    }

    pub(super) fn is_open(&self) -> bool {
        !self.0.is_closed()
    }

    /// Sends at once, and waits for the answer only if the result is awaited.
    pub(super) fn send<C: Command>(
        &self,
        session: Option<&SessionId>,
        command: C,
    ) -> impl Future<Output = Result<C::Response>> + use<C> {
        let (reply, answer) = oneshot::channel();
        let order = serde_json::to_value(&command).map(|parameters| Order {
            method: command.identifier(),
            session: session.cloned(),
            parameters,
            reply,
        });
        let sent = order.map(|order| _ = self.0.send(order));
        async {
            sent.doing("encode a browser command")?;
            C::response_from_value(answer.await.map_err(|_| gone())??)
                .doing("read the browser's answer")
        }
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
        let answer = tokio::time::timeout(PATIENCE, self.send(session, command)).await;
        answer.map_err(|_| Code::Timeout.because("the browser did not answer within 15 s"))?
    }
}

async fn relay(
    mut connection: Connection<Event>,
    mut inbox: mpsc::UnboundedReceiver<Order>,
    own: mpsc::WeakUnboundedSender<Order>,
    listener: Arc<Listener>,
) {
    let mut waiting: HashMap<_, oneshot::Sender<Result<Value>>> = HashMap::new();
    loop {
        tokio::select! {
            order = inbox.recv() => {
                let Some(Order { method, session, parameters, reply }) = order else { return };
                waiting.retain(|_, reply| !reply.is_closed());
                waiting.extend(connection.submit_command(method, session, parameters).ok().map(|id| (id, reply)));
            }
            message = connection.next() => match (message, own.upgrade()) {
                (Some(Ok(Message::Response(response))), _) => {
                    let result = match response.error {
                        Some(error) => Err(Failure::failed(format!("the browser refused: {}", error.message))),
                        None => Ok(response.result.unwrap_or_default()),
                    };
                    if let Some(reply) = waiting.remove(&response.id) {
                        _ = reply.send(result);
                    }
                }
                // In line, so that an event takes effect before any answer that follows it.
                (Some(Ok(Message::Event(event))), Some(orders)) => listener.take(event, &DevTools(orders)),
                (Some(Err(chromiumoxide::error::CdpError::InvalidMessage(..))), _) => {}
                _ => return inbox.close(),
            },
        }
    }
}

//! `chamberlain mcp`: carries MCP messages between stdio and the server's `/mcp`. Every request
//! that was read is answered, also after the input has ended.

use std::collections::HashSet;

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ClientNotification, RequestId, ServerJsonRpcMessage};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{ErrorData, RoleServer};
use serde_json::json;
use tokio::task::JoinSet;

use super::Context;
use super::client::Client;
use crate::base::failure::{Doing, Failure, Result};
use crate::server::DIRECTORY_HEADER;

const OPENING_ID: &str = "chamberlain-opening";

pub(super) async fn run(context: &Context) -> Result<()> {
    let client = Client::find(context)?;
    // A wrong token is named now, where the MCP client shows it.
    client.get::<serde::de::IgnoredAny>("/api/commands").await?;
    let directory = std::env::current_dir().doing("read the working directory")?;
    let encoded = percent_encode(directory.as_os_str().as_encoded_bytes(), NON_ALPHANUMERIC);
    let header_value =
        HeaderValue::try_from(encoded.to_string()).doing("send the working directory")?;
    let headers = [(HeaderName::from_static(DIRECTORY_HEADER), header_value)];
    let config = StreamableHttpClientTransportConfig::with_uri(client.address("/mcp"))
        .auth_header(client.token.expose())
        .custom_headers(headers.into())
        .reinit_on_expired_session(true);
    let server = StreamableHttpClientTransport::with_client(client.http, config);
    let mut stdio =
        AsyncRwTransport::<RoleServer, _, _>::new_server(tokio::io::stdin(), tokio::io::stdout());

    let mut relay = Relay {
        server,
        sending: JoinSet::new(),
        unanswered: HashSet::new(),
        has_begun: false,
    };
    let mut is_input_open = true;
    while is_input_open || !relay.unanswered.is_empty() {
        tokio::select! {
            message = stdio.receive(), if is_input_open => match message {
                Some(message) => relay.forward(message)?,
                None => is_input_open = false,
            },
            reply = relay.next_reply() => {
                stdio.send(reply?).await.doing("write to the MCP client")?;
            }
        }
    }
    relay.server.close().await.doing("end the MCP session")
}

struct Relay {
    server: StreamableHttpClientTransport<reqwest::Client>,
    /// A send lasts until the server begins to answer, and must not hold up a cancellation.
    /// One that fails gives the reply to make in the server's place.
    sending: JoinSet<Option<ServerJsonRpcMessage>>,
    /// The requests whose answers are awaited when the input has ended.
    unanswered: HashSet<RequestId>,
    has_begun: bool,
}

impl Relay {
    fn forward(&mut self, message: ClientJsonRpcMessage) -> Result<()> {
        if !std::mem::replace(&mut self.has_begun, true)
            && let Some(opening) = opening_for(&message)?
        {
            self.send(opening);
        }
        match &message {
            // A subscription has no end to wait for.
            ClientJsonRpcMessage::Request(asked)
                if asked.request.method() != "subscriptions/listen" =>
            {
                self.unanswered.insert(asked.id.clone());
            }
            ClientJsonRpcMessage::Notification(told) => {
                if let ClientNotification::CancelledNotification(cancelled) = &told.notification {
                    self.unanswered
                        .retain(|id| Some(id) != cancelled.params.request_id.as_ref());
                }
            }
            _ => {}
        }
        self.send(message);
        Ok(())
    }

    fn send(&mut self, message: ClientJsonRpcMessage) {
        let id = match &message {
            ClientJsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let sent = self.server.send(message);
        self.sending.spawn(async {
            let error = sent.await.err()?;
            let message = format!("Chamberlain's server did not take the call: {error}");
            Some(ServerJsonRpcMessage::error(
                ErrorData::internal_error(message, None),
                Some(id?),
            ))
        });
    }

    /// Cancel safe.
    async fn next_reply(&mut self) -> Result<ServerJsonRpcMessage> {
        loop {
            let reply = tokio::select! {
                reply = self.server.receive() => reply.ok_or_else(connection_ended)?,
                Some(sent) = self.sending.join_next() => match sent {
                    Ok(Some(refusal)) => refusal,
                    _ => continue,
                },
            };
            let answered = match &reply {
                ServerJsonRpcMessage::Response(response) => Some(&response.id),
                ServerJsonRpcMessage::Error(error) => error.id.as_ref(),
                _ => None,
            };
            if answered == Some(&RequestId::String(OPENING_ID.into())) {
                continue;
            }
            self.unanswered.retain(|id| Some(id) != answered);
            return Ok(reply);
        }
    }
}

fn connection_ended() -> Failure {
    Failure::unavailable("the connection to the server has ended")
}

/// rmcp carries nothing else until its first request is answered. Newer clients may begin with a
/// subscription or a long call, so a request that is answered at once goes ahead of theirs.
fn opening_for(first: &ClientJsonRpcMessage) -> Result<Option<ClientJsonRpcMessage>> {
    let first = json!(first);
    let meta = &first["params"]["_meta"];
    if first["method"] == "initialize" || meta.is_null() {
        return Ok(None);
    }
    let opening = json!({
        "jsonrpc": "2.0",
        "id": OPENING_ID,
        "method": "server/discover",
        "params": {"_meta": meta},
    });
    serde_json::from_value(opening).doing("open the connection")
}

//! `chamberlain mcp`: carries MCP messages between stdio and the server's `/mcp`.

use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, ServerJsonRpcMessage};
use rmcp::transport::async_rw::AsyncRwTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::transport::{StreamableHttpClientTransport, Transport};
use rmcp::{ErrorData, RoleServer};
use tokio::task::JoinSet;

use super::Context;
use super::client::Client;
use crate::failure::{Doing, Failure, Result};
use crate::server::DIRECTORY_HEADER;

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
    let mut server = StreamableHttpClientTransport::with_client(client.http, config);
    let mut stdio =
        AsyncRwTransport::<RoleServer, _, _>::new_server(tokio::io::stdin(), tokio::io::stdout());

    // A send lasts until the server begins to answer, and must not hold up a cancellation.
    let mut sending = JoinSet::new();
    loop {
        let reply = tokio::select! {
            message = stdio.receive() => {
                let Some(message) = message else {
                    return server.close().await.doing("end the MCP session");
                };
                let id = match &message {
                    ClientJsonRpcMessage::Request(request) => Some(request.id.clone()),
                    _ => None,
                };
                let sent = server.send(message);
                sending.spawn(async { (id, sent.await) });
                continue;
            }
            reply = server.receive() => {
                reply.ok_or_else(|| Failure::unavailable("the connection to the server has ended"))?
            }
            Some(sent) = sending.join_next() => match sent {
                Ok((Some(id), Err(error))) => {
                    let message = format!("Chamberlain's server did not take the call: {error}");
                    ServerJsonRpcMessage::error(ErrorData::internal_error(message, None), Some(id))
                }
                _ => continue,
            },
        };
        stdio.send(reply).await.doing("write to the MCP client")?;
    }
}

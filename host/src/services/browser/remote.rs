//! Connects to the browser at `browser.devtoolsUrl`, and closes its port to components and pages.

use std::fmt::Display;

use chromiumoxide::Connection;
use tokio::net::TcpStream;
use url::Url;

use super::wire::Wire;
use crate::base::failure::{Failure, Result, blocking};
use crate::services::http::{self, OwnPorts};

pub(super) async fn connect(url: &Url, own_ports: &OwnPorts) -> Result<Wire> {
    let address = web_socket_url(url).await?;
    own_ports.close(
        "the browser",
        http::resolve(&address).await.unwrap_or_default(),
    );
    let connection = Connection::connect(address.as_str()).await.map_err(|_| {
        Failure::unavailable("the browser's DevTools address refuses the connection")
    })?;
    Ok(Wire::WebSocket(Box::new(connection)))
}

async fn web_socket_url(url: &Url) -> Result<Url> {
    #[derive(serde::Deserialize)]
    #[serde(rename_all = "camelCase")]
    struct About {
        web_socket_debugger_url: Url,
    }
    let url = &with_address(url).await?;
    if url.scheme() == "ws" {
        return Ok(url.clone());
    }
    let mut about = url.clone();
    about.set_path("/json/version");
    let builder = http::client_for(url);
    let client = blocking(|| {
        builder
            .build()
            .map_err(|error| unreachable(http::cause(error)))
    })
    .await?;
    let ask = async { client.get(about).send().await?.json::<About>().await };
    let about = ask.await.map_err(|error| unreachable(http::cause(error)))?;
    Ok(about.web_socket_debugger_url)
}

/// Chromium refuses a request whose `Host` is a name, so the name gives way to an address that
/// takes the connection. Over TLS there is a proxy in between, which needs the name.
async fn with_address(url: &Url) -> Result<Url> {
    let Some(name) = url
        .domain()
        .filter(|_| ["http", "ws"].contains(&url.scheme()))
    else {
        return Ok(url.clone());
    };
    let port = url.port_or_known_default().unwrap_or_default();
    let address = TcpStream::connect((name, port))
        .await
        .and_then(|stream| stream.peer_addr());
    let address = address.map_err(unreachable)?;
    let mut url = url.clone();
    _ = url.set_ip_host(address.ip());
    Ok(url)
}

fn unreachable(cause: impl Display) -> Failure {
    Failure::unavailable(format!(
        "the browser at browser.devtoolsUrl cannot be reached: {cause}"
    ))
}

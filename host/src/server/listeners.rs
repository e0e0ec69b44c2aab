//! The ports that a server listens on.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;

use axum::serve::ListenerExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;
use url::Url;

use super::connections::{Acceptor, DEFAULT_MAX_CONNECTIONS};
use super::origins::Routers;
use super::tls::Certificate;
use super::{App, routes};
use crate::base::failure::{Code, Doing, Failure, Result};

/// The one that the operator has asked for, and a plain one on loopback if that is not such.
pub(super) struct Listeners {
    sockets: Vec<TcpListener>,
    pub(super) first_address: SocketAddr,
}

impl Listeners {
    pub(super) async fn bind(host: &str, port: u16, has_tls: bool) -> Result<Self> {
        let first = bind(host, port).await?;
        let first_address = first.local_addr().doing("read the bound address")?;
        let mut sockets = vec![first];
        // The agent tool's route takes loopback peers only, and the home's own callers have no
        // certificate to trust.
        if !reachable(first_address).ip().is_loopback() || has_tls {
            sockets.push(bind("127.0.0.1", 0).await?);
        }
        Ok(Self {
            sockets,
            first_address,
        })
    }

    pub(super) fn addresses(&self) -> Vec<SocketAddr> {
        let sockets = self.sockets.iter();
        sockets.flat_map(TcpListener::local_addr).collect()
    }

    /// Where this machine reaches the server over plain HTTP.
    pub(super) fn local_address(&self) -> SocketAddr {
        reachable(self.addresses().pop().unwrap_or(self.first_address))
    }
}

impl App {
    /// Only the first listener has TLS. Each has a cap of its own, so a full one shuts no other.
    pub(super) fn accept_connections(
        self: &Arc<Self>,
        listeners: Listeners,
        closing: &CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<()> {
        let cap = self.services.settings.current().max_connections;
        let acceptor = Acceptor {
            routers: routes::routers(self.clone(), closing.clone()),
            tls: None,
            max_connections: cap.map_or(DEFAULT_MAX_CONNECTIONS, usize::from),
            closing: closing.clone(),
            tasks: tasks.clone(),
        };
        let mut tls = self
            .certificate
            .as_ref()
            .map(Certificate::acceptor)
            .transpose()?;
        for listener in listeners.sockets {
            let listener = listener.tap_io(|stream| _ = stream.set_nodelay(true));
            tasks.spawn(
                Acceptor {
                    tls: tls.take(),
                    ..acceptor.clone()
                }
                .accept(listener),
            );
        }

        let app = self.clone();
        tasks.spawn(closing.clone().run_until_cancelled_owned(async move {
            let listener = app.services.runtimes.listener().await;
            Acceptor {
                routers: Routers::unchecked(routes::runtimes_router(app)),
                max_connections: DEFAULT_MAX_CONNECTIONS,
                ..acceptor
            }
            .accept(listener)
            .await;
        }));
        Ok(())
    }
}

async fn bind(host: &str, port: u16) -> Result<TcpListener> {
    let listen = async {
        let address = tokio::net::lookup_host((host.trim_matches(['[', ']']), port))
            .await?
            .next()
            .ok_or(std::io::ErrorKind::NotFound)?;
        let socket = if address.is_ipv4() {
            TcpSocket::new_v4()
        } else {
            TcpSocket::new_v6()
        }?;
        socket.set_reuseaddr(true)?;
        socket.bind(address)?;
        // The default backlog drops connections when a thousand waits arrive together.
        socket.listen(4096)
    };
    listen.await.map_err(|error| {
        Code::Conflict.because(format!(
            "could not listen on {host}:{port}: {error}; choose another --host or --port"
        ))
    })
}

/// An address on which this machine reaches a listener.
pub(super) fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

/// How other hosts reach that listener.
pub(super) fn url_of(bound: SocketAddr, has_tls: bool) -> Result<Url> {
    if bound.ip().is_unspecified() {
        return Err(
            Failure::invalid(format!("other hosts cannot reach this one at {bound}"))
                .with_fix("add --advertise with the URL at which they can"),
        );
    }
    let scheme = if has_tls { "https" } else { "http" };
    format!("{scheme}://{bound}")
        .parse()
        .doing("make this host's URL")
}

/// The usual soft limit of 1,024 is below the calls that may run at once.
pub(super) fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.unwrap_or(WANTED).min(WANTED));
        _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

//! Where Chamberlain, OpenCode and the browser listen. Such a port is closed under every address
//! of this machine.

use std::collections::HashMap;
use std::net::{IpAddr, SocketAddr, UdpSocket};

use parking_lot::RwLock;
use url::{Host, Url};

#[derive(Default)]
pub(crate) struct OwnPorts(RwLock<HashMap<&'static str, Vec<SocketAddr>>>);

impl OwnPorts {
    /// Closes a service's addresses, in place of those that it had before.
    pub(crate) fn close(&self, service: &'static str, addresses: Vec<SocketAddr>) {
        self.0.write().insert(service, addresses);
    }

    pub(crate) fn has_port(&self, port: u16) -> bool {
        self.0
            .read()
            .values()
            .flatten()
            .any(|own| own.port() == port)
    }

    /// The service that listens there, under any of this machine's addresses.
    pub(crate) fn owner(&self, address: SocketAddr) -> Option<&'static str> {
        let ip = address.ip().to_canonical();
        let is_same_socket = |own: &SocketAddr| {
            own.port() == address.port() && (own.ip() == ip || is_local(own.ip()) && is_local(ip))
        };
        self.0
            .read()
            .iter()
            .find(|(_, addresses)| addresses.iter().any(is_same_socket))
            .map(|(service, _)| *service)
    }
}

/// Only an address of this machine can be bound. Nothing is sent.
fn is_local(address: IpAddr) -> bool {
    address.is_loopback() || address.is_unspecified() || UdpSocket::bind((address, 0)).is_ok()
}

fn is_localhost(name: &str) -> bool {
    name.trim_end_matches('.').rsplit('.').next() == Some("localhost")
}

pub(crate) async fn resolve(url: &Url) -> std::io::Result<Vec<SocketAddr>> {
    let port = url.port_or_known_default().unwrap_or_default();
    Ok(match url.host() {
        Some(Host::Ipv4(address)) => vec![(address, port).into()],
        Some(Host::Ipv6(address)) => vec![(address, port).into()],
        // Browsers take every such name for loopback, whatever the resolver says.
        Some(Host::Domain(name)) if is_localhost(name) => {
            vec![
                (std::net::Ipv4Addr::LOCALHOST, port).into(),
                (std::net::Ipv6Addr::LOCALHOST, port).into(),
            ]
        }
        Some(Host::Domain(name)) => tokio::net::lookup_host((name, port)).await?.collect(),
        None => Vec::new(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_port_is_closed_under_every_local_name_and_open_elsewhere() {
        let ports = OwnPorts::default();
        ports.close("Chamberlain", vec!["127.0.0.1:3000".parse().unwrap()]);
        let owner = |address: &str| ports.owner(address.parse().unwrap());
        for address in [
            "127.0.0.1:3000",
            "127.9.9.9:3000",
            "0.0.0.0:3000",
            "[::1]:3000",
            "[::ffff:127.0.0.1]:3000",
        ] {
            assert_eq!(owner(address), Some("Chamberlain"), "{address}");
        }
        assert_eq!(owner("127.0.0.1:3001"), None);
        assert_eq!(owner("203.0.113.7:3000"), None);
    }
}

//! Which hosts and addresses an `http` grant reaches. An address that is not public is reached only
//! by a grant that spells it out.

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::str::FromStr;

use url::{Host, Url};

/// `HOST` is https on port 443, `HOST:PORT` is either scheme on that port, and `http://HOST` is
/// port 80. `https://HOST:PORT` is https alone.
/// `*.HOST` is any name below it, and `*` is any public host.
#[derive(Clone, PartialEq, Debug, serde::Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct HostPattern {
    /// In lower case and Punycode, with any leading `*`.
    host: String,
    port: Option<u16>,
    /// Set only beside a port, since without one it is https anyway.
    is_https_only: bool,
}

impl HostPattern {
    /// The narrowest pattern that matches the URL.
    pub(crate) fn of(url: &Url) -> Self {
        let port = url
            .port_or_known_default()
            .filter(|port| url.scheme() != "https" || *port != 443);
        Self {
            host: url.host_str().unwrap_or_default().to_owned(),
            port,
            is_https_only: false,
        }
    }

    /// The same host and port, with either scheme.
    pub(crate) fn with_either_scheme(&self) -> Self {
        Self {
            is_https_only: false,
            ..self.clone()
        }
    }

    pub(crate) fn is_any(&self) -> bool {
        self.host == "*" && self.port.is_none()
    }

    pub(crate) fn matches(&self, url: &Url) -> bool {
        let port_matches = match self.port {
            Some(port) => {
                let scheme_matches =
                    url.scheme() == "https" || url.scheme() == "http" && !self.is_https_only;
                scheme_matches && url.port_or_known_default() == Some(port)
            }
            None => url.scheme() == "https" && url.port().is_none(),
        };
        self.is_any()
            || port_matches && name_matches(&self.host, url.host_str().unwrap_or_default())
    }

    /// Whether it spells out this address, as a grant must for one that is not public.
    pub(crate) fn names(&self, address: SocketAddr) -> bool {
        let ip = address.ip().to_canonical();
        let named = match Host::parse(&self.host) {
            Ok(Host::Ipv4(own)) => own == ip,
            Ok(Host::Ipv6(own)) => own.to_canonical() == ip,
            _ => self.host == "localhost" && ip.is_loopback(),
        };
        named && self.port.unwrap_or(443) == address.port()
    }
}

/// Whether `pattern`, which may start with `*.`, covers the host name.
pub(crate) fn name_matches(pattern: &str, host: &str) -> bool {
    let pattern = pattern.to_ascii_lowercase();
    let host = host.trim_end_matches('.');
    pattern == "*" || pattern == host || pattern.starts_with("*.") && host.ends_with(&pattern[1..])
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let invalid = || {
            format!(
                "\"{text}\" must be a host, such as example.com, *.example.com or 127.0.0.1:8080"
            )
        };
        let (scheme, authority) = text
            .trim_end_matches('/')
            .split_once("://")
            .unwrap_or(("https", text));
        // The colons inside an IPv6 address's brackets start no port.
        let host_and_port = authority
            .rsplit_once(':')
            .filter(|_| !authority.ends_with(']'));
        let (host, port) = match host_and_port {
            Some((host, port)) => (host, Some(port.parse().map_err(|_| invalid())?)),
            None => (authority, (scheme == "http").then_some(80)),
        };
        let host = Host::parse(host).map_err(|_| invalid())?.to_string();
        let stray_wildcard = host != "*" && host.trim_start_matches("*.").contains('*');
        if stray_wildcard || !["http", "https"].contains(&scheme) {
            return Err(invalid());
        }
        let is_https_only = port.is_some() && text.starts_with("https://");
        Ok(Self {
            host,
            port,
            is_https_only,
        })
    }
}

impl TryFrom<String> for HostPattern {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().parse()
    }
}

impl fmt::Display for HostPattern {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_https_only {
            formatter.write_str("https://")?;
        }
        formatter.write_str(&self.host)?;
        if let Some(port) = self.port {
            write!(formatter, ":{port}")?;
        }
        Ok(())
    }
}

/// Whether the address is on the open internet, by IANA's special-purpose registries.
pub(crate) fn is_public(address: IpAddr) -> bool {
    match address.to_canonical() {
        IpAddr::V4(address) => is_public_v4(address),
        IpAddr::V6(address) => is_public_v6(address),
    }
}

fn is_public_v4(address: Ipv4Addr) -> bool {
    let reserved = matches!(
        address.octets(),
        [0 | 224.., ..] | [100, 64..=127, ..] | [192, 0, 0, _] | [198, 18 | 19, ..]
    );
    !(reserved
        || address.is_private()
        || address.is_loopback()
        || address.is_link_local()
        || address.is_documentation())
}

fn is_public_v6(address: Ipv6Addr) -> bool {
    match address.segments() {
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => {
            is_public_v4((u32::from(high) << 16 | u32::from(low)).into())
        }
        [0x2001, ..0x200 | 0xdb8, ..] => false,
        [first, ..] => (0x2000..0x3fff).contains(&first),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn matches(pattern: &str, url: &str) -> bool {
        pattern
            .parse::<HostPattern>()
            .unwrap()
            .matches(&url.parse().unwrap())
    }

    #[test]
    fn scheme_host_and_port_all_count() {
        assert!(matches("Example.com", "https://example.com/x"));
        assert!(matches("http://example.com", "http://example.com"));
        assert!(matches("*.example.com", "https://a.b.example.com"));
        assert!(matches("[::1]:81", "http://[::1]:81"));
        for url in [
            "http://example.com",
            "https://example.com:444",
            "https://example.com.evil.test",
            "https://example.com@evil.test",
        ] {
            assert!(!matches("example.com", url), "{url}");
        }
        assert!(!matches("*.example.com", "https://badexample.com"));
        assert!(!matches("example.com:21", "ftp://example.com"));
    }

    #[test]
    fn special_addresses_are_not_public() {
        let v4 = [
            "127.0.0.1",
            "0.0.0.0",
            "10.1.1.1",
            "172.16.0.1",
            "192.168.1.1",
            "169.254.0.9",
            "100.64.0.1",
            "255.255.255.255",
        ];
        let v6 = [
            "::",
            "::1",
            "::ffff:10.0.0.1",
            "fd00::1",
            "fe80::1",
            "ff02::1",
            "64:ff9b::a00:1",
            "2002:7f00:1::",
        ];
        for address in v4.into_iter().chain(v6) {
            assert!(!is_public(address.parse().unwrap()), "{address}");
        }
        assert!(
            ["93.184.216.34", "2606:2800::1"]
                .iter()
                .all(|address| is_public(address.parse().unwrap()))
        );
    }

    #[test]
    fn only_a_literal_or_localhost_names_an_address() {
        let address: SocketAddr = "127.0.0.1:81".parse().unwrap();
        let names = |pattern: &str| pattern.parse::<HostPattern>().unwrap().names(address);
        assert!(names("127.0.0.1:81"));
        assert!(names("localhost:81"));
        assert!(!names("127.0.0.1:82"));
        assert!(!names("*"));
        assert!(!names("*:81"));
        assert!(!names("example.com:81"));
    }

    #[test]
    fn https_with_a_port_stays_https_also_when_it_is_stored() {
        let stored = "https://example.com:8443/"
            .parse::<HostPattern>()
            .unwrap()
            .to_string();
        assert!(matches(&stored, "https://example.com:8443/x"));
        assert!(!matches(&stored, "http://example.com:8443/x"));
        assert!(matches("example.com:8443", "http://example.com:8443/x"));
    }
}

//! Sends a component's request. Every hop is checked, and goes to the very address that was
//! checked. Secrets are redacted from all that the component gets back.

mod secrets;

use std::collections::BTreeMap;
use std::net::SocketAddr;

use reqwest::header::{self, HeaderMap, HeaderName, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use self::secrets::Part;
use super::{OwnPorts, body_up_to, cause, client_for, resolve};
use crate::base::contract::http::{Request, Response};
use crate::base::failure::{Code, Doing, Failure, Result, blocking};
use crate::rules::policy::hosts::is_public;
use crate::services::store::BoundSecret;

const MAX_REDIRECTS: usize = 5;
/// The HTTP library sends no longer one.
const MAX_URL_BYTES: usize = 64 << 10;

/// These decide where a request goes and ends, or let a secret come back in pieces or compressed.
pub(crate) const HOST_SET_HEADERS: [&str; 8] = [
    "host",
    "content-length",
    "transfer-encoding",
    "connection",
    "upgrade",
    "te",
    "range",
    "accept-encoding",
];

/// What the component's grants allow.
pub(crate) trait Rules: Sync {
    fn check_url(&self, url: &Url) -> Result<()>;
    fn check_private_address(&self, address: SocketAddr) -> Result<()>;
    fn check_size(&self, fits: bool) -> Result<()>;
    /// Records a refusal that is no grant's.
    fn deny(&self, cause: String) -> Failure;
}

pub(crate) struct Outbound<'a> {
    pub(crate) family: &'a str,
    pub(crate) rules: &'a dyn Rules,
    pub(crate) own_ports: &'a OwnPorts,
    pub(crate) secrets: BTreeMap<String, BoundSecret>,
    /// The text that stands for each secret, by its name.
    pub(crate) placeholders: BTreeMap<String, String>,
    pub(crate) redirects: Redirects,
    pub(crate) max_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Redirects {
    Follow,
    /// As any other response.
    Return,
}

struct Hop {
    method: Method,
    url: Url,
    headers: HeaderMap,
    body: Vec<u8>,
}

impl Outbound<'_> {
    pub(crate) async fn fetch(&self, request: Request) -> Result<Response> {
        let mut response = self.follow(request).await.map_err(|mut failure| {
            failure.cause = self.redact_text(&failure.cause);
            failure.fix = failure.fix.map(|fix| self.redact_text(&fix));
            failure
        })?;
        response.body = self.redact(&response.body);
        for (_, value) in &mut response.headers {
            *value = self.redact_text(value);
        }
        Ok(response)
    }

    async fn follow(&self, request: Request) -> Result<Response> {
        let mut hop = self.first_hop(request)?;
        for _ in 0..=MAX_REDIRECTS {
            let response = self.send(&hop).await?;
            let location = response
                .headers()
                .get(header::LOCATION)
                .and_then(|value| hop.url.join(value.to_str().ok()?).ok());
            let status = response.status();
            let is_redirect = [301, 302, 303, 307, 308].contains(&status.as_u16());
            let is_followed = is_redirect && self.redirects == Redirects::Follow;
            let Some(url) = location.filter(|_| is_followed) else {
                return self.read(response).await;
            };
            if url.origin() != hop.url.origin() {
                // Secrets are among the headers.
                let content_type = hop.headers.get(header::CONTENT_TYPE).cloned();
                hop.headers = HeaderMap::new();
                if let Some(content_type) = content_type {
                    hop.headers.insert(header::CONTENT_TYPE, content_type);
                }
                if self.redact(url.as_str().as_bytes()) != url.as_str().as_bytes() {
                    return Err(self
                        .rules
                        .deny("a redirect would carry a secret to another host".to_owned()));
                }
            }
            if turns_into_get(status, &hop.method) {
                hop.method = Method::GET;
                hop.body = Vec::new();
            }
            hop.url = url;
        }
        Err(Failure::failed(format!(
            "more than {MAX_REDIRECTS} redirects"
        )))
    }

    fn first_hop(&self, request: Request) -> Result<Hop> {
        let method = request
            .method
            .to_ascii_uppercase()
            .parse()
            .ok()
            .filter(|method| ![Method::CONNECT, Method::TRACE].contains(method));
        let method =
            method.ok_or_else(|| Failure::invalid("the method must be one such as GET or POST"))?;
        let mut hop = Hop {
            method,
            url: parse_url(&request.url)?,
            headers: HeaderMap::new(),
            body: request.body,
        };
        for (name, value) in &request.headers {
            let value = self.fill_in(value, &hop.url, Part::Header)?;
            hop.add_header(name, &value)?;
        }
        let path = self.fill_in(hop.url.path(), &hop.url, Part::Path)?;
        let query = hop
            .url
            .query()
            .map(|query| self.fill_in(query, &hop.url, Part::Query));
        hop.url.set_query(query.transpose()?.as_deref());
        hop.url.set_path(&path);
        for (name, placement) in &request.secrets {
            self.attach_secret(&mut hop, name, placement)?;
        }
        Ok(hop)
    }

    async fn send(&self, hop: &Hop) -> Result<reqwest::Response> {
        check_scheme(&hop.url)?;
        self.rules.check_url(&hop.url)?;
        let host = hop.url.host_str().unwrap_or_default();
        let addresses = resolve(&hop.url)
            .await
            .map_err(|error| Failure::unavailable(format!("could not find {host}: {error}")))?;
        for address in &addresses {
            if let Some(owner) = self.own_ports.owner(*address) {
                return Err(self.rules.deny(format!(
                    "{address} is {owner}'s own port, which is always closed"
                )));
            }
            if !is_public(address.ip()) {
                self.rules.check_private_address(*address)?;
            }
        }
        // A proxy would look the name up again.
        let builder = client_for(&hop.url)
            .no_proxy()
            .resolve_to_addrs(host, &addresses);
        let client = blocking(|| builder.build().doing("set up TLS")).await?;
        let request = client
            .request(hop.method.clone(), hop.url.clone())
            .headers(hop.headers.clone())
            .body(hop.body.clone());
        request.send().await.map_err(|error| {
            Failure::unavailable(format!("could not reach {host}: {}", cause(error)))
        })
    }

    async fn read(&self, response: reqwest::Response) -> Result<Response> {
        let status = response.status().as_u16();
        let headers = header_pairs(response.headers());
        let body = body_up_to(response, self.max_bytes).await;
        let body = body.map_err(|error| {
            Code::Unavailable.because(format!("the response broke off: {}", cause(error)))
        })?;
        self.rules.check_size(body.is_some())?;
        Ok(Response {
            status,
            headers,
            body: body.unwrap_or_default(),
        })
    }
}

/// Its failure quotes nothing of the URL, whose path may be a secret.
pub(crate) fn parse_url(text: &str) -> Result<Url> {
    if text.len() > MAX_URL_BYTES {
        return Err(Code::TooLarge.because("a URL is at most 64 KiB; send the rest as a body"));
    }
    Url::parse(text).map_err(|error| {
        Failure::invalid(format!("the URL is not valid: {error}"))
            .with_fix("write it whole, from https:// or http:// on")
    })
}

pub(crate) fn check_scheme(url: &Url) -> Result<()> {
    if !["http", "https"].contains(&url.scheme()) {
        return Err(Failure::invalid("only http and https URLs can be fetched"));
    }
    Ok(())
}

/// As the Fetch standard has it.
fn turns_into_get(redirect: StatusCode, method: &Method) -> bool {
    match redirect {
        StatusCode::MOVED_PERMANENTLY | StatusCode::FOUND => method == Method::POST,
        StatusCode::SEE_OTHER => method != Method::HEAD,
        _ => false,
    }
}

fn header_pairs(headers: &HeaderMap) -> Vec<(String, String)> {
    let mut pairs = Vec::new();
    for (name, value) in headers {
        let value = String::from_utf8_lossy(value.as_bytes()).into_owned();
        pairs.push((name.to_string(), value));
    }
    pairs
}

impl Hop {
    fn add_header(&mut self, name: &str, value: &str) -> Result<()> {
        let name = HeaderName::try_from(name)
            .map_err(|_| Failure::invalid("a header's name is not valid"))?;
        if HOST_SET_HEADERS.contains(&name.as_str()) {
            return Err(Failure::invalid(format!(
                "a component cannot set the header {name}"
            )));
        }
        let value = HeaderValue::try_from(value)
            .map_err(|_| Failure::invalid(format!("the header {name} must be one line")))?;
        self.headers
            .try_append(name, value)
            .map(drop)
            .map_err(|_| Failure::invalid("there are too many headers"))
    }
}

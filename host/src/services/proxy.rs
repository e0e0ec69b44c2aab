//! The HTTP proxy that is users' only way to the network. It connects to the very address that it
//! has checked, and never to a port of the server's own.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Body;
use axum::serve::Listener;
use hyper::body::Incoming;
use hyper::header::{HOST, PROXY_AUTHORIZATION};
use hyper::service::service_fn;
use hyper::{Method, Request, Response, StatusCode, Uri};
use hyper_util::rt::{TokioIo, TokioTimer};
use tokio::net::TcpStream;
use tokio_util::task::AbortOnDropHandle;
use url::Url;

use crate::base::failure::{Code, Doing, Failure, Result};
use crate::rules::policy::hosts::{HostPattern, is_public, name_matches};
use crate::rules::settings::{Browser, SettingsFile};
use crate::services::http::{OwnPorts, resolve};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(20);

/// Whom a proxy serves, which decides where it leads.
#[derive(Clone, Copy)]
pub(crate) enum Audience {
    /// To `users.allowedHosts` alone. An address that is not public must be spelled out there.
    Runtimes,
    /// To public addresses, and to `users.browserHosts`. `browser.allowedHosts` narrows both.
    Pages,
}

/// Whether `browser.allowedHosts` admits the host. Unset, it admits all.
pub(crate) fn is_allowed_for_pages(browser: &Browser, host: &str) -> bool {
    let allowed = browser.allowed_hosts.as_ref();
    allowed.is_none_or(|allowed| allowed.iter().any(|pattern| name_matches(pattern, host)))
}

pub(crate) struct Proxy {
    audience: Audience,
    settings: Arc<SettingsFile>,
    own_ports: Arc<OwnPorts>,
}

impl Proxy {
    pub(crate) fn new(
        audience: Audience,
        settings: Arc<SettingsFile>,
        own_ports: Arc<OwnPorts>,
    ) -> Arc<Self> {
        Arc::new(Self {
            audience,
            settings,
            own_ports,
        })
    }

    /// Takes connections until the result is dropped.
    pub(crate) fn serve(self: Arc<Self>, mut listener: impl Listener) -> AbortOnDropHandle<()> {
        AbortOnDropHandle::new(tokio::spawn(async move {
            loop {
                let (stream, _) = listener.accept().await;
                let proxy = self.clone();
                let service = service_fn(move |request| proxy.clone().answer(request));
                let mut builder = hyper::server::conn::http1::Builder::new();
                builder.timer(TokioTimer::new());
                tokio::spawn(
                    builder
                        .serve_connection(TokioIo::new(stream), service)
                        .with_upgrades(),
                );
            }
        }))
    }

    /// The addresses of the URL's host, if all may be reached.
    pub(crate) async fn check(&self, url: &Url) -> Result<Vec<SocketAddr>> {
        let settings = self.settings.current();
        let (hosts, setting) = match self.audience {
            Audience::Runtimes => (&settings.users.allowed_hosts, "users.allowedHosts"),
            Audience::Pages => (&settings.users.browser_hosts, "users.browserHosts"),
        };
        let host = url.host_str().unwrap_or_default();
        let closed = || {
            Failure::denied(format!("{} is closed to users", url.authority()))
                .with_fix(format!("the operator can list it in {setting}"))
        };
        let matching: Vec<&HostPattern> = hosts
            .iter()
            .filter(|pattern| pattern.matches(url))
            .collect();
        // Before the name is looked up, since a lookup carries data out too.
        let is_open = match self.audience {
            Audience::Runtimes => !matching.is_empty(),
            Audience::Pages => is_allowed_for_pages(&settings.browser, host),
        };
        if !is_open {
            return Err(closed());
        }

        let addresses = resolve(url)
            .await
            .map_err(|_| Failure::unavailable(format!("{host} was not found")))?;
        for address in &addresses {
            let is_listed = matching.iter().any(|pattern| match self.audience {
                Audience::Runtimes => pattern.names(*address),
                Audience::Pages => !pattern.is_any(),
            });
            if self.own_ports.owner(*address).is_some() || !(is_public(address.ip()) || is_listed) {
                return Err(closed());
            }
        }
        Ok(addresses)
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
    ) -> Result<Response<Body>, Infallible> {
        let answered = match *request.method() {
            Method::CONNECT => self.tunnel(request).await,
            _ => self.forward(request).await,
        };
        Ok(answered.unwrap_or_else(|failure| {
            let mut response = Response::new(Body::from(format!("{failure}\n")));
            *response.status_mut() = match failure.code {
                Code::Denied => StatusCode::FORBIDDEN,
                _ => StatusCode::BAD_GATEWAY,
            };
            response
        }))
    }

    async fn connect(&self, url: &str) -> Result<TcpStream> {
        let url = Url::parse(url).doing("read the request's address")?;
        let addresses = self.check(&url).await?;
        let connected =
            tokio::time::timeout(CONNECT_TIMEOUT, TcpStream::connect(&addresses[..])).await;
        connected.doing("connect")?.doing("connect")
    }

    async fn tunnel(&self, request: Request<Incoming>) -> Result<Response<Body>> {
        let mut remote = self.connect(&format!("https://{}", request.uri())).await?;
        tokio::spawn(async move {
            if let Ok(upgraded) = hyper::upgrade::on(request).await {
                _ = tokio::io::copy_bidirectional(&mut TokioIo::new(upgraded), &mut remote).await;
            }
        });
        Ok(Response::new(Body::empty()))
    }

    async fn forward(&self, mut request: Request<Incoming>) -> Result<Response<Body>> {
        let uri = request.uri().clone();
        let Some(authority) = uri.authority().filter(|_| uri.scheme_str() == Some("http")) else {
            return Err(Failure::denied("this proxy takes an http URL, or CONNECT"));
        };
        let remote = self.connect(&format!("http://{authority}")).await?;
        *request.uri_mut() = uri
            .path_and_query()
            .cloned()
            .map(Uri::from)
            .unwrap_or_default();
        // So that no other site at that address is reached.
        let headers = request.headers_mut();
        headers.insert(
            HOST,
            authority
                .as_str()
                .parse()
                .doing("read the request's address")?,
        );
        headers.remove(PROXY_AUTHORIZATION);
        headers.remove("proxy-connection");

        let (mut sender, connection) = hyper::client::conn::http1::handshake(TokioIo::new(remote))
            .await
            .doing("connect")?;
        tokio::spawn(connection);
        Ok(sender
            .send_request(request)
            .await
            .doing("pass the request on")?
            .map(Body::new))
    }
}

//! Accepts connections and serves HTTP on them. Their number is capped, and one that sends no whole
//! request in time is closed, so that idle peers cannot use up the server's descriptors.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::extract::ConnectInfo;
use axum::http::header;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::sync::Semaphore;
use tokio_rustls::TlsAcceptor;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

use super::origins::Routers;
use super::self_wakes;
use crate::base::failure::Code;
use crate::base::metrics;

/// From the connection's start, or from its last answer, to the end of a request's headers.
const HEADER_TIMEOUT: Duration = Duration::from_secs(30);
/// With the server's other files, that stays below its limit of descriptors.
pub(super) const DEFAULT_MAX_CONNECTIONS: usize = 8000;
/// Past the cap, this many at a time are told so, each within that time. The rest are just closed.
const MAX_TURNED_AWAY: usize = 64;
const TURN_AWAY_TIMEOUT: Duration = Duration::from_secs(2);

/// How one listener's connections are served.
#[derive(Clone)]
pub(super) struct Acceptor {
    pub(super) routers: Routers,
    pub(super) tls: Option<TlsAcceptor>,
    pub(super) max_connections: usize,
    pub(super) closing: CancellationToken,
    /// Each connection is one of these, and ends after its last answer.
    pub(super) tasks: TaskTracker,
}

impl Acceptor {
    /// Runs until `closing`.
    pub(super) async fn accept<L: Listener<Addr: Clone + Sync + 'static>>(self, mut listener: L) {
        let room = Arc::new(Semaphore::new(
            self.max_connections.min(Semaphore::MAX_PERMITS),
        ));
        let turning_away = Arc::new(Semaphore::new(MAX_TURNED_AWAY));
        let full = Self {
            routers: Routers::unchecked(full_router(self.max_connections)),
            ..self.clone()
        };
        // axum's `accept` waits and tries again when descriptors run out.
        while let Some((stream, peer)) = self.closing.run_until_cancelled(listener.accept()).await {
            if let Ok(place) = room.clone().try_acquire_owned() {
                let served = self.clone().serve(stream, peer);
                self.tasks.spawn(async move {
                    let _place = place;
                    served.await;
                });
            } else if let Ok(place) = turning_away.clone().try_acquire_owned() {
                metrics::server_limit_hit("maxConnections");
                let told =
                    tokio::time::timeout(TURN_AWAY_TIMEOUT, full.clone().serve(stream, peer));
                self.tasks.spawn(async move {
                    let _place = place;
                    _ = told.await;
                });
            }
        }
    }

    async fn serve(
        self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: impl Clone + Send + Sync + 'static,
    ) {
        let Some(tls) = &self.tls else {
            return self.serve_http(stream, peer).await;
        };
        // Boxed, so that a plain connection does not carry its size.
        Box::pin(async {
            let handshake = tokio::time::timeout(HEADER_TIMEOUT, tls.accept(stream));
            if let Some(Ok(Ok(stream))) = self.closing.run_until_cancelled(handshake).await {
                self.serve_http(stream, peer).await;
            }
        })
        .await;
    }

    async fn serve_http(
        &self,
        stream: impl AsyncRead + AsyncWrite + Unpin + Send + 'static,
        peer: impl Clone + Send + Sync + 'static,
    ) {
        let service = service_fn(|mut request: hyper::Request<hyper::body::Incoming>| {
            request.extensions_mut().insert(ConnectInfo(peer.clone()));
            let router = self.routers.choose(request.headers()).clone();
            TowerToHyperService::new(router).call(request)
        });
        let mut builder = http1::Builder::new();
        builder
            .timer(TokioTimer::new())
            .header_read_timeout(HEADER_TIMEOUT);
        let mut connection =
            std::pin::pin!(builder.serve_connection(TokioIo::new(stream), service));
        let closing = self.closing.child_token();
        if closing
            .run_until_cancelled(self_wakes::absorb(connection.as_mut()))
            .await
            .is_none()
        {
            connection.as_mut().graceful_shutdown();
            _ = connection.await;
        }
    }
}

fn full_router(max_connections: usize) -> Router {
    Router::new().fallback(async move || {
        let busy = Code::Busy
            .because(format!(
                "the server has its limit of {max_connections} connections"
            ))
            .with_fix("try again, or have the operator raise maxConnections")
            .with_retry_after(Duration::ZERO);
        ([(header::CONNECTION, "close")], busy)
    })
}

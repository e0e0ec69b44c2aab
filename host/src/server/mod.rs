//! `chamberlain serve`: assembles a server, runs it, and shuts it down in order.

mod admin;
mod agent_checks;
mod agent_tool;
mod api;
mod auth;
mod connections;
mod console;
mod control;
mod fit;
mod health;
mod hooks;
mod hosts;
mod idle;
mod listeners;
mod maintenance;
mod mcp;
mod metrics;
mod openapi;
mod operator;
mod origins;
mod people;
mod publisher;
mod relay;
mod reply;
mod routes;
mod self_wakes;
mod start_up;
mod stream;
mod systemd;
mod tls;
mod traceparent;
mod workspace_files;

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use url::Url;

use self::auth::OperatorToken;
pub(crate) use self::auth::VISIT_HEADER;
pub(crate) use self::console::{LINKS, NewLink};
pub(crate) use self::control::{ATTACHMENTS_HEADER, CALL_KEY_HEADER};
pub(crate) use self::health::Health;
use self::hosts::Presence;
pub(crate) use self::hosts::host_name;
use self::listeners::{Listeners, raise_descriptor_limit, reachable, url_of};
pub(crate) use self::mcp::DIRECTORY_HEADER;
use self::people::SignIn;
pub(crate) use self::people::{ME, Me, RESOURCE_METADATA, ResourceMetadata};
use self::publisher::Publisher;
pub(crate) use self::routes::CONTROL;
use self::start_up::{check_no_data_is_left_behind, check_source_fits};
pub(crate) use self::stream::EVENT_STREAM;
use self::tls::Certificate;
pub(crate) use self::tls::TlsFiles;

use crate::admin::Admin;
use crate::base::failure::{Doing, Failure, Result, blocking};
use crate::base::rate::RateLimiter;
use crate::capabilities::Services;
use crate::registry::Registry;
use crate::rules::home::Home;
use crate::rules::private_variables::DATABASE_VARIABLE;
use crate::sandbox::Sandbox;
use crate::services::opencode::{Source, Supervisor};
use crate::services::runtimes::AGENT_TOOL;
use crate::services::sign_ins::SignIns;

/// How long running calls have to finish after SIGTERM. It is well below systemd's 90 s.
const DRAIN_TIMEOUT: Duration = Duration::from_secs(10);

/// What the routes share.
struct App {
    registry: Arc<Registry>,
    services: Arc<Services>,
    admin: Admin,
    supervisor: Supervisor,
    publisher: Publisher,
    operator_token: OperatorToken,
    /// This server's name in leases.
    host_id: String,
    /// Present if the store is shared.
    presence: Option<Presence>,
    is_sandbox_pooled: bool,
    sign_in: SignIn,
    console_sign_ins: Arc<SignIns>,
    certificate: Option<Arc<Certificate>>,
    /// Where callers reach the first listener.
    address: SocketAddr,
    /// The start-up checks have passed.
    started: AtomicBool,
    trackers: Arc<control::Trackers>,
    /// By the hook's id.
    hook_rates: RateLimiter<String>,
    /// Runs wake-ups and triggers.
    background: TaskTracker,
}

/// Where a server listens, and how other hosts reach it.
pub(crate) struct Addresses {
    pub(crate) host: String,
    pub(crate) port: u16,
    pub(crate) tls: Option<TlsFiles>,
    pub(crate) advertised: Option<Url>,
}

/// Runs until a signal or a failed start-up check. `before_start` runs once the port is ours.
pub(crate) async fn serve(
    home: &Home,
    addresses: Addresses,
    before_start: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let Addresses {
        host,
        port,
        tls,
        advertised,
    } = addresses;
    let _lock = home.lock()?;
    check_no_data_is_left_behind(home)?;
    let certificate = tls.map(Certificate::load).transpose()?;
    let listeners = Listeners::bind(&host, port, certificate.is_some()).await?;
    let bound = listeners.first_address;
    let local_url = format!("http://{}", listeners.local_address());
    before_start()?;
    raise_descriptor_limit();

    // Each takes a quarter of a start, and none needs another.
    let cache = home.cache();
    let (sandbox, services, ()) = tokio::try_join!(
        blocking(move || Sandbox::new(cache).map(Arc::new)),
        Services::open(home, home),
        Registry::parse_built_ins()
    )?;
    let registry = Registry::open(services.clone(), sandbox.clone(), home).await?;
    let source = Source::from_environment()?;
    check_source_fits(&source, &services)?;
    let sign_in = SignIn::new(&services.settings.current())?;
    services
        .own_ports
        .close("Chamberlain", listeners.addresses());
    let operator_token = OperatorToken::load(home, services.store.shared()).await?;
    let presence = match &services.hosts {
        Some(hosts) => {
            let url = advertised.map_or_else(|| url_of(bound, certificate.is_some()), Ok)?;
            Some(Presence::join(hosts.clone(), home, &url).await?)
        }
        None if advertised.is_some() => {
            return Err(
                Failure::invalid("--advertise is for hosts that share a database")
                    .with_fix(format!("set {DATABASE_VARIABLE}, or leave it out")),
            );
        }
        None => None,
    };
    let app = Arc::new(App {
        supervisor: Supervisor::new(
            source,
            home.clone(),
            services.opencode.clone(),
            services.own_ports.clone(),
        ),
        publisher: Publisher::new(
            home.clone(),
            registry.clone(),
            services.clone(),
            format!("{local_url}{AGENT_TOOL}"),
        ),
        is_sandbox_pooled: sandbox.is_pooled(),
        console_sign_ins: Arc::new(SignIns::new(services.store.clone())),
        admin: Admin::of_server(home, &services, sandbox),
        registry,
        services,
        operator_token,
        presence,
        host_id: home.host_id()?,
        background: TaskTracker::new(),
        address: reachable(bound),
        sign_in,
        certificate,
        started: AtomicBool::new(false),
        trackers: Default::default(),
        hook_rates: RateLimiter::default(),
    });
    home.publish_address(&local_url)?;
    tracing::info!(address = %bound, home = %home.path().display(), "listening");
    app.run(listeners).await
}

impl App {
    async fn run(self: &Arc<Self>, listeners: Listeners) -> Result<()> {
        let listen = |kind| signal(kind).doing("listen for signals");
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let closing = CancellationToken::new();
        let connections = TaskTracker::new();
        self.accept_connections(listeners, &closing, &connections)?;
        tokio::spawn(self.clone().run_maintenance());

        let app = self.clone();
        let mut present = AbortOnDropHandle::new(tokio::spawn(async move {
            match &app.presence {
                Some(presence) => presence.keep(&app).await,
                None => std::future::pending().await,
            }
        }));

        let first_start = self.supervisor.next_start();
        let lifecycle = async {
            let outcome = tokio::select! {
                Err(failure) = self.start_up(first_start) => Err(failure),
                Ok(failure) = &mut present => Err(failure),
                _ = terminate.recv() => Ok(()),
                _ = interrupt.recv() => Ok(()),
            };
            self.started.store(false, Ordering::Relaxed);
            tracing::info!("stopping");
            systemd::notify_stopping();
            if let Some(presence) = &self.presence {
                presence.begin_stopping(self).await;
            }
            let timeout = if outcome.is_ok() {
                DRAIN_TIMEOUT
            } else {
                Duration::ZERO
            };
            tokio::select! {
                () = self.registry.drain(timeout) => {}
                _ = interrupt.recv() => self.registry.drain(Duration::ZERO).await,
            }
            // So that a wake-up that has just succeeded is not run again after a restart.
            self.background.close();
            self.background.wait().await;
            closing.cancel();
            outcome
        };
        let (outcome, ()) = tokio::join!(
            lifecycle,
            self.supervisor.run(
                async || self.publisher.prepare_launch().await,
                closing.clone()
            )
        );

        tokio::join!(
            self.services.browsers.stop(),
            self.services.connectors.stop(),
            self.services.runtimes.stop_all()
        );
        self.publisher.clean_up().await;
        connections.close();
        // The answers to the last calls are still on their way.
        _ = tokio::time::timeout(Duration::from_secs(1), connections.wait()).await;
        drop(present);
        if let Some(presence) = &self.presence {
            presence.leave(self).await;
        }
        self.services.audit.sum_up_last_refusals();
        outcome.and(self.services.audit.flush_or_set_aside().await)
    }

    fn scheme(&self) -> &'static str {
        if self.certificate.is_some() {
            "https"
        } else {
            "http"
        }
    }
}

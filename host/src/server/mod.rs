//! `chamberlain serve`: assembly, start-up checks and shutdown. Wake-ups and timers begin only
//! after every start-up check has passed.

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
mod stream;
mod systemd;
mod tls;
mod traceparent;
mod workspace_files;

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use axum::serve::ListenerExt;
use futures::FutureExt;
use tokio::net::{TcpListener, TcpSocket};
use tokio::signal::unix::{SignalKind, signal};
use tokio_util::sync::CancellationToken;
use tokio_util::task::{AbortOnDropHandle, TaskTracker};
use url::Url;

use self::auth::OperatorToken;
pub(crate) use self::auth::VISIT_HEADER;
use self::connections::{Acceptor, DEFAULT_MAX_CONNECTIONS};
pub(crate) use self::console::{LINKS, NewLink};
pub(crate) use self::control::{ATTACHMENTS_HEADER, CALL_KEY_HEADER};
pub(crate) use self::health::Health;
use self::hosts::Presence;
pub(crate) use self::hosts::host_name;
pub(crate) use self::mcp::DIRECTORY_HEADER;
use self::people::SignIn;
pub(crate) use self::people::{ME, Me, RESOURCE_METADATA, ResourceMetadata};
use self::publisher::Publisher;
pub(crate) use self::routes::CONTROL;
pub(crate) use self::stream::EVENT_STREAM;
use self::tls::Certificate;
pub(crate) use self::tls::TlsFiles;
use crate::services::runtimes::AGENT_TOOL;

use crate::admin::Admin;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::base::rate::RateLimiter;
use crate::capabilities::Services;
use crate::registry::{Registry, Request};
use crate::rules::home::Home;
use crate::rules::policy::Authority;
use crate::rules::private_variables::{DATABASE_VARIABLE, database_url};
use crate::sandbox::Sandbox;
use crate::services::opencode::{Source, Supervisor};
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
    let mut listeners = vec![bind(&host, port).await?];
    let bound = listeners[0].local_addr().doing("read the bound address")?;
    // The agent tool's route takes loopback peers only, and the home's own callers have no certificate to trust.
    if !reachable(bound).ip().is_loopback() || certificate.is_some() {
        listeners.push(bind("127.0.0.1", 0).await?);
    }
    let addresses: Vec<SocketAddr> = listeners
        .iter()
        .filter_map(|listener| listener.local_addr().ok())
        .collect();
    let local_address = reachable(*addresses.last().unwrap_or(&bound));
    let local_url = format!("http://{local_address}");
    before_start()?;
    raise_descriptor_limit();

    let services = Services::open(home, home).await?;
    let sandbox = Arc::new(Sandbox::new(home.cache())?);
    let registry = Registry::open(services.clone(), sandbox.clone(), home).await?;
    let source = Source::from_environment()?;

    if matches!(source, Source::Attached(_)) && services.settings.current().shell_sandbox.enabled {
        return Err(Failure::invalid(
            "shellSandbox needs an OpenCode that Chamberlain starts; \
             unset OPENCODE_HOST and OPENCODE_SKIP_START, or turn it off",
        ));
    }
    if let Some(models) = &services.models {
        if matches!(source, Source::Attached(_)) {
            return Err(
                Failure::invalid("a model file needs an OpenCode that Chamberlain starts")
                    .with_fix("unset OPENCODE_HOST and OPENCODE_SKIP_START"),
            );
        }
        models.check_keys()?;
    }
    let sign_in = SignIn::new(&services.settings.current())?;
    services.own_ports.close("Chamberlain", addresses);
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
            format!("{local_url}{}", AGENT_TOOL),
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
    async fn run(self: &Arc<Self>, listeners: Vec<TcpListener>) -> Result<()> {
        let listen = |kind| signal(kind).doing("listen for signals");
        let mut terminate = listen(SignalKind::terminate())?;
        let mut interrupt = listen(SignalKind::interrupt())?;
        let closing = CancellationToken::new();
        let connections = TaskTracker::new();
        self.open_doors(listeners, &closing, &connections)?;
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

    /// Only the first listener has TLS. Each has a cap of its own, so a full one shuts no other.
    fn open_doors(
        self: &Arc<Self>,
        listeners: Vec<TcpListener>,
        closing: &CancellationToken,
        tasks: &TaskTracker,
    ) -> Result<()> {
        let cap = self.services.settings.current().max_connections;
        let acceptor = Acceptor {
            router: routes::router(self.clone(), closing.clone()),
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
        for listener in listeners {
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
            let router = routes::runtimes_router(app);
            Acceptor {
                router,
                max_connections: DEFAULT_MAX_CONNECTIONS,
                ..acceptor
            }
            .accept(listener)
            .await;
        }));
        Ok(())
    }

    async fn start_up(&self, first_start: impl Future<Output = Result<()>>) -> Result<()> {
        self.warn_of_misspelt_settings();
        self.services.connectors.start().await?;
        tokio::try_join!(first_start, self.registry.catalog.compile_all().map(Ok))?;
        if self.has_users() {
            self.services.runtimes.prove().await?;
        }
        for action in &self.services.settings.current().startup_checks {
            let request = Request::new(
                action.clone(),
                serde_json::Value::Null,
                Authority::of_home(),
                None,
            );
            self.registry.invoke(request).await.map_err(|failure| {
                Failure::failed(format!(
                    "the start-up check {action} failed: {failure}. \
                     Fix that, or take it out of startupChecks"
                ))
            })?;
        }
        if let Some(presence) = &self.presence {
            presence.begin_serving(self).await?;
        }
        self.background
            .spawn(self.registry.clone().run_background(self.host_id.clone()));
        self.started.store(true, Ordering::Relaxed);
        systemd::notify_ready();
        tracing::info!(
            "the console is at {}/; `chamberlain console` signs you in",
            self.public_url()
        );
        tracing::info!("ready");
        Ok(())
    }

    fn warn_of_misspelt_settings(&self) {
        let settings = self.services.settings.current();
        let catalog = self.registry.catalog.current();
        let switches: Vec<&str> = catalog
            .families()
            .flat_map(|family| family.manifest().settings_keys())
            .collect();
        for key in settings.unknown_keys(&switches) {
            if let Some(meant) = key.meant {
                tracing::warn!("the setting {:?} has no effect; write {meant}", key.written);
            }
        }
    }
}

/// How other hosts reach that listener.
fn url_of(bound: SocketAddr, has_tls: bool) -> Result<Url> {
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

fn check_no_data_is_left_behind(home: &Home) -> Result<()> {
    if database_url().is_none() || home.shares_store() || !home.database().exists() {
        return Ok(());
    }
    let cause = format!(
        "the data in {} would not be used",
        home.database().display()
    );
    Err(Code::Conflict.because(cause).with_fix(
        "move it to an empty database with `chamberlain store copy`, or move that file away",
    ))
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
fn reachable(bound: SocketAddr) -> SocketAddr {
    match bound.ip() {
        IpAddr::V4(Ipv4Addr::UNSPECIFIED) => (Ipv4Addr::LOCALHOST, bound.port()).into(),
        IpAddr::V6(Ipv6Addr::UNSPECIFIED) => (Ipv6Addr::LOCALHOST, bound.port()).into(),
        _ => bound,
    }
}

/// The usual soft limit of 1,024 is below the calls that may run at once.
fn raise_descriptor_limit() {
    use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
    const WANTED: u64 = 10_240;
    let limit = getrlimit(Resource::Nofile);
    if limit.current.is_some_and(|current| current < WANTED) {
        let current = Some(limit.maximum.unwrap_or(WANTED).min(WANTED));
        _ = setrlimit(Resource::Nofile, Rlimit { current, ..limit });
    }
}

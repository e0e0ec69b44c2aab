//! Keeps a connection to OpenCode: launches or attaches, checks, follows events, and starts over.

use std::sync::Arc;
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use parking_lot::Mutex;
use reqwest::Method;
use tokio::sync::{Notify, oneshot};
use tokio_util::sync::CancellationToken;
use url::Url;

use super::launch::{self, Managed, Process};
use super::transport::{Transport, exchange};
use super::{Client, Connection, Hint, OpenCode, State, Version};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result};
use crate::base::secret::Secret;
use crate::rules::home::Home;
use crate::services::http::{self, OwnPorts};

/// How often waits read state again with no event.
pub(super) const TICK: Duration = Duration::from_secs(5);
const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const MAX_BACKOFF: Duration = Duration::from_secs(30);
/// A run that lasts this long resets the backoff.
const STABLE_UPTIME: Duration = Duration::from_secs(20);
/// How long an attached OpenCode may take to come up beside the server.
const ATTACH_TIMEOUT: Duration = Duration::from_secs(30);
/// An OpenCode that misses a health check by this long is unresponsive. With [`TICK`], that is
/// found within 20 s. On a busy machine, loading a directory stalls it for a few seconds.
const HEALTH_TIMEOUT: Duration = Duration::from_secs(15);
/// A managed one that stays unresponsive for this long is started anew, which cuts its turns.
const HANG_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) enum Source {
    Managed,
    Attached(Url),
}

impl Source {
    pub(crate) fn from_environment() -> Result<Self> {
        let address = if let Some(host) = enabled_variable("OPENCODE_HOST") {
            host
        } else if enabled_variable("OPENCODE_SKIP_START").is_some() {
            let port = enabled_variable("OPENCODE_PORT");
            format!("http://127.0.0.1:{}", port.as_deref().unwrap_or("4096"))
        } else {
            return Ok(Self::Managed);
        };
        match Url::parse(&address) {
            Ok(url) if ["http", "https"].contains(&url.scheme()) && url.password().is_none() => {
                Ok(Self::Attached(url))
            }
            _ => Err(Failure::invalid(
                "OPENCODE_HOST must be an origin such as http://127.0.0.1:4096, \
                 and OPENCODE_PORT a number",
            )),
        }
    }
}

/// None also if the variable is empty, `0` or `false`.
fn enabled_variable(name: &str) -> Option<String> {
    std::env::var(name)
        .ok()
        .filter(|value| !["", "0", "false"].contains(&value.as_str()))
}

fn non_empty_variable(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

pub(crate) struct Supervisor {
    pub(crate) source: Source,
    home: Home,
    opencode: Arc<OpenCode>,
    own_ports: Arc<OwnPorts>,
    tool_token: ArcSwapOption<Secret>,
    restart: Notify,
    /// Those who wait to hear how the next start goes.
    listeners: Mutex<Vec<oneshot::Sender<Result<()>>>>,
}

impl Supervisor {
    pub(crate) fn new(
        source: Source,
        home: Home,
        opencode: Arc<OpenCode>,
        own_ports: Arc<OwnPorts>,
    ) -> Self {
        opencode.state.send_replace(State::Starting);
        Self {
            source,
            home,
            opencode,
            own_ports,
            tool_token: ArcSwapOption::empty(),
            restart: Notify::new(),
            listeners: Mutex::default(),
        }
    }

    /// Whether this is the token of the OpenCode that runs now.
    pub(crate) fn is_tool_token(&self, presented: &str) -> bool {
        self.tool_token
            .load()
            .as_ref()
            .is_some_and(|token| token.matches(presented))
    }

    /// Resolves with the outcome of the next start.
    pub(crate) fn next_start(&self) -> impl Future<Output = Result<()>> + use<> {
        let (sender, receiver) = oneshot::channel();
        self.listeners.lock().push(sender);
        async {
            receiver
                .await
                .unwrap_or_else(|_| Err(Failure::unavailable("the server is stopping")))
        }
    }

    pub(crate) async fn restart(&self) -> Result<()> {
        if let Source::Attached(_) = self.source {
            return Err(Code::Conflict.because(
                "this server is attached to an OpenCode that it did not start; \
                 restart that one yourself",
            ));
        }
        let started = self.next_start();
        if self.opencode.is_ready() || self.opencode.is_unresponsive() {
            self.restart.notify_one();
        }
        started.await
    }

    /// Runs until `stop`, and returns once no child is left. `prepare` is called before each
    /// launch.
    pub(crate) async fn run(
        &self,
        prepare: impl AsyncFn() -> Result<Managed>,
        stop: CancellationToken,
    ) {
        let mut backoff = FIRST_BACKOFF;
        // A server that was killed has left it.
        _ = std::fs::remove_file(launch::Access::path(&self.home));
        loop {
            let began = Instant::now();
            let mut process = None;
            let outcome = stop
                .run_until_cancelled(self.run_once(&prepare, &mut process))
                .await;
            self.opencode.state.send_replace(State::Starting);
            self.tool_token.store(None);
            _ = std::fs::remove_file(launch::Access::path(&self.home));
            self.opencode.events.hint(Hint::All);
            if let Some(process) = process {
                process.child.stop().await;
            }
            backoff = if began.elapsed() > STABLE_UPTIME {
                FIRST_BACKOFF
            } else {
                (backoff * 2).min(MAX_BACKOFF)
            };
            match outcome {
                None => return,
                Some(Ok(())) => backoff = FIRST_BACKOFF,
                Some(Err(failure)) => {
                    tracing::warn!("{failure}; trying again in {:.1} s", backoff.as_secs_f32());
                    stop.run_until_cancelled(tokio::time::sleep(backoff)).await;
                }
            }
        }
    }

    /// Returns `Ok` when a restart is asked for.
    async fn run_once(
        &self,
        prepare: &impl AsyncFn() -> Result<Managed>,
        process: &mut Option<Process>,
    ) -> Result<()> {
        let connected = match &self.source {
            Source::Managed => async { self.launch(prepare().await?, process).await }.await,
            Source::Attached(url) => self.attach(url).await,
        };
        if let Ok(connection) = &connected {
            self.opencode
                .state
                .send_replace(State::Ready(connection.clone()));
        }
        for listener in self.listeners.lock().drain(..) {
            _ = listener.send(connected.clone().map(drop));
        }
        let connection = connected?;
        tokio::select! {
            Some(ended) = async { Some(process.as_mut()?.ended().await) } => Err(ended),
            lost = self.follow_events(&*connection.client) => Err(lost),
            hung = self.watch_health(&connection) => Err(hung),
            () = self.restart.notified() => Ok(()),
            () = every_tick(async || self.opencode.events.tick()) => Ok(()),
            () = every_tick(async || connection.client.release_idle().await) => Ok(()),
        }
    }

    async fn launch(
        &self,
        managed: Managed,
        slot: &mut Option<Process>,
    ) -> Result<Arc<Connection>> {
        let token = Secret::random();
        let launched_at = clock::of_machine();
        let (process, version, transport) = launch::launch(&self.home, &managed, &token).await?;
        let process = slot.insert(process);
        self.tool_token.store(Some(Arc::new(token)));
        let check = async {
            let client = self.warm_up(&version, transport).await?;
            let listed = client
                .refresh_tools()
                .await
                .map_err(|failure| plugin_failure(&failure.to_string()))?;
            match managed.tools.iter().find(|tool| !listed.contains(tool)) {
                Some(tool) => Err(plugin_failure(&format!("it does not list the tool {tool}"))),
                None => Ok(Arc::new(Connection {
                    client,
                    line: version.line,
                    launched_at,
                })),
            }
        };
        tokio::select! {
            ended = process.ended() => Err(ended),
            checked = check => checked,
        }
    }

    async fn attach(&self, url: &Url) -> Result<Arc<Connection>> {
        let password = non_empty_variable("OPENCODE_SERVER_PASSWORD")
            .or_else(|| non_empty_variable("OPENCODE_PASSWORD"))
            .map(Secret::new);
        let user = non_empty_variable("OPENCODE_SERVER_USERNAME").unwrap_or("opencode".into());
        let transport = Transport::new(url.clone(), user, password)?;
        self.own_ports
            .close("OpenCode", http::resolve(url).await.unwrap_or_default());
        let began = Instant::now();
        let version = loop {
            match Version::of_server(&transport).await {
                Err(failure)
                    if matches!(failure.code, Code::Unavailable | Code::Timeout)
                        && began.elapsed() < ATTACH_TIMEOUT =>
                {
                    tokio::time::sleep(FIRST_BACKOFF).await;
                }
                Err(failure) => {
                    let message = format!("could not attach to {url}: {failure}");
                    return Err(failure.code.because(message));
                }
                Ok(version) => break version,
            }
        };
        Ok(Arc::new(Connection {
            client: self.warm_up(&version, transport).await?,
            line: version.line,
            launched_at: 0,
        }))
    }

    /// The first catalog request is the slow one, so it is made before any caller's.
    async fn warm_up(&self, version: &Version, transport: Transport) -> Result<Box<dyn Client>> {
        self.own_ports.close(
            "OpenCode",
            http::resolve(&transport.url).await.unwrap_or_default(),
        );
        tracing::info!(
            version = version.number,
            url = %transport.url,
            "OpenCode listens, and is warming up"
        );
        let client = version.line.client(transport);
        client.models(None).await.map_err(|failure| {
            let fix = if failure.code == Code::Timeout {
                "with no npm registry in reach, set npm_config_offline=true"
            } else {
                "check its configuration"
            };
            failure
                .code
                .because(format!("OpenCode did not warm up: {failure}; {fix}"))
        })?;
        Ok(client)
    }

    /// Subscribes again whenever the stream ends. It returns only if an attached OpenCode is gone,
    /// since another version may take its place.
    async fn follow_events(&self, client: &dyn Client) -> Failure {
        loop {
            let followed = self.opencode.events.follow(client).await;
            if let Source::Attached(_) = self.source
                && let Err(failure) = Version::of_server(client.transport()).await
            {
                return failure;
            }
            tracing::debug!("OpenCode's event stream ended; subscribing again");
            let delay = if followed.is_ok() {
                FIRST_BACKOFF
            } else {
                TICK
            };
            tokio::time::sleep(delay).await;
        }
    }

    /// Fails every request while OpenCode is unresponsive, and returns if that lasts.
    async fn watch_health(&self, connection: &Arc<Connection>) -> Failure {
        let transport = connection.client.transport();
        let mut answered_at = Instant::now();
        while answered_at.elapsed() < HANG_TIMEOUT || !self.opencode.is_unresponsive() {
            if !self.opencode.is_unresponsive() {
                tokio::time::sleep(TICK).await;
            }
            let request = transport.open(Method::GET, connection.line.health_route());
            let checked = exchange(request.timeout(HEALTH_TIMEOUT)).await;
            let is_silent = checked.is_err_and(|failure| failure.code == Code::Timeout);
            if !is_silent {
                answered_at = Instant::now();
            }
            if transport.unresponsive.send_replace(is_silent) != is_silent {
                self.announce_health(connection, is_silent);
            }
        }
        Failure::unavailable("OpenCode has answered nothing for two minutes")
    }

    fn announce_health(&self, connection: &Arc<Connection>, is_silent: bool) {
        let state = if is_silent {
            tracing::error!("OpenCode has stopped answering");
            State::Unresponsive
        } else {
            tracing::info!("OpenCode answers again");
            State::Ready(connection.clone())
        };
        self.opencode.state.send_replace(state);
        self.opencode.events.hint(Hint::All);
    }
}

async fn every_tick(work: impl AsyncFn()) {
    loop {
        tokio::time::sleep(TICK).await;
        work().await;
    }
}

fn plugin_failure(problem: &str) -> Failure {
    Failure::failed(format!(
        "OpenCode did not load Chamberlain's plugin: {problem}; \
         see OpenCode's own log, and unset OPENCODE_PURE if it is set"
    ))
}

//! Tells the other hosts that this one is up, and hears of their changes.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Map, Value};
use tokio::sync::{Mutex, Notify};
use url::Url;

use crate::base::failure::{Failure, Result, blocking};
use crate::base::names::{is_name, random_id};
use crate::base::text::one_line;
use crate::base::{clock, secret};
use crate::rules::home::Home;
use crate::rules::settings::{parse, read_text};
use crate::server::App;
use crate::server::maintenance::ProblemLog;
use crate::services::hosts::{Hosts, IsCallRunning, REPORT_INTERVAL, REPORT_TERM};
use crate::services::store::{ConfigurationStore, Notice, Phase, Report};

/// Commits that follow each other closely share one notice.
const NOTICE_INTERVAL: Duration = Duration::from_millis(20);
/// For the others to hear that this host stops, and for what they have sent by then to arrive.
const STOP_NOTICE_DELAY: Duration = Duration::from_millis(300);
/// A server stops even if the database does not answer.
const LAST_REPORT_TIMEOUT: Duration = Duration::from_secs(2);

pub(in crate::server) struct Presence {
    hosts: Arc<Hosts>,
    home: Home,
    /// Tells this process from another that has joined as the same host.
    process: String,
    /// So that no digest of a file's member lets anyone guess a secret in it.
    salt: String,
    /// The model file is read once, at the start.
    models: BTreeMap<String, String>,
    /// Holding it makes reports take turns.
    report: Mutex<Report>,
}

/// The machine's name, and the start of the host's id.
pub(crate) fn host_name(id: &str) -> String {
    let system = rustix::system::uname();
    let machine = system.nodename().to_string_lossy().to_lowercase();
    let name = format!(
        "{:.20}-{id:.6}",
        machine.split('.').next().unwrap_or_default()
    );
    if is_name(&name) {
        name
    } else {
        format!("host-{id:.6}")
    }
}

impl Presence {
    pub(in crate::server) async fn join(hosts: Arc<Hosts>, home: &Home, url: &Url) -> Result<Self> {
        home.mark_store_shared()?;
        let salt = hex::encode(hosts.store.sealing_key().await?);
        let report = Report {
            name: host_name(&hosts.id),
            url: url.origin().ascii_serialization(),
            version: env!("CARGO_PKG_VERSION").to_owned(),
            ..Report::default()
        };
        let process = random_id();
        hosts.store.join(&hosts.id, &process, &report).await?;
        hosts.refresh().await?;
        Ok(Self {
            models: digests("models.json", &home.models(), &salt),
            hosts,
            home: home.clone(),
            process,
            salt,
            report: report.into(),
        })
    }

    /// Returns only if this process no longer is the host.
    pub(in crate::server) async fn keep(&self, app: &App) -> Failure {
        let reporting = async {
            let mut log = ProblemLog::default();
            loop {
                match self.report(app, REPORT_TERM).await {
                    Ok(false) => return,
                    outcome => log.report(outcome.map(drop)),
                }
                tokio::time::sleep(REPORT_INTERVAL).await;
            }
        };
        tokio::select! {
            () = reporting => {}
            () = self.listen(app) => {}
            () = self.tell_of_work(app) => {}
        }
        Failure::failed(
            "this host was removed, or another server has started with a copy of its home",
        )
        .with_fix("start it again to join again, and give each host a home of its own")
    }

    pub(in crate::server) async fn begin_serving(&self, app: &App) -> Result<()> {
        self.enter(app, Phase::Serving, REPORT_TERM).await?;
        tokio::spawn(warn_unless_reachable(self.hosts.clone()));
        Ok(())
    }

    pub(in crate::server) async fn begin_stopping(&self, app: &App) {
        let report = self.enter(app, Phase::Stopping, REPORT_TERM);
        _ = tokio::time::timeout(LAST_REPORT_TIMEOUT, report).await;
        tokio::time::sleep(STOP_NOTICE_DELAY).await;
    }

    pub(in crate::server) async fn leave(&self, app: &App) {
        let report = self.enter(app, Phase::Stopping, Duration::ZERO);
        _ = tokio::time::timeout(LAST_REPORT_TIMEOUT, report).await;
    }

    async fn enter(&self, app: &App, phase: Phase, term: Duration) -> Result<()> {
        self.report.lock().await.phase = phase;
        self.report(app, term).await?;
        self.hosts.store.announce(Notice::Hosts).await;
        Ok(())
    }

    /// False if this process no longer is the host.
    async fn report(&self, app: &App, term: Duration) -> Result<bool> {
        let Hosts { id, store, .. } = &*self.hosts;
        let settings = self.home.settings();
        let salt = self.salt.clone();
        let mut files = blocking(move || Ok(digests("settings.json", &settings, &salt))).await?;
        files.extend(self.models.clone());
        clock::follow(store.now()).await?;

        let mut report = self.report.lock().await;
        report.files = files;
        report.runtimes = app.services.runtimes.users_running() as u32;
        report.calls = app.registry.running_calls();
        if report.phase != Phase::Starting {
            report.awake_since = self.awake_since(app, &report.awake_since);
        }
        let is_own = store.report(id, &self.process, &report, term).await?;
        self.hosts.refresh().await?;
        Ok(is_own)
    }

    /// For a project that is new here, it goes on from the hosts that are up with it.
    fn awake_since(&self, app: &App, known: &BTreeMap<String, u64>) -> BTreeMap<String, u64> {
        let settings = app.services.settings.current();
        let paths = settings
            .projects
            .iter()
            .map(|project| project.path.as_path());
        let times = paths.chain([Path::new("")]).map(|path| {
            let name = path.to_string_lossy().into_owned();
            let since = known
                .get(&name)
                .copied()
                .or_else(|| self.hosts.awake_since(Some(path)));
            (name, since.unwrap_or_else(clock::now))
        });
        times.collect()
    }

    /// Never returns.
    async fn listen(&self, app: &App) {
        let configuration_changed = Notify::new();
        let hosts_changed = Notify::new();
        let alarm = &app.services.alarm;
        let hear = |notice| match notice {
            Notice::Configuration => configuration_changed.notify_one(),
            Notice::Hosts => hosts_changed.notify_one(),
            Notice::Work => {
                alarm.wakeups_changed.notify_one();
                alarm.delivery_queued.notify_one();
            }
        };
        // After a failure of any of these, the polls take the change up, and log what still fails.
        let listening = async {
            loop {
                if let Err(failure) = self.hosts.store.listen(hear).await {
                    tracing::debug!("no notices arrive: {}", one_line(&failure.to_string()));
                }
                tokio::time::sleep(REPORT_INTERVAL).await;
            }
        };
        let reloading = async {
            loop {
                configuration_changed.notified().await;
                _ = app.take_up_changes().await;
            }
        };
        let refreshing = async {
            loop {
                hosts_changed.notified().await;
                _ = self.hosts.refresh().await;
            }
        };
        tokio::join!(listening, reloading, refreshing);
    }

    /// Never returns.
    async fn tell_of_work(&self, app: &App) {
        loop {
            app.services.alarm.others_may_have_work.notified().await;
            self.hosts.store.announce(Notice::Work).await;
            tokio::time::sleep(NOTICE_INTERVAL).await;
        }
    }
}

/// Only a warning, since some networks do not lead from a machine back to itself.
async fn warn_unless_reachable(hosts: Arc<Hosts>) {
    if let Some(own) = hosts.own()
        && let Err(failure) = hosts.ask(&own, &IsCallRunning(String::new())).await
    {
        let url = &own.report.url;
        tracing::warn!(
            "this host does not answer at {url}, so check --advertise: {}",
            failure.cause
        );
    }
}

/// One for each member, which comments and order do not change. This blocks.
fn digests(name: &str, path: &Path, salt: &str) -> BTreeMap<String, String> {
    let read = read_text(path).and_then(|text| parse::<Option<Map<String, Value>>>(&text, path));
    let Ok(members) = read else {
        return BTreeMap::from([(name.to_owned(), "unreadable".to_owned())]);
    };
    let digests = members.into_iter().flatten().map(|(member, mut value)| {
        value.sort_all_objects();
        let digest = secret::digest(format!("{salt}{value}"));
        (format!("{name}: {member}"), format!("{digest:.16}"))
    });
    digests.collect()
}

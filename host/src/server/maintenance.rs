//! What the server does by itself, over and over. Each job has its own loop, so one that is slow
//! or failing delays no other.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::App;
use crate::audit::FLUSH_INTERVAL;
use crate::failure::{Result, blocking};
use crate::store::Store;
use crate::text::one_line;

/// For changes that no command announced, and for the disk's state.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// A large database is checked less often, so that this takes a 200th of the time at most.
const MIN_INTEGRITY_INTERVAL: Duration = Duration::from_secs(20);
const INTEGRITY_REST_FACTOR: u32 = 200;

/// It asks OpenCode once for each session that an agent created.
const PRUNE_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);

impl App {
    pub(super) async fn run_maintenance(self: Arc<Self>) {
        let services = &self.registry.services;
        tokio::join!(
            every(FLUSH_INTERVAL, || self.flush_queued_audit()),
            every(WATCH_INTERVAL, || self.take_up_changes()),
            every(WATCH_INTERVAL, || self.publisher.publish_tools()),
            every(WATCH_INTERVAL, || self.check_disk()),
            self.check_integrity(),
            async {
                services.opencode.until_ready().await;
                every(PRUNE_INTERVAL, || services.prune_lineage()).await;
            },
        );
    }

    /// Loads changed components and settings, and has the confined shell follow them.
    pub(super) async fn take_up_changes(&self) -> Result<()> {
        let registry = self.registry.clone();
        let reloaded = blocking(move || registry.reload()).await;
        self.publisher.publish_shell_policy().await.and(reloaded)
    }

    async fn flush_queued_audit(&self) -> Result<()> {
        let services = &self.registry.services;
        if !services.audit.has_queued() {
            return Ok(());
        }
        let services = services.clone();
        blocking(move || services.audit.flush()).await
    }

    async fn check_disk(&self) -> Result<()> {
        let services = self.registry.services.clone();
        blocking(move || {
            services.store.check_writable()?;
            // It takes in what a command has set aside.
            services.audit.flush()
        })
        .await
    }

    async fn check_integrity(&self) {
        let mut log = ProblemLog::default();
        loop {
            let began = Instant::now();
            log.report(
                self.registry
                    .services
                    .with_store(Store::check_integrity)
                    .await,
            );
            let rest = began.elapsed() * INTEGRITY_REST_FACTOR;
            tokio::time::sleep(rest.max(MIN_INTEGRITY_INTERVAL)).await;
        }
    }
}

async fn every<F: Future<Output = Result<()>>>(interval: Duration, job: impl Fn() -> F) {
    let mut log = ProblemLog::default();
    loop {
        log.report(job().await);
        tokio::time::sleep(interval).await;
    }
}

/// Logs a problem when it appears, and not again while it lasts.
#[derive(Default)]
struct ProblemLog(Option<String>);

impl ProblemLog {
    fn report(&mut self, outcome: Result<()>) {
        let problem = outcome.err().map(|failure| failure.to_string());
        if let Some(new) = &problem
            && problem != self.0
        {
            tracing::error!("{}", one_line(new));
        }
        self.0 = problem;
    }
}

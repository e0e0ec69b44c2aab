//! What the server does by itself, over and over. Each job has its own loop, so one that is slow
//! or failing delays no other.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::App;
use crate::base::failure::Result;
use crate::services::audit::FLUSH_INTERVAL;

use crate::base::text::one_line;

/// For changes that no command announced, and for the disk's state.
const WATCH_INTERVAL: Duration = Duration::from_secs(1);

/// A large database is checked less often, so that this takes a 200th of the time at most.
const MIN_INTEGRITY_INTERVAL: Duration = Duration::from_secs(20);
const INTEGRITY_REST_FACTOR: u32 = 200;

/// For deletions that a failure or a crash has left unfinished.
const DELETION_INTERVAL: Duration = Duration::from_secs(5);
/// It asks OpenCode once for each recorded session that its list lacks.
const PRUNE_INTERVAL: Duration = Duration::from_secs(6 * 60 * 60);

impl App {
    pub(super) async fn run_maintenance(self: Arc<Self>) {
        let services = &self.services;
        tokio::join!(
            every(FLUSH_INTERVAL, || self.flush_queued_audit()),
            every(WATCH_INTERVAL, || self.take_up_changes()),
            every(WATCH_INTERVAL, || self.publisher.publish_tools()),
            every(WATCH_INTERVAL, || self.check_disk()),
            self.check_integrity(),
            services.ledger.record_as_it_happens(&services.opencode),
            self.renew_certificate(),
            self.shrink_when_idle(),
            async {
                services.opencode.until_ready().await;
                let finish = || {
                    services
                        .gate
                        .finish_deletions(&services.ledger, &services.browsers)
                };
                every(DELETION_INTERVAL, finish).await;
            },
            self.abort_turns_of_ended_callers(),
            self.prune_files(),
            async {
                services.opencode.until_ready().await;
                every(PRUNE_INTERVAL, || services.gate.prune()).await;
            },
        );
    }

    /// Loads changed components, tokens and settings, and has the confined shell follow them.
    pub(super) async fn take_up_changes(&self) -> Result<()> {
        let token = self.operator_token.reload().await;
        let reloaded = self.registry.catalog.reload().await;
        self.publisher
            .publish_shell_policy()
            .await
            .and(reloaded)
            .and(token)
    }

    /// Returns once callers and agents meet what the operator has stored.
    pub(super) async fn make_changes_live(&self) -> Result<()> {
        self.take_up_changes().await?;
        self.publisher.publish_tools().await?;
        self.registry.catalog.compile_all().await;
        Ok(())
    }

    async fn flush_queued_audit(&self) -> Result<()> {
        let audit = &self.services.audit;
        audit.sum_up_refusals(Instant::now());
        if !audit.has_queued() {
            return Ok(());
        }
        audit.flush().await
    }

    async fn check_disk(&self) -> Result<()> {
        self.services.store.check_writable().await?;
        // It takes in what a command has set aside.
        self.services.audit.flush().await
    }

    async fn abort_turns_of_ended_callers(&self) {
        let mut log = ProblemLog::default();
        let mut seen = HashSet::<String>::new();
        loop {
            let change = self.services.accounts.next_change();
            let live = self.services.accounts.live_ids();
            seen.retain(|id| !live.contains(id));
            if !seen.is_empty() {
                // After a failure they stay, for the next round.
                let aborted = self.services.gate.abort_turns_of(&seen).await;
                log.report(aborted.inspect(|()| seen.clear()));
            }
            seen.extend(live);
            // A token may be made, used and revoked within one interval. An expiry is no change.
            _ = tokio::time::timeout(WATCH_INTERVAL, change).await;
        }
    }

    /// A change prunes only on the host where it is made.
    async fn prune_files(&self) {
        if self.services.hosts.is_some() {
            every(PRUNE_INTERVAL, || self.admin.prune()).await;
        }
    }

    async fn renew_certificate(&self) {
        if let Some(certificate) = &self.certificate {
            every(WATCH_INTERVAL, || certificate.reload()).await;
        }
    }

    async fn check_integrity(&self) {
        let mut log = ProblemLog::default();
        loop {
            let began = Instant::now();
            log.report(self.services.store.check_integrity().await);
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
pub(super) struct ProblemLog(Option<String>);

impl ProblemLog {
    pub(super) fn report(&mut self, outcome: Result<()>) {
        let problem = outcome.err().map(|failure| failure.to_string());
        if let Some(new) = &problem
            && problem != self.0
        {
            tracing::error!("{}", one_line(new));
        }
        self.0 = problem;
    }
}

//! Gives memory back whenever the server has become idle: after its start, and after work.

use std::sync::atomic::Ordering;
use std::time::Duration;

use super::App;
use super::maintenance::ProblemLog;
use crate::base::failure::{Result, blocking};
use crate::base::process_memory;

/// The server is idle once it has begun no call for this long, and runs none.
const QUIET: Duration = Duration::from_secs(1);

impl App {
    pub(super) async fn shrink_when_idle(&self) {
        let mut log = ProblemLog::default();
        let mut shrunk_after = None;
        loop {
            let calls = self.registry.calls_begun();
            let was_started = self.started.load(Ordering::Relaxed);
            tokio::time::sleep(QUIET).await;
            let is_idle =
                self.registry.calls_begun() == calls && self.registry.running_calls() == 0;
            if was_started && is_idle && shrunk_after != Some(calls) {
                log.report(self.shrink().await);
                shrunk_after = Some(calls);
            }
        }
    }

    async fn shrink(&self) -> Result<()> {
        self.registry.catalog.shrink().await?;
        blocking(|| {
            process_memory::release_unused();
            Ok(())
        })
        .await
    }
}

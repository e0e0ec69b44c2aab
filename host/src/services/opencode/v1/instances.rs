//! Releases the instances of idle worktrees. 1.x keeps an instance of tens of megabytes for each
//! directory, and a task can make a worktree each run.

use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use reqwest::Method;
use serde::de::IgnoredAny;

use crate::services::opencode::data_folder;
use crate::services::opencode::transport::Transport;

const IDLE_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// When each worktree was last asked about.
#[derive(Default)]
pub(super) struct Instances(Mutex<HashMap<String, Instant>>);

impl Instances {
    pub(super) fn touch(&self, directory: &str) {
        if data_folder().is_ok_and(|data| Path::new(directory).starts_with(data.join("worktree"))) {
            self.0.lock().insert(directory.to_owned(), Instant::now());
        }
    }

    /// The next request opens the instance again.
    pub(super) async fn release_idle(&self, transport: &Transport) {
        let idle: Vec<String> = self
            .0
            .lock()
            .extract_if(|_, used| used.elapsed() > IDLE_TIMEOUT)
            .map(|(directory, _)| directory)
            .collect();
        for directory in idle {
            let request = |method, path| {
                transport
                    .request(method, path)
                    .query(&[("directory", &directory)])
            };
            let busy = transport
                .read::<HashMap<String, IgnoredAny>>(request(Method::GET, "/session/status"))
                .await;
            // Disposing aborts whatever runs there.
            if busy.is_ok_and(|busy| busy.is_empty()) && !self.0.lock().contains_key(&directory) {
                let released = transport
                    .send(request(Method::POST, "/instance/dispose"))
                    .await
                    .is_ok();
                tracing::debug!(
                    directory,
                    released,
                    "an idle worktree's instance is not needed"
                );
            } else {
                self.touch(&directory);
            }
        }
    }
}

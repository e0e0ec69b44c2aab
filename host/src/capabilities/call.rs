//! `call`: the call itself. It needs no grant.

use std::path::Path;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use super::Call;
use crate::contract::call::{Caller, Host, Level, Scope};
use crate::policy::Place;
use crate::text::{one_line, shorten};
use crate::{checkouts, clock};

const MAX_DETAILS_BYTES: usize = 16 << 10;

impl Call {
    /// Whether `directory` is in the place's project, or is the place itself if that has none.
    fn is_same_scope(&self, directory: &Path, place: &Place) -> bool {
        let Some(project) = place.project_path() else {
            return directory == place.directory.as_path();
        };
        checkouts::locate_any(directory, &self.settings.projects).project_path() == Some(project)
    }
}

impl Host for Call {
    async fn get_caller(&mut self) -> Caller {
        self.principal.caller.clone()
    }

    async fn get_scope(&mut self) -> Option<Scope> {
        self.scope.as_ref().map(|scope| Scope {
            directory: scope.place.directory.to_string_lossy().into_owned(),
            root: scope.place.root.to_string_lossy().into_owned(),
            project: scope.place.project.as_ref().map(Into::into),
            by_project_id: scope.by_project_id,
        })
    }

    async fn is_own_scope(&mut self) -> bool {
        let Ok(place) = self.place() else {
            return false;
        };
        self.principal
            .own_directories
            .iter()
            .any(|own| self.is_same_scope(own, place))
    }

    async fn awake_since(&mut self) -> u64 {
        self.services()
            .awake_since
            .load(Ordering::Relaxed)
            .min(clock::now())
    }

    async fn now(&mut self) -> u64 {
        clock::now()
    }

    async fn time_zone(&mut self) -> String {
        jiff::tz::TimeZone::system()
            .iana_name()
            .unwrap_or("UTC")
            .to_owned()
    }

    async fn random(&mut self) -> u64 {
        rand::random()
    }

    async fn sleep(&mut self, milliseconds: u32) {
        tokio::time::sleep(Duration::from_millis(milliseconds.into())).await;
        self.fresh_since = Instant::now();
    }

    async fn log(&mut self, level: Level, message: String) {
        self.trace.log(level, &message);
    }

    async fn progress(&mut self, message: String) {
        if let Some(tracker) = &self.trace.tracker {
            *tracker.progress.lock() = one_line(&shorten(&message, 300));
        }
    }

    async fn set_failure_details(&mut self, details: String) {
        if details.len() > MAX_DETAILS_BYTES {
            return self
                .trace
                .log(Level::Warn, "failure details above 16 KiB are dropped");
        }
        self.trace.notes.lock().failure_details = details;
    }

    async fn config(&mut self, key: String) -> Option<String> {
        self.grantee().config.get(&key).cloned()
    }
}

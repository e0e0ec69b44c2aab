//! Everything that outlives a call.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tokio::sync::Notify;

use super::spawn_limit::SpawnLimiter;
use super::trace::RecentLog;
use crate::audit::Audit;
use crate::browser::Browser;
use crate::failure::{Result, blocking};
use crate::home::Home;
use crate::http::OwnPorts;
use crate::opencode::OpenCode;
use crate::settings::SettingsFile;
use crate::store::Store;
use crate::worktrees::RepositoryLocks;

pub(crate) struct Services {
    /// No grant reaches into it.
    pub(super) home: Home,
    /// Its data is thrown away, as in `component run`.
    pub(super) is_scratch: bool,
    pub(crate) settings: Arc<SettingsFile>,
    pub(crate) store: Store,
    pub(crate) audit: Audit,
    pub(crate) opencode: Arc<OpenCode>,
    pub(crate) browser: Browser,
    pub(crate) own_ports: Arc<OwnPorts>,
    pub(crate) recent_log: RecentLog,
    pub(crate) wakeups_changed: Notify,
    /// When wake-ups began to fire on time. It lies in the future until they do.
    pub(crate) awake_since: AtomicU64,
    /// Whether the OpenCode that runs now has the confined shell.
    pub(crate) shell_is_confined: AtomicBool,
    pub(super) spawn_limiter: SpawnLimiter,
    pub(super) repository_locks: RepositoryLocks,
    /// OpenCode replaces a session's metadata whole, so writers take turns.
    pub(super) metadata_lock: tokio::sync::Mutex<()>,
}

impl Services {
    /// Settings come from `home`, and data goes to `data`, which differs only for a trial run.
    pub(crate) fn open(home: &Home, data: &Home) -> Result<Self> {
        let settings = Arc::new(SettingsFile::open(home.settings())?);
        let own_ports = Arc::<OwnPorts>::default();
        Ok(Self {
            home: home.clone(),
            is_scratch: home.path() != data.path(),
            store: Store::open(&data.database())?,
            audit: Audit::open(&data.audit())?,
            opencode: Arc::default(),
            browser: Browser::new(settings.clone(), own_ports.clone()),
            settings,
            own_ports,
            recent_log: RecentLog::default(),
            wakeups_changed: Notify::new(),
            awake_since: AtomicU64::new(u64::MAX),
            shell_is_confined: AtomicBool::new(false),
            spawn_limiter: SpawnLimiter::default(),
            repository_locks: RepositoryLocks::default(),
            metadata_lock: tokio::sync::Mutex::default(),
        })
    }

    /// Runs a query off the async threads.
    pub(crate) async fn with_store<T: Send + 'static>(
        self: &Arc<Self>,
        query: impl FnOnce(&Store) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let services = self.clone();
        blocking(move || query(&services.store)).await
    }
}

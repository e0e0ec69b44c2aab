//! Everything that outlives a call, put together. It does nothing itself: each part of the host is
//! given the services that it uses.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use tokio::sync::Notify;

use super::journal::Journal;
use super::running::RunningCalls;
use crate::base::failure::Result;
use crate::base::locks::NamedLocks;
use crate::rules::home::Home;
use crate::rules::models::ModelFile;
use crate::rules::settings::SettingsFile;
use crate::services::accounts::Accounts;
use crate::services::audit::Audit;
use crate::services::browser::Browsers;
use crate::services::connectors::Connectors;
use crate::services::gate::SessionGate;
use crate::services::hosts::Hosts;
use crate::services::http::OwnPorts;
use crate::services::ledger::Ledger;
use crate::services::opencode::OpenCode;
use crate::services::relay::Relay;
use crate::services::runtimes::{self, Runtimes};
use crate::services::sealer::Sealer;
use crate::services::store::{self, Store};
use crate::services::workspaces::Workspaces;

pub(crate) struct Services {
    /// No grant reaches into it.
    pub(super) home: Home,
    /// Its data is thrown away, as in `component run`.
    pub(crate) is_scratch: bool,
    pub(crate) settings: Arc<SettingsFile>,
    pub(crate) store: Arc<dyn Store>,
    /// Present if the store is shared.
    pub(crate) hosts: Option<Arc<Hosts>>,
    pub(crate) audit: Arc<Audit>,
    pub(crate) journal: Arc<Journal>,
    pub(crate) accounts: Arc<Accounts>,
    /// The operator's.
    pub(crate) opencode: Arc<OpenCode>,
    pub(crate) models: Option<Arc<ModelFile>>,
    pub(crate) runtimes: Arc<Runtimes>,
    pub(crate) workspaces: Arc<Workspaces>,
    pub(crate) relay: Relay,
    pub(crate) gate: Arc<SessionGate>,
    pub(crate) ledger: Arc<Ledger>,
    pub(crate) browsers: Browsers,
    pub(crate) connectors: Arc<Connectors>,
    pub(crate) own_ports: Arc<OwnPorts>,
    pub(crate) alarm: Arc<Alarm>,
    /// Whether the OpenCode that runs now has the confined shell.
    pub(crate) shell_is_confined: AtomicBool,
    pub(crate) sealer: Sealer,
    pub(crate) running_calls: RunningCalls,
    pub(super) repository_locks: NamedLocks,
    /// By session, for prompts that wait here since OpenCode has no queue.
    pub(super) prompt_queues: NamedLocks,
    /// By session. OpenCode replaces its metadata whole, so writers take turns.
    pub(super) metadata_locks: NamedLocks,
}

/// What calls and the loops that run work in the background tell each other.
pub(crate) struct Alarm {
    pub(crate) wakeups_changed: Notify,
    pub(crate) delivery_queued: Notify,
    pub(crate) others_may_have_work: Notify,
    /// When wake-ups began to fire on time. It lies in the future until they do.
    pub(crate) awake_since: AtomicU64,
}

impl Alarm {
    pub(crate) fn tell_of_wakeups(&self) {
        self.wakeups_changed.notify_one();
        self.others_may_have_work.notify_one();
    }

    pub(crate) fn tell_of_delivery(&self) {
        self.delivery_queued.notify_one();
        self.others_may_have_work.notify_one();
    }
}

impl Services {
    /// Settings come from `home`, and data goes to `data`, which differs only for a trial run.
    pub(crate) async fn open(home: &Home, data: &Home) -> Result<Arc<Self>> {
        let settings = Arc::new(SettingsFile::open(home.settings())?);
        let is_scratch = home.path() != data.path();
        let store = if is_scratch {
            store::open_sqlite(&data.database()).await?
        } else {
            store::open(home).await?
        };
        let hosts = Hosts::open(home, &*store).await?;
        let audit = Audit::open(&data.audit(), store.shared()).await?;
        let opencode = Arc::<OpenCode>::default();
        let own_ports = Arc::<OwnPorts>::default();
        let alarm = Alarm {
            wakeups_changed: Notify::new(),
            delivery_queued: Notify::new(),
            others_may_have_work: Notify::new(),
            awake_since: AtomicU64::new(u64::MAX),
        };
        let models = if is_scratch {
            None
        } else {
            ModelFile::load(home)?.map(Arc::new)
        };
        let accounts = Arc::<Accounts>::default();
        let workspaces = Arc::new(Workspaces::new(home, settings.clone()));
        let ledger = Arc::new(Ledger {
            store: store.clone(),
            settings: settings.clone(),
        });
        let runtimes = Runtimes::new(runtimes::Parts {
            home: home.clone(),
            operators: opencode.clone(),
            settings: settings.clone(),
            models: models.clone(),
            store: store.clone(),
            accounts: accounts.clone(),
            ledger: ledger.clone(),
            workspaces: workspaces.clone(),
            own_ports: own_ports.clone(),
            hosts: hosts.clone(),
        });
        let gate = SessionGate::new(
            store.clone(),
            runtimes.clone(),
            accounts.clone(),
            workspaces.clone(),
            hosts.clone(),
        );
        Ok(Arc::new(Self {
            home: home.clone(),
            is_scratch,
            journal: Arc::new(Journal::new(audit.clone())),
            gate: Arc::new(gate),
            relay: Relay::new(models.clone(), settings.clone(), store.clone()),
            browsers: Browsers::new(&settings, &own_ports),
            connectors: Arc::new(Connectors::new(store.clone())),
            alarm: Arc::new(alarm),
            shell_is_confined: AtomicBool::new(false),
            sealer: Sealer::new(&store.sealing_key().await?)?,
            running_calls: RunningCalls::default(),
            repository_locks: NamedLocks::default(),
            prompt_queues: NamedLocks::default(),
            metadata_locks: NamedLocks::default(),
            settings,
            store,
            hosts,
            audit,
            opencode,
            own_ports,
            models,
            accounts,
            runtimes,
            workspaces,
            ledger,
        }))
    }
}

//! What one of several hosts knows of the others: which are up, and where a user or a session is.
//! Neither ever moves, so what is found out once holds until its host is removed.

mod messages;
mod questions;
mod vouchers;

use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::watch;

use self::messages::Clients;
pub(crate) use self::messages::{Question, away, check_serves_session};
pub(crate) use self::questions::{HasSession, IsCallRunning, PurgeFolder, TopSession};
use self::vouchers::Vouchers;
pub(crate) use self::vouchers::{VOUCHER_HEADER, Vouched};
use crate::base::failure::{Failure, Result};
use crate::rules::home::Home;
use crate::services::sealer::Sealer;
use crate::services::store::{Condition, Host, HostNumber, Phase, Postgres, Store};

pub(crate) const REPORT_INTERVAL: Duration = Duration::from_secs(1);
/// A host that has not reported for this long is down.
pub(crate) const REPORT_TERM: Duration = Duration::from_secs(8);
/// After the database was away, the others have this long to report again.
const RECOVERY: Duration = Duration::from_secs(3);
/// About 10 MB.
const MAX_KNOWN_SESSIONS: usize = 100_000;

/// Where a user's folder or a session is.
pub(crate) enum Whereabouts {
    Here,
    On(Arc<Host>),
}

pub(crate) struct Hosts {
    /// This host's.
    pub(crate) id: String,
    pub(crate) store: Postgres,
    roster: watch::Sender<Vec<Arc<Host>>>,
    /// Holding it makes refreshes take turns.
    reading: tokio::sync::Mutex<Reading>,
    users: Mutex<HashMap<String, HostNumber>>,
    sessions: Mutex<HashMap<String, HostNumber>>,
    clients: Clients,
    pub(crate) vouchers: Vouchers,
}

struct Reading {
    last: Instant,
    /// Before that, a report that is overdue says nothing of its host.
    trusted_from: Instant,
}

impl Hosts {
    /// None if the store is one host's own.
    pub(crate) async fn open(home: &Home, store: &dyn Store) -> Result<Option<Arc<Self>>> {
        let Some(shared) = store.shared() else {
            return Ok(None);
        };
        let id = home.host_id()?;
        let now = Instant::now();
        let hosts = Self {
            vouchers: Vouchers::new(Sealer::new(&store.sealing_key().await?)?, &id),
            id,
            store: shared.clone(),
            roster: watch::Sender::default(),
            reading: Reading {
                last: now,
                trusted_from: now,
            }
            .into(),
            users: Mutex::default(),
            sessions: Mutex::default(),
            clients: Clients::default(),
        };
        crate::base::clock::follow(shared.now()).await?;
        hosts.refresh().await?;
        Ok(Some(Arc::new(hosts)))
    }

    /// While it fails, each host counts as what it was last.
    pub(crate) async fn refresh(&self) -> Result<()> {
        let mut reading = self.reading.lock().await;
        let mut hosts = self.store.hosts().await?;
        let now = Instant::now();
        if now > reading.last + RECOVERY {
            reading.trusted_from = now + RECOVERY;
        }
        reading.last = now;
        if now < reading.trusted_from {
            for host in &mut hosts {
                host.is_up |= self.numbered(host.number).is_some_and(|known| known.is_up);
            }
        }
        self.roster
            .send_replace(hosts.into_iter().map(Arc::new).collect());
        Ok(())
    }

    /// So that no call fails on a host that has come back a moment ago.
    async fn refresh_if_any_is_away(&self) {
        let is_any_away = self.roster.borrow().iter().any(|host| !host.is_serving());
        if is_any_away && self.store.condition() == Condition::Ok {
            _ = self.refresh().await;
        }
    }

    /// This one included, in the order in which they joined.
    pub(crate) fn all(&self) -> Vec<Arc<Host>> {
        self.roster.borrow().clone()
    }

    pub(crate) async fn others(&self) -> Vec<Arc<Host>> {
        self.refresh_if_any_is_away().await;
        let mut hosts = self.all();
        hosts.retain(|host| host.id != self.id);
        hosts
    }

    fn find(&self, is_wanted: impl Fn(&Host) -> bool) -> Option<Arc<Host>> {
        self.roster
            .borrow()
            .iter()
            .find(|host| is_wanted(host))
            .cloned()
    }

    pub(crate) fn numbered(&self, number: HostNumber) -> Option<Arc<Host>> {
        self.find(|host| host.number == number)
    }

    pub(crate) fn with_id(&self, id: &str) -> Option<Arc<Host>> {
        self.find(|host| host.id == id)
    }

    /// None until this host has joined.
    pub(crate) fn own(&self) -> Option<Arc<Host>> {
        self.with_id(&self.id)
    }

    /// Whether this host is drained or is stopping, and so wants no new work.
    pub(crate) fn is_leaving(&self) -> bool {
        self.own()
            .is_some_and(|own| own.is_draining || own.report.phase == Phase::Stopping)
    }

    /// Of the others that take work, the one with the fewest calls.
    pub(crate) fn least_busy(&self) -> Option<Arc<Host>> {
        let roster = self.roster.borrow();
        let willing = roster
            .iter()
            .filter(|host| host.id != self.id && host.takes_work());
        willing.min_by_key(|host| host.report.calls).cloned()
    }

    /// Since when some host with that project has been up without a break.
    pub(crate) fn awake_since(&self, project: Option<&Path>) -> Option<u64> {
        let project = project.unwrap_or(Path::new("")).to_string_lossy();
        let roster = self.roster.borrow();
        let up = roster.iter().filter(|host| host.is_up);
        up.filter_map(|host| host.report.awake_since.get(&*project).copied())
            .min()
    }

    /// Cancel safe.
    pub(crate) async fn until_down(&self, host: &Host) {
        let is_up = |known: &Arc<Host>| known.number == host.number && known.is_up;
        _ = self
            .roster
            .subscribe()
            .wait_for(|roster| !roster.iter().any(is_up))
            .await;
    }

    /// None if that host has been removed.
    async fn whereabouts(&self, number: HostNumber) -> Option<Whereabouts> {
        if self.numbered(number).is_some_and(|host| !host.is_serving()) {
            self.refresh_if_any_is_away().await;
        }
        let host = self.numbered(number)?;
        Some(if host.id == self.id {
            Whereabouts::Here
        } else {
            Whereabouts::On(host)
        })
    }
}

/// Users.
impl Hosts {
    /// None if they have no folder yet.
    pub(crate) async fn of_user(&self, user_id: &str) -> Result<Option<Whereabouts>> {
        let known = self.users.lock().get(user_id).copied();
        if let Some(number) = known
            && let Some(whereabouts) = self.whereabouts(number).await
        {
            return Ok(Some(whereabouts));
        }
        let Some(number) = self.store.host_of_user(user_id).await? else {
            return Ok(None);
        };
        if self.numbered(number).is_none() {
            self.refresh().await?;
        }
        self.users.lock().insert(user_id.to_owned(), number);
        Ok(self.whereabouts(number).await)
    }

    /// As [`Self::of_user`], and one who has no host gets the one with the fewest runtimes.
    pub(crate) async fn place_user(&self, user_id: &str) -> Result<Whereabouts> {
        self.place(user_id, None).await
    }

    async fn place(&self, user_id: &str, preferred: Option<&str>) -> Result<Whereabouts> {
        if let Some(whereabouts) = self.of_user(user_id).await? {
            return Ok(whereabouts);
        }
        self.store.place_user(user_id, preferred).await?;
        let placed = self.of_user(user_id).await?;
        placed.ok_or_else(|| {
            Failure::unavailable("no host takes new users now").with_fix("try again later")
        })
    }

    /// For work in a user's folder or runtime. One who has no host gets this one.
    pub(crate) async fn require_user(&self, user_id: &str) -> Result<()> {
        match self.place(user_id, Some(&self.id)).await? {
            Whereabouts::Here => Ok(()),
            // A user is not told the host's name.
            Whereabouts::On(_) => Err(Failure::unavailable(
                "the host that has this user's sessions is away",
            )
            .with_fix("try again later")),
        }
    }

    /// Without asking the database, so false may also mean that it is not known.
    pub(crate) fn has_user(&self, user_id: &str) -> bool {
        let number = self.users.lock().get(user_id).copied();
        self.own().is_some_and(|own| Some(own.number) == number)
    }
}

/// The operator's sessions.
impl Hosts {
    pub(crate) async fn of_session(&self, id: &str) -> Option<Whereabouts> {
        let number = self.sessions.lock().get(id).copied()?;
        self.whereabouts(number).await
    }

    pub(crate) fn note_session(&self, id: &str, host: &Host) {
        let mut sessions = self.sessions.lock();
        if sessions.len() >= MAX_KNOWN_SESSIONS {
            sessions.clear();
        }
        sessions.insert(id.to_owned(), host.number);
    }
}

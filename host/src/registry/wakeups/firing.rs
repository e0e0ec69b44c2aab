//! One wake-up, from its moment to its record. Its call runs under a lease, and it is deleted only
//! after that call has ended, so it runs at least once and never on two hosts at a time.

use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use super::{MAX_SLEEP, Wakeups};
use crate::base::failure::{Code, Failure, Reason, Result, if_found};
use crate::base::names::FamilyName;
use crate::base::text::{one_line, shorten};
use crate::base::{clock, metrics};
use crate::registry::Request;
use crate::registry::leases::{LEASE_TERM, renew_until_lost};
use crate::rules::policy::{Authority, Basis, Right};
use crate::services::store::{Lease, Pending, Settlement, Wakeup, WritePermit, own_wakeup_name};

const MAX_BACKOFF_SECONDS: u64 = 300;

pub(super) struct Firing {
    pub(super) wakeups: Arc<Wakeups>,
    pub(super) family: FamilyName,
    pub(super) pending: Pending,
    pub(super) withdrawn: CancellationToken,
}

impl Firing {
    /// Returns the wake-up's family and name.
    pub(super) async fn run(self) -> (FamilyName, String) {
        if let Err(failure) = self.fire_and_record().await {
            tracing::error!(family = %self.family, "a wake-up is held up: {failure}");
            // It is still due, and on a full disk would otherwise be tried without pause.
            self.withdrawn
                .run_until_cancelled(tokio::time::sleep(MAX_SLEEP))
                .await;
        }
        (self.family, self.pending.name)
    }

    async fn fire_and_record(&self) -> Result<()> {
        let Wakeups { store, holder, .. } = &*self.wakeups;
        let id = self.pending.id;
        let Some(wakeup) = store.wakeup(id).await.transpose() else {
            return Ok(());
        };
        let waited = self
            .withdrawn
            .run_until_cancelled(self.wait_for_moment(wakeup));
        let Some(ready) = waited.await else {
            return Ok(());
        };
        let Some(lease) = store.claim_wakeup(id, holder, LEASE_TERM).await? else {
            return Ok(());
        };
        let outcome = tokio::select! {
            biased;
            () = renew_until_lost(&**store, lease) => return Ok(()),
            outcome = async { self.fire(ready?, lease).await } => outcome,
        };
        let settlement = self.settlement(outcome);
        let settle = || store.settle_wakeup(id, lease, settlement);
        self.wakeups.registry.settle(settle).await?;
        Ok(())
    }

    /// It is ready once its session has stopped, or its authority has ended.
    async fn wait_for_moment(&self, wakeup: Result<Wakeup>) -> Result<Wakeup> {
        let wakeup = wakeup?;
        let Some(id) = &wakeup.session else {
            return Ok(wakeup);
        };
        let user = wakeup.context.authority.mandate().user();
        let Some(opencode) = self.wakeups.runtimes.if_running(user) else {
            return Ok(wakeup);
        };
        let stopped = async {
            let connection = opencode.connection().await?;
            let stored = connection.client.get(&id.parse()?).await?;
            opencode
                .wait_until_over(&stored.session, wakeup.on_block)
                .await
        };
        let bases = self.known_bases(&wakeup).await?;
        tokio::select! {
            // A session that was deleted has stopped.
            stopped = stopped => drop(if_found(stopped)?),
            _ = self.wakeups.accounts.until_ended(&bases) => {}
        }
        Ok(wakeup)
    }

    /// What it rests on. One that another process has just made must not pass for
    /// revoked, so they are loaded again if one is not known.
    async fn known_bases(&self, wakeup: &Wakeup) -> Result<Vec<Basis>> {
        let bases = wakeup.context.authority.mandate().rests_on();
        if self.wakeups.accounts.check(bases).is_err() {
            self.wakeups.registry.catalog.reload().await?;
        }
        Ok(bases.iter().cloned().collect())
    }

    async fn fire(&self, mut wakeup: Wakeup, lease: Lease) -> Result<()> {
        let has_lost_host = self.has_lost_host(&wakeup);
        if has_lost_host && wakeup.context.directory.is_some() {
            wakeup.context.directory.clone_from(&wakeup.context.project);
        }
        self.measure_lag(&wakeup);
        self.check_preconditions(&wakeup).await?;
        let bases = self.known_bases(&wakeup).await?;
        if let Err(ended) = self.wakeups.accounts.check(&bases) {
            return self.invoke(self.notice_of(&ended, wakeup), lease).await;
        }
        let lost = has_lost_host.then(|| wakeup.clone());
        let outcome = self.invoke(Some(self.own_call(wakeup)), lease).await;
        let is_missing = outcome
            .as_ref()
            .is_err_and(|failure| failure.code == Code::NotFound);
        if is_missing && let Some(wakeup) = lost {
            let removed = Failure::not_found("the host of its session was removed");
            return self.invoke(self.notice_of(&removed, wakeup), lease).await;
        }
        outcome
    }

    async fn invoke(&self, request: Option<Request>, lease: Lease) -> Result<()> {
        let Some(mut request) = request else {
            return Ok(());
        };
        request.permit = WritePermit::new(Some(lease));
        self.wakeups.registry.invoke(request).await.map(drop)
    }

    /// Whether the host that had its session or its directory has been removed.
    fn has_lost_host(&self, wakeup: &Wakeup) -> bool {
        let hosts = self.wakeups.registry.services.hosts.as_ref();
        hosts
            .zip(wakeup.host.as_ref())
            .is_some_and(|(hosts, id)| hosts.with_id(id).is_none())
    }

    /// One that waits for a session has no time, and a retry is late on purpose.
    fn measure_lag(&self, wakeup: &Wakeup) {
        if wakeup.at == 0 || self.pending.attempts > 0 {
            return;
        }
        let lag = clock::now().saturating_sub(wakeup.at);
        metrics::wakeup_began(Duration::from_millis(lag));
    }

    fn own_call(&self, wakeup: Wakeup) -> Request {
        let context = wakeup.context;
        let authority = Authority::of_wakeup(&self.family, context.authority)
            .working_in(context.own_directories);
        let directory = context
            .directory
            .map(|directory| directory.to_string_lossy().into_owned());
        Request::new(wakeup.action, wakeup.input, authority, directory)
    }

    /// The call that tells the family, if it has asked to be told.
    fn notice_of(&self, ended: &Failure, wakeup: Wakeup) -> Option<Request> {
        let name = own_wakeup_name(&self.pending.name);
        tracing::info!(
            family = %self.family,
            wakeup = ?shorten(name, 200),
            "a wake-up is dropped, because {ended}"
        );
        let triggers = &self.wakeups.triggers;
        triggers.authority_ended(&self.family, name, ended, wakeup.context)
    }

    fn settlement(&self, outcome: Result<()>) -> Settlement {
        let Err(failure) = outcome else {
            return Settlement::Done;
        };
        let family = &*self.family;
        let wakeup = shorten(&self.pending.name, 200);
        let cause = one_line(&failure.to_string());
        if is_permanent(&failure) {
            tracing::warn!(
                family,
                ?wakeup,
                "a wake-up is dropped, because it can never succeed: {cause}"
            );
            return Settlement::Done;
        }
        let seconds = 2u64
            .saturating_pow(self.pending.attempts)
            .min(MAX_BACKOFF_SECONDS);
        tracing::warn!(
            family,
            ?wakeup,
            "a wake-up will be tried again in {seconds} s: {cause}"
        );
        Settlement::RetryAfter(Duration::from_secs(seconds))
    }

    /// What the operator can put right again keeps the wake-up: a grant, a project, a folder that
    /// is not mounted.
    async fn check_preconditions(&self, wakeup: &Wakeup) -> Result<()> {
        let catalog = self.wakeups.registry.catalog.current();
        let project = wakeup.context.project.as_deref();
        let permitted = catalog
            .family(&self.family)
            .filter(|family| family.grantee.holds(Right::Wakeups, project));
        let Some(family) = permitted else {
            return Err(Failure::unavailable(
                "its component is disabled, or lacks the grant wakeups there",
            ));
        };
        if wakeup.session.is_some() && !family.grantee.holds_somewhere(Right::Read) {
            return Err(Failure::unavailable(
                "its component lacks the grant opencode.read",
            ));
        }
        let settings = self.wakeups.settings.current();
        if let Some(setting) = family.manifest().missing_setting(&settings) {
            return Err(Failure::unavailable(format!("{setting} is not true now")));
        }
        let users_project = wakeup.context.authority.mandate().project();
        if users_project.is_some_and(|path| settings.projects.at(path).is_none()) {
            return Err(Failure::unavailable("its project is not registered now"));
        }
        let Some(directory) = &wakeup.context.directory else {
            return Ok(());
        };
        let shown = directory.display();
        let metadata = tokio::fs::metadata(directory).await;
        if !metadata.is_ok_and(|metadata| metadata.is_dir()) {
            return Err(Failure::unavailable(format!("{shown} is not there")));
        }
        if project.is_some_and(|path| settings.projects.at(path).is_none()) {
            return Err(Failure::unavailable(format!(
                "{shown} is in no project now"
            )));
        }
        Ok(())
    }
}

/// A family that is disabled, this one or one that it calls, may be enabled again.
fn is_permanent(failure: &Failure) -> bool {
    matches!(failure.code, Code::InvalidInput | Code::NotFound)
        && failure.reason() != Some(Reason::ComponentDisabled)
}

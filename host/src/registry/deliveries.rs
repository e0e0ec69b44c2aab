//! Makes the call of each delivery that a hook has queued. A call that may have done its work is
//! never made again unasked, since an action need not be idempotent.

use std::sync::Arc;
use std::sync::atomic::Ordering;
use std::time::Duration;

use tokio::task::JoinSet;

use super::leases::{LEASE_TERM, renew_until_lost};
use super::{Registry, Request};
use crate::base::failure::{Code, Doing, Failure, Reason, Result};
use crate::base::metrics;
use crate::base::text::{one_line, shorten};
use crate::rules::hook::Payload;
use crate::services::store::{ClaimedDelivery, Condition, DeliveryEnd, DeliveryState, WritePermit};

/// For a retry, and for a replay that another process has asked for.
const POLL_INTERVAL: Duration = Duration::from_secs(1);
/// The pauses between them double from 2 s, and add up to about half an hour.
const MAX_ATTEMPTS: u32 = 11;
const MAX_OUTCOME_BYTES: usize = 1000;

impl Registry {
    /// Returns once the registry drains, and the end of every call that had begun is recorded.
    pub(super) async fn run_deliveries(self: &Arc<Self>, holder: &str) {
        let services = &self.services;
        let mut running = JoinSet::new();
        while !self.draining.is_cancelled() {
            if services.accounts.has_hooks()
                && services.store.condition() != Condition::Unreachable
                && let Err(failure) = self.start_due_deliveries(holder, &mut running).await
            {
                tracing::error!("hooks' deliveries are held up: {failure}");
            }
            tokio::select! {
                () = tokio::time::sleep(POLL_INTERVAL) => {}
                () = services.alarm.delivery_queued.notified() => {}
                () = self.draining.cancelled() => {}
                Some(_) = running.join_next() => {}
            }
        }
        while running.join_next().await.is_some() {}
    }

    async fn start_due_deliveries(
        self: &Arc<Self>,
        holder: &str,
        running: &mut JoinSet<()>,
    ) -> Result<()> {
        let store = &self.services.store;
        for _ in 0..store.interrupt_abandoned_deliveries().await? {
            metrics::hook_delivery(DeliveryState::Interrupted.as_str());
            tracing::warn!(
                "a hook's delivery was cut short; `chamberlain hook deliveries` shows it"
            );
        }
        while !self.draining.is_cancelled()
            && let Some(delivery) = store.claim_delivery(holder, LEASE_TERM).await?
        {
            running.spawn(self.clone().deliver(delivery));
        }
        Ok(())
    }

    async fn deliver(self: Arc<Self>, delivery: ClaimedDelivery) {
        let store = &*self.services.store;
        let permit = WritePermit::new(Some(delivery.lease));
        let result = tokio::select! {
            biased;
            () = renew_until_lost(store, delivery.lease) => return,
            result = self.call_for(&delivery, permit.clone()) => result,
        };
        let hook = &delivery.hook_name;
        if let Err(failure) = &result {
            let cause = one_line(&shorten(&failure.to_string(), MAX_OUTCOME_BYTES));
            tracing::warn!(
                hook,
                delivery = delivery.id,
                "a delivery's call failed: {cause}"
            );
        }
        let end = self.end_of(&delivery, result, &permit);
        if end.state != DeliveryState::Queued {
            metrics::hook_delivery(end.state.as_str());
        }
        let settle = || store.settle_delivery(delivery.id, delivery.lease, end.clone());
        if let Err(failure) = self.settle(settle).await {
            tracing::error!(hook, "a delivery's end is not recorded: {failure}");
        }
    }

    async fn call_for(
        self: &Arc<Self>,
        delivery: &ClaimedDelivery,
        permit: Arc<WritePermit>,
    ) -> Result<String> {
        let accounts = &self.services.accounts;
        let hook = accounts
            .hook(&delivery.hook_name)
            .filter(|hook| hook.identity.id == delivery.hook_id)
            .ok_or_else(|| Failure::unavailable("the server has not loaded its hook yet"))?;
        let authority = accounts.authority_of_hook(&hook)?;
        let catalog = self.catalog.current();
        let (_, family, action) = catalog.find(&hook.action, &authority)?;
        // Again, since the setting may be off by now, or the component another.
        let is_shell_confined = self.services.shell_is_confined.load(Ordering::Relaxed);
        hook.check_confinement(family.manifest(), action, is_shell_confined)?;

        let payload = Payload {
            event: delivery.event.clone(),
            body: serde_json::from_str(&delivery.body).doing("read the stored request")?,
        };
        let input = hook.input_for(family.manifest(), action, &payload)?;
        // A user's scope is in the authority.
        let project = hook.project.as_ref().filter(|_| hook.user.is_none());
        let directory = project.map(|path| path.to_string_lossy().into_owned());
        let request = Request {
            permit,
            ..Request::new(hook.action.clone(), input.into(), authority, directory)
        };
        self.invoke(request).await
    }

    fn end_of(
        &self,
        delivery: &ClaimedDelivery,
        result: Result<String>,
        permit: &WritePermit,
    ) -> DeliveryEnd {
        let may_repeat = !permit.is_used() && delivery.attempts < MAX_ATTEMPTS;
        let state = match &result {
            Ok(_) => DeliveryState::Succeeded,
            Err(failure) if may_repeat && is_transient(failure) => DeliveryState::Queued,
            Err(_) if self.stopping.is_cancelled() => DeliveryState::Interrupted,
            Err(_) => DeliveryState::Failed,
        };
        let outcome = result.unwrap_or_else(|failure| failure.to_string());
        DeliveryEnd {
            state,
            outcome: shorten(&outcome, MAX_OUTCOME_BYTES).into_owned(),
            retry_after: Duration::from_secs(1 << delivery.attempts.min(MAX_ATTEMPTS)),
        }
    }
}

fn is_transient(failure: &Failure) -> bool {
    matches!(failure.code, Code::Busy | Code::Unavailable)
        || failure.reason() == Some(Reason::ComponentDisabled)
}

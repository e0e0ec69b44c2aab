//! Keeps a claim on background work for as long as that work runs.

use std::time::Duration;

use tokio::time::Instant;

use crate::services::store::{Lease, Store};

/// How long the work of a host that has died stays claimed.
pub(super) const LEASE_TERM: Duration = Duration::from_secs(15);
/// Two renewals in a row may fail.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(4);

/// Among several hosts a lease also counts as lost once it may have expired, as after a pause.
pub(super) async fn renew_until_lost(store: &dyn Store, lease: Lease) {
    let mut expiry = Instant::now() + LEASE_TERM;
    loop {
        let renewal = async {
            tokio::time::sleep(RENEWAL_INTERVAL).await;
            let asked_at = Instant::now();
            (asked_at, store.renew(lease, LEASE_TERM).await)
        };
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(expiry), if store.shared().is_some() => return,
            (asked_at, outcome) = renewal => match outcome {
                Ok(true) => expiry = asked_at + LEASE_TERM,
                Ok(false) => return,
                Err(_) => {}
            },
        }
    }
}

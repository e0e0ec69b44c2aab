//! Keeps a claim on background work for as long as that work runs.

use std::time::Duration;

use crate::services::store::{Lease, Store};

/// How long the work of a host that has died stays claimed.
pub(super) const LEASE_TERM: Duration = Duration::from_secs(15);
/// Two renewals in a row may fail.
const RENEWAL_INTERVAL: Duration = Duration::from_secs(4);

pub(super) async fn renew_until_lost(store: &dyn Store, lease: Lease) {
    loop {
        tokio::time::sleep(RENEWAL_INTERVAL).await;
        if store.renew(lease, LEASE_TERM).await == Ok(false) {
            return;
        }
    }
}

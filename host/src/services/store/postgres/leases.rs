//! Claims on work that only one of the hosts may do at a time.

use std::convert::Infallible;
use std::time::Duration;

use super::{Postgres, milliseconds};
use crate::base::failure::Result;
use crate::base::names::random_id;
use crate::services::store::{Lease, WakeupStore};

/// It stands where a wake-up's lease has its family, and is no family's name.
const LEASES: &str = ":hosts";
/// Two renewals in a row may fail.
const RENEWALS_PER_TERM: u32 = 4;
const TURN_POLL: Duration = Duration::from_millis(50);

impl Postgres {
    /// None while another holder has it. Its own holder can claim it again at any time.
    pub(crate) async fn claim(
        &self,
        name: &str,
        holder: &str,
        term: Duration,
    ) -> Result<Option<Lease>> {
        let claim = "SELECT claim($1, sha256($2), $3, $4)";
        let fence = self
            .value(
                claim,
                &[&LEASES, &name.as_bytes(), &holder, &milliseconds(term)],
            )
            .await?;
        Ok(fence.map(Lease))
    }

    /// Waits until no host is at the work of that name, and does it. If this host dies meanwhile,
    /// the others wait for `term` at most.
    pub(in crate::services::store) async fn in_turn<T>(
        &self,
        name: &str,
        term: Duration,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let holder = random_id();
        let lease = loop {
            match self.claim(name, &holder, term).await? {
                Some(lease) => break lease,
                None => tokio::time::sleep(TURN_POLL).await,
            }
        };
        let output = tokio::select! {
            output = work => output,
            never = self.keep_renewing(lease, term) => match never {},
        };
        // If this fails, the lease expires.
        _ = self
            .execute("DELETE FROM leases WHERE fence = $1", &[&lease.0])
            .await;
        Ok(output)
    }

    /// The work goes on even if the lease is lost: a token that an issuer has replaced must be kept.
    async fn keep_renewing(&self, lease: Lease, term: Duration) -> Infallible {
        loop {
            tokio::time::sleep(term / RENEWALS_PER_TERM).await;
            _ = self.renew(lease, term).await;
        }
    }
}

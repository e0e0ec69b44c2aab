//! Claims on work that only one of the hosts may do at a time.

use std::time::Duration;

use super::{Postgres, milliseconds};
use crate::base::failure::Result;
use crate::base::names::random_id;
use crate::services::store::Lease;

/// It stands where a wake-up's lease has its family, and is no family's name.
const LEASES: &str = ":hosts";
/// Longer than a request to an issuer may take.
const TURN: Duration = Duration::from_secs(60);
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

    /// Waits until no host is at the work of that name, and does it.
    pub(in crate::services::store) async fn in_turn<T>(
        &self,
        name: &str,
        work: impl Future<Output = T>,
    ) -> Result<T> {
        let holder = random_id();
        let lease = loop {
            match self.claim(name, &holder, TURN).await? {
                Some(lease) => break lease,
                None => tokio::time::sleep(TURN_POLL).await,
            }
        };
        let output = work.await;
        // If this fails, the lease expires.
        _ = self
            .execute("DELETE FROM leases WHERE fence = $1", &[&lease.0])
            .await;
        Ok(output)
    }
}

//! Sealed values that expire, by the digest of the secret that opens them.

use async_trait::async_trait;

use super::Postgres;
use crate::base::failure::Result;
use crate::services::store::{MAX_TICKETS_PER_OWNER, Ticket, TicketStore};

#[async_trait]
impl TicketStore for Postgres {
    async fn add_ticket(&self, ticket: Ticket) -> Result<()> {
        let add = "WITH pruned AS (
                DELETE FROM tickets WHERE digest = ANY (ARRAY(
                    SELECT digest FROM tickets WHERE expires_at <= now_ms()
                    UNION (SELECT digest FROM tickets WHERE owner = $2 ORDER BY number DESC OFFSET $5)))
            ) INSERT INTO tickets VALUES ($1, $2, $3, $4)";
        let expires_at = ticket.expires_at as i64;
        let kept = i64::from(MAX_TICKETS_PER_OWNER - 1);
        self.execute(
            add,
            &[
                &ticket.digest,
                &ticket.owner,
                &expires_at,
                &ticket.sealed,
                &kept,
            ],
        )
        .await
    }

    async fn ticket(&self, digest: &str) -> Result<Option<String>> {
        let query = "SELECT sealed FROM tickets WHERE digest = $1 AND expires_at > now_ms()";
        self.value(query, &[&digest]).await
    }

    async fn reseal_ticket(&self, digest: &str, sealed: String) -> Result<()> {
        self.execute(
            "UPDATE tickets SET sealed = $2 WHERE digest = $1",
            &[&digest, &sealed],
        )
        .await
    }

    async fn remove_ticket(&self, digest: &str) -> Result<bool> {
        self.finds(
            "DELETE FROM tickets WHERE digest = $1 RETURNING digest",
            &[&digest],
        )
        .await
    }
}

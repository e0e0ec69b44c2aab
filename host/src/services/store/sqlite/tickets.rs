//! Sealed values that expire, by the digest of the secret that opens them.

use async_trait::async_trait;
use rusqlite::OptionalExtension;

use super::{Sqlite, now};
use crate::base::failure::Result;
use crate::services::store::{MAX_TICKETS_PER_OWNER, Ticket, TicketStore};

#[async_trait]
impl TicketStore for Sqlite {
    async fn add_ticket(&self, ticket: Ticket) -> Result<()> {
        self.write(move |database| {
            database.execute("DELETE FROM tickets WHERE expires_at <= ?", [now()])?;
            database.execute(
                "DELETE FROM tickets WHERE digest IN
                 (SELECT digest FROM tickets WHERE owner = ? ORDER BY rowid DESC LIMIT -1 OFFSET ?)",
                (&ticket.owner, MAX_TICKETS_PER_OWNER - 1),
            )?;
            let row = (ticket.digest, ticket.owner, ticket.expires_at as i64, ticket.sealed);
            database.execute("INSERT INTO tickets VALUES (?, ?, ?, ?)", row)?;
            Ok(())
        })
        .await
    }

    async fn ticket(&self, digest: &str) -> Result<Option<String>> {
        let wanted = (digest.to_owned(), now());
        self.read(move |database| {
            let mut query = database
                .prepare_cached("SELECT sealed FROM tickets WHERE digest = ? AND expires_at > ?")?;
            Ok(query.query_row(wanted, |row| row.get(0)).optional()?)
        })
        .await
    }

    async fn reseal_ticket(&self, digest: &str, sealed: String) -> Result<()> {
        let digest = digest.to_owned();
        self.write(move |database| {
            database.execute(
                "UPDATE tickets SET sealed = ? WHERE digest = ?",
                [sealed, digest],
            )?;
            Ok(())
        })
        .await
    }

    async fn remove_ticket(&self, digest: &str) -> Result<bool> {
        let digest = digest.to_owned();
        self.write(move |database| {
            Ok(database.execute("DELETE FROM tickets WHERE digest = ?", [digest])? > 0)
        })
        .await
    }
}

//! The store in a PostgreSQL database that several hosts share. Its tables are in the schema
//! `chamberlain`, and its secrets are always encrypted.

mod address;
mod configuration;
mod connection;
mod copy;
mod deliveries;
mod files;
mod hosts;
mod keys;
mod leases;
mod notices;
mod own_secrets;
mod sessions;
mod spending;
mod tickets;
mod tls;
mod users;
mod wakeups;

use std::borrow::Cow;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use tokio_postgres::types::FromSqlOwned;
use tokio_postgres::{Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use self::address::Address;
use self::connection::{Parameters, Pool};
pub(crate) use self::copy::Copied;
pub(crate) use self::hosts::{Host, HostNumber, Phase, Report};
pub(crate) use self::notices::Notice;
use super::key_file::Cipher;
use super::{Condition, ConfigurationStore, Store, WritePermit};
use crate::base::failure::{Doing, Failure, Reason, Result, blocking};
use crate::base::secret::Secret;
use crate::rules::private_variables::KEY_VARIABLE;

/// Step N takes a database from schema version N to N + 1. A released step never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

#[derive(Clone)]
pub(crate) struct Postgres {
    pool: Pool,
    cipher: Arc<Cipher>,
    /// For the connection that listens.
    config: Arc<Config>,
    tls: MakeRustlsConnect,
}

impl Postgres {
    /// Makes the schema if it is missing, and brings it up to date.
    pub(crate) async fn open(url: &Secret, key_file: Option<&Path>) -> Result<Self> {
        let Address { config, trust } = Address::parse(url)?;
        let Some(key_file) = key_file.map(Path::to_owned) else {
            return Err(
                Failure::invalid(format!("a shared database needs {KEY_VARIABLE}")).with_fix(
                    "write a key with `openssl rand -hex 32`, and give every host that file",
                ),
            );
        };
        let read_files = move || Ok((Cipher::from_file(&key_file)?, tls::connector(trust)?));
        let (cipher, tls) = blocking(read_files).await?;
        let store = Self {
            pool: Pool::new(config.clone(), tls.clone())?,
            cipher: Arc::new(cipher),
            config: Arc::new(config),
            tls,
        };
        store
            .migrate()
            .await
            .map_err(|failure| match failure.reason() {
                Some(Reason::DatabaseUnreachable) => {
                    failure.with_fix("check that it runs, and its URL")
                }
                _ => failure,
            })?;
        // It fails for a key that is not that of the other hosts.
        store.sealing_key().await?;
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let mut transaction = self.pool.transaction().await?;
        transaction
            .execute(
                "SELECT pg_advisory_xact_lock(hashtext('chamberlain schema'))",
                &[],
            )
            .await?;
        let known = MIGRATIONS.len();
        let applied = schema_version(&mut transaction).await?;
        if applied > known {
            let cause = format!(
                "the database has schema version {applied}, and this Chamberlain knows {known}"
            );
            return Err(Failure::failed(cause).with_fix("upgrade Chamberlain"));
        }
        for (index, step) in MIGRATIONS.iter().enumerate().skip(applied) {
            let version = index + 1;
            let batch = format!(
                "SET LOCAL statement_timeout = 0; {step}; UPDATE schema_version SET value = {version}"
            );
            transaction.unlimited()?.batch_execute(&batch).await?;
        }
        transaction.commit().await
    }

    pub(crate) async fn rows(&self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        self.pool.connection().await?.rows(sql, parameters).await
    }

    pub(crate) async fn execute(&self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.rows(sql, parameters).await.map(drop)
    }

    /// The first column of each row.
    async fn values<T: FromSqlOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Vec<T>> {
        let rows = self.rows(sql, parameters).await?;
        rows.iter().map(|row| Ok(row.try_get(0)?)).collect()
    }

    /// None if there is no row, or it holds null.
    pub(crate) async fn value<T: FromSqlOwned>(
        &self,
        sql: &str,
        parameters: Parameters<'_>,
    ) -> Result<Option<T>> {
        Ok(self
            .values::<Option<T>>(sql, parameters)
            .await?
            .pop()
            .flatten())
    }

    /// Whether the statement returns a row.
    async fn finds(&self, sql: &str, parameters: Parameters<'_>) -> Result<bool> {
        self.pool.connection().await?.finds(sql, parameters).await
    }
}

async fn schema_version(transaction: &mut connection::Connection<'_>) -> Result<usize> {
    let query =
        "SELECT FROM pg_tables WHERE schemaname = 'chamberlain' AND tablename = 'schema_version'";
    if !transaction.finds(query, &[]).await? {
        let query = "SELECT WHERE current_setting('server_encoding') = 'UTF8'";
        if !transaction.finds(query, &[]).await? {
            return Err(Failure::invalid("the database's encoding is not UTF8")
                .with_fix("make one with `createdb --encoding=UTF8 --template=template0`"));
        }
        // With `IF NOT EXISTS`, it would need the right to create one all the same.
        let query = "SELECT FROM pg_namespace WHERE nspname = 'chamberlain'";
        if !transaction.finds(query, &[]).await? {
            transaction
                .execute("CREATE SCHEMA chamberlain", &[])
                .await?;
        }
        let create = "CREATE TABLE schema_version (value int PRIMARY KEY); INSERT INTO schema_version VALUES (0)";
        transaction.unlimited()?.batch_execute(create).await?;
    }
    let rows = transaction
        .rows("SELECT value FROM schema_version", &[])
        .await?;
    let version: i32 = rows.first().map_or(Ok(0), |row| row.try_get(0))?;
    Ok(version as usize)
}

#[async_trait]
impl Store for Postgres {
    fn shared(&self) -> Option<&Postgres> {
        Some(self)
    }

    fn condition(&self) -> Condition {
        self.pool.condition()
    }

    /// PostgreSQL checks its own pages.
    async fn check_integrity(&self) -> Result<()> {
        Ok(())
    }

    async fn check_writable(&self) -> Result<()> {
        self.execute("DELETE FROM generation WHERE false", &[])
            .await
    }
}

/// Runs a call's write, unless that call has ended. It is a task of its own, since the database
/// finishes a statement whose caller has gone, and the permit must hold until then.
async fn under_permit<T: Send + 'static>(
    permit: Arc<WritePermit>,
    write: impl Future<Output = Result<T>> + Send + 'static,
) -> Result<T> {
    let permitted = tokio::spawn(async move {
        let _held = permit.hold().await?;
        write.await
    });
    permitted.await.doing("finish a write")?
}

/// PostgreSQL's text cannot hold a NUL.
pub(crate) fn storable(text: &str) -> Cow<'_, str> {
    if text.contains('\0') {
        return text.replace('\0', "\u{fffd}").into();
    }
    text.into()
}

fn milliseconds(duration: Duration) -> i64 {
    duration.as_millis() as i64
}

fn count(row: &Row, index: usize) -> Result<u64> {
    Ok(row.try_get::<_, i64>(index)?.unsigned_abs())
}

//! Connections to the database. Every statement has a time limit, and a failure that may pass is
//! `unavailable`. A connection that is lost is replaced at the next use.

use std::error::Error as _;
use std::sync::Arc;
use std::time::Duration;

use deadpool_postgres::{Hook, HookError, Manager, Object, PoolError};
use parking_lot::Mutex;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::base::failure::{Code, Doing, Failure, Reason, Result};
use crate::services::store::Condition;

/// With the one that listens, PostgreSQL's default of 100 is enough for eight hosts.
const MAX_CONNECTIONS: usize = 10;
/// For a server that does not even say that a statement has timed out.
const TIMEOUT: Duration = Duration::from_secs(12);

/// Every statement has an index. A plan that was made while its table was empty must use it too.
const SESSION_SETTINGS: &str = "
    SET search_path = chamberlain;
    SET default_transaction_isolation = 'read committed';
    SET statement_timeout = '10s';
    SET idle_in_transaction_session_timeout = '5s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET plan_cache_mode = force_generic_plan;
    SET jit = off";

/// What the schema's functions raise.
const LEASE_LOST: &str = "CH001";
const KEY_CHANGED: &str = "CH002";
const OVER_QUOTA: &str = "CH003";
/// The classes of errors that say nothing of the statement: of the connection, of the state of a
/// transaction, a deadlock, a lack of resources, and a shutdown or a timeout.
const PASSING_CLASSES: [&str; 5] = ["08", "25", "40", "53", "57"];

/// In the details of a conflict: which step has failed, from 1.
pub(super) const FAILED_STEP: &str = "step";

pub(crate) type Parameters<'a> = &'a [&'a (dyn ToSql + Sync)];

#[derive(Clone)]
pub(super) struct Pool {
    connections: deadpool_postgres::Pool,
    condition: Arc<Mutex<Condition>>,
}

/// Dropping it in a transaction closes it, which rolls that back.
pub(super) struct Connection<'a> {
    pool: &'a Pool,
    client: Option<Object>,
    is_reusable: bool,
}

impl Pool {
    pub(super) fn new(config: Config, tls: MakeRustlsConnect) -> Result<Self> {
        let set_up = Hook::async_fn(|client: &mut deadpool_postgres::ClientWrapper, _| {
            Box::pin(async {
                let set = client.batch_execute(SESSION_SETTINGS).await;
                set.map_err(HookError::Backend)
            })
        });
        let connections = deadpool_postgres::Pool::builder(Manager::new(config, tls))
            .max_size(MAX_CONNECTIONS)
            .post_create(set_up)
            .build()
            .doing("set up the database's connections")?;
        Ok(Self {
            connections,
            condition: Arc::default(),
        })
    }

    pub(super) fn condition(&self) -> Condition {
        *self.condition.lock()
    }

    pub(super) async fn connection(&self) -> Result<Connection<'_>> {
        let client = self.timed(async {
            self.connections.get().await.map_err(|error| match error {
                PoolError::Backend(error) if error.as_db_error().is_some() => {
                    let cause = format!(
                        "the database has refused the connection: {}",
                        cause_of(&error)
                    );
                    Failure::unavailable(cause).with_reason(Reason::DatabaseUnreachable)
                }
                PoolError::Backend(error) => unreachable(cause_of(&error)),
                other => unreachable(other),
            })
        });
        let client = client
            .await
            .inspect_err(|failure| self.note(Some(failure)))?;
        Ok(Connection {
            pool: self,
            client: Some(client),
            is_reusable: true,
        })
    }

    pub(super) async fn transaction(&self) -> Result<Connection<'_>> {
        self.begin("BEGIN").await
    }

    /// All of its reads see one moment.
    pub(super) async fn snapshot(&self) -> Result<Connection<'_>> {
        self.begin("BEGIN ISOLATION LEVEL REPEATABLE READ").await
    }

    async fn begin(&self, statement: &str) -> Result<Connection<'_>> {
        let mut connection = self.connection().await?;
        connection.is_reusable = false;
        connection.execute(statement, &[]).await?;
        Ok(connection)
    }

    async fn timed<T>(&self, work: impl Future<Output = Result<T>>) -> Result<T> {
        let outcome = tokio::time::timeout(TIMEOUT, work).await;
        outcome.unwrap_or_else(|_| Err(unreachable("it does not answer")))
    }

    fn note(&self, failure: Option<&Failure>) {
        *self.condition.lock() = match failure.and_then(Failure::reason) {
            Some(Reason::DatabaseUnreachable) => Condition::Unreachable,
            Some(Reason::DatabaseUnwritable) => Condition::Unwritable,
            _ => Condition::Ok,
        };
    }
}

impl Connection<'_> {
    pub(super) async fn rows(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<Vec<Row>> {
        let client = self.pooled()?;
        let query = async {
            let statement = client.prepare_cached(sql).await?;
            Ok(client.query(&statement, parameters).await?)
        };
        let rows = self.pool.timed(query).await;
        self.pool.note(rows.as_ref().err());
        // After a failover, one to the former primary would go on refusing writes.
        if rows.as_ref().is_err_and(is_about_the_server) {
            self.is_reusable = false;
        }
        rows
    }

    pub(super) async fn execute(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<()> {
        self.rows(sql, parameters).await.map(drop)
    }

    /// Whether the statement returns a row.
    pub(super) async fn finds(&mut self, sql: &str, parameters: Parameters<'_>) -> Result<bool> {
        Ok(!self.rows(sql, parameters).await?.is_empty())
    }

    /// For work that may rightly take long.
    pub(super) fn unlimited(&self) -> Result<&Client> {
        Ok(self.pooled()?)
    }

    pub(super) async fn commit(mut self) -> Result<()> {
        self.execute("COMMIT", &[]).await?;
        self.is_reusable = true;
        Ok(())
    }

    fn pooled(&self) -> Result<&Object> {
        let client = self.client.as_ref();
        client.ok_or_else(|| unreachable("its connection is closed"))
    }
}

impl Drop for Connection<'_> {
    fn drop(&mut self) {
        if let Some(client) = self.client.take().filter(|_| !self.is_reusable) {
            drop(Object::take(client));
        }
    }
}

fn is_about_the_server(failure: &Failure) -> bool {
    matches!(
        failure.reason(),
        Some(Reason::DatabaseUnreachable | Reason::DatabaseUnwritable)
    )
}

fn unreachable(cause: impl std::fmt::Display) -> Failure {
    Failure::unavailable(format!("the database cannot be reached: {cause}"))
        .with_reason(Reason::DatabaseUnreachable)
}

/// Without the server's details, which quote rows.
fn cause_of(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), error.source()) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(source)) => source.to_string(),
        (None, None) => error.to_string(),
    }
}

impl From<tokio_postgres::Error> for Failure {
    fn from(error: tokio_postgres::Error) -> Self {
        let cause = cause_of(&error);
        let failed = Self::failed(format!("the database failed: {cause}"));
        let Some(refusal) = error.as_db_error() else {
            let is_broken = error
                .source()
                .is_some_and(|source| source.is::<std::io::Error>());
            return if is_broken || error.is_closed() {
                unreachable(cause)
            } else {
                failed
            };
        };
        let state = refusal.code();
        if [SqlState::DISK_FULL, SqlState::READ_ONLY_SQL_TRANSACTION].contains(state) {
            return Self::unavailable(failed.cause).with_reason(Reason::DatabaseUnwritable);
        }
        if *state == SqlState::INSUFFICIENT_PRIVILEGE {
            return failed
                .with_fix("its user must own the database, or the schema chamberlain in it");
        }
        match state.code() {
            LEASE_LOST => Self::unavailable("another host has taken this work over"),
            KEY_CHANGED => {
                let mut conflict = Code::Conflict.because(cause);
                let step = refusal.detail().and_then(|step| step.parse::<u64>().ok());
                conflict.details.insert(FAILED_STEP.to_owned(), step.into());
                conflict
            }
            OVER_QUOTA => Code::TooLarge.because(cause),
            code if PASSING_CLASSES.iter().any(|class| code.starts_with(class)) => {
                unreachable(cause)
            }
            _ => failed,
        }
    }
}

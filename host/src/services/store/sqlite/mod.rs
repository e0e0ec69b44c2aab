//! The store in one SQLite file. Every query runs on a blocking thread.

mod configuration;
mod copies;
mod database;
mod deliveries;
mod encryption;
#[cfg(test)]
mod encryption_tests;
mod keys;
mod leases;
#[cfg(test)]
mod migration_tests;
mod sessions;
mod spending;
mod tickets;
mod users;
mod wakeups;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(crate) use self::copies::copy_database;
pub(crate) use self::database::Schema;
use self::encryption::Encryption;
pub(super) use self::encryption::needs_encryption;
use super::{Condition, Store, WritePermit, from_json, to_json};
use crate::base::failure::{Reason, Result, blocking};
use crate::rules::private_variables;

pub(super) const SCHEMA: Schema = Schema {
    migrations: &[
        include_str!("schema-1.sql"),
        include_str!("schema-2.sql"),
        include_str!("schema-3.sql"),
        include_str!("schema-4.sql"),
        include_str!("schema-5.sql"),
        include_str!("schema-6.sql"),
    ],
    synchronous: "FULL",
    repair: "restore it from a backup, or move it away to start again with the default grants, \
             and no tokens, tasks or memories",
};

pub(super) struct Sqlite {
    path: PathBuf,
    /// Writers queue for it here, so that those who wait take up no thread.
    writer: Arc<tokio::sync::Mutex<Connection>>,
    /// Apart, so that a read never waits for a write to reach the disk.
    reader: Arc<Mutex<Connection>>,
    condition: Mutex<Condition>,
    encryption: Arc<Encryption>,
}

impl Sqlite {
    /// This blocks.
    pub(super) fn open(path: &Path) -> Result<Self> {
        Self::open_with_key(path, private_variables::key_file().as_deref())
    }

    fn open_with_key(path: &Path, key_file: Option<&Path>) -> Result<Self> {
        let mut writer = SCHEMA.open(path)?;
        let encryption = Encryption::new(key_file);
        encryption.turn_on(&mut writer, path)?;
        Ok(Self {
            path: path.to_owned(),
            writer: Arc::new(writer.into()),
            reader: Arc::new(SCHEMA.open(path)?.into()),
            condition: Mutex::new(Condition::Ok),
            encryption: Arc::new(encryption),
        })
    }

    async fn read<T: Send + 'static>(
        &self,
        query: impl FnOnce(&Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let reader = self.reader.clone();
        self.observed(blocking(move || query(&reader.lock())).await)
    }

    async fn with_writer<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut Connection) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let mut writer = self.writer.clone().lock_owned().await;
        self.observed(blocking(move || work(&mut writer)).await)
    }

    async fn write<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_writer(|database| transact(database, change))
            .await
    }

    /// For what a power cut makes worthless anyway. It does not wait for the disk.
    async fn write_lazily<T: Send + 'static>(
        &self,
        change: impl FnOnce(&Transaction<'_>) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.with_writer(|database| {
            database.pragma_update(None, "synchronous", "NORMAL")?;
            let output = transact(database, change);
            database.pragma_update(None, "synchronous", SCHEMA.synchronous)?;
            output
        })
        .await
    }

    /// Remembers what a query's failure says about the database.
    fn observed<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|failure| match failure.reason() {
            Some(Reason::DatabaseDamaged) => {
                *self.condition.lock() = Condition::Damaged;
                SCHEMA.damaged(&self.path, "a query found it so")
            }
            Some(Reason::DatabaseUnwritable) => {
                let mut condition = self.condition.lock();
                *condition = condition.max(Condition::Unwritable);
                failure
            }
            _ => failure,
        })
    }
}

#[async_trait]
impl Store for Sqlite {
    fn condition(&self) -> Condition {
        *self.condition.lock()
    }

    async fn check_integrity(&self) -> Result<()> {
        let path = self.path.clone();
        let checked = blocking(move || SCHEMA.check_integrity(&path)).await;
        checked.inspect_err(|failure| {
            if failure.reason() == Some(Reason::DatabaseDamaged) {
                *self.condition.lock() = Condition::Damaged;
            }
        })
    }

    async fn check_writable(&self) -> Result<()> {
        let path = self.path.clone();
        self.observed(blocking(move || database::check_free_space(&path)).await)?;
        if self.condition() == Condition::Unwritable {
            self.write(|database| configuration::raise_generation(database))
                .await?;
            *self.condition.lock() = Condition::Ok;
        }
        Ok(())
    }
}

fn begin(database: &mut Connection) -> Result<Transaction<'_>> {
    Ok(database.transaction_with_behavior(TransactionBehavior::Immediate)?)
}

fn transact<T>(
    database: &mut Connection,
    change: impl FnOnce(&Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let transaction = begin(database)?;
    let output = change(&transaction)?;
    transaction.commit()?;
    Ok(output)
}

/// Commits a call's write, if that call has not ended and has not lost its lease.
fn commit_under(permit: &WritePermit, transaction: Transaction<'_>) -> Result<()> {
    if let Some(lease) = permit.lease() {
        leases::require(&transaction, lease)?;
    }
    let _held = futures::executor::block_on(permit.hold())?;
    Ok(transaction.commit()?)
}

/// The store's clock, which is this machine's.
fn now() -> i64 {
    crate::base::clock::now() as i64
}

//! The SQLite database. A write is on disk before it is acknowledged.

mod components;
mod keys;
mod lineage;
mod secrets;
mod tokens;
mod wakeups;

use std::path::Path;
use std::time::Duration;

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(crate) use self::components::{Installation, Upload, Version};
pub(crate) use self::keys::Change;
pub(crate) use self::secrets::BoundSecret;
pub(crate) use self::tokens::Token;
pub(crate) use self::wakeups::{Pending, Wakeup, WakeupContext};
use crate::failure::{Doing, Failure, Result};

/// Step N takes a database from schema version N to N + 1. A released step never changes.
const MIGRATIONS: [&str; 1] = [include_str!("schema-1.sql")];

pub(crate) struct Store {
    writer: Mutex<Connection>,
    /// Apart, so that a read never waits for a write to reach the disk.
    reader: Mutex<Connection>,
}

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let writer = open_database(path, &MIGRATIONS, "FULL")?;
        let reader = open_database(path, &MIGRATIONS, "FULL")?;
        Ok(Self {
            writer: Mutex::new(writer),
            reader: Mutex::new(reader),
        })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        query(&self.reader.lock())
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        let mut writer = self.writer.lock();
        let transaction = writer.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let output = change(&transaction)?;
        transaction.commit()?;
        Ok(output)
    }

    /// Grows with every change of components and tokens, by any process.
    pub(crate) fn generation(&self) -> Result<i64> {
        self.read(|database| {
            Ok(database
                .prepare_cached("SELECT value FROM generation")?
                .query_row([], |row| row.get(0))?)
        })
    }

    /// As [`Self::write`], for a change that a running server must load.
    fn reconfigure<T>(&self, change: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.write(|transaction| {
            transaction.execute("UPDATE generation SET value = value + 1", [])?;
            change(transaction)
        })
    }
}

/// Opens a database in WAL mode and brings its schema up to date. A newer schema is refused.
pub(crate) fn open_database(
    path: &Path,
    migrations: &[&str],
    synchronous: &str,
) -> Result<Connection> {
    let (version, database) = open_and_migrate(path, migrations, synchronous)
        .doing(format_args!("open {}", path.display()))?;
    let known = migrations.len();
    if version > known {
        let path = path.display();
        return Err(Failure::failed(format!(
            "{path} has schema version {version}, and this Chamberlain knows {known}; \
             upgrade Chamberlain"
        )));
    }
    Ok(database)
}

/// The schema version that the database has afterwards, and the connection.
fn open_and_migrate(
    path: &Path,
    migrations: &[&str],
    synchronous: &str,
) -> rusqlite::Result<(usize, Connection)> {
    let mut database = Connection::open(path)?;
    database.busy_timeout(Duration::from_secs(10))?;
    if schema_version(&database)? < migrations.len() {
        database.pragma_update(None, "journal_mode", "WAL")?;
        let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Read again under the lock: another process may have come first.
        let applied = schema_version(&transaction)?;
        for (index, step) in migrations.iter().enumerate().skip(applied) {
            transaction.execute_batch(step)?;
            transaction.pragma_update(None, "user_version", index as u32 + 1)?;
        }
        transaction.commit()?;
    }
    database.pragma_update(None, "synchronous", synchronous)?;
    let version = schema_version(&database)?;
    Ok((version, database))
}

fn schema_version(database: &Connection) -> rusqlite::Result<usize> {
    let version: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version as usize)
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        Self::failed(format!("the database failed: {error}"))
    }
}

fn to_json(value: &impl serde::Serialize) -> Result<String> {
    serde_json::to_string(value).doing("encode a record")
}

fn from_json<T: serde::de::DeserializeOwned>(json: &str) -> Result<T> {
    serde_json::from_str(json).doing("read a stored record")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_newer_schema_is_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        open_database(&path, &[MIGRATIONS[0], "CREATE TABLE later (x)"], "FULL").unwrap();
        let failure = Store::open(&path).err().unwrap();
        assert!(failure.message.contains("schema version 2"));
    }
}

//! The SQLite database. A write is on disk before it is acknowledged.

mod components;
mod database;
mod keys;
mod lineage;
mod secrets;
mod tokens;
mod wakeups;

use std::path::{Path, PathBuf};

use parking_lot::Mutex;
use rusqlite::{Connection, Transaction, TransactionBehavior};

pub(crate) use self::components::{Installation, Upload, Version};
pub(crate) use self::database::{Condition, Schema};
pub(crate) use self::keys::Change;
pub(crate) use self::secrets::BoundSecret;
pub(crate) use self::tokens::Token;
pub(crate) use self::wakeups::{Pending, Wakeup, WakeupContext};
use crate::failure::{Doing, Reason, Result};

pub(crate) const SCHEMA: Schema = Schema {
    migrations: &[include_str!("schema-1.sql")],
    synchronous: "FULL",
    repair: "restore it from a backup, or move it away to start again with the default grants, \
             and no tokens, tasks or memories",
};

pub(crate) struct Store {
    path: PathBuf,
    writer: Mutex<Connection>,
    /// Apart, so that a read never waits for a write to reach the disk.
    reader: Mutex<Connection>,
    /// As the last query or check found it.
    condition: Mutex<Condition>,
}

impl Store {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            writer: Mutex::new(SCHEMA.open(path)?),
            reader: Mutex::new(SCHEMA.open(path)?),
            condition: Mutex::new(Condition::Ok),
        })
    }

    fn read<T>(&self, query: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        self.observed(query(&self.reader.lock()))
    }

    fn write<T>(&self, change: impl FnOnce(&Transaction<'_>) -> Result<T>) -> Result<T> {
        self.observed(transact(&mut self.writer.lock(), change))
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

    pub(crate) fn condition(&self) -> Condition {
        *self.condition.lock()
    }

    /// Reads the whole file, so it takes time in proportion to its size.
    pub(crate) fn check_integrity(&self) -> Result<()> {
        let checked = SCHEMA.check_integrity(&self.path);
        if checked
            .as_ref()
            .is_err_and(|failure| failure.reason() == Some(Reason::DatabaseDamaged))
        {
            *self.condition.lock() = Condition::Damaged;
        }
        checked
    }

    /// Notices a full disk before a write fails on it, and notices when writes work again.
    pub(crate) fn check_writable(&self) -> Result<()> {
        self.observed(database::check_free_space(&self.path))?;
        if self.condition() == Condition::Unwritable {
            self.reconfigure(|_| Ok(()))?;
            *self.condition.lock() = Condition::Ok;
        }
        Ok(())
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

fn transact<T>(
    database: &mut Connection,
    change: impl FnOnce(&Transaction<'_>) -> Result<T>,
) -> Result<T> {
    let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
    let output = change(&transaction)?;
    transaction.commit()?;
    Ok(output)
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
        let newer = Schema {
            migrations: &["CREATE TABLE first (x)", "CREATE TABLE later (x)"],
            ..SCHEMA
        };
        newer.open(&path).unwrap();
        let failure = Store::open(&path).err().unwrap();
        assert!(failure.to_string().contains("schema version 2"));
    }

    #[test]
    fn a_database_that_was_cut_to_nothing_is_not_taken_for_a_new_one() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("db");
        drop(Store::open(&path).unwrap());
        std::fs::write(&path, "").unwrap();
        let failure = Store::open(&path).err().unwrap();
        assert_eq!(failure.reason(), Some(Reason::DatabaseDamaged));
        assert!(failure.to_string().contains("restore it from a backup"));
    }
}

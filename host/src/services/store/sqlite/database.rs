//! Opens, migrates and checks an SQLite file. A new file appears whole, so one that is empty has
//! been damaged, and is never taken for a new one.

use std::io::ErrorKind;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::copies;
use crate::base::failure::{Doing, Failure, Reason, Result};

/// How long a write waits for another process's. Theirs take milliseconds.
pub(super) const BUSY_TIMEOUT: Duration = Duration::from_secs(10);

/// For each connection, which never gives it back. The kernel caches the file anyway.
const CACHE_KIB: i32 = 256;

/// With less than this left, the next few writes fill the disk.
const MIN_FREE_BYTES: u64 = 1 << 20;

pub(crate) struct Schema {
    /// Step N takes a database from schema version N to N + 1. A released step never changes.
    pub(crate) migrations: &'static [&'static str],
    /// SQLite's setting of that name.
    pub(crate) synchronous: &'static str,
    /// What to do about a damaged file.
    pub(crate) repair: &'static str,
}

impl Schema {
    /// Makes the database if it is missing, and brings it up to date. A newer schema is refused,
    /// and an older one is first copied to `NAME.schema-N`.
    pub(crate) fn open(&self, path: &Path) -> Result<Connection> {
        if !path.exists() {
            self.create(path)?;
        }
        let mut database = self.connect(path)?;
        self.copy_if_older(&mut database, path)?;
        let version = self
            .migrate(&mut database)
            .map_err(|error| self.explain(path, error))?;
        let known = self.migrations.len();
        if version > known {
            let path = path.display();
            let cause =
                format!("{path} has schema version {version}, and this Chamberlain knows {known}");
            return Err(Failure::failed(cause).with_fix("upgrade Chamberlain"));
        }
        Ok(database)
    }

    pub(crate) fn needs_migration(&self, path: &Path) -> Result<bool> {
        if !path.exists() {
            return Ok(false);
        }
        let version =
            schema_version(&self.connect(path)?).map_err(|error| self.explain(path, error))?;
        Ok(version < self.migrations.len())
    }

    /// Through a connection of its own, because an open one answers from its cache.
    pub(crate) fn check_integrity(&self, path: &Path) -> Result<()> {
        let verdict: String = self
            .connect(path)?
            .query_row("PRAGMA quick_check(1)", [], |row| row.get(0))
            .map_err(|error| self.explain(path, error))?;
        if verdict != "ok" {
            return Err(self.damaged(path, "it fails SQLite's check"));
        }
        Ok(())
    }

    pub(super) fn damaged(&self, path: &Path, how: &str) -> Failure {
        Failure::failed(format!("{} is damaged: {how}", path.display()))
            .with_fix(format!(
                "stop the server, remove its -wal and -shm files, and {}",
                self.repair
            ))
            .with_reason(Reason::DatabaseDamaged)
    }

    fn create(&self, path: &Path) -> Result<()> {
        let creating = format!("create {}", path.display());
        let folder = path.parent().unwrap_or(Path::new("."));
        let draft = tempfile::NamedTempFile::new_in(folder)
            .doing(&creating)?
            .into_temp_path();
        let mut database = Connection::open(&draft).doing(&creating)?;
        self.migrate(&mut database).doing(&creating)?;
        database
            .close()
            .map_err(|(_, error)| error)
            .doing(&creating)?;
        match draft.persist_noclobber(path) {
            // Another process came first.
            Err(lost) if lost.error.kind() == ErrorKind::AlreadyExists => Ok(()),
            placed => placed.doing(&creating),
        }
    }

    fn connect(&self, path: &Path) -> Result<Connection> {
        // Before SQLite looks, since it would delete the log of an empty file.
        if path.metadata().is_ok_and(|file| file.len() == 0) {
            return Err(self.damaged(path, "it is empty"));
        }
        let flags = OpenFlags::default() - OpenFlags::SQLITE_OPEN_CREATE;
        let database =
            Connection::open_with_flags(path, flags).map_err(|error| self.explain(path, error))?;
        database.busy_timeout(BUSY_TIMEOUT)?;
        // Otherwise a cached statement with `LIMIT ?` is compiled again whenever that is bound.
        database.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        database
            .pragma_update(None, "cache_size", -CACHE_KIB)
            .map_err(|error| self.explain(path, error))?;
        Ok(database)
    }

    fn copy_if_older(&self, database: &mut Connection, path: &Path) -> Result<()> {
        let explain = |error| self.explain(path, error);
        if schema_version(database).map_err(explain)? >= self.migrations.len() {
            return Ok(());
        }
        // Under the write lock, so that no other process migrates it meanwhile.
        let lock = database
            .transaction_with_behavior(TransactionBehavior::Immediate)
            .map_err(explain)?;
        let version = schema_version(&lock).map_err(explain)?;
        if version >= self.migrations.len() {
            return Ok(());
        }
        copies::keep(path, version).map_err(|failure| {
            failure.with_fix("nothing is migrated without that copy, so check the disk's space")
        })
    }

    /// Returns the schema version that the database has afterwards.
    fn migrate(&self, database: &mut Connection) -> rusqlite::Result<usize> {
        if schema_version(database)? < self.migrations.len() {
            database.pragma_update(None, "journal_mode", "WAL")?;
            let transaction = database.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Read again under the lock: another process may have come first.
            let applied = schema_version(&transaction)?;
            for (index, step) in self.migrations.iter().enumerate().skip(applied) {
                transaction.execute_batch(step)?;
                transaction.pragma_update(None, "user_version", index as u32 + 1)?;
            }
            transaction.commit()?;
        }
        database.pragma_update(None, "synchronous", self.synchronous)?;
        schema_version(database)
    }

    fn explain(&self, path: &Path, error: rusqlite::Error) -> Failure {
        if reason_of(&error) == Some(Reason::DatabaseDamaged) {
            return self.damaged(path, &error.to_string());
        }
        Failure::failed(format!("could not open {}: {error}", path.display()))
    }
}

pub(super) fn check_free_space(path: &Path) -> Result<()> {
    let disk = rustix::fs::statvfs(path).doing("read the disk's free space")?;
    // Root may also use the blocks that are kept for it.
    let is_root = rustix::process::geteuid().is_root();
    let free_blocks = if is_root { disk.f_bfree } else { disk.f_bavail };
    // Some file systems report no sizes at all.
    if disk.f_blocks > 0 && free_blocks.saturating_mul(disk.f_frsize) < MIN_FREE_BYTES {
        return Err(
            Failure::failed(format!("the disk of {} is full", path.display()))
                .with_fix("free some space")
                .with_reason(Reason::DatabaseUnwritable),
        );
    }
    Ok(())
}

fn schema_version(database: &Connection) -> rusqlite::Result<usize> {
    let version: u32 = database.pragma_query_value(None, "user_version", |row| row.get(0))?;
    Ok(version as usize)
}

fn reason_of(error: &rusqlite::Error) -> Option<Reason> {
    match error.sqlite_error_code()? {
        ErrorCode::DatabaseCorrupt | ErrorCode::NotADatabase => Some(Reason::DatabaseDamaged),
        ErrorCode::DiskFull | ErrorCode::SystemIoFailure | ErrorCode::ReadOnly => {
            Some(Reason::DatabaseUnwritable)
        }
        _ => None,
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let failure = Self::failed(format!("the database failed: {error}"));
        match reason_of(&error) {
            Some(reason) => failure.with_reason(reason),
            None => failure,
        }
    }
}

//! Secrets and the sealing key at rest. Either all of them are encrypted or none is.
//!
//! Each use asks the database which it is, since another process may have turned encryption on. A
//! missing or bad key fails only what needs a secret.

use std::path::Path;

use rusqlite::{Connection, Row};

use super::{SCHEMA, copies, transact};
use crate::base::failure::{Doing, Failure, Result};
use crate::rules::private_variables::{KEY_VARIABLE, key_file};
use crate::services::store::BoundSecret;
use crate::services::store::key_file::Cipher;
use crate::services::store::secret_row::{SEALING_KEY, SecretRow};

pub(super) struct Encryption(Result<Option<Cipher>>);

pub(super) fn secret_row(row: &Row<'_>) -> rusqlite::Result<SecretRow> {
    Ok(SecretRow {
        family: row.get("family")?,
        name: row.get("name")?,
        host: row.get("host")?,
        value: row.get("value")?,
        in_url: row.get("in_url")?,
    })
}

impl Encryption {
    /// This blocks.
    pub(super) fn new(key_file: Option<&Path>) -> Self {
        Self(key_file.map(Cipher::from_file).transpose())
    }

    /// With a key, it encrypts what is plain and erases the plain bytes. This blocks.
    pub(super) fn turn_on(&self, database: &mut Connection, path: &Path) -> Result<()> {
        let Ok(Some(cipher)) = &self.0 else {
            return Ok(());
        };
        if !flag(database, "is_encrypted")? {
            transact(database, |database| self.encrypt_all(database, cipher))?;
        }
        // A flag of its own, so that a crash just here leaves nothing plain for good.
        if flag(database, "has_plain_remains")? {
            erase_plain_remains(database, path)?;
        }
        Ok(())
    }

    fn encrypt_all(&self, database: &Connection, cipher: &Cipher) -> Result<()> {
        // Another process may have come first.
        if flag(database, "is_encrypted")? {
            return Ok(());
        }
        let sealing_key = cipher.encrypt(SEALING_KEY, &self.sealing_key(database)?)?;
        database.execute(
            "UPDATE sealing_key SET value = ?, is_encrypted = 1, has_plain_remains = 1",
            [sealing_key],
        )?;
        let mut query = database.prepare("SELECT * FROM secrets")?;
        let rows = query.query_map([], secret_row)?;
        for row in rows.collect::<rusqlite::Result<Vec<_>>>()? {
            self.put(database, row)?;
        }
        Ok(())
    }

    pub(super) fn sealing_key(&self, database: &Connection) -> Result<[u8; 32]> {
        let (_, sealing_key) = self.unlock(database)?;
        <[u8; 32]>::try_from(sealing_key.as_slice()).doing("read the sealing key")
    }

    /// Stores a row whose value is plain. It needs a transaction.
    pub(super) fn put(&self, database: &Connection, mut row: SecretRow) -> Result<()> {
        if let (Some(cipher), _) = self.unlock(database)? {
            row = row.encrypted(cipher)?;
        }
        let values = (row.family, row.name, row.host, row.value, row.in_url);
        database.execute("REPLACE INTO secrets VALUES (?, ?, ?, ?, ?)", values)?;
        Ok(())
    }

    /// It needs the transaction that read the row.
    pub(super) fn open(&self, database: &Connection, row: &SecretRow) -> Result<BoundSecret> {
        let (cipher, _) = self.unlock(database)?;
        row.open(cipher)
    }

    /// The cipher if the store is encrypted, and the plain sealing key, which proves the cipher.
    fn unlock(&self, database: &Connection) -> Result<(Option<&Cipher>, Vec<u8>)> {
        let cipher = self.0.as_ref().map_err(Failure::clone)?;
        let mut query = database.prepare_cached("SELECT value, is_encrypted FROM sealing_key")?;
        let (stored, is_encrypted) = query.query_row([], |row| <(Vec<u8>, bool)>::try_from(row))?;
        if !is_encrypted {
            return Ok((None, stored));
        }
        let Some(cipher) = cipher else {
            let cause = format!("the home's secrets are encrypted, and {KEY_VARIABLE} is not set");
            return Err(Failure::failed(cause)
                .with_fix("set it to their key's file, for the server and for commands"));
        };
        let Some(sealing_key) = cipher.decrypt(SEALING_KEY, &stored) else {
            let cause = format!("the key in {KEY_VARIABLE} is not that of the home's secrets");
            return Err(Failure::failed(cause).with_fix("name the file that encrypted them"));
        };
        Ok((Some(cipher), sealing_key))
    }
}

/// This blocks.
pub(crate) fn needs_encryption(path: &Path) -> Result<bool> {
    if key_file().is_none() {
        return Ok(false);
    }
    Ok(!flag(&SCHEMA.open(path)?, "is_encrypted")?)
}

fn flag(database: &Connection, column: &str) -> Result<bool> {
    let query = format!("SELECT {column} FROM sealing_key");
    Ok(database.query_row(&query, [], |row| row.get(0))?)
}

/// They lie in free pages, in the log, and in the copies that migrations have kept.
fn erase_plain_remains(database: &Connection, path: &Path) -> Result<()> {
    for version in 1..SCHEMA.migrations.len() {
        let copy = copies::kept_at(path, version);
        if !copy.exists() {
            continue;
        }
        remove_secrets(&copy, version)
            .doing(format_args!("remove the secrets from {}", copy.display()))
            .map_err(|failure| failure.with_fix("delete that file, or move it away"))?;
        tracing::warn!("{} no longer holds secrets", copy.display());
    }
    if !rewrite(database)? {
        tracing::warn!("plain secrets stay in the database's log until it is next opened");
        return Ok(());
    }
    database.execute("UPDATE sealing_key SET has_plain_remains = 0", [])?;
    Ok(())
}

/// The release that could use that copy may know no encryption.
fn remove_secrets(copy: &Path, version: usize) -> rusqlite::Result<()> {
    let database = Connection::open(copy)?;
    database.execute("DELETE FROM secrets", [])?;
    if version > 1 {
        database.execute("UPDATE sealing_key SET value = randomblob(32)", [])?;
    }
    rewrite(&database).map(drop)
}

/// Writes every page anew, and empties the log. False if a reader kept it from that.
fn rewrite(database: &Connection) -> rusqlite::Result<bool> {
    database.execute_batch("VACUUM")?;
    let is_busy: bool =
        database.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?;
    Ok(!is_busy)
}

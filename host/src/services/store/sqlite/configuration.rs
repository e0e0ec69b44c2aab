//! Installations, secrets, tokens, users, hooks and connectors. They change only together with the
//! generation.

use std::collections::BTreeMap;

use async_trait::async_trait;
use rusqlite::Connection;
use serde::de::DeserializeOwned;

use super::encryption::{Encryption, secret_row};
use super::{Sqlite, from_json, to_json, users};
use crate::base::failure::Result;
use crate::services::store::secret_row::SecretRow;
use crate::services::store::{BoundSecret, Configuration, ConfigurationStore, Edit, Generation};

#[async_trait]
impl ConfigurationStore for Sqlite {
    async fn generation(&self) -> Result<Generation> {
        self.read(generation).await
    }

    async fn configuration(&self) -> Result<Configuration> {
        self.read(|database| {
            let snapshot = database.unchecked_transaction()?;
            Ok(Configuration {
                generation: generation(&snapshot)?,
                installations: by_name(&snapshot, "SELECT family, installation FROM components")?,
                connectors: by_name(&snapshot, "SELECT name, connector FROM connectors")?,
                users: records(&snapshot, "SELECT user FROM users ORDER BY name")?,
                tokens: records(&snapshot, "SELECT token FROM tokens ORDER BY name")?,
                hooks: records(&snapshot, "SELECT hook FROM hooks ORDER BY name")?,
            })
        })
        .await
    }

    async fn reconfigure(&self, read_at: Generation, edits: Vec<Edit>) -> Result<bool> {
        let encryption = self.encryption.clone();
        self.write(move |database| {
            if generation(database)? != read_at {
                return Ok(false);
            }
            for edit in &edits {
                apply(database, &encryption, edit)?;
            }
            raise_generation(database)?;
            Ok(true)
        })
        .await
    }

    async fn secrets(&self, family: &str) -> Result<BTreeMap<String, BoundSecret>> {
        let family = family.to_owned();
        let encryption = self.encryption.clone();
        self.read(move |database| {
            // One snapshot, since another process may turn encryption on.
            let snapshot = database.unchecked_transaction()?;
            let mut query = snapshot.prepare_cached(
                "SELECT family, name, host, value, in_url FROM secrets WHERE family = ?",
            )?;
            let rows = query.query_map([family], secret_row)?;
            let mut secrets = BTreeMap::new();
            for row in rows {
                let row = row?;
                let secret = encryption.open(&snapshot, &row)?;
                secrets.insert(row.name, secret);
            }
            Ok(secrets)
        })
        .await
    }

    async fn secret_hosts(&self, family: &str) -> Result<BTreeMap<String, String>> {
        let family = family.to_owned();
        self.read(|database| {
            let mut query = database.prepare("SELECT name, host FROM secrets WHERE family = ?")?;
            let rows = query.query_map([family], |row| <(String, String)>::try_from(row))?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
        .await
    }

    async fn sealing_key(&self) -> Result<[u8; 32]> {
        let encryption = self.encryption.clone();
        self.read(move |database| encryption.sealing_key(database))
            .await
    }
}

fn records<T: DeserializeOwned>(database: &Connection, query: &str) -> Result<Vec<T>> {
    let mut query = database.prepare(query)?;
    let rows = query.query_map([], |row| row.get::<_, String>(0))?;
    rows.map(|json| from_json(&json?)).collect()
}

/// A record that cannot be read spoils no other.
fn by_name<T: DeserializeOwned>(
    database: &Connection,
    query: &str,
) -> Result<BTreeMap<String, Result<T>>> {
    let mut query = database.prepare(query)?;
    let rows = query.query_map([], |row| {
        Ok((row.get(0)?, from_json(&row.get::<_, String>(1)?)))
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

fn generation(database: &Connection) -> Result<Generation> {
    let mut query = database.prepare_cached("SELECT value FROM generation")?;
    Ok(Generation(query.query_row([], |row| row.get(0))?))
}

pub(super) fn raise_generation(database: &Connection) -> Result<()> {
    database.execute("UPDATE generation SET value = value + 1", [])?;
    Ok(())
}

fn apply(database: &Connection, encryption: &Encryption, edit: &Edit) -> Result<()> {
    match edit {
        Edit::PutInstallation(family, installation) => {
            let row = (family, to_json(installation)?);
            database.execute("REPLACE INTO components VALUES (?, ?)", row)?;
        }
        Edit::RemoveInstallation(family) => delete(database, ["components", "secrets"], family)?,
        Edit::Purge(family) => delete(database, ["keys", "wakeups", "usage"], family)?,
        Edit::PutSecret(family, name, secret) => {
            encryption.put(database, SecretRow::of(family, name, secret))?;
        }
        Edit::RemoveSecret(family, name) => {
            let statement = "DELETE FROM secrets WHERE family = ? AND name = ?";
            database.execute(statement, [family, name])?;
        }
        Edit::PutToken(token) => {
            let row = (&token.identity.name, to_json(token)?);
            database.execute("REPLACE INTO tokens VALUES (?, ?)", row)?;
        }
        Edit::PutUser(user) => {
            let row = (&user.identity.id, &user.identity.name, to_json(user)?);
            database.execute("REPLACE INTO users VALUES (?, ?, ?)", row)?;
        }
        Edit::PurgeUser(id) => users::purge(database, id)?,
        Edit::PutHook(hook) => {
            let row = (&hook.identity.id, &hook.identity.name, to_json(hook)?);
            database.execute("REPLACE INTO hooks VALUES (?, ?, ?)", row)?;
        }
        Edit::RemoveHook(id) => {
            database.execute("DELETE FROM deliveries WHERE hook = ?", [id])?;
            database.execute("DELETE FROM hooks WHERE id = ?", [id])?;
        }
        Edit::PutConnector(connector) => {
            let row = (&connector.name, to_json(connector)?);
            database.execute("REPLACE INTO connectors VALUES (?, ?)", row)?;
        }
        Edit::RemoveConnector(name) => {
            database.execute("DELETE FROM connectors WHERE name = ?", [name])?;
        }
        Edit::RemoveToken(name) => {
            database.execute("DELETE FROM tokens WHERE name = ?", [name])?;
        }
    }
    Ok(())
}

fn delete<const N: usize>(database: &Connection, tables: [&str; N], family: &str) -> Result<()> {
    for table in tables {
        database.execute(&format!("DELETE FROM {table} WHERE family = ?"), [family])?;
    }
    Ok(())
}

//! Installations, secrets, tokens, users, hooks and connectors. They change only together with the
//! generation.

use std::collections::BTreeMap;

use async_trait::async_trait;
use serde::de::DeserializeOwned;

use super::connection::Connection;
use super::{Notice, Postgres, users};
use crate::base::failure::{Doing, Result};
use crate::services::store::secret_row::{SEALING_KEY, SecretRow};
use crate::services::store::{
    BoundSecret, Configuration, ConfigurationStore, Edit, Generation, from_json, to_json,
};

const GENERATION: &str = "SELECT value FROM generation";

#[async_trait]
impl ConfigurationStore for Postgres {
    async fn generation(&self) -> Result<Generation> {
        Ok(Generation(self.value(GENERATION, &[]).await?.unwrap_or(0)))
    }

    async fn configuration(&self) -> Result<Configuration> {
        let mut snapshot = self.pool.snapshot().await?;
        let reader = &mut snapshot;
        let generation = reader.rows(GENERATION, &[]).await?;
        let configuration = Configuration {
            generation: Generation(generation.first().map_or(Ok(0), |row| row.try_get(0))?),
            installations: by_name(reader, "SELECT family, installation FROM components").await?,
            connectors: by_name(reader, "SELECT name, connector FROM connectors").await?,
            users: records(reader, "SELECT record FROM users ORDER BY name").await?,
            tokens: records(reader, "SELECT token FROM tokens ORDER BY name").await?,
            hooks: records(reader, "SELECT hook FROM hooks ORDER BY name").await?,
        };
        snapshot.commit().await?;
        Ok(configuration)
    }

    async fn reconfigure(&self, read_at: Generation, edits: Vec<Edit>) -> Result<bool> {
        let mut transaction = self.pool.transaction().await?;
        let raise = "UPDATE generation SET value = value + 1 WHERE value = $1 RETURNING value";
        if !transaction.finds(raise, &[&read_at.0]).await? {
            return transaction.commit().await.map(|()| false);
        }
        for edit in &edits {
            self.apply(&mut transaction, edit).await?;
        }
        transaction.commit().await?;
        self.announce(Notice::Configuration).await;
        Ok(true)
    }

    async fn secrets(&self, family: &str) -> Result<BTreeMap<String, BoundSecret>> {
        let query = "SELECT name, host, value, in_url FROM secrets WHERE family = $1";
        let mut secrets = BTreeMap::new();
        for row in self.rows(query, &[&family]).await? {
            let row = SecretRow {
                family: family.to_owned(),
                name: row.try_get(0)?,
                host: row.try_get(1)?,
                value: row.try_get(2)?,
                in_url: row.try_get(3)?,
            };
            secrets.insert(row.name.clone(), row.open(Some(&self.cipher))?);
        }
        Ok(secrets)
    }

    async fn secret_hosts(&self, family: &str) -> Result<BTreeMap<String, String>> {
        let query = "SELECT name, host FROM secrets WHERE family = $1";
        let rows = self.rows(query, &[&family]).await?;
        rows.iter()
            .map(|row| Ok((row.try_get(0)?, row.try_get(1)?)))
            .collect()
    }

    async fn sealing_key(&self) -> Result<[u8; 32]> {
        let key = self
            .own_secret(SEALING_KEY, &rand::random::<[u8; 32]>())
            .await?;
        <[u8; 32]>::try_from(key.as_slice()).doing("read the sealing key")
    }
}

async fn records<T: DeserializeOwned>(reader: &mut Connection<'_>, query: &str) -> Result<Vec<T>> {
    let rows = reader.rows(query, &[]).await?;
    rows.iter().map(|row| from_json(row.try_get(0)?)).collect()
}

/// A record that cannot be read spoils no other.
async fn by_name<T: DeserializeOwned>(
    reader: &mut Connection<'_>,
    query: &str,
) -> Result<BTreeMap<String, Result<T>>> {
    let rows = reader.rows(query, &[]).await?;
    rows.iter()
        .map(|row| Ok((row.try_get(0)?, from_json(row.try_get(1)?))))
        .collect()
}

impl Postgres {
    async fn apply(&self, database: &mut Connection<'_>, edit: &Edit) -> Result<()> {
        match edit {
            Edit::PutInstallation(family, installation) => {
                let put = "INSERT INTO components VALUES ($1, $2) \
                           ON CONFLICT (family) DO UPDATE SET installation = $2";
                database
                    .execute(put, &[family, &to_json(installation)?])
                    .await
            }
            Edit::RemoveInstallation(family) => {
                delete(database, &["components", "secrets"], family).await
            }
            Edit::Purge(family) => delete(database, &["keys", "wakeups", "usage"], family).await,
            Edit::PutSecret(family, name, secret) => {
                let row = SecretRow::of(family, name, secret).encrypted(&self.cipher)?;
                let put = "INSERT INTO secrets VALUES ($1, $2, $3, $4, $5) \
                           ON CONFLICT (family, name) DO UPDATE SET host = $3, value = $4, in_url = $5";
                database
                    .execute(put, &[family, name, &row.host, &row.value, &row.in_url])
                    .await
            }
            Edit::RemoveSecret(family, name) => {
                let remove = "DELETE FROM secrets WHERE family = $1 AND name = $2";
                database.execute(remove, &[family, name]).await
            }
            Edit::PutToken(token) => {
                let put = "INSERT INTO tokens VALUES ($1, $2) ON CONFLICT (name) DO UPDATE SET token = $2";
                database
                    .execute(put, &[&token.identity.name, &to_json(token)?])
                    .await
            }
            Edit::RemoveToken(name) => {
                database
                    .execute("DELETE FROM tokens WHERE name = $1", &[name])
                    .await
            }
            Edit::PutUser(user) => {
                let put = "INSERT INTO users VALUES ($1, $2, $3) \
                           ON CONFLICT (id) DO UPDATE SET name = $2, record = $3";
                let identity = &user.identity;
                database
                    .execute(put, &[&identity.id, &identity.name, &to_json(user)?])
                    .await
            }
            Edit::PurgeUser(id) => users::purge(database, id).await,
            Edit::PutHook(hook) => {
                let put = "INSERT INTO hooks VALUES ($1, $2, $3, $4) \
                           ON CONFLICT (id) DO UPDATE SET name = $2, project = $3, hook = $4";
                let identity = &hook.identity;
                let project = hook.project.as_ref().map(|path| path.to_string_lossy());
                database
                    .execute(
                        put,
                        &[&identity.id, &identity.name, &project, &to_json(hook)?],
                    )
                    .await
            }
            Edit::RemoveHook(id) => {
                database
                    .execute("DELETE FROM hooks WHERE id = $1", &[id])
                    .await
            }
            Edit::PutConnector(connector) => {
                let put = "INSERT INTO connectors VALUES ($1, $2) \
                           ON CONFLICT (name) DO UPDATE SET connector = $2";
                database
                    .execute(put, &[&connector.name, &to_json(connector)?])
                    .await
            }
            Edit::RemoveConnector(name) => {
                database
                    .execute("DELETE FROM connectors WHERE name = $1", &[name])
                    .await
            }
        }
    }
}

async fn delete(database: &mut Connection<'_>, tables: &[&str], family: &str) -> Result<()> {
    for table in tables {
        let statement = format!("DELETE FROM {table} WHERE family = $1");
        database.execute(&statement, &[&family]).await?;
    }
    Ok(())
}

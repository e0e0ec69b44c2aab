//! Secrets that the server attaches to a component's requests. Each belongs to one family, and is
//! bound to one host.

use std::collections::BTreeMap;

use super::Store;
use crate::failure::{Doing, Result};
use crate::policy::hosts::HostPattern;
use crate::secret::Secret;

pub(crate) struct BoundSecret {
    /// The only host that it is sent to.
    pub(crate) host: HostPattern,
    pub(crate) value: Secret,
    /// Many services take content from the URL, and would publish a secret that is put there.
    pub(crate) in_url: bool,
}

impl Store {
    pub(crate) fn secrets(&self, family: &str) -> Result<BTreeMap<String, BoundSecret>> {
        self.read(|database| {
            let mut query = database
                .prepare_cached("SELECT name, host, value, in_url FROM secrets WHERE family = ?")?;
            let rows = query.query_map([family], |row| {
                <(String, String, String, bool)>::try_from(row)
            })?;
            let mut secrets = BTreeMap::new();
            for row in rows {
                let (name, host, value, in_url) = row?;
                let secret = BoundSecret {
                    host: host.parse().doing("read a secret's host")?,
                    value: Secret::new(value),
                    in_url,
                };
                secrets.insert(name, secret);
            }
            Ok(secrets)
        })
    }

    pub(crate) fn set_secret(&self, family: &str, name: &str, secret: &BoundSecret) -> Result<()> {
        let row = (
            family,
            name,
            secret.host.to_string(),
            secret.value.expose(),
            secret.in_url,
        );
        self.write(|database| {
            database.execute("REPLACE INTO secrets VALUES (?, ?, ?, ?, ?)", row)?;
            Ok(())
        })
    }

    /// False if there was none.
    pub(crate) fn remove_secret(&self, family: &str, name: &str) -> Result<bool> {
        self.write(|database| {
            let removed = database.execute(
                "DELETE FROM secrets WHERE family = ? AND name = ?",
                [family, name],
            )?;
            Ok(removed > 0)
        })
    }
}

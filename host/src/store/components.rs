//! What the operator has installed and decided, for each family. Every change raises the
//! generation, so that a running server loads it.

use std::collections::{BTreeMap, BTreeSet};

use rusqlite::OptionalExtension;
use serde::{Deserialize, Serialize};

use super::{Store, from_json, to_json};
use crate::failure::Result;
use crate::policy::{Grants, Limits};

#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
#[serde(default)]
pub(crate) struct Installation {
    pub(crate) current: Version,
    pub(crate) previous: Option<Version>,
    pub(crate) disabled: bool,
    /// Actions that agents do not see, without the family's prefix.
    pub(crate) hidden: BTreeSet<String>,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) limits: Limits,
}

#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
pub(crate) struct Version {
    /// Absent for the built-in.
    pub(crate) upload: Option<Upload>,
    pub(crate) grants: Grants,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct Upload {
    pub(crate) digest: String,
    /// As `describe` returned it.
    pub(crate) manifest: String,
}

impl Store {
    /// Each family's record, or why it cannot be read.
    pub(crate) fn installations(&self) -> Result<BTreeMap<String, Result<Installation>>> {
        self.read(|database| {
            let mut query = database.prepare("SELECT family, installation FROM components")?;
            let rows = query.query_map([], |row| {
                Ok((row.get(0)?, from_json(&row.get::<_, String>(1)?)))
            })?;
            Ok(rows.collect::<Result<_, _>>()?)
        })
    }

    /// Changes a family's record, which is the default one if it has none yet.
    pub(crate) fn change_installation<T>(
        &self,
        family: &str,
        change: impl FnOnce(&mut Installation) -> Result<T>,
    ) -> Result<T> {
        self.reconfigure(|transaction| {
            let stored: Option<String> = transaction
                .query_row(
                    "SELECT installation FROM components WHERE family = ?",
                    [family],
                    |row| row.get(0),
                )
                .optional()?;
            let mut installation: Installation = match stored {
                Some(json) => from_json(&json)?,
                None => Installation::default(),
            };
            let output = change(&mut installation)?;
            transaction.execute(
                "REPLACE INTO components VALUES (?, ?)",
                [family, &to_json(&installation)?],
            )?;
            Ok(output)
        })
    }

    /// Secrets always go: another author's component may take the name. False if nothing was there.
    pub(crate) fn remove_installation(&self, family: &str, purge: bool) -> Result<bool> {
        self.reconfigure(|transaction| {
            let mut tables = vec!["components", "secrets"];
            if purge {
                tables.extend(["keys", "wakeups", "usage"]);
            }
            let mut removed = 0;
            for table in tables {
                removed += transaction
                    .execute(&format!("DELETE FROM {table} WHERE family = ?"), [family])?;
            }
            Ok(removed > 0)
        })
    }
}

//! Limited credentials. Only their hashes are kept.

use serde::{Deserialize, Serialize};

use super::{Store, from_json, to_json};
use crate::failure::{Code, Result};
use crate::policy::{Grant, ProjectLimit};

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Token {
    pub(crate) name: String,
    pub(crate) sha256: String,
    pub(crate) created_at: u64,
    pub(crate) projects: ProjectLimit,
    pub(crate) actions: Option<Vec<Grant>>,
}

impl Store {
    pub(crate) fn tokens(&self) -> Result<Vec<Token>> {
        self.read(|database| {
            let mut query = database.prepare("SELECT token FROM tokens ORDER BY name")?;
            query
                .query_map([], |row| row.get::<_, String>(0))?
                .map(|json| from_json(&json?))
                .collect()
        })
    }

    pub(crate) fn add_token(&self, token: &Token) -> Result<()> {
        self.reconfigure(|database| {
            let inserted = database.execute(
                "INSERT OR IGNORE INTO tokens VALUES (?, ?)",
                [&token.name, &to_json(token)?],
            )?;
            if inserted == 0 {
                return Err(Code::Conflict.because(format!(
                    "a token named {} exists; revoke it first, or choose another name",
                    token.name
                )));
            }
            Ok(())
        })
    }

    /// False if there was none.
    pub(crate) fn remove_token(&self, name: &str) -> Result<bool> {
        self.reconfigure(|database| {
            Ok(database.execute("DELETE FROM tokens WHERE name = ?", [name])? > 0)
        })
    }
}

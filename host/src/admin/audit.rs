//! Reads the audit.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Operation};
use crate::base::clock;
use crate::base::failure::Result;
use crate::services::audit::{Cursor, Entry, Filter};

const DEFAULT_LIMIT: usize = 50;

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Entries {
    /// Oldest first.
    pub(crate) entries: Vec<Entry>,
    /// As `after`, it gives only what is recorded from now on.
    pub(crate) cursor: Cursor,
}

/// List the newest entries of the audit
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ReadAudit {
    #[serde(flatten)]
    pub(crate) filter: Filter,
    /// Only entries since then, such as `12h`, `7d` or a date.
    pub(crate) since: Option<String>,
    /// Default 50.
    pub(crate) limit: Option<usize>,
    /// The `cursor` of an earlier answer.
    pub(crate) after: Option<Cursor>,
}

impl Operation for ReadAudit {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/audit";
    type Output = Entries;

    async fn run(self, admin: &Admin) -> Result<Entries> {
        let since = self.since.as_deref().map_or(Ok(0), clock::parse_since)?;
        let limit = self.limit.unwrap_or(DEFAULT_LIMIT);
        let mut cursor = self.after.unwrap_or_default();

        // What is written can be read even if the rest cannot be written now.
        _ = admin.audit.flush_or_set_aside().await;
        let entries = admin
            .audit
            .read(&self.filter, since, limit, &mut cursor)
            .await?;
        Ok(Entries { entries, cursor })
    }
}

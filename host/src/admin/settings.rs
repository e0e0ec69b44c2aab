//! A component's config values and limits.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation};
use crate::base::failure::{Failure, Result};
use crate::rules::policy::Limit;

/// Set or remove a value that the component can read
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetConfig {
    pub(crate) name: String,
    pub(crate) key: String,
    /// Without it, the key is removed.
    pub(crate) value: Option<String>,
}

impl Operation for SetConfig {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/components/{name}/config";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let Self { name, key, value } = &self;
        // The value stays out of the audit.
        admin
            .change(name, |installation, manifest| {
                if let Some(value) = value {
                    manifest.check_config(key, value)?;
                    installation.config.insert(key.clone(), value.clone());
                    return Ok(format!("set the config key {key}"));
                }
                if installation.config.remove(key).is_none() {
                    return Err(Failure::not_found(format!(
                        "{name} has no config key {key}"
                    )));
                }
                Ok(format!("removed the config key {key}"))
            })
            .await
    }
}

/// Set a limit
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetLimit {
    pub(crate) name: String,
    pub(crate) limit: Limit,
    /// Without it, the limit returns to the component's own.
    pub(crate) value: Option<u32>,
}

impl Operation for SetLimit {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/components/{name}/limits";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let Self { name, limit, value } = self;
        admin
            .change(&name, |installation, manifest| {
                installation.limits.0.remove(&limit);
                if let Some(value) = value {
                    limit.check(value).map_err(Failure::invalid)?;
                    installation.limits.0.insert(limit, value);
                }
                let effective = value.unwrap_or(manifest.limits.get(limit));
                Ok(format!("{limit} is {effective}"))
            })
            .await
    }
}

//! What a component wants from the operator before it can work.

use serde::{Deserialize, Serialize};

#[derive(Deserialize, Serialize, schemars::JsonSchema, Clone)]
pub(crate) struct ConfigKey {
    pub(crate) name: String,
    pub(crate) description: String,
    #[serde(default)]
    pub(crate) required: bool,
    /// What the component reads while the operator has set nothing.
    pub(crate) default: Option<String>,
}

#[derive(Deserialize, Serialize, schemars::JsonSchema, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SecretKey {
    pub(crate) name: String,
    pub(crate) description: String,
    /// Where it is meant to go. Without it, the operator names the host.
    pub(crate) host: Option<String>,
    #[serde(default)]
    pub(crate) required: bool,
    #[serde(default)]
    pub(crate) in_url: bool,
}

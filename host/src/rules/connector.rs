//! A connector: an outside MCP server that the operator has added. Its record holds secrets only
//! sealed.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use crate::base::contract::connectors::Trust;
use crate::base::failure::Failure;
use crate::rules::policy::ProjectLimit;

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Connector {
    /// It is never used again, so what was sealed for it opens for no later one of its name.
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) created_at: u64,
    pub(crate) projects: ProjectLimit,
    /// The tools that run unasked. Each has its definition's digest once its server has listed it.
    pub(crate) read_only: BTreeMap<String, Option<String>>,
    pub(crate) target: Target,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Target {
    Local(Local),
    Remote { url: Url, credential: Credential },
}

/// A program that speaks MCP on its stdin and stdout.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct Local {
    /// Absolute.
    pub(crate) program: PathBuf,
    pub(crate) arguments: Vec<String>,
    /// Of the server's environment, it gets these and no others.
    pub(crate) variables: BTreeSet<String>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Credential {
    None,
    /// The sealed secret.
    Bearer(String),
    #[serde(rename = "oauth")]
    OAuth(Box<OAuth>),
}

/// How a connector gets its access tokens.
#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Flow {
    ClientCredentials,
    SignIn,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct OAuth {
    pub(crate) flow: Flow,
    /// Without one, a sign-in registers a client.
    pub(crate) client_id: Option<String>,
    pub(crate) sealed_client_secret: Option<String>,
    /// If there are none, those that the server names are asked for.
    pub(crate) scopes: BTreeSet<String>,
    /// Named by the operator, or else the first that was discovered. No other is ever asked.
    pub(crate) issuer: Option<String>,
    /// The first that was discovered. No token is ever asked for another.
    pub(crate) resource: Option<String>,
    pub(crate) sealed_sign_in: Option<String>,
    /// A refresh changes the sealed sign-in and leaves this.
    pub(crate) signed_in_at: Option<u64>,
}

impl Connector {
    pub(crate) fn oauth(&self) -> Option<&OAuth> {
        match &self.target {
            Target::Remote {
                credential: Credential::OAuth(oauth),
                ..
            } => Some(oauth),
            _ => None,
        }
    }

    pub(crate) fn oauth_mut(&mut self) -> Option<&mut OAuth> {
        match &mut self.target {
            Target::Remote {
                credential: Credential::OAuth(oauth),
                ..
            } => Some(oauth),
            _ => None,
        }
    }

    /// Whether a connection that was made for one of them serves the other.
    pub(crate) fn connects_as(&self, other: &Self) -> bool {
        let signed_in_at = |connector: &Self| connector.oauth()?.signed_in_at;
        self.id == other.id && signed_in_at(self) == signed_in_at(other)
    }

    /// The failures of connectors speak of "it".
    pub(crate) fn named_in(&self, failure: Failure) -> Failure {
        Failure {
            cause: format!("the connector {}: {}", self.name, failure.cause),
            ..failure
        }
    }

    pub(crate) fn trust_in(&self, tool: &str, digest: &str) -> Trust {
        match self.read_only.get(tool) {
            Some(Some(pinned)) if pinned == digest => Trust::ReadOnly,
            Some(Some(_)) => Trust::Changed,
            Some(None) | None => Trust::None,
        }
    }

    /// Whether the tool is named as read-only, and has not been listed since.
    pub(crate) fn awaits_pin(&self, tool: &str) -> bool {
        self.read_only.get(tool) == Some(&None)
    }
}

/// The query may hold a key.
pub(crate) fn without_query(url: &Url) -> Url {
    let mut url = url.clone();
    url.set_query(None);
    url
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_tool_that_is_named_exactly_and_pinned_is_trusted() {
        let pins = [("look", Some("a")), ("*", Some("a")), ("peek", None)];
        let connector = Connector {
            id: "id".into(),
            name: "records".into(),
            created_at: 0,
            projects: ProjectLimit::All,
            read_only: pins
                .map(|(tool, digest)| (tool.to_owned(), digest.map(str::to_owned)))
                .into(),
            target: Target::Remote {
                url: "https://example.com/mcp".parse().unwrap(),
                credential: Credential::None,
            },
        };
        assert_eq!(connector.trust_in("look", "a"), Trust::ReadOnly);
        assert_eq!(connector.trust_in("look", "b"), Trust::Changed);
        for tool in ["Look", "look ", "erase", "peek"] {
            assert_eq!(connector.trust_in(tool, "a"), Trust::None, "{tool}");
        }
    }
}

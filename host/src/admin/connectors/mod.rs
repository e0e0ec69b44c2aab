//! Shows and removes connectors, and says which of their tools run unasked. No answer holds a
//! secret.

mod add;
mod sign_in;

use std::collections::BTreeSet;
use std::path::PathBuf;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(crate) use self::add::{AddConnector, NewOAuth};
pub(crate) use self::sign_in::{BeginSignIn, FinishSignIn};
use super::{Admin, Done, Operation};
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, one_line, shorten};
use crate::rules::connector::{Connector, Credential, Flow, Target, without_query};
use crate::rules::policy::ProjectLimit;
use crate::services::connectors::Records;
use crate::services::store::{Configuration, Edit};

const MAX_TOOL_NAME_BYTES: usize = 128;

fn check_tool_names(tools: &[String]) -> Result<()> {
    let Some(tool) = tools.iter().find(|tool| !is_tool_name(tool)) else {
        return Ok(());
    };
    let cause = format!("{:?} is no tool's name", shorten(tool, 80));
    let fix = "name each tool exactly, since a pattern would also trust those that come later";
    Err(Failure::invalid(cause).with_fix(fix))
}

fn is_tool_name(text: &str) -> bool {
    let is_forbidden = |c: char| c.is_control() || "*?".contains(c);
    (1..=MAX_TOOL_NAME_BYTES).contains(&text.len()) && !text.contains(is_forbidden)
}

/// Show how a connector was added
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ShowConnector {
    pub(crate) name: String,
}

#[derive(Serialize, Deserialize, JsonSchema, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ConnectorInfo {
    pub(crate) name: String,
    pub(crate) created_at: u64,
    /// Without its query, which may hold a key.
    pub(crate) url: Option<String>,
    pub(crate) program: Option<PathBuf>,
    pub(crate) arguments: Vec<String>,
    pub(crate) env: BTreeSet<String>,
    pub(crate) read_only: Vec<String>,
    /// Null for everywhere.
    pub(crate) projects: Option<Vec<PathBuf>>,
    pub(crate) has_bearer: bool,
    pub(crate) oauth: Option<Flow>,
    pub(crate) issuer: Option<String>,
    pub(crate) resource: Option<String>,
    pub(crate) signed_in_at: Option<u64>,
}

impl Operation for ShowConnector {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/connectors/{name}";
    type Output = ConnectorInfo;

    async fn run(self, admin: &Admin) -> Result<ConnectorInfo> {
        admin.connector(&self.name).await.map(ConnectorInfo::from)
    }
}

/// List the connectors, as they were added
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListConnectors {}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ConnectorList {
    connectors: Vec<ConnectorInfo>,
}

impl Operation for ListConnectors {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/connectors";
    type Output = ConnectorList;

    async fn run(self, admin: &Admin) -> Result<ConnectorList> {
        let stored = admin.store.configuration().await?.connectors.into_values();
        Ok(ConnectorList {
            connectors: stored.flatten().map(ConnectorInfo::from).collect(),
        })
    }
}

impl From<Connector> for ConnectorInfo {
    fn from(connector: Connector) -> Self {
        let mut info = Self {
            name: connector.name,
            created_at: connector.created_at,
            read_only: connector.read_only.into_keys().collect(),
            projects: match connector.projects {
                ProjectLimit::All => None,
                ProjectLimit::Only(paths) => Some(paths),
            },
            ..Self::default()
        };
        match connector.target {
            Target::Local(local) => {
                info.program = Some(local.program);
                info.arguments = local.arguments;
                info.env = local.variables;
            }
            Target::Remote { url, credential } => {
                info.url = Some(without_query(&url).into());
                info.has_bearer = matches!(credential, Credential::Bearer(_));
                if let Credential::OAuth(oauth) = credential {
                    info.oauth = Some(oauth.flow);
                    info.issuer = oauth.issuer;
                    info.resource = oauth.resource;
                    info.signed_in_at = oauth.signed_in_at;
                }
            }
        }
        info
    }
}

/// Remove a connector with its credentials, and end its program
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveConnector {
    pub(crate) name: String,
}

impl Operation for RemoveConnector {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/connectors/{name}";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let removed = admin.reconfigure(|configuration| {
            _ = find(configuration, &self.name)?;
            Ok((vec![Edit::RemoveConnector(self.name.clone())], ()))
        });
        removed.await?;
        Ok(admin.connector_done(&self.name, "removed"))
    }
}

/// Let agents call tools unasked, as they are defined now
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ApproveTools {
    pub(crate) name: String,
    pub(crate) tools: Vec<String>,
    /// Take that back.
    #[serde(default)]
    pub(crate) revoke: bool,
}

impl Operation for ApproveTools {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/connectors/{name}/read-only";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        check_tool_names(&self.tools)?;
        let approve = |connector: &mut Connector| {
            for tool in &self.tools {
                if !self.revoke {
                    connector.read_only.insert(tool.clone(), None);
                } else if connector.read_only.remove(tool).is_none() {
                    return Err(Failure::not_found(format!(
                        "{tool} is not named as read-only"
                    )));
                }
            }
            Ok(())
        };
        let connector = admin.connector(&self.name).await?;
        admin
            .connector_records()
            .change(&connector, approve)
            .await?;
        let tools = listed(&self.tools);
        let what = if self.revoke {
            format!("agents must ask before they call {tools}")
        } else {
            format!("agents may call {tools} unasked")
        };
        Ok(admin.connector_done(&self.name, &what))
    }
}

impl Admin {
    fn connector_records(&self) -> Records {
        Records::new(self.store.clone())
    }

    async fn connector(&self, name: &str) -> Result<Connector> {
        find(&self.store.configuration().await?, name)?.clone()
    }

    fn connector_done(&self, name: &str, what: &str) -> Done {
        self.done(&format!("connector {name}"), "", what)
    }
}

/// The record, which may be one that cannot be read.
fn find<'a>(configuration: &'a Configuration, name: &str) -> Result<&'a Result<Connector>> {
    configuration.connectors.get(name).ok_or_else(|| {
        let missing = Failure::not_found(format!(
            "there is no connector {}",
            one_line(&shorten(name, 80))
        ));
        match configuration.connectors.len() {
            0 => missing,
            _ => missing.with_fix(format!(
                "there is {}",
                listed(configuration.connectors.keys())
            )),
        }
    })
}

//! Adds, shows and removes connectors, and signs in to them. No answer holds a secret.

use std::collections::BTreeSet;
use std::path::PathBuf;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::{Admin, Done, Operation, check_name};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::base::secret::{is_key, is_variable_name};
use crate::base::text::{listed, one_line, shorten};
use crate::rules::connector::{Connector, Credential, Flow, Local, OAuth, Target, without_query};
use crate::rules::policy::ProjectLimit;
use crate::services::connectors::{self, Records, SignInRequest, check_endpoint};
use crate::services::store::{Configuration, Edit};

const MAX_TOOL_NAME_BYTES: usize = 128;

/// Add an outside MCP server, by its URL or its command
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AddConnector {
    pub(crate) name: String,
    pub(crate) url: Option<String>,
    /// A program on the server's machine, and its arguments.
    #[serde(default)]
    pub(crate) command: Vec<String>,
    /// The variables of the server's environment that the program gets.
    #[serde(default)]
    pub(crate) env: BTreeSet<String>,
    /// The exact names of the tools that agents may call unasked.
    #[serde(default)]
    pub(crate) read_only: Vec<String>,
    /// By id, label or absolute path. With none, it works everywhere.
    #[serde(default)]
    pub(crate) projects: Vec<String>,
    /// A secret that is sent with every request.
    pub(crate) bearer: Option<String>,
    pub(crate) oauth: Option<NewOAuth>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct NewOAuth {
    pub(crate) flow: Flow,
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<String>,
    #[serde(default)]
    pub(crate) scopes: BTreeSet<String>,
    /// Without it, the first that the server names is pinned.
    pub(crate) issuer: Option<String>,
}

impl Operation for AddConnector {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/connectors";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        check_name("connector", name)?;
        check_tool_names(&self.read_only)?;
        let id = random_id();
        let target = match (&self.url, self.command.split_first()) {
            (Some(url), None) => self.remote(url, &id, admin).await?,
            (None, Some((program, arguments))) => self.local(program, arguments).await?,
            _ => {
                return Err(Failure::invalid(
                    "a connector has either a URL or a command",
                ));
            }
        };
        let connector = Connector {
            id,
            name: name.clone(),
            created_at: clock::now(),
            projects: admin.project_limit(self.projects.clone()).await?,
            read_only: self
                .read_only
                .iter()
                .map(|tool| (tool.clone(), None))
                .collect(),
            target,
        };
        let added = admin.reconfigure(|configuration| {
            if configuration.connectors.contains_key(name) {
                return Err(Code::Conflict
                    .because(format!("a connector named {name} exists"))
                    .with_fix("remove it, or choose another name"));
            }
            Ok((vec![Edit::PutConnector(connector.clone().into())], ()))
        });
        added.await?;
        let mut what = "added".to_owned();
        if !self.read_only.is_empty() {
            what += &format!("; agents may call {} unasked", listed(&self.read_only));
        }
        Ok(admin.connector_done(name, &what))
    }
}

impl AddConnector {
    async fn local(&self, program: &str, arguments: &[String]) -> Result<Target> {
        if self.bearer.is_some() || self.oauth.is_some() {
            return Err(
                Failure::invalid("a program takes no bearer secret and no OAuth")
                    .with_fix("give it a variable with --env"),
            );
        }
        if !self.env.iter().all(|name| is_variable_name(name)) {
            return Err(
                Failure::invalid("--env takes a variable's name, and no value")
                    .with_fix("set the value in the server's environment"),
            );
        }
        let missing = Failure::not_found(format!(
            "there is no program {} that can be run",
            shorten(program, 200)
        ))
        .with_fix(
            "give one that is installed and executable, and each argument as a word of its own",
        );
        let program = program.to_owned();
        let program = blocking(move || which::which(program).map_err(|_| missing)).await?;
        Ok(Target::Local(Local {
            program,
            arguments: arguments.to_vec(),
            variables: self.env.clone(),
        }))
    }

    async fn remote(&self, url: &str, id: &str, admin: &Admin) -> Result<Target> {
        if !self.env.is_empty() {
            return Err(Failure::invalid("only a program takes --env"));
        }
        let url = Url::parse(url.trim())
            .ok()
            .filter(|url| ["http", "https"].contains(&url.scheme()));
        let url = url
            .ok_or_else(|| Failure::invalid("a connector's URL starts with https:// or http://"))?;
        if !url.username().is_empty() || url.password().is_some() {
            return Err(
                Failure::invalid("a connector's URL holds no password").with_fix("use --bearer")
            );
        }
        let seals = admin.connector_records().seals_for(id).await?;
        let credential = match (&self.bearer, &self.oauth) {
            (None, None) => Credential::None,
            (Some(secret), None) => Credential::Bearer(seals.seal(&checked_bearer(secret)?)?),
            (None, Some(oauth)) => {
                oauth.check()?;
                let secret = oauth.client_secret.as_ref();
                Credential::OAuth(Box::new(OAuth {
                    flow: oauth.flow,
                    client_id: oauth.client_id.clone(),
                    sealed_client_secret: secret.map(|secret| seals.seal(secret)).transpose()?,
                    scopes: oauth.scopes.clone(),
                    issuer: oauth.issuer.clone(),
                    resource: None,
                    sealed_sign_in: None,
                    signed_in_at: None,
                }))
            }
            (Some(_), Some(_)) => {
                return Err(Failure::invalid(
                    "give a bearer secret or OAuth, and not both",
                ));
            }
        };
        if credential != Credential::None {
            check_endpoint(&url, &url)?;
        }
        Ok(Target::Remote { url, credential })
    }
}

impl NewOAuth {
    fn check(&self) -> Result<()> {
        if self.client_secret.is_some() && self.client_id.is_none() {
            return Err(Failure::invalid("a client secret needs --client-id"));
        }
        if self.flow == Flow::ClientCredentials && self.client_secret.is_none() {
            return Err(Failure::invalid(
                "client credentials are --client-id and --client-secret",
            ));
        }
        Ok(())
    }
}

fn checked_bearer(secret: &str) -> Result<&str> {
    let secret = secret.trim();
    if !is_key(secret) {
        return Err(Failure::invalid(
            "a bearer secret is one word of ASCII, without `Bearer` before it",
        ));
    }
    Ok(secret)
}

fn check_tool_names(tools: &[String]) -> Result<()> {
    let is_odd = |c: char| c.is_control() || "*?".contains(c);
    let mut tools = tools.iter();
    match tools
        .find(|tool| tool.is_empty() || tool.len() > MAX_TOOL_NAME_BYTES || tool.contains(is_odd))
    {
        None => Ok(()),
        Some(tool) => Err(
            Failure::invalid(format!("{:?} is no tool's name", shorten(tool, 80))).with_fix(
                "name each tool exactly, since a pattern would also trust those that come later",
            ),
        ),
    }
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

/// Begin a sign-in to a connector
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct BeginSignIn {
    pub(crate) name: String,
    /// Where the issuer sends the browser afterwards.
    pub(crate) redirect_uri: String,
    /// Beside those that the connector asks for anyway.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
}

impl Operation for BeginSignIn {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/connectors/{name}/sign-in";
    type Output = SignInRequest;

    async fn run(self, admin: &Admin) -> Result<SignInRequest> {
        let connector = admin.connector(&self.name).await?;
        let records = admin.connector_records();
        connectors::begin_sign_in(&connector, &records, &self.redirect_uri, &self.scopes)
            .await
            .map_err(|failure| connector.named_in(failure))
    }
}

/// Finish that sign-in
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FinishSignIn {
    pub(crate) name: String,
    pub(crate) ticket: String,
    /// The whole address that the browser was sent to.
    pub(crate) callback: String,
}

impl Operation for FinishSignIn {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/connectors/{name}/sign-in";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let connector = admin.connector(&self.name).await?;
        let records = admin.connector_records();
        connectors::finish_sign_in(&connector, &records, &self.ticket, self.callback.trim())
            .await
            .map_err(|failure| connector.named_in(failure))?;
        Ok(admin.connector_done(&self.name, "signed in"))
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

//! Adds a connector. Its secrets are sealed before they are stored.

use std::collections::BTreeSet;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use url::Url;

use super::check_tool_names;
use crate::admin::{Admin, Done, Operation, check_name};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::base::secret::{is_key, is_variable_name};
use crate::base::text::{listed, shorten};
use crate::rules::connector::{Connector, Credential, Flow, Local, OAuth, Target};
use crate::services::connectors::check_endpoint;
use crate::services::store::Edit;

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

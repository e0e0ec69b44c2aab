//! Tells a caller who they are, and where to sign in.

mod sign_in;

use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub(super) use self::sign_in::SignIn;
use super::App;
use super::auth::Bearer;
use crate::rules::policy::Authority;
use crate::services::issuer::LoginClient;

pub(crate) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub(crate) const ME: &str = "/api/me";

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Me {
    /// Null for the operator's own token, and for a limited one that is no user's.
    pub(crate) user: Option<Named>,
    /// Those that the caller may work in.
    pub(crate) projects: Vec<ProjectName>,
    pub(crate) operator: bool,
    /// As the audit names the caller.
    #[serde(default)]
    actor: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Named {
    id: String,
    pub(crate) name: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ProjectName {
    id: String,
    pub(crate) label: String,
}

pub(super) async fn me(State(app): State<Arc<App>>, Bearer(authority): Bearer) -> Json<Me> {
    Json(Me {
        user: name_of(&authority),
        projects: projects_of(&app, &authority),
        operator: authority.has_operators_rights(),
        actor: authority.label(),
    })
}

/// An operator who has signed in at the issuer has a name too.
fn name_of(authority: &Authority) -> Option<Named> {
    if let Some(user) = authority.user() {
        return Some(Named {
            id: user.id.clone(),
            name: user.name.clone(),
        });
    }
    let operator = authority.credential().filter(|_| authority.is_operator())?;
    Some(Named {
        id: operator.id.clone(),
        name: operator.name.clone(),
    })
}

/// A user gets the opaque ids.
fn projects_of(app: &App, authority: &Authority) -> Vec<ProjectName> {
    let settings = app.services.settings.current();
    if authority.user().is_some() {
        let theirs = app.services.accounts.projects_of(authority, &settings);
        let names = theirs.into_iter().map(|project| ProjectName {
            id: project.opaque_id(),
            label: project.label.clone(),
        });
        return names.collect();
    }
    settings
        .projects
        .iter()
        .filter(|project| authority.projects().admits(Some(&project.path)))
        .map(|project| ProjectName {
            id: project.id.clone(),
            label: project.label.clone(),
        })
        .collect()
}

/// As RFC 9728 has it.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct ResourceMetadata {
    resource: String,
    /// Empty where the operator hands out the tokens.
    pub(crate) authorization_servers: Vec<String>,
    bearer_methods_supported: Vec<String>,
    /// What `chamberlain login` signs in with.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) chamberlain_login: Option<LoginClient>,
}

pub(super) async fn resource_metadata(State(app): State<Arc<App>>) -> Json<ResourceMetadata> {
    let oidc = app.sign_in.issuer.as_ref().map(|issuer| &issuer.settings);
    Json(ResourceMetadata {
        resource: format!("{}/mcp", app.public_url()),
        authorization_servers: oidc.iter().map(|oidc| oidc.issuer.clone()).collect(),
        bearer_methods_supported: vec!["header".to_owned()],
        chamberlain_login: oidc.and_then(LoginClient::of),
    })
}

impl App {
    /// With no slash at its end.
    pub(super) fn public_url(&self) -> String {
        match &self.services.settings.current().public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => format!("{}://{}", self.scheme(), self.address),
        }
    }
}

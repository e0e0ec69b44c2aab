//! Turns an issuer's word into an authority, limits how fast users call and sign in, and tells a
//! caller who they are and where to sign in.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::num::NonZeroU32;
use std::path::Path;
use std::sync::Arc;

use axum::Json;
use axum::extract::State;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::App;
use super::auth::Bearer;
use crate::admin::sign_in::is_up_to_date;
use crate::base::failure::{Code, Failure, Result};
use crate::base::rate::RateLimiter;
use crate::rules::policy::{Authority, Reach, UserRef};
use crate::rules::settings::Settings;
use crate::services::issuer::{Identity, Issuer, LoginClient};

pub(crate) const RESOURCE_METADATA: &str = "/.well-known/oauth-protected-resource";
pub(crate) const ME: &str = "/api/me";
/// From one address. Past it, a good token still passes unless the issuer has to be asked.
const FAILURES_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();

pub(super) struct SignIn {
    pub(super) issuer: Option<Issuer>,
    /// By the user's id.
    requests: RateLimiter<String>,
    failures: RateLimiter<Option<IpAddr>>,
}

/// One subscriber has a whole IPv6 network.
fn network_of(address: Option<IpAddr>) -> Option<IpAddr> {
    match address? {
        IpAddr::V6(address) => Some(Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into()),
        address => Some(address),
    }
}

impl SignIn {
    /// The issuer is as the settings have it now, until the server stops.
    pub(super) fn new(settings: &Settings) -> Result<Self> {
        Ok(Self {
            issuer: settings.auth.oidc.clone().map(Issuer::new).transpose()?,
            requests: RateLimiter::default(),
            failures: RateLimiter::default(),
        })
    }

    pub(super) fn may_try(&self, address: Option<IpAddr>) -> bool {
        self.failures
            .delay(&network_of(address), FAILURES_PER_MINUTE)
            .is_none()
    }

    /// # Errors
    /// `busy` once that address has failed too often.
    pub(super) fn count_failure(&self, address: Option<IpAddr>) -> Result<()> {
        let network = network_of(address);
        if let Some(delay) = self.failures.delay(&network, FAILURES_PER_MINUTE) {
            let busy = Code::Busy.because("too many sign-ins from this address have failed");
            return Err(busy
                .with_fix("check the token, and try again later")
                .with_retry_after(delay));
        }
        self.failures.count(network, FAILURES_PER_MINUTE);
        Ok(())
    }

    pub(super) fn count_request(&self, user: &UserRef, settings: &Settings) -> Result<()> {
        let most = settings.users.requests_per_minute;
        if let Some(delay) = self.requests.delay(&user.id, most) {
            return Err(Code::Busy
                .because(format!("a user may make {most} requests a minute"))
                .with_fix("slow down, or have the operator raise users.requestsPerMinute")
                .with_retry_after(delay));
        }
        self.requests.count(user.id.clone(), most);
        Ok(())
    }
}

impl App {
    pub(super) fn has_users(&self) -> bool {
        self.sign_in.issuer.is_some() || self.services.accounts.has_active_users()
    }

    /// With no slash at its end.
    pub(super) fn public_url(&self) -> String {
        match &self.services.settings.current().public_url {
            Some(url) => url.as_str().trim_end_matches('/').to_owned(),
            None => format!("{}://{}", self.scheme(), self.address),
        }
    }

    /// For the holder of a token that the issuer has vouched for.
    pub(super) async fn authority_of(&self, identity: &Identity) -> Result<Authority> {
        let accounts = &self.services.accounts;
        let settings = self.services.settings.current();
        // The claims' meaning follows the settings. Which issuer is trusted does not.
        let oidc = settings.auth.oidc.as_ref();
        let names = identity
            .values
            .iter()
            .filter_map(|value| oidc?.projects.get(value))
            .flatten();
        let projects = names.filter_map(|name| {
            settings
                .projects
                .named(name)
                .or_else(|| settings.projects.at(Path::new(name)))
        });
        let claimed: BTreeSet<&Path> = projects.map(|project| project.path.as_path()).collect();

        let known = accounts.user_of(&identity.subject);
        if !known.is_some_and(|user| is_up_to_date(&user, identity, &claimed)) {
            self.admin.record_sign_in(identity, &claimed).await?;
            self.registry.catalog.reload().await?;
        }
        let user = accounts
            .user_of(&identity.subject)
            .ok_or_else(|| Failure::denied("the user has just been removed"))?;
        let user = &user.identity;
        accounts.check([&user.basis()])?;
        if oidc.is_some_and(|oidc| {
            identity
                .values
                .iter()
                .any(|value| oidc.operators.contains(value))
        }) {
            return Ok(Authority::of_operator().signed_in_with(user.basis()));
        }
        Ok(Authority::of_user(user.clone(), Reach::EVERYTHING, None))
    }
}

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
    let settings = app.services.settings.current();
    let projects = if authority.user().is_some() {
        let theirs = app
            .services
            .accounts
            .projects_of(&authority, &settings)
            .into_iter();
        theirs
            .map(|project| ProjectName {
                id: project.opaque_id(),
                label: project.label.clone(),
            })
            .collect()
    } else {
        let within = settings
            .projects
            .iter()
            .filter(|project| authority.projects().admits(Some(&project.path)));
        within
            .map(|project| ProjectName {
                id: project.id.clone(),
                label: project.label.clone(),
            })
            .collect()
    };
    let user = match authority.user() {
        Some(user) => Some((&user.id, &user.name)),
        None => authority
            .credential()
            .filter(|_| authority.is_operator())
            .map(|user| (&user.id, &user.name)),
    };
    Json(Me {
        user: user.map(|(id, name)| Named {
            id: id.clone(),
            name: name.clone(),
        }),
        projects,
        operator: authority.has_operators_rights(),
        actor: authority.label(),
    })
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

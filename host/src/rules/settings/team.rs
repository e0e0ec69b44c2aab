//! The settings of a server that has users. None is needed for one operator.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::path::PathBuf;

use serde::Deserialize;
use url::Url;

use crate::base::secret::FromEnvironment;
use crate::rules::policy::hosts::HostPattern;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Auth {
    pub(crate) oidc: Option<Oidc>,
}

#[derive(Deserialize, Clone)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Oidc {
    /// Exactly as tokens name it.
    pub(crate) issuer: String,
    pub(crate) audience: String,
    /// The public client that `chamberlain login` signs in with.
    pub(crate) login_client_id: Option<String>,
    /// What that login asks for.
    #[serde(default = "default_scope")]
    pub(crate) login_scope: String,
    /// The client that asks the issuer about opaque tokens.
    pub(crate) client_id: Option<String>,
    pub(crate) client_secret: Option<FromEnvironment>,
    /// The claim whose values `projects` and `operators` name.
    #[serde(default = "default_claim")]
    pub(crate) claim: String,
    /// The projects that each value makes a user a member of.
    #[serde(default)]
    pub(crate) projects: BTreeMap<String, Vec<String>>,
    /// The values that give the operator's role.
    #[serde(default)]
    pub(crate) operators: Vec<String>,
}

fn default_scope() -> String {
    "openid profile offline_access".to_owned()
}

fn default_claim() -> String {
    "groups".to_owned()
}

/// Each limit but `max_runtimes` is for one user.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase", default, deny_unknown_fields)]
pub(crate) struct Users {
    /// Where their folders are. Default: `users` in the home.
    pub(crate) root: Option<PathBuf>,
    /// Folders with tools, which runtimes see beside the system's.
    pub(crate) read: Vec<PathBuf>,
    pub(crate) max_runtimes: usize,
    pub(crate) idle_seconds: u64,
    pub(crate) max_turns: usize,
    pub(crate) memory_mib: u64,
    pub(crate) disk_mib: u64,
    pub(crate) tokens_per_day: Option<u64>,
    pub(crate) cost_per_day: Option<f64>,
    pub(crate) requests_per_minute: NonZeroU32,
    /// What their shells and web tools reach.
    pub(crate) allowed_hosts: Vec<HostPattern>,
    /// What their browser pages reach beside public addresses.
    pub(crate) browser_hosts: Vec<HostPattern>,
}

impl Default for Users {
    fn default() -> Self {
        Self {
            root: None,
            read: Vec::new(),
            // About 2 GB while they are idle.
            max_runtimes: 8,
            idle_seconds: 600,
            max_turns: 4,
            memory_mib: 2048,
            disk_mib: 10_240,
            tokens_per_day: None,
            cost_per_day: None,
            // Far above a page that polls, and far below what one core serves.
            requests_per_minute: const { NonZeroU32::new(3000).unwrap() },
            allowed_hosts: Vec::new(),
            browser_hosts: Vec::new(),
        }
    }
}

/// As a browser writes it in `Origin`.
#[derive(Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Origin(pub(crate) String);

impl TryFrom<String> for Origin {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match Url::parse(&text) {
            Ok(url) if url.origin().is_tuple() && url.path() == "/" && !text.contains('*') => {
                Ok(Self(url.origin().ascii_serialization()))
            }
            _ => Err(format!(
                "{text:?} must be an origin, such as https://app.example.com"
            )),
        }
    }
}

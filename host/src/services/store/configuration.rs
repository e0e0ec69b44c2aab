//! What the operator has installed and decided. Every change raises the generation, so that a
//! running server loads it.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::User;
use crate::base::failure::Result;
use crate::base::secret::Secret;
use crate::rules::connector::Connector;
use crate::rules::hook::Hook;
use crate::rules::policy::hosts::HostPattern;
use crate::rules::policy::{Grants, Limits, Reach, TokenRef, UserRef};

#[derive(Clone, Copy, PartialEq, Debug, Default)]
pub(crate) struct Generation(pub(super) i64);

/// All of it but the secrets, as it was at one moment. The default is that of a new store.
#[derive(Default)]
pub(crate) struct Configuration {
    pub(crate) generation: Generation,
    /// Each family's record, or why it cannot be read. A built-in has one only once it is changed.
    pub(crate) installations: BTreeMap<String, Result<Installation>>,
    /// By name.
    pub(crate) tokens: Vec<Token>,
    /// By name.
    pub(crate) users: Vec<User>,
    /// By name.
    pub(crate) hooks: Vec<Hook>,
    /// Each one's record, or why it cannot be read.
    pub(crate) connectors: BTreeMap<String, Result<Connector>>,
}

impl Configuration {
    /// Those of the files that a current or previous version uses.
    pub(crate) fn file_digests(&self) -> BTreeSet<&str> {
        let installations = self.installations.values().flatten();
        installations
            .flat_map(|installed| installed.previous.iter().chain([&installed.current]))
            .filter_map(|version| Some(version.upload.as_ref()?.digest.as_str()))
            .collect()
    }
}

/// One part of an operator's change. Those of a component name its family first.
pub(crate) enum Edit {
    PutInstallation(String, Box<Installation>),
    /// Its secrets go too: another author's component may take the name.
    RemoveInstallation(String),
    /// Deletes its keys and wake-ups.
    Purge(String),
    PutSecret(String, String, BoundSecret),
    RemoveSecret(String, String),
    PutToken(Token),
    RemoveToken(String),
    PutUser(User),
    /// By id. Their sessions' records, keys, wake-ups and usage go too.
    PurgeUser(String),
    PutHook(Box<Hook>),
    /// By id. Its deliveries go too.
    RemoveHook(String),
    PutConnector(Box<Connector>),
    RemoveConnector(String),
}

#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
#[serde(default)]
pub(crate) struct Installation {
    pub(crate) current: Version,
    pub(crate) previous: Option<Version>,
    pub(crate) disabled: bool,
    /// Actions that agents do not see, without the family's prefix.
    pub(crate) hidden: BTreeSet<String>,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) limits: Limits,
    /// The public key, in PEM, that must have signed each new version.
    pub(crate) key: Option<String>,
}

#[derive(Serialize, Deserialize, Clone, Default, PartialEq)]
pub(crate) struct Version {
    /// Absent for the built-in.
    pub(crate) upload: Option<Upload>,
    pub(crate) grants: Grants,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct Upload {
    pub(crate) digest: String,
    /// As `describe` returned it.
    pub(crate) manifest: String,
    #[serde(default)]
    pub(crate) origin: Option<Origin>,
}

/// Where a file was fetched from, and where its updates are.
#[derive(Serialize, Deserialize, schemars::JsonSchema, Clone, PartialEq)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct Origin {
    /// It starts with `oci://` or `https://`.
    pub(crate) address: String,
    /// That of the OCI manifest, as `sha256:HEX`.
    pub(crate) manifest_digest: Option<String>,
}

/// A secret that the server attaches to a component's requests.
#[derive(Clone)]
pub(crate) struct BoundSecret {
    /// The only host that it is sent to.
    pub(crate) host: HostPattern,
    pub(crate) value: Secret,
    /// Many services take content from the URL, and would publish a secret that is put there.
    pub(crate) in_url: bool,
}

/// A limited credential. Only its secret's hash is kept.
#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Token {
    #[serde(flatten)]
    pub(crate) identity: TokenRef,
    pub(crate) sha256: String,
    pub(crate) created_at: u64,
    pub(crate) expires_at: Option<u64>,
    #[serde(flatten)]
    pub(crate) reach: Reach,
    /// Its reach follows its work.
    #[serde(default)]
    pub(crate) is_bound: bool,
    /// The user whom it signs in.
    #[serde(default)]
    pub(crate) user: Option<UserRef>,
}

impl Token {
    pub(crate) fn has_expired(&self, now: u64) -> bool {
        self.expires_at.is_some_and(|expiry| expiry <= now)
    }
}

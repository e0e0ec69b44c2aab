//! Lists the components, and switches, rolls back or removes one.

use std::collections::{BTreeMap, BTreeSet};

use clap::ValueEnum;
use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation};
use crate::base::failure::{Code, Result, blocking};
use crate::base::text::listed;
use crate::registry::Record;
use crate::rules::home::Home;
use crate::rules::manifest::{ConfigKey, SecretKey};
use crate::rules::policy::{Grant, Granted, Limit};
use crate::rules::signature::PublicKey;
use crate::services::store::{Edit, Installation, Origin, Version};

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Enabled,
    Disabled,
    Damaged,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Component {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) digest: String,
    pub(crate) built_in: bool,
    pub(crate) state: State,
    pub(crate) needs: Vec<Grant>,
    pub(crate) grants: Vec<Granted>,
    pub(crate) hidden: BTreeSet<String>,
    pub(crate) limits: BTreeMap<Limit, u32>,
    pub(crate) can_roll_back: bool,
    #[serde(default)]
    pub(crate) origin: Option<Origin>,
    /// The fingerprint of the key that must sign its upgrades.
    #[serde(default)]
    pub(crate) key: Option<String>,
}

impl Component {
    /// This blocks.
    fn of(record: &Record, home: &Home) -> Self {
        let Record {
            installation,
            manifest,
            digest,
        } = record;
        let state = if installation.disabled {
            State::Disabled
        } else if record.is_intact(home) {
            State::Enabled
        } else {
            State::Damaged
        };
        let limits = record.grantee().limits;
        let upload = installation.current.upload.as_ref();
        let key = installation
            .key
            .as_deref()
            .and_then(|pem| PublicKey::parse(pem).ok());
        Self {
            name: manifest.name.to_string(),
            version: manifest.version.clone(),
            description: manifest.description.clone(),
            digest: digest.clone(),
            built_in: record.is_built_in(),
            state,
            needs: manifest.all_needs().cloned().collect(),
            grants: installation.current.grants.granted.clone(),
            hidden: installation.hidden.clone(),
            limits: Limit::value_variants()
                .iter()
                .map(|limit| (*limit, limits.get(*limit)))
                .collect(),
            can_roll_back: installation.previous.is_some(),
            origin: upload.and_then(|upload| upload.origin.clone()),
            key: key.map(|key| key.fingerprint()),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub(crate) enum Listed {
    Readable(Box<Component>),
    Unreadable {
        name: String,
        state: State,
        problem: String,
    },
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ComponentList {
    pub(crate) components: Vec<Listed>,
}

/// List the components
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ListComponents {}

impl Operation for ListComponents {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/components";
    type Output = ComponentList;

    async fn run(self, admin: &Admin) -> Result<ComponentList> {
        let installations = admin.installations().await?;
        let home = admin.home.clone();
        blocking(move || {
            let records = Record::all(&installations).into_iter();
            let components = records.map(|(name, record)| match record {
                Ok(record) => Listed::Readable(Component::of(&record, &home).into()),
                Err(failure) => Listed::Unreadable {
                    name,
                    state: State::Damaged,
                    problem: failure.to_string(),
                },
            });
            Ok(ComponentList {
                components: components.collect(),
            })
        })
        .await
    }
}

/// Never with its value.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SecretInfo {
    pub(crate) name: String,
    pub(crate) host: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Details {
    #[serde(flatten)]
    pub(crate) component: Component,
    pub(crate) config: BTreeMap<String, String>,
    pub(crate) secrets: Vec<SecretInfo>,
    pub(crate) stored_bytes: u64,
    /// What each need and each grant lets it do.
    #[serde(default)]
    pub(crate) meanings: BTreeMap<String, String>,
    #[serde(default)]
    pub(crate) declared_config: Vec<ConfigKey>,
    #[serde(default)]
    pub(crate) declared_secrets: Vec<SecretKey>,
}

/// Show one component in full
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct ShowComponent {
    pub(crate) name: String,
}

impl Operation for ShowComponent {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/components/{name}";
    type Output = Details;

    async fn run(self, admin: &Admin) -> Result<Details> {
        let record = Record::named(&admin.installations().await?, &self.name)?;
        let secrets = admin.store.secret_hosts(&self.name).await?.into_iter();
        let secrets = secrets.map(|(name, host)| SecretInfo { name, host });
        let home = admin.home.clone();
        let granted = record.installation.current.grants.granted.iter();
        let grants = record
            .manifest
            .all_needs()
            .chain(granted.map(|granted| &granted.grant));
        Ok(Details {
            meanings: grants
                .map(|grant| (grant.to_string(), grant.in_plain_words()))
                .collect(),
            declared_config: record.manifest.config.clone(),
            declared_secrets: record.manifest.secrets.clone(),
            config: record.installation.config.clone(),
            secrets: secrets.collect(),
            stored_bytes: admin.store.stored_bytes(&self.name, None).await?,
            component: blocking(move || Ok(Component::of(&record, &home))).await?,
        })
    }
}

/// Enable or disable a component. A disabled one keeps its data and its wake-ups
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetEnabled {
    pub(crate) name: String,
    pub(crate) enabled: bool,
}

impl Operation for SetEnabled {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/components/{name}/enabled";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        admin
            .change(&self.name, |installation, _| {
                installation.disabled = !self.enabled;
                Ok(if self.enabled { "enabled" } else { "disabled" }.to_owned())
            })
            .await
    }
}

/// Restore the previous version with its grants. A second rollback undoes the first
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RollBack {
    pub(crate) name: String,
}

impl Operation for RollBack {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/components/{name}/rollback";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        admin
            .change(name, |installation, _| {
                let previous = installation.previous.as_mut().ok_or_else(|| {
                    Code::Conflict.because(format!("{name} has no previous version"))
                })?;
                std::mem::swap(previous, &mut installation.current);
                let restored = Record::of(name, installation.clone())?;
                let grants = &restored.installation.current.grants;
                let held = listed(grants.granted.iter().map(|granted| &granted.grant));
                Ok(format!(
                    "rolled back to version {}, which holds {held}",
                    restored.manifest.version
                ))
            })
            .await
    }
}

/// Uninstall a component, and delete its secrets
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RemoveComponent {
    pub(crate) name: String,
    /// Delete its storage and wake-ups too.
    #[serde(default)]
    pub(crate) purge: bool,
}

impl Operation for RemoveComponent {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/components/{name}";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        let what = admin.reconfigure(|configuration| {
            let record = Record::named(&configuration.installations, name);
            if record.as_ref().is_ok_and(Record::is_built_in) {
                return Err(Code::Conflict.because(format!(
                    "{name} is built in; `chamberlain component disable {name}` turns it off"
                )));
            }
            // One whose record is damaged can still be removed.
            let old = match record {
                Err(missing) if !configuration.installations.contains_key(name) => {
                    return Err(missing);
                }
                record => record.map(|record| record.installation).unwrap_or_default(),
            };
            Ok(self.removal(old))
        });
        let done = admin.done(name, "", &what.await?);
        admin.prune().await?;
        Ok(done)
    }
}

impl RemoveComponent {
    /// The edits, and what they do.
    fn removal(&self, old: Installation) -> (Vec<Edit>, String) {
        let name = &self.name;
        let mut edits = vec![Edit::RemoveInstallation(name.clone())];
        let mut what = "removed; its storage is kept".to_owned();
        if self.purge {
            edits.push(Edit::Purge(name.clone()));
            what = "removed, with its storage".to_owned();
        }
        // What the operator had narrowed stays narrow.
        let built_in = Installation {
            current: Version {
                upload: None,
                grants: old.current.grants,
            },
            previous: None,
            key: None,
            ..old
        };
        if Record::of(name, built_in.clone()).is_ok() {
            edits.push(Edit::PutInstallation(name.clone(), built_in.into()));
            what += "; the built-in is back";
        }
        (edits, what)
    }
}

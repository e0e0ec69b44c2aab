//! What a component may reach, and which of its actions others may call.

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation};
use crate::base::failure::{Failure, Result};
use crate::base::text::listed;
use crate::registry::{Installations, Record};
use crate::rules::manifest::{Audience, Manifest};
use crate::rules::policy::{Grant, Granted};

/// Give grants
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct GiveGrants {
    pub(crate) name: String,
    pub(crate) grants: Vec<Grant>,
    /// Only in these projects, by id, label or absolute path.
    #[serde(default)]
    pub(crate) projects: Vec<String>,
}

impl Operation for GiveGrants {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/components/{name}/grant";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let Self {
            name,
            grants,
            projects,
        } = self;
        let projects = admin.project_limit(projects).await?;
        admin
            .change(&name, |installation, manifest| {
                if let Some(useless) = grants
                    .iter()
                    .find(|grant| !manifest.asks_for_kind_of(grant))
                {
                    return Err(Failure::invalid(format!(
                        "{name} does not ask for {useless}, so it could not use it; it asks for {}",
                        listed(manifest.all_needs())
                    )));
                }
                for grant in &grants {
                    installation.current.grants.give(Granted {
                        grant: grant.clone(),
                        projects: projects.clone(),
                    });
                }
                let mut what = format!("granted {}", listed(&grants));
                if let Some(paths) = projects.paths() {
                    what += &format!(
                        ", only in {}",
                        listed(paths.iter().map(|path| path.display()))
                    );
                }
                Ok(what)
            })
            .await
    }
}

/// Take grants away
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct RevokeGrants {
    pub(crate) name: String,
    /// A kind alone, such as `http`, takes all of that kind.
    pub(crate) grants: Vec<String>,
}

impl Operation for RevokeGrants {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/components/{name}/revoke";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        admin
            .change(name, |installation, _| {
                let grants = &mut installation.current.grants;
                let held = listed(grants.granted.iter().map(|granted| &granted.grant));
                for grant in &self.grants {
                    if !grants.revoke(grant) {
                        return Err(Failure::not_found(format!(
                            "{name} does not hold the grant {grant}; it holds {held}"
                        )));
                    }
                }
                Ok(format!("revoked {}", listed(&self.grants)))
            })
            .await
    }
}

/// Hide actions from all but the operator, or show them again
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct SetHidden {
    pub(crate) name: String,
    pub(crate) actions: Vec<String>,
    pub(crate) hidden: bool,
}

impl Operation for SetHidden {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/components/{name}/hidden";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let changed = admin.change(&self.name, |installation, manifest| {
            for action in &self.actions {
                let action = agent_action(manifest, action)?;
                if self.hidden {
                    installation.hidden.insert(action);
                } else {
                    installation.hidden.remove(&action);
                }
            }
            Ok(format!(
                "hidden from agents: {}",
                listed(&installation.hidden)
            ))
        });
        let mut done = changed.await?;
        let dependents = dependents(&admin.installations().await?, &self.name)?;
        if self.hidden && !dependents.is_empty() {
            done.message += &format!(
                " WARNING: these components may need a hidden action, and are refused it too: {}.",
                listed(dependents)
            );
        }
        Ok(done)
    }
}

/// The components that ask to call one of that family's hidden actions.
fn dependents(installations: &Installations, name: &str) -> Result<Vec<String>> {
    let hidden = Record::named(installations, name)?.installation.hidden;
    let is_hidden = |need: &Grant| {
        hidden
            .iter()
            .any(|action| need.covers_action(&format!("{name}.{action}")))
    };
    let records = Record::sound(installations).into_iter();
    let dependents = records.filter(|record| record.manifest.needs.iter().any(is_hidden));
    Ok(dependents
        .map(|record| record.manifest.name.to_string())
        .collect())
}

/// The short name of an action that agents can call, written with or without the family's name.
fn agent_action(manifest: &Manifest, written: &str) -> Result<String> {
    let name = written
        .strip_prefix(&format!("{}.", manifest.name))
        .unwrap_or(written);
    let offered: Vec<&str> = manifest
        .actions
        .iter()
        .filter(|action| action.audience == Audience::Agents)
        .map(|action| action.name.as_str())
        .collect();
    if !offered.contains(&name) {
        return Err(Failure::not_found(format!(
            "{} offers agents no action {written}; it offers {}",
            manifest.name,
            listed(offered)
        )));
    }
    Ok(name.to_owned())
}

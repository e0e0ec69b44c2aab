//! Users, their sessions, and what the relay has passed on for them.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::rules::policy::{Place, UserRef};
use crate::rules::settings::Settings;

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct User {
    #[serde(flatten)]
    pub(crate) identity: UserRef,
    pub(crate) state: UserState,
    pub(crate) created_at: u64,
    /// Present if an issuer vouches for them.
    pub(crate) subject: Option<Subject>,
    pub(crate) memberships: Vec<Membership>,
    /// When the token was issued whose claims gave the memberships. An older one changes none.
    pub(crate) claims_at: u64,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
pub(crate) enum UserState {
    Active,
    Disabled,
    /// Their tokens and memberships are gone. Their work stays until it is purged.
    Removed,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, PartialEq, Eq, Hash)]
pub(crate) struct Subject {
    pub(crate) issuer: String,
    pub(crate) subject: String,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Membership {
    /// Joining again gives another, so what has ended stays ended.
    pub(crate) id: String,
    pub(crate) project: PathBuf,
    /// A claim gave it, and it goes with that claim.
    pub(crate) is_claimed: bool,
}

impl User {
    pub(crate) fn is_active(&self) -> bool {
        self.state == UserState::Active
    }

    pub(crate) fn membership_in(&self, project: &Path) -> Option<&Membership> {
        self.memberships
            .iter()
            .find(|membership| membership.project == project)
    }
}

/// Where a user's session is for life, and what its runtime last said of it.
#[derive(Serialize, Deserialize, Clone, PartialEq, Debug)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UserSession {
    pub(crate) id: String,
    pub(crate) user: UserRef,
    /// None in personal scope.
    pub(crate) project: Option<PathBuf>,
    pub(crate) workspace: String,
    /// The project's commit that the workspace was cloned at.
    pub(crate) base_commit: Option<String>,
    pub(crate) started_by: Option<String>,
    pub(crate) summary: Summary,
}

impl UserSession {
    pub(crate) fn place(&self, settings: &Settings) -> Place {
        let project = self
            .project
            .as_deref()
            .map(|path| settings.projects.at_or_former(path));
        Place::of_user(self.user.clone(), project).in_workspace(&self.workspace)
    }
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Summary {
    pub(crate) title: String,
    pub(crate) created_at: u64,
    pub(crate) updated_at: u64,
    pub(crate) archived_at: Option<u64>,
    /// Its provider and its name.
    pub(crate) model: Option<(String, String)>,
    pub(crate) agent: Option<String>,
    pub(crate) cost: f64,
    pub(crate) tokens: u64,
    pub(crate) last_turn: LastTurn,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Debug, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) enum LastTurn {
    #[default]
    None,
    /// It runs, or its runtime stopped under it.
    Unfinished,
    Succeeded,
    Failed(String),
    Aborted,
}

/// How both stores write a session's scope.
pub(super) fn scope_column(project: Option<&Path>) -> String {
    project.map_or_else(String::new, |path| path.to_string_lossy().into_owned())
}

/// One user's newest sessions in one scope.
pub(crate) struct UserSessionQuery {
    pub(crate) user_id: String,
    pub(crate) project: Option<PathBuf>,
    pub(crate) include_archived: bool,
    pub(crate) limit: u32,
}

/// What one user has used of one model on one day.
#[derive(Clone, PartialEq, Debug)]
pub(crate) struct Relayed {
    pub(crate) user_id: String,
    /// `YYYY-MM-DD`.
    pub(crate) day: String,
    pub(crate) model: String,
    pub(crate) requests: u64,
    /// With what was read from and written to the cache.
    pub(crate) input: u64,
    pub(crate) output: u64,
    pub(crate) cost: f64,
}

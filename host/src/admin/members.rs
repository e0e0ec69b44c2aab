//! Makes users members of projects, and ends that.

use std::path::PathBuf;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation, projects, users};
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::services::store::{Edit, Membership};

/// Let a user work in clones of a project
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddMember {
    /// Its id, label or absolute path.
    pub(crate) project: String,
    pub(crate) user: String,
}

impl Operation for AddMember {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/members";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let project = admin.project_path(self.project).await?;
        let added = admin.reconfigure(|configuration| {
            let mut user = users::find_present(configuration, &self.user)?.clone();
            match user
                .memberships
                .iter_mut()
                .find(|membership| membership.project == project)
            {
                // From now on it outlasts the claim.
                Some(membership) => membership.is_claimed = false,
                None => user.memberships.push(Membership {
                    id: random_id(),
                    project: project.clone(),
                    is_claimed: false,
                }),
            }
            Ok((vec![Edit::PutUser(user)], ()))
        });
        added.await?;
        Ok(admin.audit_user(&self.user, &format!("is a member of {}", project.display())))
    }
}

/// End a membership, with the calls, turns and tasks that rest on it
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveMember {
    /// Its id, label or absolute path.
    pub(crate) project: String,
    pub(crate) user: String,
}

impl Operation for RemoveMember {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/members";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        // A membership outlasts its project's registration, and is then named by the path.
        let registered = admin.project_path(self.project.clone()).await;
        let project = registered.unwrap_or_else(|_| PathBuf::from(&self.project));
        let name = &self.user;
        let shown = project.display();
        let removed = admin.reconfigure(|configuration| {
            let mut user = users::find(configuration, name)?.clone();
            let Some(membership) = user.membership_in(&project) else {
                return Err(
                    Failure::not_found(format!("{name} is no member of {shown}"))
                        .with_fix("`chamberlain user list` shows each user's projects"),
                );
            };
            if membership.is_claimed {
                return Err(Code::Conflict
                    .because(format!(
                        "the issuer's claim makes {name} a member of {shown}"
                    ))
                    .with_fix(
                        "change that at the issuer or in auth.oidc.projects, or disable the user",
                    ));
            }
            user.memberships
                .retain(|membership| membership.project != project);
            Ok((vec![Edit::PutUser(user)], ()))
        });
        removed.await?;
        Ok(admin.audit_user(name, &format!("is no longer a member of {shown}")))
    }
}

impl Admin {
    async fn project_path(&self, name: String) -> Result<PathBuf> {
        let settings = self.read_settings().await?;
        blocking(move || Ok(projects::find(&settings, &name)?.path.clone())).await
    }
}

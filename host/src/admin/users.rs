//! Adds, disables and removes users, and reports what they have used.

use std::path::PathBuf;
use std::sync::Arc;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation, check_name};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result, blocking};
use crate::base::names::random_id;
use crate::base::text::shorten;
use crate::rules::policy::UserRef;
use crate::rules::settings::SettingsFile;
use crate::services::hosts::{PurgeFolder, Whereabouts};
use crate::services::store::{Configuration, Edit, Subject, User, UserState};
use crate::services::workspaces::Workspaces;

const DEFAULT_SINCE: &str = "30d";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UserInfo {
    pub(crate) name: String,
    /// It is never used again, and names their folder.
    pub(crate) id: String,
    pub(crate) state: UserState,
    pub(crate) created_at: u64,
    /// Present if an issuer vouches for them.
    pub(crate) subject: Option<Subject>,
    pub(crate) projects: Vec<PathBuf>,
}

impl UserInfo {
    fn of(user: &User) -> Self {
        Self {
            name: user.identity.name.clone(),
            id: user.identity.id.clone(),
            state: user.state,
            created_at: user.created_at,
            subject: user.subject.clone(),
            projects: user
                .memberships
                .iter()
                .map(|membership| membership.project.clone())
                .collect(),
        }
    }
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct UserList {
    pub(crate) users: Vec<UserInfo>,
}

/// List the users
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListUsers {}

impl Operation for ListUsers {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/users";
    type Output = UserList;

    async fn run(self, admin: &Admin) -> Result<UserList> {
        let stored = admin.store.configuration().await?.users;
        Ok(UserList {
            users: stored.iter().map(UserInfo::of).collect(),
        })
    }
}

/// Add a user, who signs in with a token of this server's
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct AddUser {
    pub(crate) name: String,
}

impl Operation for AddUser {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/users";
    type Output = UserInfo;

    async fn run(self, admin: &Admin) -> Result<UserInfo> {
        let name = self.name;
        check_name("user", &name)?;
        let user = new_user(name.clone(), None);
        let added = admin.reconfigure(|configuration| {
            if find(configuration, &name).is_ok() {
                return Err(Code::Conflict
                    .because(format!("a user named {name} exists"))
                    .with_fix(
                        "choose another name, or free it with `chamberlain user remove --purge`",
                    ));
            }
            Ok((vec![Edit::PutUser(user.clone())], ()))
        });
        added.await?;
        admin.audit_user(&name, "added");
        Ok(UserInfo::of(&user))
    }
}

/// Disable a user, which ends their calls, turns and tasks. Or let them in again
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetUserEnabled {
    pub(crate) name: String,
    pub(crate) enabled: bool,
}

impl Operation for SetUserEnabled {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/users/{name}/enabled";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let (state, what) = if self.enabled {
            (UserState::Active, "enabled")
        } else {
            (UserState::Disabled, "disabled")
        };
        let changed = admin.reconfigure(|configuration| {
            let user = User {
                state,
                ..find(configuration, &self.name)?.clone()
            };
            Ok((vec![Edit::PutUser(user)], ()))
        });
        changed.await?;
        Ok(admin.audit_user(&self.name, what))
    }
}

/// Remove a user with their tokens and memberships. Their work stays, unless it is purged
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveUser {
    pub(crate) name: String,
    /// Also delete their workspaces, sessions, tasks, memories and usage, and free their name.
    #[serde(default)]
    pub(crate) purge: bool,
}

impl Operation for RemoveUser {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/users/{name}";
    type Output = Done;

    /// The user's record goes last, so a purge that fails can be repeated.
    async fn run(self, admin: &Admin) -> Result<Done> {
        let removed = admin.reconfigure(|configuration| {
            let user = find(configuration, &self.name)?;
            let tokens = configuration
                .tokens
                .iter()
                .filter(|token| token.user.as_ref() == Some(&user.identity));
            let mut edits: Vec<Edit> = tokens
                .map(|token| Edit::RemoveToken(token.identity.name.clone()))
                .collect();
            let hooks = configuration.hooks.iter();
            let theirs = hooks.filter(|hook| hook.user.as_ref() == Some(&user.identity));
            edits.extend(theirs.map(|hook| Edit::RemoveHook(hook.identity.id.clone())));
            edits.push(Edit::PutUser(User {
                state: UserState::Removed,
                memberships: Vec::new(),
                ..user.clone()
            }));
            Ok((edits, user.identity.id.clone()))
        });
        let id = removed.await?;
        if !self.purge {
            return Ok(admin.audit_user(&self.name, "removed; their work stays until --purge"));
        }

        admin.purge_folder(&id).await?;
        admin
            .reconfigure(|_| Ok((vec![Edit::PurgeUser(id.clone())], ())))
            .await?;
        Ok(admin.audit_user(&self.name, "removed, with all their work"))
    }
}

/// What one user has used of one model on one day.
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct UsageRow {
    pub(crate) user: String,
    pub(crate) day: String,
    pub(crate) model: String,
    pub(crate) requests: u64,
    pub(crate) input_tokens: u64,
    pub(crate) output_tokens: u64,
    pub(crate) cost: f64,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Usage {
    pub(crate) usage: Vec<UsageRow>,
}

/// Report users' model calls, as the relay has recorded them
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadUsage {
    /// Default: every user.
    pub(crate) user: Option<String>,
    /// From the day of that time on, such as `7d` or a date. Default `30d`.
    pub(crate) since: Option<String>,
}

impl Operation for ReadUsage {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/usage";
    type Output = Usage;

    async fn run(self, admin: &Admin) -> Result<Usage> {
        let first_day = clock::day_of(clock::parse_since(
            self.since.as_deref().unwrap_or(DEFAULT_SINCE),
        )?);
        let configuration = admin.store.configuration().await?;
        let users = match &self.user {
            Some(name) => std::slice::from_ref(find(&configuration, name)?),
            None => &configuration.users,
        };
        let mut usage = Vec::new();
        for UserRef { id, name } in users.iter().map(|user| &user.identity) {
            usage.extend(
                admin
                    .store
                    .relayed(id, &first_day)
                    .await?
                    .into_iter()
                    .map(|used| UsageRow {
                        user: name.clone(),
                        day: used.day,
                        model: used.model,
                        requests: used.requests,
                        input_tokens: used.input,
                        output_tokens: used.output,
                        cost: (used.cost * 1e8).round() / 1e8,
                    }),
            );
        }
        Ok(Usage { usage })
    }
}

impl Admin {
    async fn purge_folder(&self, user_id: &str) -> Result<()> {
        if let Some(hosts) = &self.hosts
            && let Some(Whereabouts::On(host)) = hosts.of_user(user_id).await?
        {
            return hosts.ask(&host, &PurgeFolder(user_id.to_owned())).await;
        }
        let home = self.home.clone();
        let workspaces = blocking(move || {
            let settings = SettingsFile::open(home.settings())?;
            Ok(Workspaces::new(&home, Arc::new(settings)))
        });
        Arc::new(workspaces.await?).purge(user_id).await
    }

    pub(super) fn audit_user(&self, name: &str, what: &str) -> Done {
        self.done(&format!("user {name}"), "", what)
    }
}

pub(super) fn new_user(name: String, subject: Option<Subject>) -> User {
    User {
        identity: UserRef {
            id: random_id(),
            name,
        },
        state: UserState::Active,
        created_at: clock::now(),
        subject,
        memberships: Vec::new(),
        claims_at: 0,
    }
}

pub(super) fn find<'a>(configuration: &'a Configuration, name: &str) -> Result<&'a User> {
    configuration
        .users
        .iter()
        .find(|user| user.identity.name == name)
        .ok_or_else(|| {
            Failure::not_found(format!("there is no user {}", shorten(name, 80)))
                .with_fix("`chamberlain user list` shows them, and `user add` adds one")
        })
}

/// As [`find`], for a user who has not been removed.
pub(super) fn find_present<'a>(configuration: &'a Configuration, name: &str) -> Result<&'a User> {
    let user = find(configuration, name)?;
    if user.state == UserState::Removed {
        return Err(Code::Conflict
            .because(format!("the user {name} is removed"))
            .with_fix("`chamberlain user enable` brings them back"));
    }
    Ok(user)
}

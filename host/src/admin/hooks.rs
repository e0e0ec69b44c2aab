//! Adds, lists and removes inbound hooks. A hook's secret is stored sealed, and is in one answer only.

use std::num::NonZeroU32;
use std::path::PathBuf;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::tokens::checked_action;
use super::{Admin, Done, Operation, check_name, users};
use crate::base::clock;
use crate::base::failure::{Code, Failure, Result};
use crate::base::names::{ActionName, random_id};
use crate::base::text::shorten;
use crate::registry::Record;
use crate::rules::hook::{Condition, Hook, Template, signature};
use crate::rules::manifest::Action;
use crate::rules::policy::{ActionLimit, HookRef, Reach, UserRef};
use crate::rules::settings::Settings;
use crate::services::sealer::{Purpose, Sealer};
use crate::services::store::{Configuration, Edit};

const DEFAULT_PER_MINUTE: NonZeroU32 = NonZeroU32::new(30).unwrap();
/// Where `serve` listens unless it is told otherwise.
const DEFAULT_ADDRESS: &str = "http://127.0.0.1:3000";

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct HookInfo {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) created_at: u64,
    pub(crate) action: String,
    pub(crate) input: Template,
    pub(crate) when: Vec<Condition>,
    /// Null for its user's personal scope.
    pub(crate) project: Option<PathBuf>,
    pub(crate) user: Option<String>,
    /// All that it and its agents may call.
    pub(crate) actions: Vec<String>,
    pub(crate) per_minute: NonZeroU32,
    pub(crate) allow_unconfined: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct HookList {
    pub(crate) hooks: Vec<HookInfo>,
}

/// List the inbound hooks
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListHooks {}

impl Operation for ListHooks {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/hooks";
    type Output = HookList;

    async fn run(self, admin: &Admin) -> Result<HookList> {
        let settings = admin.read_settings().await?;
        let info = |hook: Hook| HookInfo {
            url: admin.url_of_hook(&hook.identity.name, &settings),
            actions: hook
                .reach
                .actions
                .patterns()
                .into_iter()
                .flatten()
                .map(str::to_owned)
                .collect(),
            name: hook.identity.name,
            created_at: hook.created_at,
            action: hook.action,
            input: hook.input,
            when: hook.when,
            project: hook.project,
            user: hook.user.map(|user| user.name),
            per_minute: hook.per_minute,
            allow_unconfined: hook.allows_unconfined,
        };
        let hooks = admin.store.configuration().await?.hooks;
        Ok(HookList {
            hooks: hooks.into_iter().map(info).collect(),
        })
    }
}

/// Add a hook, which calls an action for each signed request
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(crate) struct AddHook {
    pub(crate) name: String,
    pub(crate) action: String,
    /// By id, label or absolute path. Only a hook with a user can do without.
    pub(crate) project: Option<String>,
    /// Its strings may hold `{{body.a.b}}`.
    #[serde(default)]
    pub(crate) input: Map<String, Value>,
    /// Each as `PATH=VALUE`.
    #[serde(default)]
    pub(crate) when: Vec<Condition>,
    /// The name of the user whose work it starts.
    pub(crate) user: Option<String>,
    /// What its agents may call besides its action, each as `FAMILY.ACTION` or `FAMILY.*`.
    #[serde(default)]
    pub(crate) agent_actions: Vec<String>,
    pub(crate) per_minute: Option<NonZeroU32>,
    /// Let a request's text reach an agent that nothing confines.
    #[serde(default)]
    pub(crate) allow_unconfined: bool,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct AddedHook {
    pub(crate) name: String,
    pub(crate) url: String,
    /// It is never shown again.
    pub(crate) secret: String,
}

impl Operation for AddHook {
    const METHOD: Method = Method::POST;
    const PATH: &str = "/api/admin/hooks";
    type Output = AddedHook;

    async fn run(self, admin: &Admin) -> Result<AddedHook> {
        let name = &self.name;
        check_name("hook", name)?;
        if self.project.is_none() && self.user.is_none() {
            return Err(
                Failure::invalid("a hook works in one project").with_fix("name it with --project")
            );
        }
        let settings = admin.read_settings().await?;
        let projects = admin
            .project_limit(Vec::from_iter(self.project.clone()))
            .await?;
        let project = projects.paths().and_then(<[_]>::first).cloned();
        let identity = HookRef {
            id: random_id(),
            name: name.clone(),
        };
        let secret = signature::new_secret();
        let sealer = Sealer::new(&admin.store.sealing_key().await?)?;
        let sealed_secret = sealer.seal(Purpose::Hook(&identity.id), &secret.expose())?;

        let added = admin.reconfigure(|configuration| {
            if find(configuration, name).is_ok() {
                return Err(Code::Conflict
                    .because(format!("a hook named {name} exists"))
                    .with_fix("remove it, or choose another name"));
            }
            let hook = Hook {
                identity: identity.clone(),
                created_at: clock::now(),
                action: self.action.clone(),
                input: Template::new(self.input.clone())?,
                when: self.when.clone(),
                reach: Reach::of(projects.clone(), self.action_limit(configuration)?),
                user: self.checked_user(configuration, project.as_ref())?,
                project: project.clone(),
                per_minute: self.per_minute.unwrap_or(DEFAULT_PER_MINUTE),
                allows_unconfined: self.allow_unconfined,
                sealed_secret: sealed_secret.clone(),
            };
            check_call(&hook, configuration, &settings)?;
            Ok((vec![Edit::PutHook(hook.into())], ()))
        });
        added.await?;
        admin.audit_hook(name, &self.summary());
        Ok(AddedHook {
            name: name.clone(),
            url: admin.url_of_hook(name, &settings),
            secret: secret.expose().to_owned(),
        })
    }
}

impl AddHook {
    fn action_limit(&self, configuration: &Configuration) -> Result<ActionLimit> {
        let names = [&self.action].into_iter().chain(&self.agent_actions);
        let grants = names.map(|name| checked_action(&configuration.installations, name, false));
        grants.collect::<Result<_>>().map(ActionLimit::to)
    }

    fn checked_user(
        &self,
        configuration: &Configuration,
        project: Option<&PathBuf>,
    ) -> Result<Option<UserRef>> {
        let Some(name) = &self.user else {
            return Ok(None);
        };
        let user = users::find_present(configuration, name)?;
        if project.is_some_and(|path| user.membership_in(path).is_none()) {
            return Err(
                Failure::invalid(format!("{name} is no member of that project"))
                    .with_fix("`chamberlain project member add` makes them one"),
            );
        }
        Ok(Some(user.identity.clone()))
    }

    fn summary(&self) -> String {
        let mut summary = format!("added; calls {}", self.action);
        summary.extend(self.project.iter().map(|project| format!(" in {project}")));
        summary.extend(self.user.iter().map(|user| format!(" as {user}")));
        summary.extend(self.allow_unconfined.then_some(", unconfined"));
        summary
    }
}

/// Finds now what would fail each delivery.
fn check_call(hook: &Hook, configuration: &Configuration, settings: &Settings) -> Result<()> {
    let not_one = || Failure::invalid("a hook calls one action, such as session.create");
    let name = ActionName::parse(&hook.action).ok_or_else(not_one)?;
    let manifest = Record::named(&configuration.installations, name.family())?.manifest;
    let action = manifest.action(name.short()).ok_or_else(not_one)?;
    check_written_input(&hook.input, action)?;
    hook.check_confinement(&manifest, action, settings.shell_sandbox.enabled)
}

/// A member that a request fills in can only be checked by its name.
fn check_written_input(input: &Template, action: &Action) -> Result<()> {
    let mut written = input.members().clone();
    let mut action = action.clone();
    for name in input.filled_members() {
        let mut parameters = action.parameters.iter_mut();
        if let Some(parameter) =
            parameters.find(|parameter| parameter.name == name && !parameter.operator_only)
        {
            parameter.required = false;
            written.shift_remove(name);
        }
    }
    action.check_input(written.into(), false).map(drop)
}

/// Remove a hook with its deliveries, and end the work that it began
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveHook {
    pub(crate) name: String,
}

impl Operation for RemoveHook {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/hooks/{name}";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        let removed = admin.reconfigure(|configuration| {
            let id = find(configuration, name)?.identity.id.clone();
            Ok((vec![Edit::RemoveHook(id)], ()))
        });
        removed.await?;
        admin.audit_hook(name, "removed");
        Ok(Done {
            message: format!("Removed the hook {name}."),
        })
    }
}

impl Admin {
    pub(super) fn audit_hook(&self, name: &str, what: &str) {
        self.audit_change(&format!("hook {name}"), "", what);
    }

    fn url_of_hook(&self, name: &str, settings: &Settings) -> String {
        let public = settings.public_url.as_ref().map(ToString::to_string);
        let address = public.or_else(|| self.home.server_address());
        let address = address.as_deref().unwrap_or(DEFAULT_ADDRESS);
        format!("{}/hooks/{name}", address.trim_end_matches('/'))
    }
}

pub(super) fn find<'a>(configuration: &'a Configuration, name: &str) -> Result<&'a Hook> {
    let mut hooks = configuration.hooks.iter();
    hooks
        .find(|hook| hook.identity.name == name)
        .ok_or_else(|| {
            Failure::not_found(format!("there is no hook {}", shorten(name, 80)))
                .with_fix("`chamberlain hook list` shows them")
        })
}

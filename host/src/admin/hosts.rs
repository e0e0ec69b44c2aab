//! Lists, drains and removes the hosts that share a database.

use std::collections::BTreeSet;
use std::sync::Arc;

use reqwest::Method;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Admin, Done, Operation};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;
use crate::rules::private_variables::DATABASE_VARIABLE;
use crate::services::hosts::Hosts;
use crate::services::store::{Host, Phase};

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
pub(crate) enum HostState {
    Up,
    Starting,
    Draining,
    Stopping,
    Down,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct HostInfo {
    pub(crate) name: String,
    pub(crate) url: String,
    pub(crate) state: HostState,
    pub(crate) version: String,
    /// Those whose folder it has.
    pub(crate) users: u64,
    /// Users' runtimes that run now.
    pub(crate) runtimes: u32,
    pub(crate) calls: u32,
    /// The members of its settings and its model file that are not as on most hosts.
    pub(crate) differs: Vec<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct HostList {
    /// Empty if the store is one host's own.
    pub(crate) hosts: Vec<HostInfo>,
}

/// List the hosts that share the database
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListHosts {}

impl Operation for ListHosts {
    const METHOD: Method = Method::GET;
    const PATH: &str = "/api/admin/hosts";
    type Output = HostList;

    async fn run(self, admin: &Admin) -> Result<HostList> {
        let Some(shared) = admin.store.shared() else {
            return Ok(HostList { hosts: Vec::new() });
        };
        let all = shared.hosts().await?;
        let users = shared.count_users().await?;
        let hosts = all.iter().map(|host| HostInfo {
            name: host.report.name.clone(),
            url: host.report.url.clone(),
            state: state_of(host),
            version: host.report.version.clone(),
            users: users.get(&host.id).copied().unwrap_or(0),
            runtimes: if host.is_up { host.report.runtimes } else { 0 },
            calls: if host.is_up { host.report.calls } else { 0 },
            differs: differences(host, &all),
        });
        Ok(HostList {
            hosts: hosts.collect(),
        })
    }
}

fn state_of(host: &Host) -> HostState {
    if !host.is_up {
        return HostState::Down;
    }
    match host.report.phase {
        Phase::Starting => HostState::Starting,
        Phase::Stopping => HostState::Stopping,
        Phase::Serving if host.is_draining => HostState::Draining,
        Phase::Serving => HostState::Up,
    }
}

fn differences(host: &Host, all: &[Host]) -> Vec<String> {
    let members: BTreeSet<&String> = all
        .iter()
        .flat_map(|other| other.report.files.keys())
        .collect();
    let is_unusual = |member: &&String| host.report.files.get(*member) != usual_value(member, all);
    members.into_iter().filter(is_unusual).cloned().collect()
}

/// The value that most hosts have. In a tie, that of the host which joined first counts.
fn usual_value<'a>(member: &str, all: &'a [Host]) -> Option<&'a String> {
    let values: Vec<Option<&String>> = all
        .iter()
        .map(|host| host.report.files.get(member))
        .collect();
    let count = |value: &&Option<&String>| values.iter().filter(|other| other == value).count();
    // Of equals, `max_by_key` returns the last.
    let usual = values.iter().rev().max_by_key(count);
    usual.copied().flatten()
}

/// Have a host take no new work, or take it again
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct SetDraining {
    pub(crate) name: String,
    pub(crate) draining: bool,
}

impl Operation for SetDraining {
    const METHOD: Method = Method::PUT;
    const PATH: &str = "/api/admin/hosts/{name}/draining";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let (hosts, host) = admin.host_named(&self.name).await?;
        hosts.store.set_draining(&host.id, self.draining).await?;
        hosts.refresh().await?;
        let what = if self.draining {
            "takes no new work, and goes on serving its sessions and users"
        } else {
            "takes new work again"
        };
        Ok(admin.done(&format!("host {}", self.name), "", what))
    }
}

/// Give up a host that is lost, with its sessions and its users' workspaces
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct RemoveHost {
    pub(crate) name: String,
}

impl Operation for RemoveHost {
    const METHOD: Method = Method::DELETE;
    const PATH: &str = "/api/admin/hosts/{name}";
    type Output = Done;

    async fn run(self, admin: &Admin) -> Result<Done> {
        let name = &self.name;
        let (hosts, host) = admin.host_named(name).await?;
        let Some(users) = hosts.store.remove_host(&host.id).await? else {
            return Err(Code::Conflict
                .because(format!("the host {name} is up"))
                .with_fix("stop it first"));
        };
        hosts.refresh().await?;
        let what =
            format!("removed with its sessions; users who begin anew on another host: {users}");
        Ok(admin.done(&format!("host {name}"), "", &what))
    }
}

impl Admin {
    async fn host_named(&self, name: &str) -> Result<(&Hosts, Arc<Host>)> {
        let Some(hosts) = &self.hosts else {
            return Err(Failure::invalid(
                "this home has a store of its own, and so no other hosts",
            )
            .with_fix(format!("hosts share the database in {DATABASE_VARIABLE}")));
        };
        hosts.refresh().await?;
        let found = hosts
            .all()
            .into_iter()
            .find(|host| host.report.name == name);
        let host = found.ok_or_else(|| {
            Failure::not_found(format!("there is no host {}", shorten(name, 80)))
                .with_fix("`chamberlain host list` shows them")
        })?;
        Ok((hosts, host))
    }
}

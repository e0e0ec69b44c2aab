//! The fake host's functions, with the signatures of the WIT imports.
#![allow(missing_docs, reason = "the WIT package documents each function")]

mod agents;
pub(crate) mod authority;
pub(crate) mod browser;
pub(crate) mod call;
pub(crate) mod catalog;
pub(crate) mod files;
pub(crate) mod http;
pub(crate) mod sessions;
pub(crate) mod spaces;
pub(crate) mod storage;
mod watching;
pub(crate) mod worktrees;

use std::collections::VecDeque;

pub(crate) use self::agents::{asks, connectors, restrictions};
pub(crate) use self::watching::{events, feeds, lifecycle, review};
use super::with;
use crate::{Failure, Result};

fn next<T>(queue: &mut VecDeque<T>, field: &str) -> Result<T> {
    queue
        .pop_front()
        .ok_or_else(|| Failure::failed(format!("the fake host's `{field}` is empty")))
}

pub(crate) mod settings {
    use super::{Result, with};

    pub fn projects() -> Result<Vec<crate::Project>> {
        Ok(with(|host| host.projects.clone()))
    }

    pub fn is_project(id: &str) -> Result<bool> {
        Ok(projects()?.iter().any(|project| project.id == id))
    }

    pub fn confirms_loop_files() -> Result<bool> {
        Ok(with(|host| host.confirms_loop_files))
    }

    pub fn get_preferences() -> Result<crate::settings::Preferences> {
        Ok(with(|host| host.preferences.clone()))
    }
}

pub(crate) mod inference {
    use super::{Result, next, with};

    pub fn generate(_: &str, _: Option<&crate::ModelRef>) -> Result<String> {
        with(|host| next(&mut host.generations, "generations")?)
    }
}

pub(crate) mod actions {
    use super::{Result, next, with};

    pub fn invoke(action: &str, input: &str) -> Result<String> {
        with(|host| {
            host.invoked
                .push((action.to_owned(), serde_json::from_str(input)?));
            host.invoked_by.push(host.authority.clone());
            let result = next(&mut host.action_results, "action_results")?;
            Ok(result?.to_string())
        })
    }
}

pub(crate) mod workspaces {
    use super::with;
    use crate::workspaces::Published;
    use crate::{Code, Failure, Result, call, sessions};

    pub fn publish(id: &str, name: &str) -> Result<Published> {
        sessions::get(id)?;
        let user = call::get_user()
            .ok_or_else(|| Failure::invalid("only a user's session has a workspace"))?;
        let branch = format!("users/{}/{name}", user.name);
        if with(|host| host.published.iter().any(|taken| taken == name)) {
            return Err(Failure::new(
                Code::Conflict,
                format!("the branch {branch} is taken"),
            ));
        }
        with(|host| host.published.push(name.to_owned()));
        Ok(Published {
            branch,
            commit: "0".repeat(40),
            commits: 1,
        })
    }
}

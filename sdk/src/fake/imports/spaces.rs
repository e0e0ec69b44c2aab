//! The fake host's keys and wake-ups.

use std::collections::BTreeMap;

use super::authority;
use crate::fake::{Host, with};
use crate::spaces::{Change, Key, NamedWakeup, Space};
use crate::storage::Item;
use crate::{Code, Failure, Result};

const MAX_KEY_BYTES: usize = 8 << 10;
const MAX_PAGE: u32 = 10_000;
const SEALED: &str = "sealed ";

fn keys(host: &mut Host, space: Space) -> Result<&mut BTreeMap<String, Vec<u8>>> {
    match space {
        Space::User => Ok(&mut host.storage),
        Space::Deployment => Ok(&mut host.deployment_storage),
        Space::Project => {
            let project = host.scope.as_ref().and_then(|scope| scope.project.as_ref());
            let project = project.ok_or_else(|| {
                Failure::invalid("the project's space needs a scope that is in a project")
            })?;
            Ok(host.project_storage.entry(project.id.clone()).or_default())
        }
    }
}

pub fn get(key: &Key) -> Result<Option<Vec<u8>>> {
    with(|host| Ok(keys(host, key.space)?.get(&key.name).cloned()))
}

pub fn scan(prefix: &Key, after: Option<&str>, limit: u32) -> Result<Vec<Item>> {
    with(|host| {
        let all = keys(host, prefix.space)?.iter();
        let found =
            all.filter(|(key, _)| key.starts_with(&prefix.name) && Some(key.as_str()) > after);
        let page = found.take(limit.min(MAX_PAGE) as usize);
        Ok(page
            .map(|(key, value)| Item {
                key: key.clone(),
                value: value.clone(),
            })
            .collect())
    })
}

pub fn commit(changes: &[Change]) -> Result<()> {
    with(|host| {
        let storage = host.storage.clone();
        let project_storage = host.project_storage.clone();
        let deployment_storage = host.deployment_storage.clone();
        let wakeups = host.wakeups.clone();
        let wakeup_authorities = host.wakeup_authorities.clone();
        let publications = host.publications.len();

        let applied = changes
            .iter()
            .cloned()
            .try_for_each(|change| apply(host, change));
        if applied.is_err() {
            host.storage = storage;
            host.project_storage = project_storage;
            host.deployment_storage = deployment_storage;
            host.wakeups = wakeups;
            host.wakeup_authorities = wakeup_authorities;
            host.publications.truncate(publications);
        }
        applied
    })
}

pub fn seal(text: &str) -> Result<String> {
    Ok(format!("{SEALED}{text}"))
}

pub fn unseal(sealed: &str) -> Result<String> {
    let text = sealed.strip_prefix(SEALED).map(str::to_owned);
    text.ok_or_else(|| Failure::new(Code::Denied, "this family has not sealed that"))
}

fn apply(host: &mut Host, change: Change) -> Result<()> {
    match change {
        Change::Check((key, value)) => {
            check_length(&key.name)?;
            if keys(host, key.space)?.get(&key.name) != value.as_ref() {
                return Err(Failure::new(
                    Code::Conflict,
                    format!("{} has changed", key.name),
                ));
            }
        }
        Change::Put((key, value)) => {
            check_length(&key.name)?;
            keys(host, key.space)?.insert(key.name, value);
        }
        Change::Delete(key) => _ = keys(host, key.space)?.remove(&key.name),
        Change::Wake(NamedWakeup {
            name,
            wakeup,
            authority,
        }) => {
            check_length(&name)?;
            let authority = match authority {
                Some(handle) => authority::open(&handle)?,
                None => host.authority.clone(),
            };
            host.wakeup_authorities.insert(name.clone(), authority);
            host.wakeups.insert(name, wakeup);
        }
        Change::CancelWakeup(name) => _ = host.wakeups.remove(&name),
        Change::Publish(publication) => host.publications.push(publication),
    }
    Ok(())
}

fn check_length(name: &str) -> Result<()> {
    if name.len() > MAX_KEY_BYTES {
        return Err(Failure::new(
            Code::TooLarge,
            "a key, or a wake-up's name, is at most 8 KiB",
        ));
    }
    Ok(())
}

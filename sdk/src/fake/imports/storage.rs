//! The fake host's `storage`: `spaces`, in the user's space.

use super::spaces;
use crate::Result;
use crate::fake::with;
use crate::records::key_in;
use crate::spaces::{Change, NamedWakeup, Space};
use crate::storage::{Item, Moment, Step, Usage};

/// What the real host counts for a key beyond its bytes.
const KEY_OVERHEAD: usize = 32;

pub fn get(key: &str) -> Result<Option<Vec<u8>>> {
    spaces::get(&key_in(Space::User, key))
}

pub fn scan(prefix: &str, after: Option<&str>, limit: u32) -> Result<Vec<Item>> {
    spaces::scan(&key_in(Space::User, prefix), after, limit)
}

pub fn commit(steps: &[Step]) -> Result<()> {
    let key = |name: &str| key_in(Space::User, name);
    let changes = steps.iter().cloned().map(|step| match step {
        Step::Check((name, value)) => Change::Check((key(&name), value)),
        Step::Put(item) => Change::Put((key(&item.key), item.value)),
        Step::Delete(name) => Change::Delete(key(&name)),
        Step::Wake((name, wakeup)) => Change::Wake(NamedWakeup {
            name,
            wakeup,
            authority: None,
        }),
        Step::CancelWakeup(name) => Change::CancelWakeup(name),
    });
    spaces::commit(&changes.collect::<Vec<_>>())
}

pub fn get_usage() -> Result<Usage> {
    Ok(with(|host| {
        let spaces = host
            .project_storage
            .values()
            .chain([&host.storage, &host.deployment_storage]);
        Usage {
            used: spaces.flatten().map(size).sum(),
            limit: host.storage_limit,
        }
    }))
}

pub fn measure(prefix: &str) -> Result<u64> {
    Ok(with(|host| {
        host.storage
            .iter()
            .filter(|(key, _)| key.starts_with(prefix))
            .map(size)
            .sum()
    }))
}

fn size((key, value): (&String, &Vec<u8>)) -> u64 {
    (KEY_OVERHEAD + key.len() + value.len()) as u64
}

pub fn fire_wakeup(name: &str) -> Result<bool> {
    with(|host| {
        let moment = host.wakeups.get_mut(name).map(|wakeup| &mut wakeup.moment);
        let Some(Moment::At(time)) = moment else {
            return Ok(false);
        };
        *time = host.now.min(*time);
        Ok(true)
    })
}

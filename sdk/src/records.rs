//! Typed conveniences over the host's byte and JSON interfaces.

use std::collections::HashSet;

use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::storage::{Item, Moment, Step, Wakeup};
use crate::{Code, Failure, Project, Result, actions, storage};

/// Each round, one of the contending calls commits, so this bounds how many may contend.
const MAX_ATTEMPTS: u32 = 100;

/// The call's scope.
///
/// # Errors
/// `invalid-input` when the call has none.
pub fn scope() -> Result<crate::call::Scope> {
    crate::call::get_scope().ok_or_else(|| Failure::invalid("name a directory or a projectId"))
}

/// The project of the call's scope.
///
/// # Errors
/// `not-found` when the directory belongs to no project.
pub fn project() -> Result<Project> {
    let scope = scope()?;
    scope.project.ok_or_else(|| {
        let directory = scope.directory;
        Failure::not_found(format!(
            "{directory} is in no project; the operator can add it with `chamberlain project add`"
        ))
    })
}

/// A random version 4 UUID.
pub fn uuid() -> String {
    let high = crate::call::random() & !0xf000 | 0x4000;
    let low = crate::call::random() >> 2 | 1 << 63;
    let hex = format!("{high:016x}{low:016x}");
    [
        &hex[..8],
        &hex[8..12],
        &hex[12..16],
        &hex[16..20],
        &hex[20..],
    ]
    .join("-")
}

/// Calls another family's action with typed input and output.
///
/// # Errors
/// That action's failure, or `failed` when its result is not an `O`.
pub fn call<O: DeserializeOwned>(action: &str, input: &impl Serialize) -> Result<O> {
    let input = serde_json::to_string(input)?;
    let output = actions::invoke(action, &input)?;
    Ok(serde_json::from_str(&output)?)
}

/// The JSON value stored under `key`.
///
/// # Errors
/// `failed` when the value is not a `T`.
pub fn load<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    decode(key, storage::get(key)?.as_deref())
}

/// Every item whose key starts with `prefix`, by key.
///
/// # Errors
/// `denied` without the `storage` grant.
pub fn scan_all(prefix: &str) -> Result<Vec<Item>> {
    let mut items: Vec<Item> = Vec::new();
    loop {
        let after = items.last().map(|item| item.key.as_str());
        let page = storage::scan(prefix, after, u32::MAX)?;
        if page.is_empty() {
            return Ok(items);
        }
        items.extend(page);
    }
}

/// Runs `change` and commits what it wrote, again if another call changed what it read.
/// `change` may run more than once, so it must have no other side effect.
///
/// # Errors
/// The failure of `change`, in which case nothing is written.
pub fn transact<T>(mut change: impl FnMut(&mut Transaction) -> Result<T>) -> Result<T> {
    for attempt in 0..MAX_ATTEMPTS {
        let mut transaction = Transaction::default();
        let output = change(&mut transaction)?;
        if transaction.is_read_only() {
            return Ok(output);
        }
        match storage::commit(&transaction.steps) {
            Err(failure) if failure.code == Code::Conflict => {
                let backoff_ms = crate::call::random() as u32 % (4 * attempt + 1);
                crate::call::sleep(backoff_ms);
            }
            committed => return committed.map(|()| output),
        }
    }
    Err(Failure::new(
        Code::Busy,
        "other calls keep changing the same keys; try again",
    ))
}

/// Reads and writes that [`transact`] commits together. Reads do not see its own writes.
#[derive(Default)]
pub struct Transaction {
    steps: Vec<Step>,
    checked: HashSet<String>,
}

impl Transaction {
    /// Reads a JSON value, which must then be unchanged at commit.
    ///
    /// # Errors
    /// `failed` when the value is not a `T`.
    pub fn get<T: DeserializeOwned>(&mut self, key: &str) -> Result<Option<T>> {
        let value = storage::get(key)?;
        let decoded = decode(key, value.as_deref());
        if self.checked.insert(key.to_owned()) {
            self.steps.insert(0, Step::Check((key.to_owned(), value)));
        }
        decoded
    }

    /// Writes a value as JSON.
    ///
    /// # Errors
    /// `failed` when the value has no JSON form.
    pub fn put(&mut self, key: &str, value: &impl Serialize) -> Result<()> {
        self.steps.push(Step::Put(Item {
            key: key.to_owned(),
            value: serde_json::to_vec(value)?,
        }));
        Ok(())
    }

    /// Removes a key.
    pub fn delete(&mut self, key: &str) {
        self.steps.push(Step::Delete(key.to_owned()));
    }

    /// Sets the wake-up `name` to call one of this family's actions at `moment`.
    ///
    /// # Errors
    /// `failed` when the input has no JSON form.
    pub fn wake(
        &mut self,
        name: &str,
        moment: Moment,
        action: &str,
        input: &impl Serialize,
    ) -> Result<()> {
        let wakeup = Wakeup {
            moment,
            action: action.to_owned(),
            input: serde_json::to_string(input)?,
        };
        self.steps.push(Step::Wake((name.to_owned(), wakeup)));
        Ok(())
    }

    /// Removes the wake-up `name`, if it is set.
    pub fn cancel_wakeup(&mut self, name: &str) {
        self.steps.push(Step::CancelWakeup(name.to_owned()));
    }

    fn is_read_only(&self) -> bool {
        self.steps.iter().all(|step| matches!(step, Step::Check(_)))
    }
}

fn decode<T: DeserializeOwned>(key: &str, value: Option<&[u8]>) -> Result<Option<T>> {
    let decoded = value.map(serde_json::from_slice).transpose();
    decoded.map_err(|error| Failure::failed(format!("the stored value {key} is damaged: {error}")))
}

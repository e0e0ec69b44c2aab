//! Typed conveniences over the host's byte and JSON interfaces.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::spaces::{self, Key, Space};
use crate::storage::Item;
use crate::{Failure, Project, Result, actions, authority, events, storage};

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

/// As [`actions::call`], with the handle's authority.
///
/// # Errors
/// Also `denied` when that authority has ended.
pub fn call_as<O: DeserializeOwned>(
    handle: &str,
    action: &str,
    input: &impl Serialize,
) -> Result<O> {
    let input = serde_json::to_string(input)?;
    let output = authority::invoke_as(handle, action, &input)?;
    Ok(serde_json::from_str(&output)?)
}

/// The input of [`Trigger::AuthorityEnded`](crate::Trigger::AuthorityEnded).
#[derive(Serialize, Deserialize, JsonSchema)]
pub struct Ended {
    /// The name of the wake-up that is dropped
    #[schemars(extend("verbatim" = true))]
    pub wakeup: String,
    /// Why, for a person to read
    pub reason: String,
}

/// The input of [`Trigger::Published`](crate::Trigger::Published).
#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Published {
    /// It is the same if the event arrives again
    pub event_id: String,
    /// Such as run.failed
    pub topic: String,
    /// The family that published it
    pub source: String,
    /// When, in epoch milliseconds
    pub at: u64,
    /// A JSON object, as text
    pub data: String,
}

/// The start of the names of the branches that the built-ins make.
pub const BRANCH_PREFIX: &str = "openchamber/";

/// Emits one event that has no id.
///
/// # Errors
/// `invalid-input` for a name that is not allowed, and `too-large` above 1 MiB.
pub fn send(name: &str, data: &impl Serialize) -> Result<()> {
    let event = events::Event {
        id: None,
        name: name.to_owned(),
        data: serde_json::to_string(data)?,
    };
    events::emit(&[event])
}

/// The JSON value stored under `key`.
///
/// # Errors
/// `failed` when the value is not a `T`.
pub fn load<T: DeserializeOwned>(key: &str) -> Result<Option<T>> {
    decode(key, storage::get(key)?.as_deref())
}

/// As [`storage::load`], in that space.
///
/// # Errors
/// Also `denied` without the space's grant.
pub fn load_from<T: DeserializeOwned>(space: Space, name: &str) -> Result<Option<T>> {
    decode(name, spaces::get(&key_in(space, name))?.as_deref())
}

/// The JSON values of that space whose names start with `prefix`, by name.
///
/// # Errors
/// As [`spaces::load_from`].
pub fn load_all<T: DeserializeOwned>(space: Space, prefix: &str) -> Result<Vec<T>> {
    let prefix = key_in(space, prefix);
    let mut values = Vec::new();
    let mut after = None;
    loop {
        let mut page = spaces::scan(&prefix, after.as_deref(), u32::MAX)?;
        for item in &page {
            values.extend(decode(&item.key, Some(&item.value))?);
        }
        let Some(last) = page.pop() else {
            return Ok(values);
        };
        after = Some(last.key);
    }
}

/// The last JSON object in a model's reply that is a `T`. Models wrap JSON in prose and code fences.
pub fn json_in<T: DeserializeOwned>(reply: &str) -> Option<T> {
    reply.rmatch_indices('{').find_map(|(start, _)| {
        serde_json::Deserializer::from_str(&reply[start..])
            .into_iter()
            .next()?
            .ok()
    })
}

pub(crate) fn key_in(space: Space, name: &str) -> Key {
    let name = name.to_owned();
    Key { space, name }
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

pub(crate) fn decode<T: DeserializeOwned>(key: &str, value: Option<&[u8]>) -> Result<Option<T>> {
    let decoded = value.map(serde_json::from_slice).transpose();
    decoded.map_err(|error| Failure::failed(format!("the stored value {key} is damaged: {error}")))
}

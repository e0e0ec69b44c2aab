//! Types for the JSON that passes between a family and the host, other families or a model.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Result, actions, authority, events};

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

/// The last JSON object in a model's reply that is a `T`. Models wrap JSON in prose and code fences.
pub fn json_in<T: DeserializeOwned>(reply: &str) -> Option<T> {
    reply.rmatch_indices('{').find_map(|(start, _)| {
        serde_json::Deserializer::from_str(&reply[start..])
            .into_iter()
            .next()?
            .ok()
    })
}

//! How an action and its parameters are shown. Release 1.0.0 ignored these members, so one that is
//! not well formed loads as if it were absent. Only admission minds.

use serde::de::DeserializeOwned;
use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Map, Value};

#[derive(Deserialize, Serialize, Clone, Default)]
#[serde(default)]
pub(crate) struct ActionPresentation {
    /// The flags of a typical command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) example: Option<String>,
    /// With it, the command takes `--follow`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) follow: Option<Follow>,
    /// The shared tool only names it, and `help` describes it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unlisted: bool,
    /// With a model file, its command also runs while no server does, if it only reads.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) standalone: bool,
    /// The text parameter that its command also takes without a flag.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) argument: Option<String>,
}

#[derive(Deserialize, Serialize, Clone, Default)]
#[serde(default)]
pub(crate) struct Follow {
    /// What `--follow` adds to the input.
    pub(crate) input: Map<String, Value>,
    /// The command follows without the flag.
    pub(crate) always: bool,
}

#[derive(Deserialize, Serialize, Clone, Default)]
#[serde(default)]
pub(crate) struct ParameterPresentation {
    /// For people, in place of the description.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) help: Option<String>,
    /// The shared tool leaves it to `help`, unless it is required.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) unlisted: bool,
}

pub(super) fn or_default<'de, D: Deserializer<'de>, T: DeserializeOwned + Default>(
    deserializer: D,
) -> Result<T, D::Error> {
    Ok(T::deserialize(Value::deserialize(deserializer)?).unwrap_or_default())
}

/// What [`or_default`] would pass over in a manifest.
pub(super) fn problems(manifest: &Value) -> Vec<String> {
    let mut problems = Vec::new();
    for (index, action) in manifest["actions"]
        .as_array()
        .into_iter()
        .flatten()
        .enumerate()
    {
        let parameters = action["parameters"].as_array().into_iter().flatten();
        let in_parameters =
            parameters.filter_map(|parameter| ParameterPresentation::deserialize(parameter).err());
        let errors = ActionPresentation::deserialize(action)
            .err()
            .into_iter()
            .chain(in_parameters);
        problems.extend(errors.map(|error| {
            format!("actions[{index}] has a wrong example, follow, help or unlisted: {error}")
        }));
    }
    problems
}

//! JSON Schemas from manifests. They hold no unions and no type arrays, which some providers
//! refuse.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::{Action, DIRECTORY, Kind, Manifest, PROJECT_ID, Parameter};

const SHARED_DESCRIPTION: &str = "Control OpenCode with the actions below.";

/// An action with more optional parameters than this leaves them to the schema.
const MAX_NAMED_OPTIONS: usize = 3;

pub(super) fn json_type(kind: Kind) -> &'static str {
    match kind {
        Kind::String | Kind::Enum => "string",
        Kind::Integer => "integer",
        Kind::Number => "number",
        Kind::Boolean => "boolean",
        Kind::List => "array",
    }
}

fn property(parameter: &Parameter) -> Value {
    let mut schema = json!({"type": json_type(parameter.kind)});
    match parameter.kind {
        Kind::Enum => schema["enum"] = json!(parameter.values),
        Kind::List => schema["items"] = json!({"type": "string"}),
        _ => {}
    }
    if let Some(description) = &parameter.description {
        schema["description"] = description.as_str().into();
    }
    schema
}

fn bounded_property(parameter: &Parameter) -> Value {
    let mut schema = property(parameter);
    let bounds = [
        ("minimum", json!(parameter.minimum)),
        ("maximum", json!(parameter.maximum)),
        ("maxLength", json!(parameter.max_length)),
    ];
    for (keyword, bound) in bounds {
        if !bound.is_null() {
            schema[keyword] = bound;
        }
    }
    schema
}

/// The exact schema of one action's input.
pub(crate) fn of_input<'a>(
    parameters: impl Iterator<Item = &'a Parameter> + Clone,
) -> Map<String, Value> {
    let properties = parameters
        .clone()
        .map(|parameter| (parameter.name.clone(), bounded_property(parameter)));
    let required = parameters
        .filter(|parameter| parameter.required)
        .map(|parameter| parameter.name.as_str());
    let members = [
        ("type", "object".into()),
        ("properties", properties.collect()),
        ("required", required.collect()),
    ];
    members
        .into_iter()
        .map(|(keyword, value)| (keyword.to_owned(), value))
        .collect()
}

/// An agent tool, as the plugin registers it.
#[derive(Serialize, PartialEq)]
pub(crate) struct Tool {
    pub(crate) name: String,
    description: String,
    schema: Value,
    /// By action, for the metadata of a completed call.
    titles: BTreeMap<String, String>,
}

impl Tool {
    /// What it costs in an agent's context.
    pub(crate) fn bytes(&self) -> usize {
        json!({"name": self.name, "description": self.description, "parameters": self.schema})
            .to_string()
            .len()
    }
}

/// The tools that offer these actions. Where parameters share a name, the first one's text stands.
pub(crate) fn tools<'a>(actions: impl Iterator<Item = (&'a Manifest, &'a Action)>) -> Vec<Tool> {
    let mut by_tool: BTreeMap<&str, Vec<(&Manifest, &Action)>> = BTreeMap::new();
    for (manifest, action) in actions {
        by_tool
            .entry(manifest.tool_name())
            .or_default()
            .push((manifest, action));
    }
    by_tool
        .into_iter()
        .map(|(name, actions)| tool(name, &actions))
        .collect()
}

fn tool(name: &str, actions: &[(&Manifest, &Action)]) -> Tool {
    let own = actions
        .iter()
        .find_map(|(manifest, _)| manifest.tool.as_ref());
    let mut sentences = vec![own.map_or(SHARED_DESCRIPTION, |tool| &tool.description)];
    sentences.extend(
        actions
            .iter()
            .filter_map(|(manifest, _)| manifest.guidance.as_deref()),
    );
    sentences.dedup();
    let lines: Vec<String> = actions
        .iter()
        .map(|(manifest, action)| signature(manifest, action))
        .collect();
    let names: Vec<String> = actions
        .iter()
        .map(|(manifest, action)| manifest.full_name(action))
        .collect();

    let mut merged: Vec<Parameter> = Vec::new();
    for parameter in actions
        .iter()
        .flat_map(|(_, action)| action.open_parameters())
    {
        match merged.iter_mut().find(|first| first.name == parameter.name) {
            Some(first) => merge(first, parameter),
            None => merged.push(parameter.clone()),
        }
    }
    let properties: Map<String, Value> = merged
        .iter()
        .map(|parameter| (parameter.name.clone(), property(parameter)))
        .collect();
    Tool {
        name: name.to_owned(),
        description: format!("{}\n{}", sentences.join(" "), lines.join("\n")),
        // Open, because OpenCode 2 would drop flattened and misspelt parameters without a word.
        schema: json!({
            "type": "object",
            "properties": {
                "action": {"type": "string", "enum": names},
                "parameters": {"type": "object", "properties": properties},
            },
            "required": ["action"],
        }),
        titles: names
            .into_iter()
            .zip(actions.iter().map(|(_, action)| action.title.clone()))
            .collect(),
    }
}

/// Such as `session.send(sessionId, prompt, …): Send a prompt`.
fn signature(manifest: &Manifest, action: &Action) -> String {
    let own = action
        .open_parameters()
        .filter(|parameter| ![PROJECT_ID, DIRECTORY].contains(&parameter.name.as_str()));
    let (required, optional): (Vec<_>, Vec<_>) = own.partition(|parameter| parameter.required);
    let mut names: Vec<String> = required
        .iter()
        .map(|parameter| parameter.name.clone())
        .collect();
    if optional.len() <= MAX_NAMED_OPTIONS {
        names.extend(
            optional
                .iter()
                .map(|parameter| format!("{}?", parameter.name)),
        );
    } else {
        names.push("…".to_owned());
    }
    format!(
        "{}({}): {}",
        manifest.full_name(action),
        names.join(", "),
        action.description()
    )
}

/// Widens `first` until it admits `other` too. Text converts to every type, so it is the widest.
fn merge(first: &mut Parameter, other: &Parameter) {
    if first.kind != other.kind {
        first.kind = Kind::String;
    }
    let new: Vec<String> = other
        .values
        .iter()
        .filter(|value| !first.values.contains(value))
        .cloned()
        .collect();
    first.values.extend(new);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn family(name: &str, kind: &str) -> Manifest {
        let parameter = json!({"name": "size", "type": kind, "description": name});
        let action = json!({"name": "run", "title": "Run", "parameters": [parameter]});
        let manifest =
            json!({"name": name, "version": "1", "description": "", "actions": [action]});
        Manifest::parse(&manifest.to_string()).unwrap()
    }

    #[test]
    fn third_parties_that_disagree_share_a_string() {
        let families = [family("one", "integer"), family("two", "boolean")];
        let [tool] = &tools(families.iter().map(|family| (family, &family.actions[0])))[..] else {
            panic!("not one tool")
        };
        assert_eq!(
            tool.schema["properties"]["action"]["enum"],
            json!(["one.run", "two.run"])
        );
        assert_eq!(
            tool.schema["properties"]["parameters"]["properties"]["size"],
            json!({"type": "string", "description": "one"})
        );
    }
}

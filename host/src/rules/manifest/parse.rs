//! Reads a manifest's JSON. An error names the action, the parameter and the member at fault.

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::{Action, Manifest, Parameter};
use crate::base::text::{one_line, shorten};

/// Release 1.0.0 ignored these members, so they count only in a manifest that has `requires`.
const LATER_IN_MANIFEST: [&str; 6] = [
    "config",
    "secrets",
    "optionalNeeds",
    "topics",
    "enabledBy",
    "offered",
];
const LATER_IN_TRIGGER: [&str; 3] = ["topic", "ifStored", "ifHeard"];
const LATER_IN_ACTION: [&str; 1] = ["attaches"];
const LATER_IN_PARAMETER: [&str; 4] = ["items", "properties", "nullable", "notPrompt"];

pub(super) fn parse(json: &str) -> Result<Manifest, String> {
    let mut written: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
    if !written["requires"].is_array() {
        remove_later_members(&mut written);
    }
    Manifest::deserialize(&written).map_err(|error| {
        let problem = fault_in_manifest(&written).unwrap_or_else(|| error.to_string());
        one_line(&shorten(&problem, 500))
    })
}

/// Returns the names of those that it found.
pub(super) fn remove_later_members(manifest: &mut Value) -> Vec<&'static str> {
    let mut found = remove(manifest, &LATER_IN_MANIFEST);
    for trigger in list_mut(manifest, "triggers") {
        found.extend(remove(trigger, &LATER_IN_TRIGGER));
    }
    for action in list_mut(manifest, "actions") {
        found.extend(remove(action, &LATER_IN_ACTION));
        for parameter in list_mut(action, "parameters") {
            found.extend(remove(parameter, &LATER_IN_PARAMETER));
        }
    }
    found.sort_unstable();
    found.dedup();
    found
}

fn remove(object: &mut Value, names: &[&'static str]) -> Vec<&'static str> {
    let Some(members) = object.as_object_mut() else {
        return Vec::new();
    };
    let names = names.iter().copied();
    names
        .filter(|name| members.shift_remove(*name).is_some())
        .collect()
}

fn list_mut<'a>(object: &'a mut Value, name: &str) -> impl Iterator<Item = &'a mut Value> {
    let list = object.get_mut(name).and_then(Value::as_array_mut);
    list.into_iter().flatten()
}

fn fault_in_manifest(manifest: &Value) -> Option<String> {
    let sound = json!({"name": "a", "version": "", "description": "", "actions": []});
    fault_in_list(&manifest["actions"], "action", fault_in_action)
        .or_else(|| fault_in_members::<Manifest>(manifest, sound))
}

fn fault_in_action(action: &Value) -> Option<String> {
    let sound = json!({"name": "a", "title": ""});
    fault_in_list(&action["parameters"], "parameter", fault_in_parameter)
        .or_else(|| fault_in_members::<Action>(action, sound))
}

fn fault_in_parameter(parameter: &Value) -> Option<String> {
    let sound = json!({"name": "a", "type": "string"});
    fault_in_list(&parameter["properties"], "member", fault_in_parameter)
        .or_else(|| fault_in_members::<Parameter>(parameter, sound))
}

fn fault_in_list(
    list: &Value,
    what: &str,
    fault_in: fn(&Value) -> Option<String>,
) -> Option<String> {
    let mut items = list.as_array()?.iter().zip(1..);
    items.find_map(|(item, number)| {
        let fault = fault_in(item)?;
        Some(match item["name"].as_str() {
            Some(name) => format!("{what} {}: {fault}", shorten(name, 60)),
            None => format!("{what} number {number}: {fault}"),
        })
    })
}

/// serde tells no path through a flattened struct. So each member is tried in a sound object.
fn fault_in_members<T: DeserializeOwned>(written: &Value, sound: Value) -> Option<String> {
    let error_of_whole = T::deserialize(written).err()?;
    for (name, member) in written.as_object().into_iter().flatten() {
        let mut trial = sound.clone();
        trial[name] = member.clone();
        if let Err(error) = T::deserialize(&trial) {
            return Some(format!("{name}: {error}"));
        }
    }
    Some(error_of_whole.to_string())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn manifest(second_action: Value) -> Value {
        let actions = json!([{"name": "fine", "title": ""}, second_action]);
        json!({"name": "a", "version": "", "description": "", "requires": [], "actions": actions})
    }

    #[test]
    fn an_error_names_the_action_and_the_field() {
        let inner = json!({"name": "x", "type": "number", "required": "yes"});
        let nested = json!({"name": "at", "type": "object", "properties": [inner]});
        let cases = [
            (
                json!({"name": "draw"}),
                "action draw: missing field `title`",
            ),
            (
                json!({"title": ""}),
                "action number 2: missing field `name`",
            ),
            (
                json!({"name": "draw", "title": "", "scope": "dir"}),
                "action draw: scope: unknown",
            ),
            (
                json!({"name": "draw", "title": "", "parameters": [{"name": "n", "type": "int"}]}),
                "action draw: parameter n: type: unknown variant `int`",
            ),
            (
                json!({"name": "draw", "title": "", "parameters": [nested]}),
                "action draw: parameter at: member x: required: invalid type",
            ),
        ];
        for (action, naming) in cases {
            let problem = parse(&manifest(action).to_string()).err().unwrap();
            assert!(problem.starts_with(naming), "{problem}");
        }
    }

    #[test]
    fn without_requires_later_members_mean_nothing_as_in_1_0_0() {
        let list = json!({"name": "n", "type": "list", "items": {"type": "integer"}});
        let mut written = manifest(json!({"name": "sum", "title": "", "parameters": [list]}));
        written["requires"].take();
        written["config"] = json!({"any": "thing"});
        let parsed = parse(&written.to_string()).unwrap();
        assert!(parsed.config.is_empty());
        assert!(!parsed.actions[1].parameters[0].is_structured());
    }
}

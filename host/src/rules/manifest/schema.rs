//! JSON Schemas from manifests. They hold no unions and no type arrays, which some providers
//! refuse.

use serde_json::{Map, Value, json};

use super::{Kind, Parameter};

fn json_type(kind: Kind) -> &'static str {
    match kind {
        Kind::String | Kind::Enum => "string",
        Kind::Integer => "integer",
        Kind::Number => "number",
        Kind::Boolean => "boolean",
        Kind::List => "array",
    }
}

pub(super) fn property(parameter: &Parameter) -> Value {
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

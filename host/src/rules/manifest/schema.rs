//! JSON Schemas from manifests. They hold no unions and no type arrays, which some providers
//! refuse.

use serde_json::{Map, Value, json};

use super::{Kind, Parameter, ValueType};

/// Whether a schema states the limits of its values, which costs an agent context.
#[derive(Clone, Copy, PartialEq)]
enum Bounds {
    Stated,
    LeftOut,
}

fn json_type(kind: Kind) -> &'static str {
    match kind {
        Kind::String | Kind::Enum => "string",
        Kind::Integer => "integer",
        Kind::Number => "number",
        Kind::Boolean => "boolean",
        Kind::List => "array",
        Kind::Object | Kind::Variant => "object",
    }
}

pub(super) fn property(parameter: &Parameter) -> Value {
    of_parameter(parameter, Bounds::LeftOut)
}

fn of_parameter(parameter: &Parameter, bounds: Bounds) -> Value {
    let mut schema = of_type(parameter, bounds);
    let own = parameter.description.as_deref();
    let description = match (own, schema["description"].as_str()) {
        (Some(own), Some(of_type)) => format!("{own}. {of_type}"),
        (Some(own), None) => own.to_owned(),
        (None, _) => return schema,
    };
    schema["description"] = description.into();
    schema
}

fn of_type(value_type: &ValueType, bounds: Bounds) -> Value {
    let mut schema = json!({"type": json_type(value_type.kind)});
    match (value_type.kind, &value_type.items) {
        (Kind::Enum, _) => schema["enum"] = json!(value_type.values),
        (Kind::List, None) => schema["items"] = json!({"type": "string"}),
        (Kind::List, Some(item)) => schema["items"] = of_type(item, bounds),
        (Kind::Object, _) if !value_type.properties.is_empty() => {
            schema = object(value_type.properties.iter(), bounds).into();
        }
        (Kind::Variant, _) => {
            let mut cases = properties(value_type.properties.iter(), bounds);
            for case in &value_type.values {
                cases.insert(case.clone(), json!({"type": "boolean"}));
            }
            schema["properties"] = cases.into();
            schema["description"] = "Set exactly one member".into();
        }
        _ => {}
    }
    let limits = [
        ("minimum", json!(value_type.minimum)),
        ("maximum", json!(value_type.maximum)),
        ("maxLength", json!(value_type.max_length)),
    ];
    for (keyword, limit) in limits {
        if bounds == Bounds::Stated && !limit.is_null() {
            schema[keyword] = limit;
        }
    }
    schema
}

fn properties<'a>(
    parameters: impl Iterator<Item = &'a Parameter>,
    bounds: Bounds,
) -> Map<String, Value> {
    parameters
        .map(|parameter| (parameter.name.clone(), of_parameter(parameter, bounds)))
        .collect()
}

/// The exact schema of one action's input.
pub(crate) fn of_input<'a>(
    parameters: impl Iterator<Item = &'a Parameter> + Clone,
) -> Map<String, Value> {
    object(parameters, Bounds::Stated)
}

fn object<'a>(
    parameters: impl Iterator<Item = &'a Parameter> + Clone,
    bounds: Bounds,
) -> Map<String, Value> {
    let required = parameters
        .clone()
        .filter(|parameter| parameter.required)
        .map(|parameter| parameter.name.as_str());
    let members = [
        ("type", "object".into()),
        ("properties", properties(parameters, bounds).into()),
        ("required", required.collect()),
    ];
    members
        .into_iter()
        .map(|(keyword, value)| (keyword.to_owned(), value))
        .collect()
}

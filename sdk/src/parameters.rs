//! Turns an input type's JSON Schema into the manifest's flat list of parameters.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// JSON Schema's keywords that the manifest has no use for. Any other, as one that is set with
/// `#[schemars(extend(…))]`, goes into it as it is, so that the host can name one that is misspelt.
const DROPPED_KEYWORDS: [&str; 27] = [
    "$ref",
    "additionalProperties",
    "allOf",
    "anyOf",
    "const",
    "contains",
    "default",
    "deprecated",
    "description",
    "enum",
    "examples",
    "format",
    "items",
    "maxItems",
    "minItems",
    "minLength",
    "oneOf",
    "pattern",
    "patternProperties",
    "prefixItems",
    "properties",
    "readOnly",
    "required",
    "title",
    "type",
    "uniqueItems",
    "writeOnly",
];

pub(crate) fn of<I: JsonSchema>() -> Vec<Value> {
    let settings = SchemaSettings::default().with(|settings| settings.inline_subschemas = true);
    let schema = settings
        .into_generator()
        .into_root_schema_for::<I>()
        .to_value();
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, property)| parameter(name, property, is_required(&schema, name)))
        .collect()
}

fn is_required(schema: &Value, name: &str) -> bool {
    schema["required"]
        .as_array()
        .is_some_and(|names| names.iter().any(|other| other == name))
}

fn parameter(name: &str, property: &Value, required: bool) -> Value {
    let mut parameter = Map::new();
    parameter.insert("name".into(), name.into());
    let values = enum_values(property);
    if values.is_empty() {
        parameter.insert("type".into(), type_name(property).into());
    } else {
        parameter.insert("type".into(), "enum".into());
        parameter.insert("values".into(), json!(values));
    }
    if let Some(description) = property["description"].as_str() {
        parameter.insert("description".into(), description.replace('\n', " ").into());
    }
    if required {
        parameter.insert("required".into(), true.into());
    }
    for (keyword, value) in property.as_object().into_iter().flatten() {
        if !DROPPED_KEYWORDS.contains(&keyword.as_str()) {
            parameter.entry(keyword).or_insert(value.clone());
        }
    }
    parameter.into()
}

/// A type that the manifest lacks is passed on by name, for the host to refuse at install.
fn type_name(property: &Value) -> &str {
    let name = match &property["type"] {
        Value::Array(names) => names
            .iter()
            .filter_map(Value::as_str)
            .find(|name| *name != "null"),
        name => name.as_str(),
    };
    match name {
        Some("array") if property["items"]["type"] == "string" => "list",
        name => name.unwrap_or("any"),
    }
}

/// schemars writes an enum as `enum`, or as nested alternatives when its variants have doc
/// comments.
fn enum_values(schema: &Value) -> Vec<&str> {
    let list = |keyword: &str| schema[keyword].as_array().into_iter().flatten();
    let own = list("enum")
        .chain(schema.get("const"))
        .filter_map(Value::as_str);
    let nested = list("oneOf").chain(list("anyOf")).flat_map(enum_values);
    own.chain(nested).collect()
}

#[cfg(test)]
#[allow(dead_code, reason = "only the types' schemas are used")]
mod tests {
    use super::*;

    #[derive(JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Colour {
        /// A doc comment changes the schema's shape.
        Red,
        Green,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "camelCase")]
    struct Input {
        /// Two
        /// lines
        #[schemars(extend("verbatim" = true))]
        some_text: String,
        #[schemars(range(min = 1, max = 9))]
        count: Option<u32>,
        colour: Option<Colour>,
        #[serde(default)]
        tags: Vec<String>,
    }

    #[test]
    fn fields_become_parameters_in_order() {
        let expected = json!([
            {
                "name": "someText",
                "type": "string",
                "description": "Two lines",
                "required": true,
                "verbatim": true,
            },
            {"name": "count", "type": "integer", "minimum": 1, "maximum": 9},
            {"name": "colour", "type": "enum", "values": ["green", "red"]},
            {"name": "tags", "type": "list"},
        ]);
        assert_eq!(json!(of::<Input>()), expected);
    }
}

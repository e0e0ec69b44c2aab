//! Turns an input type's JSON Schema into the manifest's parameters.

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde_json::{Map, Value, json};

/// JSON Schema's keywords that the manifest has no use for. Any other, as one that is set with
/// `#[schemars(extend(…))]`, goes into it as it is, so that the host can name one that is misspelt.
const DROPPED_KEYWORDS: [&str; 28] = [
    "$defs",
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
    members(&schema)
}

fn members(schema: &Value) -> Vec<Value> {
    let properties = schema["properties"].as_object().into_iter().flatten();
    properties
        .map(|(name, property)| parameter(name, property, is_required(schema, name)))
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
    parameter.extend(value_type(property));
    if let Some(description) = property["description"].as_str() {
        parameter.insert("description".into(), description.replace('\n', " ").into());
    }
    if required {
        parameter.insert("required".into(), true.into());
    }
    parameter.into()
}

fn value_type(schema: &Value) -> Map<String, Value> {
    // An optional struct is that struct or null.
    let choices: Vec<&Value> = alternatives(schema)
        .filter(|choice| choice["type"] != "null")
        .collect();
    if schema["anyOf"].is_array() && choices.len() == 1 {
        return with_own_keywords(value_type(choices[0]), schema);
    }
    let described = describe_type(schema);
    with_own_keywords(described.as_object().cloned().unwrap_or_default(), schema)
}

fn describe_type(schema: &Value) -> Value {
    let values = enum_values(schema);
    let cases = cases_with_data(schema);
    if !cases.is_empty() {
        return json!({"type": "variant", "values": values, "properties": cases});
    }
    if !values.is_empty() {
        return json!({"type": "enum", "values": values});
    }
    match type_name(schema) {
        "array" => describe_list(&schema["items"]),
        "object" => describe_object(schema),
        name => json!({"type": name}),
    }
}

fn describe_list(items: &Value) -> Value {
    let holds_strings = items["type"] == "string" && enum_values(items).is_empty();
    if holds_strings {
        return json!({"type": "list"});
    }
    json!({"type": "list", "items": item_type(items)})
}

fn describe_object(schema: &Value) -> Value {
    let properties = members(schema);
    let items = &schema["additionalProperties"];
    let is_map = items["type"].is_string() && properties.is_empty();
    if is_map {
        return json!({"type": "object", "items": item_type(items)});
    }
    json!({"type": "object", "properties": properties})
}

fn with_own_keywords(mut described: Map<String, Value>, schema: &Value) -> Map<String, Value> {
    for (keyword, value) in schema.as_object().into_iter().flatten() {
        if !DROPPED_KEYWORDS.contains(&keyword.as_str()) {
            described.entry(keyword).or_insert(value.clone());
        }
    }
    described
}

fn item_type(schema: &Value) -> Map<String, Value> {
    let mut item = value_type(schema);
    let mut names = schema["type"].as_array().into_iter().flatten();
    if names.any(|name| name == "null")
        || alternatives(schema).any(|choice| choice["type"] == "null")
    {
        item.insert("nullable".into(), true.into());
    }
    item
}

/// A type that the manifest lacks is passed on by name, for the host to refuse at install.
fn type_name(schema: &Value) -> &str {
    let name = match &schema["type"] {
        Value::Array(names) => names
            .iter()
            .filter_map(Value::as_str)
            .find(|name| *name != "null"),
        name => name.as_str(),
    };
    // A type that holds itself, and a tagged enum, are left for serde to check.
    let is_object =
        schema["$ref"].is_string() || alternatives(schema).any(|choice| choice["type"] == "object");
    name.unwrap_or(if is_object { "object" } else { "any" })
}

fn alternatives(schema: &Value) -> impl Iterator<Item = &Value> {
    let lists = [&schema["oneOf"], &schema["anyOf"]].into_iter();
    lists.filter_map(Value::as_array).flatten()
}

/// By default, serde writes a variant with data as an object whose one member has its name.
fn cases_with_data(schema: &Value) -> Vec<Value> {
    let objects = alternatives(schema).filter(|choice| choice["type"] == "object");
    let case = |choice: &Value| {
        let members = choice["properties"].as_object()?;
        let (name, data) = members.iter().next()?;
        let is_case = members.len() == 1 && choice["additionalProperties"] == false;
        is_case.then(|| parameter(name, data, false))
    };
    objects.map(case).collect::<Option<_>>().unwrap_or_default()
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

    #[derive(JsonSchema)]
    struct Point {
        x: f64,
        next: Option<Box<Point>>,
    }

    #[derive(JsonSchema)]
    #[serde(rename_all = "lowercase")]
    enum Fill {
        None,
        Grey(bool),
    }

    #[derive(JsonSchema)]
    struct Drawing {
        fill: Option<Fill>,
        gaps: Vec<Option<f64>>,
        sizes: std::collections::BTreeMap<String, f64>,
        points: Vec<Point>,
    }

    #[test]
    fn structures_are_described_to_any_depth() {
        let [fill, gaps, sizes, points] = &of::<Drawing>()[..] else {
            panic!("four fields are four parameters");
        };
        let grey = json!({"name": "grey", "type": "boolean"});
        let variant =
            json!({"name": "fill", "type": "variant", "values": ["none"], "properties": [grey]});
        assert_eq!(*fill, variant);
        assert_eq!(gaps["items"], json!({"type": "number", "nullable": true}));
        assert_eq!(sizes["items"], json!({"type": "number"}));
        let members = json!([
            {"name": "x", "type": "number", "required": true},
            {"name": "next", "type": "object", "properties": []},
        ]);
        assert_eq!(points["items"]["properties"], members);
    }
}

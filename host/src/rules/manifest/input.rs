//! Checks a call's input against its action, before any guest code runs. What passes holds only
//! declared parameters, each in its declared type and range.

use serde_json::{Map, Value};

use super::Action;
use super::convert::{Path, quoted};
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, shorten};

impl Action {
    /// The input with blanks dropped and every value in its declared type.
    pub(crate) fn check_input(
        &self,
        input: Value,
        is_operator: bool,
    ) -> Result<Map<String, Value>> {
        let given = match input {
            Value::Null => Map::new(),
            Value::Object(given) => given,
            other => {
                return Err(Failure::invalid(format!(
                    "the input must be a JSON object, not {}",
                    quoted(&other)
                )));
            }
        };
        let mut checked = Map::new();
        for (name, value) in given {
            // Clients and models send what they have not set as null, blank or false.
            let unset = is_blank(&value) || value == false;
            let Some(parameter) = self.parameter(&name) else {
                if unset {
                    continue;
                }
                return Err(self.unknown_parameter(&name, is_operator));
            };
            if parameter.operator_only && !is_operator {
                if unset {
                    continue;
                }
                return Err(Failure::denied(format!("only the operator may set {name}")));
            }
            let keeps_blank = (parameter.verbatim && !value.is_null())
                || (parameter.required && parameter.is_structured() && value.is_array());
            if is_blank(&value) && !keeps_blank {
                continue;
            }
            let converted = parameter.convert(value, Path::Parameter(&name))?;
            checked.insert(name, converted);
        }
        let missing: Vec<&str> = self
            .parameters
            .iter()
            .filter(|parameter| parameter.required && !checked.contains_key(&parameter.name))
            .map(|parameter| parameter.name.as_str())
            .collect();
        match missing.as_slice() {
            [] => Ok(checked),
            [name] => Err(Failure::invalid(format!("{name} is required"))),
            names => Err(Failure::invalid(format!("{} are required", listed(names)))),
        }
    }

    fn unknown_parameter(&self, name: &str, is_operator: bool) -> Failure {
        let known = self
            .parameters
            .iter()
            .filter(|parameter| is_operator || !parameter.operator_only);
        let known = listed(known.map(|parameter| &parameter.name));
        Failure::invalid(format!(
            "unknown parameter \"{}\"; this action takes {known}",
            shorten(name, 60)
        ))
    }
}

fn is_blank(value: &Value) -> bool {
    match value {
        Value::Null => true,
        Value::String(text) => text.trim().is_empty(),
        Value::Array(items) => items.is_empty(),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;
    use crate::base::failure::Code;

    fn check(input: Value) -> Result<Value> {
        let action: Action =
            serde_json::from_value(json!({"name": "a", "title": "A", "parameters": [
                {"name": "text", "type": "string", "maxLength": 5},
                {"name": "raw", "type": "string", "verbatim": true},
                {"name": "count", "type": "integer", "minimum": 1, "maximum": 9},
                {"name": "flag", "type": "boolean"},
                {"name": "role", "type": "enum", "values": ["user"]},
                {"name": "tags", "type": "list"},
                {"name": "approve", "type": "boolean", "operatorOnly": true},
            ]}))
            .unwrap();
        action.check_input(input, false).map(Value::from)
    }

    #[test]
    fn blanks_go_and_values_take_their_declared_type() {
        let input = json!({
            "text": " 12 ",
            "raw": "",
            "count": "2",
            "flag": "true",
            "role": " ",
            "tags": "a",
            "other": false,
            "approve": false,
        });
        assert_eq!(
            check(input),
            Ok(json!({"text": "12", "raw": "", "count": 2, "flag": true, "tags": ["a"]}))
        );
    }

    #[test]
    fn a_refusal_names_the_parameter_and_what_would_be_right() {
        let faults = [
            (
                json!({"count": 1.5}),
                "count must be a whole number from 1 to 9, not 1.5",
            ),
            (json!({"text": 5}), "text must be text"),
            (
                json!({"text": "toolong"}),
                "text has 7 characters; shorten it to 5",
            ),
            (json!({"role": "root"}), "one of user"),
            (
                json!({"txet": "a"}),
                "\"txet\"; this action takes text, raw, count, flag, role, tags",
            ),
            (json!([1]), "must be a JSON object"),
        ];
        for (input, naming) in faults {
            let failure = check(input).unwrap_err();
            assert!(
                failure.code == Code::InvalidInput && failure.to_string().contains(naming),
                "{failure}"
            );
        }
        assert_eq!(
            check(json!({"approve": "true"})).unwrap_err().code,
            Code::Denied
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn what_passes_is_typed_in_range_and_passes_again_unchanged(
            name in prop::sample::select(vec![
                "text", "raw", "count", "flag", "role", "tags", "approve", "other",
            ]),
            value in prop_oneof![
                "[ 0-9a-z.e-]{0,7}".prop_map(Value::from),
                (-20..20).prop_map(Value::from),
                (-20..20).prop_map(|half| Value::from(f64::from(half) / 2.0)),
                any::<bool>().prop_map(Value::from),
                prop::collection::vec("[ a]{0,2}", 0..3).prop_map(Value::from),
            ],
        ) {
            if let Ok(checked) = check(json!({name: value})) {
                if let Some(count) = checked.get("count") {
                    prop_assert!((1..=9).contains(&count.as_i64().unwrap()));
                }
                prop_assert!(checked.get("approve").is_none() && checked.get("other").is_none());
                prop_assert_eq!(check(checked.clone()), Ok(checked));
            }
        }
    }
}

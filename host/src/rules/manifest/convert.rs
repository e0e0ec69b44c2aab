//! Brings one value into its declared type, to any depth. A refusal names the path to the fault.

use std::fmt;

use serde_json::{Map, Number, Value};

use super::{Kind, ValueType};
use crate::base::failure::{Failure, Result};
use crate::base::text::{listed, shorten};

/// Up to here a float holds every whole number exactly.
const MAX_EXACT_INTEGER: f64 = (1u64 << 53) as f64;

/// Where a value is in the input, as in `points[1].y`. It is spelt out only for an error.
#[derive(Clone, Copy)]
pub(super) enum Path<'a> {
    Parameter(&'a str),
    Member(&'a Path<'a>, &'a str),
    Item(&'a Path<'a>, usize),
}

impl fmt::Display for Path<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Parameter(name) => formatter.write_str(name),
            Self::Member(parent, name) => write!(formatter, "{parent}.{}", shorten(name, 60)),
            Self::Item(parent, index) => write!(formatter, "{parent}[{index}]"),
        }
    }
}

pub(super) fn quoted(value: &Value) -> String {
    shorten(&value.to_string(), 60).into_owned()
}

impl ValueType {
    pub(super) fn convert(&self, value: Value, path: Path<'_>) -> Result<Value> {
        match (self.kind, self.read_as_json(value, path)?) {
            (_, Value::Null) if self.nullable => Ok(Value::Null),
            (Kind::String, Value::String(text)) => self.text(&text, path),
            (Kind::List, Value::Array(items)) => self.list(items, path),
            (Kind::List, text @ Value::String(_)) => self.list(vec![text], path),
            (Kind::Object, Value::Object(members)) => self.object(members, path),
            (Kind::Variant, Value::Object(members)) => self.case(members, path),
            (_, other) => self
                .scalar(&other)
                .ok_or_else(|| self.mismatch(&other, path)),
        }
    }

    fn mismatch(&self, value: &Value, path: Path<'_>) -> Failure {
        Failure::invalid(format!(
            "{path} must be {}, not {}",
            self.expectation(),
            quoted(value)
        ))
    }

    /// Command lines give a structure as text, and so do some models.
    fn read_as_json(&self, value: Value, path: Path<'_>) -> Result<Value> {
        let opening = if self.kind == Kind::List { '[' } else { '{' };
        match value {
            Value::String(text) if self.is_structured() && text.trim().starts_with(opening) => {
                serde_json::from_str(&text)
                    .map_err(|error| Failure::invalid(format!("{path} is not valid JSON: {error}")))
            }
            other => Ok(other),
        }
    }

    fn scalar(&self, value: &Value) -> Option<Value> {
        match (self.kind, value) {
            (Kind::Enum | Kind::Variant, Value::String(text)) => {
                let found = self.values.iter().find(|allowed| *allowed == text.trim());
                found.cloned().map(Value::from)
            }
            (Kind::Boolean, Value::Bool(_)) => Some(value.clone()),
            (Kind::Boolean, Value::String(text)) => {
                text.trim().parse::<bool>().ok().map(Value::from)
            }
            (Kind::Integer | Kind::Number, Value::Number(number)) => self.number(number.clone()),
            (Kind::Integer | Kind::Number, Value::String(text)) => {
                self.number(text.trim().parse().ok()?)
            }
            _ => None,
        }
    }

    fn text(&self, text: &str, path: Path<'_>) -> Result<Value> {
        let text = if self.verbatim { text } else { text.trim() };
        if let Some(most) = self.max_length {
            let length = text.chars().count();
            if length > most {
                return Err(Failure::invalid(format!(
                    "{path} has {length} characters; shorten it to {most}"
                )));
            }
        }
        Ok(text.into())
    }

    fn number(&self, number: Number) -> Option<Value> {
        let value = number.as_f64()?;
        let minimum = self.minimum.as_ref().and_then(Number::as_f64);
        let maximum = self.maximum.as_ref().and_then(Number::as_f64);
        if minimum.is_some_and(|least| value < least) || maximum.is_some_and(|most| value > most) {
            return None;
        }
        if self.kind == Kind::Integer && number.is_f64() {
            let is_intact = value.fract() == 0.0 && value.abs() <= MAX_EXACT_INTEGER;
            return is_intact.then(|| Value::from(value as i64));
        }
        Some(number.into())
    }

    fn list(&self, items: Vec<Value>, path: Path<'_>) -> Result<Value> {
        let Some(item_type) = &self.items else {
            if !items.iter().all(Value::is_string) {
                return Err(self.mismatch(&items.into(), path));
            }
            let texts = items.iter().filter_map(Value::as_str);
            return texts.map(|text| self.text(text, path)).collect();
        };
        let items = items.into_iter().enumerate();
        items
            .map(|(index, item)| item_type.convert(item, Path::Item(&path, index)))
            .collect()
    }

    fn object(&self, members: Map<String, Value>, path: Path<'_>) -> Result<Value> {
        if self.properties.is_empty() {
            return self.open_object(members, path);
        }
        let mut checked = Map::new();
        for (name, value) in members {
            if value.is_null() {
                continue;
            }
            let member = Path::Member(&path, &name);
            let Some(property) = self.property(&name) else {
                let known = listed(self.properties.iter().map(|property| &property.name));
                return Err(Failure::invalid(format!(
                    "{member} is unknown; {path} takes {known}"
                )));
            };
            // Models send what they have not set as blank.
            if value == "" && property.kind != Kind::String {
                continue;
            }
            let converted = property.convert(value, member)?;
            checked.insert(name, converted);
        }
        for property in &self.properties {
            if property.required && !checked.contains_key(&property.name) {
                let member = Path::Member(&path, &property.name);
                return Err(Failure::invalid(format!("{member} is required")));
            }
        }
        Ok(checked.into())
    }

    fn open_object(&self, mut members: Map<String, Value>, path: Path<'_>) -> Result<Value> {
        if let Some(member_type) = &self.items {
            for (name, value) in &mut members {
                *value = member_type.convert(value.take(), Path::Member(&path, name))?;
            }
        }
        Ok(members.into())
    }

    /// A schema shows a case without data as a boolean member, so `{"case": true}` is that case.
    fn case(&self, mut members: Map<String, Value>, path: Path<'_>) -> Result<Value> {
        if members.len() > 1 {
            members.retain(|name, data| {
                !data.is_null() && (*data != false || self.property(name).is_some())
            });
        }
        if members.len() == 1
            && let Some((name, data)) = members.iter_mut().next()
        {
            if self.values.contains(name) && *data != false {
                return Ok(name.as_str().into());
            }
            if let Some(case) = self.property(name) {
                *data = case.convert(data.take(), Path::Member(&path, name))?;
                return Ok(members.into());
            }
        }
        Err(self.mismatch(&members.into(), path))
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn drawing() -> ValueType {
        let point = json!({"type": "object", "properties": [
            {"name": "x", "type": "number", "required": true},
            {"name": "label", "type": "string", "maxLength": 3},
        ]});
        serde_json::from_value(json!({"type": "object", "properties": [
            {"name": "points", "type": "list", "items": point},
            {"name": "gaps", "type": "list", "items": {"type": "integer", "nullable": true}},
            {"name": "sizes", "type": "object", "items": {"type": "integer"}},
            {"name": "extra", "type": "object"},
            {"name": "fill", "type": "variant", "values": ["none"], "properties": [
                {"name": "grey", "type": "integer", "maximum": 255},
            ]},
        ]}))
        .unwrap()
    }

    fn convert(value: Value) -> Result<Value> {
        drawing().convert(value, Path::Parameter("drawing"))
    }

    #[test]
    fn each_way_to_write_a_structure_gives_one_form() {
        let cases = [
            (
                json!({"points": [{"x": "1", "label": null}]}),
                json!({"points": [{"x": 1}]}),
            ),
            (
                json!(r#" {"points": "[{\"x\": 1}]"}"#),
                json!({"points": [{"x": 1}]}),
            ),
            (
                json!({"points": r#"{"x": 1}"#}),
                json!({"points": [{"x": 1}]}),
            ),
            (json!({"points": [], "fill": ""}), json!({"points": []})),
            (
                json!({"gaps": [1, null, "2"]}),
                json!({"gaps": [1, null, 2]}),
            ),
            (json!({"sizes": {"a": "1"}}), json!({"sizes": {"a": 1}})),
            (
                json!({"extra": {"a": [null]}}),
                json!({"extra": {"a": [null]}}),
            ),
            (json!({"fill": {"none": true}}), json!({"fill": "none"})),
            (
                json!({"fill": {"none": false, "grey": 9}}),
                json!({"fill": {"grey": 9}}),
            ),
        ];
        for (given, expected) in cases {
            assert_eq!(convert(given.clone()), Ok(expected), "{given}");
        }
    }

    #[test]
    fn a_fault_at_any_depth_is_named_by_its_path() {
        let cases = [
            (
                json!({"points": [{"x": 1}, {}]}),
                "drawing.points[1].x is required",
            ),
            (
                json!({"points": [{"x": "far"}]}),
                "drawing.points[0].x must be a number",
            ),
            (
                json!({"points": [{"x": 1, "y": 2}]}),
                "drawing.points[0].y is unknown",
            ),
            (
                json!({"points": [{"x": 1, "label": "long"}]}),
                "points[0].label has 4 characters",
            ),
            (
                json!({"points": [null]}),
                "drawing.points[0] must be a JSON object with x, label",
            ),
            (json!({"points": "[{"}), "drawing.points is not valid JSON"),
            (
                json!({"sizes": {"a": 1.5}}),
                "drawing.sizes.a must be a whole number",
            ),
            (
                json!({"fill": {"grey": 256}}),
                "drawing.fill.grey must be a whole number up to 255",
            ),
            (
                json!({"fill": {"none": true, "grey": 1}}),
                r#"one of "none", {"grey": …}"#,
            ),
            (json!({"fill": "grey"}), "drawing.fill must be one of"),
        ];
        for (given, naming) in cases {
            let failure = convert(given).unwrap_err().to_string();
            assert!(failure.contains(naming), "{failure}");
        }
    }
}

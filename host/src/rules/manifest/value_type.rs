//! The type of a parameter's value, to any depth.

use serde::{Deserialize, Serialize};
use serde_json::Number;

use super::Parameter;
use crate::base::text::listed;

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Default, Debug)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    #[default]
    String,
    Integer,
    Number,
    Boolean,
    Enum,
    List,
    Object,
    /// One of several cases: `"case"`, or `{"case": data}`.
    Variant,
}

#[derive(Deserialize, Serialize, Clone, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ValueType {
    #[serde(rename = "type")]
    pub(crate) kind: Kind,
    /// An enum's values, or a variant's cases that have no data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) values: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) minimum: Option<Number>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) maximum: Option<Number>,
    /// In characters.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_length: Option<usize>,
    /// Not trimmed, and present even when empty.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) verbatim: bool,
    /// What a list holds, else texts. For an object without `properties`, what its members hold.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) items: Option<Box<ValueType>>,
    /// An object's members, or a variant's cases that have data.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) properties: Vec<Parameter>,
    /// As a list's item or a case's data, it may be null.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) nullable: bool,
}

impl ValueType {
    pub(crate) fn of(kind: Kind) -> Self {
        Self {
            kind,
            ..Self::default()
        }
    }

    /// Whether text that is given for it is read as JSON.
    pub(crate) fn is_structured(&self) -> bool {
        matches!(self.kind, Kind::Object | Kind::Variant) || self.items.is_some()
    }

    pub(super) fn property(&self, name: &str) -> Option<&Parameter> {
        self.properties.iter().find(|known| known.name == name)
    }

    /// What would be right, to follow "must be".
    pub(crate) fn expectation(&self) -> String {
        let names = self.properties.iter().map(|property| &property.name);
        let kind = match (self.kind, &self.items) {
            (Kind::String, _) => "text",
            (Kind::Boolean, _) => "true or false",
            (Kind::Integer, _) => "a whole number",
            (Kind::Number, _) => "a number",
            (Kind::List, None) => "a list of texts",
            (Kind::List, Some(item)) => {
                return format!("a list in which each is {}", item.expectation());
            }
            (Kind::Enum, _) => return format!("one of {}", listed(&self.values)),
            (Kind::Object, _) if self.properties.is_empty() => "a JSON object",
            (Kind::Object, _) => return format!("a JSON object with {}", listed(names)),
            (Kind::Variant, _) => {
                let plain = self.values.iter().map(|case| format!("\"{case}\""));
                let with_data = names.map(|case| format!("{{\"{case}\": …}}"));
                return format!("one of {}", listed(plain.chain(with_data)));
            }
        };
        match (&self.minimum, &self.maximum, self.max_length) {
            (Some(least), Some(most), _) => format!("{kind} from {least} to {most}"),
            (Some(least), None, _) => format!("{kind} of {least} or more"),
            (None, Some(most), _) => format!("{kind} up to {most}"),
            (None, None, Some(most)) => format!("{kind} of up to {most} characters"),
            (None, None, None) => kind.to_owned(),
        }
    }
}

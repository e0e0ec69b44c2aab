//! A hook's input, whose strings may hold `{{body.a.b}}`. What is filled in stays text: it is not
//! read again for placeholders, adds no member, and starts no `/command`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Path, Payload};
use crate::base::failure::{Code, Failure, Result};
use crate::base::text::shorten;

/// It is not seen, and is not trimmed as a space would be.
const WORD_JOINER: char = '\u{2060}';
/// All that is filled into one input, as much as a call's body may have.
const MAX_FILLED_BYTES: usize = 1 << 20;

#[derive(Serialize, Deserialize, JsonSchema, Clone, Default)]
pub(crate) struct Template(Map<String, Value>);

enum Piece<'a> {
    Written(&'a str),
    /// What stands between the braces.
    Placeholder(&'a str),
}

fn pieces(mut text: &str) -> Vec<Piece<'_>> {
    let mut pieces = Vec::new();
    while let Some((before, rest)) = text.split_once("{{")
        && let Some((inside, after)) = rest.split_once("}}")
    {
        pieces.extend([Piece::Written(before), Piece::Placeholder(inside)]);
        text = after;
    }
    pieces.push(Piece::Written(text));
    pieces
}

fn all_pieces(value: &Value) -> Vec<Piece<'_>> {
    match value {
        Value::String(text) => pieces(text),
        Value::Array(items) => items.iter().flat_map(all_pieces).collect(),
        Value::Object(members) => members.values().flat_map(all_pieces).collect(),
        _ => Vec::new(),
    }
}

fn has_placeholder(value: &Value) -> bool {
    all_pieces(value)
        .iter()
        .any(|piece| matches!(piece, Piece::Placeholder(_)))
}

/// Braces may stand in a text, but before a path they are a placeholder that lacks its end.
fn check_closed(written: &str) -> Result<()> {
    let Some((_, rest)) = written.split_once("{{") else {
        return Ok(());
    };
    let name = rest.trim_start();
    if !name.starts_with("body") && !name.starts_with("event") {
        return Ok(());
    }
    let cause = format!("the placeholder {{{{{} is not closed", shorten(rest, 80));
    Err(Failure::invalid(cause).with_fix("end it with }}"))
}

fn path_in(placeholder: &str) -> Result<Path<'_>> {
    Path::parse(placeholder).ok_or_else(|| {
        let written = shorten(placeholder, 80);
        Failure::invalid(format!("{{{{{written}}}}} names nothing in a request"))
            .with_fix("write it as {{body.issue.title}}, {{body.commits.0.id}} or {{event}}")
    })
}

impl Template {
    pub(crate) fn new(members: Map<String, Value>) -> Result<Self> {
        for piece in members.values().flat_map(all_pieces) {
            match piece {
                Piece::Written(text) => check_closed(text)?,
                Piece::Placeholder(inside) => _ = path_in(inside)?,
            }
        }
        Ok(Self(members))
    }

    pub(crate) fn members(&self) -> &Map<String, Value> {
        &self.0
    }

    /// The names of the members into which a request fills text.
    pub(crate) fn filled_members(&self) -> impl Iterator<Item = &str> {
        let members = self.0.iter();
        members
            .filter(|(_, value)| has_placeholder(value))
            .map(|(name, _)| name.as_str())
    }

    pub(super) fn fill(
        &self,
        payload: &Payload,
        is_prompt: impl Fn(&str) -> bool,
    ) -> Result<Map<String, Value>> {
        let mut filled = self.0.clone();
        let mut filler = Filler {
            payload,
            bytes_left: MAX_FILLED_BYTES,
        };
        for (name, value) in &mut filled {
            filler.fill(value, is_prompt(name))?;
        }
        Ok(filled)
    }

    /// The host reads text as JSON where an action takes a structure. `checked` is after that.
    pub(super) fn check_stayed_text(&self, checked: &Map<String, Value>) -> Result<()> {
        for (name, written) in &self.0 {
            if checked
                .get(name)
                .is_some_and(|value| became_structure(written, value))
            {
                return Err(Failure::invalid(format!(
                    "the text that is filled into {name} would be read as JSON"
                ))
                .with_fix(
                    "write the structure in the hook's input, with placeholders in its strings",
                ));
            }
        }
        Ok(())
    }
}

fn became_structure(written: &Value, checked: &Value) -> bool {
    match (written, checked) {
        (Value::String(_), _) if !has_placeholder(written) => false,
        (Value::String(_), Value::Object(_)) => true,
        (Value::String(_), Value::Array(items)) => !matches!(items[..], [Value::String(_)]),
        (Value::Array(items), Value::Array(checked)) => {
            let mut pairs = items.iter().zip(checked);
            pairs.any(|(written, checked)| became_structure(written, checked))
        }
        (Value::Object(members), _) => members
            .iter()
            .any(|(name, written)| became_structure(written, &checked[name])),
        _ => false,
    }
}

struct Filler<'a> {
    payload: &'a Payload,
    bytes_left: usize,
}

impl Filler<'_> {
    fn fill(&mut self, value: &mut Value, is_prompt: bool) -> Result<()> {
        match value {
            Value::String(text) => *text = self.filled(text, is_prompt)?,
            Value::Array(items) => {
                for item in items {
                    self.fill(item, is_prompt)?;
                }
            }
            Value::Object(members) => {
                for member in members.values_mut() {
                    self.fill(member, is_prompt)?;
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn filled(&mut self, written: &str, is_prompt: bool) -> Result<String> {
        let mut text = String::new();
        for piece in pieces(written) {
            match piece {
                Piece::Written(part) => text += part,
                Piece::Placeholder(inside) => text += &self.text_of(inside)?,
            }
        }
        // A command that the operator wrote out is theirs.
        let first_word = written.split_whitespace().next().unwrap_or_default();
        if is_prompt && first_word.contains("{{") && text.trim_start().starts_with('/') {
            text.insert(0, WORD_JOINER);
        }
        Ok(text)
    }

    fn text_of(&mut self, placeholder: &str) -> Result<String> {
        let path = path_in(placeholder)?;
        let text = self.payload.text_at(path).ok_or_else(|| {
            Failure::invalid(format!("the request has no {}", path.0))
                .with_fix("--when keeps other kinds of request out")
        })?;
        self.bytes_left = self
            .bytes_left
            .checked_sub(text.len())
            .ok_or_else(|| Code::TooLarge.because("the input would grow by more than 1 MiB"))?;
        Ok(text)
    }
}

//! `SKILL.md`: YAML front matter between two lines of dashes, and then the instructions.

use chamberlain_sdk::{Code, Failure, Result};
use yaml_serde::{Mapping, Value};

pub(crate) const FILE: &str = "SKILL.md";
pub(crate) const MAX_NAME: usize = 64;
pub(crate) const MAX_DESCRIPTION: usize = 1024;
const MAX_BYTES: usize = 256 << 10;
/// YAML's aliases can make a short text large.
const MAX_FRONT_MATTER_BYTES: usize = 16 << 10;

pub(crate) struct Document<'a> {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) front_matter: Mapping,
    pub(crate) body: &'a str,
}

/// As the Agent Skills format has it, in ASCII. So a name is also a folder's.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_word = |word: &str| {
        !word.is_empty()
            && word
                .bytes()
                .all(|byte| byte.is_ascii_lowercase() || byte.is_ascii_digit())
    };
    if name.len() > MAX_NAME || !name.split('-').all(is_word) {
        return Err(Failure::invalid(format!(
            "a skill's name is up to {MAX_NAME} lower-case letters and digits, with single dashes between words"
        )));
    }
    Ok(())
}

impl<'a> Document<'a> {
    pub(crate) fn parse(text: &'a str) -> Result<Self> {
        if text.len() > MAX_BYTES {
            return Err(Failure::new(
                Code::TooLarge,
                "a SKILL.md has at most 256 KiB; move a part into a further file",
            ));
        }
        let (yaml, body) = split(text).ok_or_else(|| {
            Failure::invalid("it must begin with front matter, between two lines of ---")
        })?;
        if yaml.len() > MAX_FRONT_MATTER_BYTES {
            return Err(Failure::new(
                Code::TooLarge,
                "its front matter has more than 16 KiB",
            ));
        }
        let front_matter: Mapping = yaml_serde::from_str(yaml).map_err(|error| {
            Failure::invalid(format!(
                "its front matter is not YAML: {error}; a value that has a colon or begins with a bracket needs quotes"
            ))
        })?;
        let name = required(&front_matter, "name")?;
        check_name(&name)?;
        let description = required(&front_matter, "description")?;
        if description.chars().count() > MAX_DESCRIPTION {
            return Err(Failure::invalid(format!(
                "its description has more than {MAX_DESCRIPTION} characters"
            )));
        }
        Ok(Self {
            name,
            description,
            front_matter,
            body: body.trim_start_matches(['\r', '\n']),
        })
    }
}

/// The front matter keeps its first line, which YAML reads as a document's start. So an error's line
/// is the file's.
fn split(text: &str) -> Option<(&str, &str)> {
    let text = text.trim_start_matches('\u{feff}').trim_start();
    let is_fence = |line: &str| line.trim_end() == "---";
    let mut lines = text.split_inclusive('\n');
    let mut end = lines.next().filter(|line| is_fence(line))?.len();
    for line in lines {
        if is_fence(line) {
            return Some((&text[..end], &text[end + line.len()..]));
        }
        end += line.len();
    }
    None
}

fn required(front_matter: &Mapping, key: &str) -> Result<String> {
    let text = match front_matter.get(key) {
        Some(Value::String(text)) => text.trim().to_owned(),
        Some(Value::Number(number)) => number.to_string(),
        _ => String::new(),
    };
    if text.is_empty() {
        return Err(Failure::invalid(format!(
            "its front matter needs a {key}, as text"
        )));
    }
    Ok(text)
}

/// A whole `SKILL.md`. It keeps the other keys of the earlier one's front matter.
pub(crate) fn compose(
    name: &str,
    description: &str,
    body: &str,
    earlier: Option<&str>,
) -> Result<String> {
    let earlier = earlier.map(Document::parse).transpose()?;
    let mut front_matter = earlier
        .map(|earlier| earlier.front_matter)
        .unwrap_or_default();
    front_matter.insert("name".into(), name.into());
    front_matter.insert("description".into(), description.into());
    let yaml = yaml_serde::to_string(&front_matter)
        .map_err(|error| Failure::failed(format!("could not write the front matter: {error}")))?;
    Ok(format!("---\n{yaml}---\n\n{}\n", body.trim_end()))
}

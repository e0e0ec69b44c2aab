//! Parses a loop file: `key: value` lines between two `---`, and then the prompt.
//!
//! It is no YAML parser on purpose. People write `schedule: */5 * * * *`, which YAML refuses.

use std::collections::BTreeMap;

use chamberlain_sdk::{Failure, Result};
use sha2::{Digest, Sha256};

use crate::calendar::Rule;
use crate::task::{Execution, MAX_CRON, MAX_NAME, MAX_PROMPT, check_length};

/// Short enough to copy, and too long to forge.
const DIGEST_BYTES: usize = 16;

const KEYS: [&str; 8] = [
    "name",
    "schedule",
    "model",
    "enabled",
    "agent",
    "variant",
    "timezone",
    "description",
];

pub(crate) struct Loop {
    pub(crate) name: String,
    pub(crate) enabled: bool,
    pub(crate) rule: Rule,
    pub(crate) timezone: Option<String>,
    pub(crate) execution: Execution,
    /// What the file says and its task leaves out.
    pub(crate) warnings: Vec<String>,
    /// Of its text, whatever its line ends. An approval holds for this.
    pub(crate) digest: String,
}

pub(crate) fn parse(bytes: &[u8]) -> Result<Loop> {
    let text = std::str::from_utf8(bytes)
        .ok()
        .filter(|text| !text.contains('\0'))
        .ok_or_else(|| {
            Failure::invalid("it is not UTF-8 text, or holds a NUL character; save it as UTF-8")
        })?;
    let text = text
        .trim_start_matches('\u{feff}')
        .replace("\r\n", "\n")
        .replace('\r', "\n");
    let (
        FrontMatter {
            mut fields,
            mut warnings,
        },
        prompt,
    ) = split_front_matter(&text)?;
    // They may be another tool's, or a typing error.
    let unknown: Vec<&str> = fields
        .keys()
        .map(String::as_str)
        .filter(|key| !KEYS.contains(key))
        .collect();
    if !unknown.is_empty() {
        warnings.push(format!("these keys have no effect: {}", unknown.join(", ")));
    }
    let mut take = |key: &str| fields.remove(key).filter(|value| !value.is_empty());
    let mut required = |key: &str| {
        take(key).ok_or_else(|| Failure::invalid(format!("its front matter needs {key}")))
    };

    let name = required("name")?;
    let cron = required("schedule")?;

    check_length("its name", &name, MAX_NAME)?;
    check_length("its schedule", &cron, MAX_CRON)?;
    check_length(
        "its prompt, the text below the front matter,",
        &prompt,
        MAX_PROMPT,
    )?;
    let enabled = match take("enabled").map(|value| value.to_lowercase()).as_deref() {
        Some("true" | "yes" | "on") => true,
        None | Some("false" | "no" | "off") => false,
        Some(other) => {
            return Err(Failure::invalid(format!(
                "enabled must be true or false, not \"{other}\""
            )));
        }
    };
    let mut execution = Execution {
        prompt,
        agent: take("agent"),
        variant: take("variant"),
        ..Execution::default()
    };
    if let Some(model) = take("model") {
        execution.set_model(&model)?;
    }
    Ok(Loop {
        name,
        enabled,
        rule: Rule::cron(&cron)?,
        timezone: take("timezone"),
        execution,
        warnings,
        digest: Sha256::digest(&text)
            .iter()
            .take(DIGEST_BYTES)
            .map(|byte| format!("{byte:02x}"))
            .collect(),
    })
}

#[derive(Default)]
struct FrontMatter {
    fields: BTreeMap<String, String>,
    warnings: Vec<String>,
}

/// Whether a task takes the key's value. `description` is known, and is only for readers.
fn is_setting(key: &str) -> bool {
    KEYS.contains(&key) && key != "description"
}

fn split_front_matter(text: &str) -> Result<(FrontMatter, String)> {
    let mut lines = (1..)
        .zip(text.lines())
        .skip_while(|(_, line)| line.trim().is_empty());
    if lines.next().is_none_or(|(_, line)| line.trim() != "---") {
        return Err(Failure::invalid(
            "it must start with front matter between two lines of ---",
        ));
    }
    let mut front = FrontMatter::default();
    let mut last_key = String::new();
    while let Some((number, line)) = lines.next() {
        let trimmed = line.trim();
        if trimmed == "---" {
            if line.starts_with([' ', '\t']) && last_key == "description" {
                front.warnings.push(format!(
                    "line {number} ends the front matter although it is indented, \
                     so all that follows is the prompt"
                ));
            }
            let body: Vec<&str> = lines.map(|(_, line)| line).collect();
            return Ok((front, body.join("\n").trim().to_owned()));
        }
        if trimmed.is_empty() || trimmed.starts_with('#') {
            continue;
        }
        let is_nested =
            line.starts_with([' ', '\t', '-']) && !last_key.is_empty() && !is_setting(&last_key);
        if is_nested {
            let key = trimmed
                .split_once(':')
                .map(|(key, _)| key.trim().to_lowercase());
            if let Some(key) = key.filter(|key| is_setting(key)) {
                front.warnings.push(format!(
                    "line {number} is indented below {last_key}, so it does not set {key}"
                ));
            }
            continue;
        }
        let Some((key, value)) = trimmed.split_once(':') else {
            return Err(Failure::invalid(format!(
                "line {number} must be written as key: value"
            )));
        };
        last_key = key.trim().to_lowercase();
        let written = value.trim();
        let (value, rest) = scalar(written).ok_or_else(|| bad_quotes(number, written))?;
        if is_setting(&last_key) && !rest.is_empty() && !rest.starts_with('#') {
            front.warnings.push(format!(
                "line {number} goes on after its closing quote, so {last_key} is \"{value}\"; \
                 put all of the value in one pair of quotes"
            ));
        }
        if is_setting(&last_key) && loses_a_hash(written) {
            front.warnings.push(format!(
                "line {number} has a comment from its #, so {last_key} is \"{value}\"; \
                 put the value in quotes to keep all of it"
            ));
        }
        // A task has always been able to have such a name.
        let value = if last_key != "name" && is_null(written) {
            String::new()
        } else {
            value
        };
        if front.fields.insert(last_key.clone(), value).is_some() {
            return Err(Failure::invalid(format!(
                "line {number} sets {last_key} a second time"
            )));
        }
    }
    Err(Failure::invalid("its front matter has no closing ---"))
}

/// As in `Fix #12`. People who mean a comment put a space after the sign.
fn loses_a_hash(value: &str) -> bool {
    let spaced = format!(" {}", value.replace('\t', " "));
    let comment = spaced.split_once(" #").map(|(_, comment)| comment);
    !value.starts_with(['"', '\''])
        && comment.is_some_and(|comment| comment.starts_with(|c: char| !c.is_whitespace()))
}

/// YAML's ways to say that there is no value.
fn is_null(written: &str) -> bool {
    let before_comment = written.split('#').next().unwrap_or_default();
    ["null", "~"].contains(&before_comment.trim())
}

fn bad_quotes(line: usize, value: &str) -> Failure {
    if value.starts_with('"') && value.contains('\\') {
        return Failure::invalid(format!(
            "line {line} has a backslash between double quotes; use single quotes"
        ));
    }
    Failure::invalid(format!("line {line} has a quote that is not closed"))
}

/// Without its quotes or its comment, and what follows the closing quote. `1#2` in a cron is no
/// comment.
fn scalar(written: &str) -> Option<(String, String)> {
    match written.chars().next() {
        Some('"') => {
            let mut values = serde_json::Deserializer::from_str(written).into_iter();
            let value = values.next()?.ok()?;
            Some((value, written[values.byte_offset()..].trim().to_owned()))
        }
        Some('\'') => {
            // A doubled quote stands for one. NUL can hold its place, because `parse` refuses NUL.
            let masked = written[1..].replace("''", "\0");
            let (quoted, rest) = masked.split_once('\'')?;
            Some((quoted.replace('\0', "'"), rest.trim().to_owned()))
        }
        Some('#') => Some(Default::default()),
        _ => {
            let spaced = written.replace('\t', " ");
            let before_comment = spaced.split(" #").next()?;
            Some((before_comment.trim().to_owned(), String::new()))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_from_a_windows_editor_with_unquoted_values_is_fine() {
        let text = "\u{feff}---\r\nname: 'It''s: late' # mine\r\n\
                    schedule: */5 * * * 1#2  # often\r\ntags:\r\n  - a\r\n\
                    model: \"p/m\"\r\nEnabled: Yes\r\n--- \r\n\r\nOne\r\n---\r\ntwo\r\n";
        let parsed = parse(text.as_bytes()).unwrap();
        assert_eq!(parsed.name, "It's: late");
        assert!(parsed.enabled);
        assert_eq!(parsed.execution.prompt, "One\n---\ntwo");
        assert_eq!(
            parsed.rule,
            Rule::Cron {
                cron: "*/5 * * * 1#2".into()
            }
        );
        assert_eq!(parsed.warnings, ["these keys have no effect: tags"]);
    }

    #[test]
    fn each_fault_is_named() {
        let faults = [
            ("Just text", "must start with front matter"),
            ("---\nname: a\n", "no closing"),
            (
                "---\nname: a\nname: b\n---\nx",
                "line 3 sets name a second time",
            ),
            ("---\nname: \"a\n---\nx", "line 2 has a quote"),
            ("---\nname: \"C:\\dir\"\n---\nx", "line 2 has a backslash"),
            ("---\nname: a\nmodel: p/m\n---\nx", "needs schedule"),
            (
                "---\nname: a\nmodel: p/m\nschedule: @daily\n---\n",
                "its prompt",
            ),
        ];
        for (text, naming) in faults {
            let message = parse(text.as_bytes()).err().unwrap().message;
            assert!(message.contains(naming), "{message}");
        }
    }

    #[test]
    fn null_is_no_value_and_text_after_a_quote_is_named() {
        let text = "---\nname: \"Daily\" digest\nschedule: '@daily' # early\nagent: null\n\
                    timezone: ~\ndescription: |\n  ---\nWork.";
        let parsed = parse(text.as_bytes()).unwrap();
        assert_eq!(parsed.execution.agent, None);
        assert_eq!(parsed.timezone, None);
        assert_eq!(parsed.warnings.len(), 2);
        assert!(parsed.warnings[0].contains("so name is \"Daily\""));
        assert!(parsed.warnings[1].starts_with("line 7 ends the front matter"));
    }

    #[test]
    fn what_is_left_out_keeps_its_meaning_and_is_named() {
        let text = "---\nname: Fix #12\nschedule: @daily\nmodel: p/m\n\
                    description: d\n  enabled: true\n---\nWork.";
        let parsed = parse(text.as_bytes()).unwrap();
        assert_eq!(parsed.name, "Fix");
        assert!(!parsed.enabled);
        assert!(parsed.warnings[0].contains("so name is \"Fix\""));
        assert_eq!(
            parsed.warnings[1],
            "line 6 is indented below description, so it does not set enabled"
        );
    }
}

//! `session.export`: a whole session as Markdown. What people and models wrote is Markdown already,
//! and what tools took and gave is fenced so that it stays text.

use chamberlain_sdk::sessions::{self, MessageQuery, Role};
use chamberlain_sdk::{Result, review};
use serde::Serialize;

use crate::wire::{Target, ToolCall};

#[derive(Serialize)]
pub(crate) struct Export {
    markdown: String,
}

pub(crate) fn export(target: Target) -> Result<Export> {
    let session = sessions::get(&target.session_id)?;
    let mut blocks = vec![
        format!("# {}", escaped(&session.title)),
        format!(
            "Session `{}`, in {}",
            session.id,
            escaped(&session.directory)
        ),
    ];

    let everything = MessageQuery {
        role: None,
        limit: None,
        after: None,
    };
    let mut speaker = None;
    for (message, tools) in review::messages_with_tools(&session.id, &everything)? {
        let heading = match (message.role, &message.model) {
            (Role::User, _) => "## User".to_owned(),
            (Role::Assistant, None) => "## Assistant".to_owned(),
            (Role::Assistant, Some(model)) => {
                format!("## Assistant ({})", escaped(&model.to_string()))
            }
        };
        if speaker.as_ref() != Some(&heading) {
            blocks.push(heading.clone());
        }
        speaker = Some(heading);
        if !message.text.is_empty() {
            blocks.push(message.text);
        }
        for call in tools.into_iter().map(ToolCall::from) {
            blocks.push(format!(
                "**Tool: {}** ({})",
                escaped(&call.name),
                call.outcome
            ));
            blocks.push(fenced("json", &format!("{:#}", call.input)));
            blocks.extend(call.output.map(|output| fenced("text", &output)));
        }
    }
    Ok(Export {
        markdown: blocks.join("\n\n") + "\n",
    })
}

/// As one line of plain text.
fn escaped(text: &str) -> String {
    let mut line = String::new();
    for character in text.chars() {
        if r"\`*_[]<>#&~".contains(character) {
            line.push('\\');
        }
        line.push(if character.is_control() {
            ' '
        } else {
            character
        });
    }
    line
}

/// The fence is longer than any in the text.
fn fenced(language: &str, text: &str) -> String {
    let longest = text.split(|character| character != '`').map(str::len).max();
    let fence = "`".repeat(longest.unwrap_or_default().max(2) + 1);
    format!("{fence}{language}\n{}\n{fence}", text.trim_end())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_title_nor_an_output_becomes_markup() {
        assert_eq!(escaped("<b>\n# a"), r"\<b\> \# a");
        assert_eq!(fenced("text", "```\n# a\n"), "````text\n```\n# a\n````");
    }
}

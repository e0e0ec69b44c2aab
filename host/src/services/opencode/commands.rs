//! Finds the slash-command arguments that could reach a shell. OpenCode runs `` !`text` `` in a
//! slash command as a shell command, after it has put the arguments in.

use super::Client;
use crate::base::failure::Result;

impl dyn Client + '_ {
    /// Whether these arguments could become part of a shell command.
    pub(crate) async fn arguments_reach_a_shell(
        &self,
        directory: Option<&str>,
        command: &str,
        arguments: &str,
    ) -> Result<bool> {
        let templates = self.templates(directory, command).await?;
        Ok(templates
            .iter()
            .map(String::as_str)
            .chain([""])
            .any(|template| reach_a_shell(template, arguments)))
    }
}

fn reach_a_shell(template: &str, arguments: &str) -> bool {
    if arguments.is_empty() {
        return false;
    }
    let inside_a_block = template
        .split("!`")
        .skip(1)
        .any(|block| has_placeholder(block.split('`').next().unwrap_or_default()));
    // Substitution drops quotes and joins words, so the two characters need not be neighbours yet.
    let supplies_backtick =
        arguments.contains('`') && (arguments.contains('!') || template.contains("!$"));
    let supplies_bang = arguments.contains('!') && follows_a_placeholder(template, '`');
    // JavaScript's `replace` reads these as "the text before" and "the text after".
    let copies_template = arguments.contains("$`") || arguments.contains("$'");
    let copies_a_delimiter = copies_template && template.contains(['!', '`']);
    inside_a_block || supplies_backtick || supplies_bang || copies_a_delimiter
}

fn has_placeholder(text: &str) -> bool {
    text.split('$')
        .skip(1)
        .any(|rest| rest.starts_with("ARGUMENTS") || rest.starts_with(|c: char| c.is_ascii_digit()))
}

fn follows_a_placeholder(template: &str, wanted: char) -> bool {
    template.split('$').skip(1).any(|rest| {
        let after = rest
            .strip_prefix("ARGUMENTS")
            .unwrap_or_else(|| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
        after.len() < rest.len() && after.starts_with(wanted)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_way_into_a_shell_block_is_seen() {
        let cases = [
            ("Greet $ARGUMENTS", "!`id`"),
            ("$1$2", "! `id`"),
            ("Log: !`git log $ARGUMENTS`", "main"),
            ("Go!$1", "`id`"),
            ("See $1`$2`", "! id"),
        ];
        for (template, arguments) in cases {
            assert!(reach_a_shell(template, arguments), "{template} {arguments}");
        }
    }

    #[test]
    fn ordinary_arguments_pass() {
        for (template, arguments) in [
            ("Greet $ARGUMENTS", "the team!"),
            ("!`git status` then $1", "fix `main`"),
            ("!`ls $1`", ""),
        ] {
            assert!(
                !reach_a_shell(template, arguments),
                "{template} {arguments}"
            );
        }
    }
}

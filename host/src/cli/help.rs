//! What `--help` shows beyond clap's own: examples, and the commands in groups.

use clap::Command;

use crate::rules::manifest::Commands;

/// The fixed commands. Each family's come before them.
const GROUPS: [(&str, &[&str]); 3] = [
    (
        "Run and connect",
        &[
            "serve", "console", "call", "attach", "mcp", "login", "logout",
        ],
    ),
    (
        "Operate",
        &[
            "project",
            "component",
            "token",
            "user",
            "hook",
            "connector",
            "host",
            "store",
            "audit",
            "opencode",
            "import",
            "backup",
            "restore",
            "doctor",
            "admin",
        ],
    ),
    ("Learn", &["reference", "completions"]),
];

const FIRST_STEPS: &str = "Examples:
  chamberlain serve --project .
  chamberlain session create --prompt 'Explain this repository' --follow
  chamberlain session create --help";

/// `words` follow the program's name.
pub(super) fn example(words: &str) -> String {
    format!("Example:\n  chamberlain {words}")
}

/// clap lists commands under one heading only, so the list is written here.
pub(super) fn grouped(tree: Command, families: &[Commands]) -> Command {
    let family_names: Vec<&str> = families.iter().map(|family| &*family.name).collect();
    let fixed = GROUPS.map(|(heading, names)| {
        let names = names
            .iter()
            .copied()
            .filter(|name| !family_names.contains(name));
        (heading, names.collect::<Vec<_>>())
    });
    let width = tree
        .get_subcommands()
        .map(|command| command.get_name().len())
        .max()
        .unwrap_or_default();

    let mut list = String::new();
    for (heading, names) in [("Actions", family_names.clone())].into_iter().chain(fixed) {
        list += &format!("{heading}:\n");
        for command in names.iter().filter_map(|name| tree.find_subcommand(name)) {
            let about = command.get_about().unwrap_or_default();
            list += &format!("  {:width$}  {about}\n", command.get_name());
        }
        list += "\n";
    }
    tree.before_help(list.trim_end().to_owned()).after_help(FIRST_STEPS).help_template(
        "{about}\n\n{usage-heading} {usage}\n\n{before-help}Common options:\n{options}{after-help}",
    )
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cli::commands::command_tree;
    use crate::registry::Record;

    fn tree() -> Command {
        let records = Record::sound(&Default::default());
        let families: Vec<Commands> = records
            .iter()
            .map(|record| record.manifest.commands.clone())
            .collect();
        command_tree(&families)
    }

    /// As a shell would split it, with single quotes only.
    fn words(line: &str) -> Vec<String> {
        let parts = line.split('\'').enumerate();
        let split = parts.flat_map(|(index, part)| match index % 2 {
            0 => part.split_whitespace().collect(),
            _ => vec![part],
        });
        split.map(str::to_owned).collect()
    }

    fn collect_faults(path: &str, command: &Command, faults: &mut Vec<String>) {
        for argument in command
            .get_arguments()
            .filter(|argument| !argument.is_hide_set())
        {
            let help = argument.get_help().unwrap_or_default().to_string();
            if help.split(' ').count() < 3
                || help.starts_with("Default")
                || help.contains("user asks")
            {
                faults.push(format!("{path} {}: {help:?}", argument.get_id()));
            }
        }
        for child in command.get_subcommands() {
            collect_faults(&format!("{path} {}", child.get_name()), child, faults);
        }
        if !command.has_subcommands() {
            let after = command.get_after_help().unwrap_or_default().to_string();
            let example = words(after.trim_start_matches("Example:"));
            if !example.iter().any(|word| word == command.get_name())
                || tree().try_get_matches_from(example).is_err()
            {
                faults.push(format!("{path}: {after:?}"));
            }
        }
    }

    #[test]
    fn every_flag_speaks_to_people_and_every_command_has_an_example_that_parses() {
        let mut faults = Vec::new();
        collect_faults("", &tree(), &mut faults);
        assert!(faults.is_empty(), "{}", faults.join("\n"));
    }

    #[test]
    fn every_command_is_in_a_group() {
        let shown = tree().render_help().to_string();
        for command in tree().get_subcommands() {
            assert!(
                shown.contains(&format!("\n  {} ", command.get_name())),
                "{shown}"
            );
        }
    }
}

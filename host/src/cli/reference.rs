//! The action reference, as Markdown.

use crate::rules::manifest::{
    Action, Audience, Commands, DIRECTORY, Kind, PROJECT_ID, Parameter, ScopeRule,
};

const INTRODUCTION: &str = "# Actions

`chamberlain reference` generates this page from the components' manifests.

An action with a scope also takes `projectId` (`--project`) or `directory` (`--dir`). \
Every boolean flag has a
`--no-` form.";

pub(super) fn render(families: &[Commands]) -> String {
    let mut parts = vec![INTRODUCTION.to_owned()];
    for family in families {
        parts.push(format!("## {}\n\n{}.", family.name, family.description));
        parts.extend(
            family
                .actions
                .iter()
                .filter(|action| action.audience != Audience::Component)
                .map(|action| section(family, action)),
        );
    }
    parts.join("\n\n")
}

fn section(family: &Commands, action: &Action) -> String {
    let scope = match action.scope {
        ScopeRule::None => "No scope",
        ScopeRule::Optional => "Scope: optional",
        ScopeRule::Directory => "Scope: a directory",
        ScopeRule::Project => "Scope: a project",
    };
    let name = family.full_name(action);
    let mut text = format!("### `{name}`\n\n{}. {scope}.", action.title);
    if action.read_only {
        text += " Only reads.";
    }
    if action.audience == Audience::Operator {
        text += " Operator only.";
    }
    if action.audience == Audience::Person {
        text += " For people only.";
    }
    for preset in &action.presets {
        let input = serde_json::Value::from(preset.input.clone());
        text += &format!(" `{} {}` sets `{input}`.", family.name, preset.name);
    }
    let rows: String = action
        .parameters
        .iter()
        .filter(|parameter| ![PROJECT_ID, DIRECTORY].contains(&parameter.name.as_str()))
        .map(row)
        .collect();
    if rows.is_empty() {
        text
    } else {
        format!("{text}\n\n| Parameter | Flag | Takes | Notes |\n|---|---|---|---|{rows}")
    }
}

fn row(parameter: &Parameter) -> String {
    let mut flags = parameter.flags();
    // A boolean's companion is its `--no-` form, which the introduction covers.
    if parameter.kind != Kind::Boolean {
        flags.extend(parameter.companion_flags().into_iter().next());
    }
    let flags: Vec<String> = flags.iter().map(|flag| format!("`--{flag}`")).collect();
    let mut notes: Vec<&str> = Vec::new();
    if parameter.required {
        notes.push("Required");
    }
    if parameter.operator_only {
        notes.push("Operator only");
    }
    notes.extend(parameter.help());
    format!(
        "\n| `{}` | {} | {} | {} |",
        parameter.name,
        flags.join(", "),
        parameter.expectation(),
        notes.join(". ").replace('|', "\\|")
    )
}

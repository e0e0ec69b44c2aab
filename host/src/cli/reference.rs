//! The action reference, as Markdown.

use crate::manifest::{
    Action, Audience, Commands, DIRECTORY, Kind, PROJECT_ID, Parameter, ScopeRule,
};

const INTRODUCTION: &str = "# Actions

`chamberlain reference` generates this page from the components' manifests.

An action with a scope also takes `projectId` (`--project`) or `directory` (`--dir`). Every boolean flag has a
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
    let traits = [
        (true, scope),
        (action.read_only, "Only reads"),
        (action.audience == Audience::Operator, "Operator only"),
    ];
    let mut text = format!("### `{}`\n\n{}.", family.full_name(action), action.title);
    text.extend(
        traits
            .iter()
            .filter(|(holds, _)| *holds)
            .map(|(_, what)| format!(" {what}.")),
    );
    text.extend(action.presets.iter().map(|preset| {
        format!(
            " `{} {}` sets `{}`.",
            family.name,
            preset.name,
            serde_json::Value::from(preset.input.clone())
        )
    }));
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
    let file_flag = parameter
        .companion_flags()
        .into_iter()
        .take(usize::from(parameter.kind != Kind::Boolean));
    let flags: Vec<String> = parameter
        .flags()
        .into_iter()
        .chain(file_flag)
        .map(|flag| format!("`--{flag}`"))
        .collect();
    let marks = [
        (parameter.required, "Required"),
        (parameter.operator_only, "Operator only"),
    ];
    let notes: Vec<&str> = marks
        .iter()
        .filter(|(holds, _)| *holds)
        .map(|(_, mark)| *mark)
        .chain(parameter.description.as_deref())
        .collect();
    format!(
        "\n| `{}` | {} | {} | {} |",
        parameter.name,
        flags.join(", "),
        parameter.expectation(),
        notes.join(". ").replace('|', "\\|")
    )
}

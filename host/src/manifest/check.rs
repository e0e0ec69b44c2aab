//! What makes a manifest fit to install.

use std::collections::HashSet;

use super::schema::json_type;
use super::{Action, Audience, Event, Kind, Manifest, Parameter, SHARED_TOOL, ScopeRule};
use crate::policy::{Limit, Right};
use crate::text::{one_line, shorten};

pub(super) const MAX_BYTES: usize = 256 << 10;
const MAX_ACTIONS: usize = 64;
const MAX_TRIGGERS: usize = 16;

/// The operator's commands, and names kept for later ones.
const RESERVED_FAMILIES: [&str; 18] = [
    "serve",
    "call",
    "project",
    "component",
    "token",
    "audit",
    "mcp",
    "attach",
    "opencode",
    "doctor",
    "import",
    "export",
    "completions",
    "reference",
    "help",
    "version",
    "config",
    "chamberlain",
];

/// Flags that every command has.
const RESERVED_FLAGS: [&str; 5] = ["json", "quiet", "server", "port", "help"];

type Checked = Result<(), String>;

fn ensure(holds: bool, problem: impl FnOnce() -> String) -> Checked {
    if holds { Ok(()) } else { Err(problem()) }
}

/// Up to 30 lower-case letters, digits and inner dashes. Two of them make an MCP tool's name of at most 64.
pub(crate) fn is_name(name: &str) -> bool {
    name.len() <= 30
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && !name.ends_with('-')
        && name
            .chars()
            .all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-')
}

fn is_identifier(name: &str) -> bool {
    name.len() <= 60
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn name(what: &str, name: &str) -> Checked {
    ensure(is_name(name), || {
        format!(
            "the {what} {:?} must be up to 30 lower-case letters, digits and dashes",
            shorten(name, 40)
        )
    })
}

/// Such text reaches terminals, shell completions and agents.
fn text(what: &str, text: &str, most: usize) -> Checked {
    ensure(text.len() <= most && one_line(text) == text, || {
        format!("{what} must be one line of at most {most} bytes")
    })
}

fn distinct(what: &str, names: impl IntoIterator<Item = impl Into<String>>) -> Checked {
    let mut seen = HashSet::new();
    names.into_iter().map(Into::into).try_for_each(|name| {
        ensure(seen.insert(name.clone()), || {
            format!("the {what} {name} is taken")
        })
    })
}

pub(crate) fn check_family_name(family: &str) -> Checked {
    name("family name", family)?;
    ensure(!RESERVED_FAMILIES.contains(&family), || {
        format!("the name {family} is kept for a command")
    })
}

pub(super) fn manifest(manifest: &Manifest) -> Checked {
    check_family_name(&manifest.name)?;
    text("the version", &manifest.version, 40)?;
    text("the description", &manifest.description, 300)?;
    text(
        "the guidance",
        manifest.guidance.as_deref().unwrap_or_default(),
        1000,
    )?;
    manifest
        .needs
        .iter()
        .try_for_each(|need| text("a need", &need.to_string(), 300))?;
    manifest
        .limits
        .0
        .iter()
        .try_for_each(|(limit, value)| limit.check(*value))?;
    if let Some(tool) = &manifest.tool {
        // The prefix keeps it from replacing one of OpenCode's own tools.
        let prefixed =
            tool.name.starts_with(&format!("{SHARED_TOOL}_")) && is_identifier(&tool.name);
        ensure(prefixed, || {
            format!("the tool's name must be {SHARED_TOOL}_ and then letters and digits")
        })?;
        ensure(is_identifier(&tool.switch), || {
            "the tool's switch must be a name such as agentWebToolEnabled".into()
        })?;
        text("the tool's description", &tool.description, 1000)?;
    }
    ensure((1..=MAX_ACTIONS).contains(&manifest.actions.len()), || {
        format!("it must have 1 to {MAX_ACTIONS} actions")
    })?;
    for entry in &manifest.actions {
        name("action name", &entry.name)?;
        action(entry).map_err(|problem| format!("{}: {problem}", manifest.full_name(entry)))?;
    }
    let commands = manifest.actions.iter().flat_map(|action| {
        action
            .presets
            .iter()
            .map(|preset| &preset.name)
            .chain([&action.name])
    });
    distinct("command name", commands.map(String::as_str).chain(["help"]))?;
    if let Some(default) = &manifest.default_action {
        let callable = manifest
            .action(default)
            .is_some_and(|action| action.audience != Audience::Component);
        ensure(callable, || {
            "defaultAction must name an action that the operator may call".into()
        })?;
    }
    triggers(manifest)
}

fn action(action: &Action) -> Checked {
    text("the title", &action.title, 100)?;
    text("the description", action.description(), 500)?;
    action
        .timeout_seconds
        .map_or(Ok(()), |seconds| Limit::WallSeconds.check(seconds))?;
    action.parameters.iter().try_for_each(parameter)?;
    // Agents may send parameters beside these two.
    distinct(
        "parameter name",
        action
            .parameters
            .iter()
            .map(|parameter| parameter.name.as_str())
            .chain(["action", "parameters"]),
    )?;
    let flags = action
        .parameters
        .iter()
        .flat_map(|parameter| [parameter.flags(), parameter.companion_flags()].concat());
    distinct("flag", flags.chain(RESERVED_FLAGS.map(String::from)))?;
    let sessions = action
        .parameters
        .iter()
        .filter(|parameter| parameter.names_session)
        .count();
    ensure(
        sessions <= usize::from(action.scope != ScopeRule::None),
        || "namesSession fits one parameter of an action with a scope".into(),
    )?;
    action.presets.iter().try_for_each(|preset| {
        name("preset name", &preset.name).and(text("a preset's title", &preset.title, 100))
    })
}

fn parameter(parameter: &Parameter) -> Checked {
    let own = shorten(&parameter.name, 60);
    ensure(is_identifier(&parameter.name), || {
        format!(
            "the parameter {own:?} must start with a lower-case letter, and hold only letters, digits and _"
        )
    })?;
    text(
        &format!("the description of {own}"),
        parameter.description.as_deref().unwrap_or_default(),
        500,
    )?;
    parameter
        .flags
        .iter()
        .try_for_each(|flag| name("flag", flag))?;
    ensure(
        (parameter.kind == Kind::Enum) != parameter.values.is_empty(),
        || format!("{own} must have values if, and only if, it is an enum"),
    )?;
    let is_word = |value: &String| {
        !value.is_empty()
            && value.len() <= 60
            && value
                .chars()
                .all(|c| c.is_alphanumeric() || "-_./:+".contains(c))
    };
    ensure(parameter.values.iter().all(is_word), || {
        format!("the values of {own} must be single words")
    })?;
    let for_text = parameter.verbatim || parameter.names_session || parameter.from_file;
    ensure(!for_text || parameter.kind == Kind::String, || {
        format!("{own} must be a string to be verbatim, namesSession or fromFile")
    })
}

fn triggers(manifest: &Manifest) -> Checked {
    ensure(manifest.triggers.len() <= MAX_TRIGGERS, || {
        format!("it has more than {MAX_TRIGGERS} triggers")
    })?;
    for trigger in &manifest.triggers {
        let action = manifest.action(&trigger.action).ok_or_else(|| {
            format!(
                "a trigger names the unknown action {:?}",
                shorten(&trigger.action, 40)
            )
        })?;
        let problem = |what: &str| format!("the trigger of {} {what}", manifest.full_name(action));
        ensure(action.audience != Audience::Operator, || {
            problem("runs as the component, so the action cannot be operator-only")
        })?;
        let needs: &[Right] = match trigger.event {
            Event::Start => &[Right::Wakeups],
            Event::Every { seconds } => {
                ensure(seconds > 0, || problem("must pause a second or more"))
                    .map(|()| &[Right::Wakeups])?
            }
            Event::Briefing => ensure(action.read_only, || problem("needs a read-only action"))
                .map(|()| &[Right::Briefing])?,
            Event::SessionStopped | Event::SessionBlocked => {
                let takes_session = action
                    .parameters
                    .iter()
                    .any(|parameter| parameter.name == "sessionId");
                ensure(takes_session, || problem("needs the parameter sessionId"))
                    .map(|()| &[Right::Wakeups, Right::Read])?
            }
        };
        for need in needs.iter().map(|right| (*right).into()) {
            ensure(manifest.needs.contains(&need), || {
                problem(&format!("needs {need} among the manifest's needs"))
            })?;
        }
    }
    Ok(())
}

/// Checks a newcomer against the other families, each with whether it is built in.
pub(crate) fn check_neighbours<'a>(
    new: &Manifest,
    others: impl Iterator<Item = (&'a Manifest, bool)>,
) -> Checked {
    let shown = |manifest: &'_ Manifest| -> Vec<Parameter> {
        manifest
            .actions
            .iter()
            .filter(|action| action.audience == Audience::Agents)
            .flat_map(Action::open_parameters)
            .cloned()
            .collect()
    };
    for (other, built_in) in
        others.filter(|(other, _)| other.name != new.name && other.tool_name() == new.tool_name())
    {
        ensure(new.tool.is_none(), || {
            format!(
                "the tool name {} is taken by {}",
                new.tool_name(),
                other.name
            )
        })?;
        let theirs = if built_in { shown(other) } else { Vec::new() };
        for own in shown(new) {
            if let Some(fixed) = theirs.iter().find(|fixed| {
                fixed.name == own.name && json_type(fixed.kind) != json_type(own.kind)
            }) {
                let (name, kind) = (&own.name, json_type(fixed.kind));
                return Err(format!(
                    "the parameter {name} is of type {kind} in the built-in {}; use that type, or another name",
                    other.name
                ));
            }
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn sound() -> Value {
        json!({
            "name": "notes", "version": "1", "description": "Notes", "needs": ["wakeups"], "limits": {"memory-mib": 256},
            "triggers": [{"on": "every", "seconds": 5, "action": "add"}],
            "actions": [{"name": "add", "title": "Add", "scope": "directory", "parameters": [{"name": "limit", "type": "string"}]}],
        })
    }

    fn with(pointer: &str, value: Value) -> Result<Manifest, String> {
        let mut manifest = sound();
        *manifest.pointer_mut(pointer).unwrap() = value;
        Manifest::parse(&manifest.to_string())
    }

    #[test]
    fn each_fault_is_named() {
        let faults = [
            ("/name", json!("token"), "kept for a command"),
            ("/name", json!("../x"), "lower-case"),
            ("/description", json!("\u{1b}[2J"), "one line"),
            ("/needs", json!([]), "needs wakeups"),
            ("/needs", json!(["root"]), "no grant"),
            ("/limits/memory-mib", json!(0), "from 1 to"),
            ("/triggers/0/action", json!("nope"), "unknown action"),
            (
                "/actions/0/parameters/0/name",
                json!("json"),
                "flag json is taken",
            ),
            (
                "/actions/0/parameters/0/name",
                json!("directory"),
                "directory is taken",
            ),
            (
                "/actions/0/parameters/0/type",
                json!("object"),
                "unknown variant `object`",
            ),
            ("/actions/0/parameters/0/type", json!("enum"), "values"),
        ];
        for (pointer, value, naming) in faults {
            let problem = with(pointer, value).err().unwrap();
            assert!(problem.contains(naming), "{pointer}: {problem}");
        }
    }

    #[test]
    fn only_a_built_in_fixes_a_parameters_type() {
        let mut other = with("/actions/0/parameters/0/type", json!("integer")).unwrap();
        other.commands.name = "other".into();
        let new = Manifest::parse(&sound().to_string()).unwrap();
        assert!(
            check_neighbours(&new, [(&other, true)].into_iter())
                .unwrap_err()
                .contains("limit is of type integer")
        );
        assert_eq!(
            check_neighbours(&new, [(&other, false)].into_iter()),
            Ok(())
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_accepted_manifest_is_safe_to_print_and_to_use_as_a_path(
            pointer in prop::sample::select(vec!["/name", "/version", "/description", "/actions/0/title", "/actions/0/parameters/0/name"]),
            text in "[a-zA-Z0-9 ./_\\-\\x00-\\x1f]{0,6}",
        ) {
            if let Ok(manifest) = with(pointer, json!(text)) {
                prop_assert!(!text.contains(char::is_control));
                prop_assert!(!manifest.name.contains(['/', '.', ' ']));
            }
        }
    }
}

//! The rules that a manifest meets each time it is loaded. The names and descriptions of one that
//! passes are safe to print, and its family name is safe to use as a path.

mod action;
mod trigger;

use std::collections::HashSet;

use self::action::check_action;
pub(crate) use self::action::is_free_parameter_name;
use self::trigger::check_trigger;
use super::{Audience, Manifest, SHARED_TOOL, Tool, topics};
use crate::base::names::is_name;
use crate::base::text::{one_line, shorten};
use crate::rules::policy::hosts::HostPattern;

const MAX_BYTES: usize = 256 << 10;
pub(crate) const MAX_ACTIONS: usize = 64;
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

type Checked = Result<(), String>;

fn is_identifier(name: &str) -> bool {
    name.len() <= 60
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

fn check_name(what: &str, name: &str) -> Checked {
    if !is_name(name) {
        return Err(format!(
            "the {what} {:?} must be up to 30 lower-case letters, digits and dashes",
            shorten(name, 40)
        ));
    }
    Ok(())
}

/// Such text reaches terminals, shell completions and agents.
fn check_text(what: &str, text: &str, most: usize) -> Checked {
    if text.len() > most || one_line(text) != text {
        return Err(format!("{what} must be one line of at most {most} bytes"));
    }
    Ok(())
}

fn check_distinct(what: &str, names: impl IntoIterator<Item = impl Into<String>>) -> Checked {
    let mut seen = HashSet::new();
    for name in names {
        let name: String = name.into();
        if !seen.insert(name.clone()) {
            return Err(format!("the {what} {name} is taken"));
        }
    }
    Ok(())
}

pub(super) fn check_size(json: &str) -> Checked {
    if json.len() > MAX_BYTES {
        return Err(format!("it is larger than {} KiB", MAX_BYTES >> 10));
    }
    Ok(())
}

pub(super) fn check_family_name(family: &str) -> Checked {
    check_name("family name", family)?;
    if RESERVED_FAMILIES.contains(&family) {
        return Err(format!("the name {family} is kept for a command"));
    }
    Ok(())
}

pub(super) fn check_manifest(manifest: &Manifest) -> Checked {
    check_family_name(&manifest.name)?;
    check_text("the version", &manifest.version, 40)?;
    check_text("the description", &manifest.description, 300)?;
    let guidance = manifest.guidance.as_deref().unwrap_or_default();
    check_text("the guidance", guidance, 1000)?;
    for need in manifest.all_needs() {
        check_text("a need", &need.to_string(), 300)?;
    }
    check_setup(manifest)?;
    topics::check_published(manifest)?;
    for (limit, value) in &manifest.limits.0 {
        limit.check(*value)?;
    }
    if let Some(tool) = &manifest.tool {
        check_tool(tool)?;
    }
    if let Some(setting) = &manifest.enabled_by
        && !setting.strip_suffix(".enabled").is_some_and(is_identifier)
    {
        return Err("enabledBy must be a setting such as jobs.enabled".into());
    }
    if !(1..=MAX_ACTIONS).contains(&manifest.actions.len()) {
        return Err(format!("it must have 1 to {MAX_ACTIONS} actions"));
    }
    let mut commands: Vec<&str> = Vec::new();
    for action in &manifest.actions {
        check_name("action name", &action.name)?;
        check_action(action)
            .map_err(|problem| format!("{}: {problem}", manifest.full_name(action)))?;
        commands.extend(action.presets.iter().map(|preset| preset.name.as_str()));
        commands.push(&action.name);
    }
    commands.push("help");
    check_distinct("command name", commands)?;
    if let Some(default) = &manifest.default_action {
        let callable = manifest
            .action(default)
            .is_some_and(|action| action.audience != Audience::Component);
        if !callable {
            return Err("defaultAction must name an action that the operator may call".into());
        }
    }
    if manifest.triggers.len() > MAX_TRIGGERS {
        return Err(format!("it has more than {MAX_TRIGGERS} triggers"));
    }
    for trigger in &manifest.triggers {
        check_trigger(manifest, trigger)?;
    }
    Ok(())
}

fn check_setup(manifest: &Manifest) -> Checked {
    for key in &manifest.config {
        check_text("a config key's name", &key.name, 60)?;
        check_text(
            &format!("the description of {}", key.name),
            &key.description,
            300,
        )?;
        let default = key.default.as_deref().unwrap_or_default();
        check_text(&format!("the default of {}", key.name), default, 300)?;
    }
    for secret in &manifest.secrets {
        let name = &secret.name;
        check_text("a secret's name", name, 60)?;
        check_text(
            &format!("the description of {name}"),
            &secret.description,
            300,
        )?;
        let is_one_host = |host: &str| host.parse::<HostPattern>().is_ok() && !host.contains('*');
        if !secret.host.as_deref().is_none_or(is_one_host) {
            return Err(format!(
                "the host of the secret {name} must be one host, without *"
            ));
        }
    }
    let config = manifest.config.iter().map(|key| &key.name);
    let secrets = manifest.secrets.iter().map(|secret| &secret.name);
    check_distinct("config or secret name", config.chain(secrets))
}

fn check_tool(tool: &Tool) -> Checked {
    // The prefix keeps it from replacing one of OpenCode's own tools.
    if !tool.name.starts_with(&format!("{SHARED_TOOL}_")) || !is_identifier(&tool.name) {
        return Err(format!(
            "the tool's name must be {SHARED_TOOL}_ and then letters and digits"
        ));
    }
    if !is_identifier(&tool.switch) {
        return Err("the tool's switch must be a name such as agentWebToolEnabled".into());
    }
    check_text("the tool's description", &tool.description, 1000)
}

/// Checks a new family against the others.
pub(crate) fn check_conflicts<'a>(
    new: &Manifest,
    others: impl Iterator<Item = &'a Manifest>,
) -> Checked {
    for other in others {
        if new.tool.is_some() && other.name != new.name && other.tool_name() == new.tool_name() {
            return Err(format!(
                "the tool name {} is taken by {}",
                new.tool_name(),
                other.name
            ));
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    fn valid_manifest() -> Value {
        json!({
            "name": "notes",
            "version": "1",
            "description": "Notes",
            "needs": ["wakeups"],
            "limits": {"memory-mib": 256},
            "triggers": [{"on": "every", "seconds": 5, "action": "add"}],
            "actions": [{
                "name": "add",
                "title": "Add",
                "scope": "directory",
                "parameters": [{"name": "limit", "type": "string"}],
            }],
        })
    }

    fn parse_with(pointer: &str, value: Value) -> Result<Manifest, String> {
        let mut manifest = valid_manifest();
        *manifest.pointer_mut(pointer).unwrap() = value;
        Manifest::load(&manifest.to_string())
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
                json!("tuple"),
                "unknown variant `tuple`",
            ),
            ("/actions/0/parameters/0/type", json!("enum"), "values"),
        ];
        for (pointer, value, naming) in faults {
            let problem = parse_with(pointer, value).err().unwrap();
            assert!(problem.contains(naming), "{pointer}: {problem}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn an_accepted_manifest_is_safe_to_print_and_to_use_as_a_path(
            pointer in prop::sample::select(vec![
                "/name",
                "/version",
                "/description",
                "/actions/0/title",
                "/actions/0/parameters/0/name",
            ]),
            text in "[a-zA-Z0-9 ./_\\-\\x00-\\x1f]{0,6}",
        ) {
            if let Ok(manifest) = parse_with(pointer, json!(text)) {
                prop_assert!(!text.contains(char::is_control));
                prop_assert!(!manifest.name.contains(['/', '.', ' ']));
            }
        }
    }
}

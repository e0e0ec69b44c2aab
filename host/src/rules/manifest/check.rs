//! What makes a manifest fit to install. The names and descriptions of one that passes are safe to
//! print, and its family name is safe to use as a path.

use std::collections::HashSet;

use super::{
    Action, Audience, DIRECTORY, Event, Kind, Manifest, PROJECT_ID, Parameter, SHARED_TOOL,
    ScopeRule, Tool, Trigger, ValueType, topics,
};
use crate::base::names::is_name;
use crate::base::text::{one_line, shorten};
use crate::rules::policy::hosts::HostPattern;
use crate::rules::policy::{Grant, Limit, Right};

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

/// Flags that every command has.
const RESERVED_FLAGS: [&str; 5] = ["json", "quiet", "server", "port", "help"];

/// Agents may send parameters beside these two.
const RESERVED_PARAMETERS: [&str; 2] = ["action", "parameters"];

type Checked = Result<(), String>;

fn is_identifier(name: &str) -> bool {
    name.len() <= 60
        && name.starts_with(|c: char| c.is_ascii_lowercase())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// Whether neither the host nor every command has a use for the name or its flag.
pub(crate) fn is_free_parameter_name(name: &str) -> bool {
    let of_scope = [PROJECT_ID, DIRECTORY, "project", "dir"];
    let mut taken = (RESERVED_PARAMETERS.iter().chain(&RESERVED_FLAGS)).chain(&of_scope);
    !taken.any(|taken| *taken == name)
}

fn is_enum_value(value: &str) -> bool {
    !value.is_empty()
        && value.len() <= 60
        && value
            .chars()
            .all(|c| c.is_alphanumeric() || "-_./:+".contains(c))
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

fn check_action(action: &Action) -> Checked {
    check_text("the title", &action.title, 100)?;
    check_text("the description", action.description(), 500)?;
    if let Some(seconds) = action.timeout_seconds {
        Limit::WallSeconds.check(seconds)?;
    }
    let parameters = &action.parameters;
    for parameter in parameters {
        check_parameter(parameter)?;
    }
    let names = parameters.iter().map(|parameter| parameter.name.as_str());
    check_distinct("parameter name", names.chain(RESERVED_PARAMETERS))?;
    let flags = parameters
        .iter()
        .flat_map(|parameter| [parameter.flags(), parameter.companion_flags()].concat());
    check_distinct("flag", flags.chain(RESERVED_FLAGS.map(String::from)))?;
    let sessions = parameters
        .iter()
        .filter(|parameter| parameter.names_session)
        .count();
    let max_sessions = if action.scope == ScopeRule::None {
        0
    } else {
        1
    };
    if sessions > max_sessions {
        return Err("namesSession fits one parameter of an action with a scope".into());
    }
    for preset in &action.presets {
        check_name("preset name", &preset.name)?;
        check_text("a preset's title", &preset.title, 100)?;
    }
    Ok(())
}

fn check_parameter(parameter: &Parameter) -> Checked {
    let name = shorten(&parameter.name, 60);
    if !is_identifier(&parameter.name) {
        return Err(format!(
            "the parameter {name:?} must start with a lower-case letter, \
             and hold only letters, digits and _"
        ));
    }
    let description = parameter.description.as_deref().unwrap_or_default();
    check_text(&format!("the description of {name}"), description, 500)?;
    for flag in &parameter.flags {
        check_name("flag", flag)?;
    }
    if (parameter.names_session || parameter.from_file) && parameter.kind != Kind::String {
        return Err(format!(
            "{name} must be a string to be namesSession or fromFile"
        ));
    }
    check_type(parameter, &name)
}

/// `path` leads to a value of the type, as in `points[].x`.
fn check_type(value_type: &ValueType, path: &str) -> Checked {
    let ValueType {
        kind,
        values,
        items,
        properties,
        ..
    } = value_type;
    if *kind != Kind::Variant && (*kind == Kind::Enum) == values.is_empty() {
        return Err(format!(
            "{path} must have values if, and only if, it is an enum"
        ));
    }
    if !values.iter().all(|value| is_enum_value(value)) {
        return Err(format!("the values of {path} must be single words"));
    }
    if value_type.verbatim && !matches!(kind, Kind::String | Kind::List) {
        return Err(format!("{path} must be a string or a list to be verbatim"));
    }
    if *kind == Kind::Variant && values.is_empty() && properties.is_empty() {
        return Err(format!(
            "{path} is a variant, so it needs values or properties"
        ));
    }
    if !properties.is_empty() && !matches!(kind, Kind::Object | Kind::Variant) {
        return Err(format!(
            "{path} must be an object or a variant to have properties"
        ));
    }
    if let Some(item) = items {
        if !matches!(kind, Kind::List | Kind::Object) || !properties.is_empty() {
            return Err(format!(
                "{path} must be a list, or an object without properties, to have items"
            ));
        }
        check_type(item, &format!("{path}[]"))?;
    }
    for property in properties {
        check_text(&format!("a member's name in {path}"), &property.name, 60)?;
        let path = format!("{path}.{}", property.name);
        let description = property.description.as_deref().unwrap_or_default();
        check_text(&format!("the description of {path}"), description, 500)?;
        if property.operator_only || property.names_session {
            return Err(format!(
                "{path} is a member, so it cannot be operatorOnly or namesSession"
            ));
        }
        check_type(property, &path)?;
    }
    let names = properties.iter().map(|property| &property.name);
    check_distinct(&format!("member of {path} named"), names)
}

fn check_trigger(manifest: &Manifest, trigger: &Trigger) -> Checked {
    let Some(action) = manifest.action(&trigger.action) else {
        return Err(format!(
            "a trigger names the unknown action {:?}",
            shorten(&trigger.action, 40)
        ));
    };
    let problem = |what: &str| format!("the trigger of {} {what}", manifest.full_name(action));
    if matches!(action.audience, Audience::Operator | Audience::Person) {
        return Err(problem(
            "runs as the component, so the action cannot be operator-only or for people",
        ));
    }
    let require_parameter = |name: &str| {
        if action
            .parameters
            .iter()
            .any(|parameter| parameter.name == name)
        {
            return Ok(());
        }
        Err(problem(&format!("needs the parameter {name}")))
    };
    let rights: &[Right] = match trigger.event {
        Event::Start => &[Right::Wakeups],
        Event::Every { seconds } => {
            if seconds == 0 {
                return Err(problem("must pause a second or more"));
            }
            &[Right::Wakeups]
        }
        Event::AuthorityEnded => {
            require_parameter("wakeup")?;
            require_parameter("reason")?;
            &[Right::Wakeups]
        }
        Event::Published => {
            require_parameter("topic")?;
            topics::check_subscription(manifest, trigger).map_err(|what| problem(&what))?;
            &[Right::Wakeups]
        }
        Event::Briefing => {
            if !action.read_only {
                return Err(problem("needs a read-only action"));
            }
            &[Right::Briefing]
        }
        Event::SessionStopped | Event::SessionBlocked | Event::AgentPrompted => {
            require_parameter("sessionId")?;
            if trigger.event == Event::AgentPrompted {
                require_parameter("agentSessionId")?;
            }
            &[Right::Wakeups, Right::Read]
        }
    };
    for right in rights {
        let need = Grant::from(*right);
        if !manifest.needs.contains(&need) {
            return Err(problem(&format!("needs {need} among the manifest's needs")));
        }
    }
    Ok(())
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

//! Checks one action: its texts, its parameters and their types, and that no two flags clash.

use super::{Checked, check_distinct, check_name, check_text, is_identifier};
use crate::base::text::shorten;
use crate::rules::manifest::{
    Action, DIRECTORY, Kind, PROJECT_ID, Parameter, ScopeRule, ValueType,
};
use crate::rules::policy::Limit;

/// Flags that every command has.
const RESERVED_FLAGS: [&str; 5] = ["json", "quiet", "server", "port", "help"];

/// Agents may send parameters beside these two.
const RESERVED_PARAMETERS: [&str; 2] = ["action", "parameters"];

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

pub(super) fn check_action(action: &Action) -> Checked {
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

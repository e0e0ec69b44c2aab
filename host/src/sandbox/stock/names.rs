//! What WIT's names become. An installed component's actions depend on these rules, so they stay.

use std::collections::HashSet;

use super::Function;
use crate::rules::manifest::is_free_parameter_name;

/// With room for a number, within the 30 characters of an action's name.
const MAX_NUMBERED_NAME: usize = 26;
const MAX_NAME: usize = 30;

/// `area` for `example:shapes/area@1.0.0`.
pub(super) fn short_name(interface: &str) -> String {
    let unversioned = interface.split('@').next().unwrap_or_default();
    unversioned
        .rsplit('/')
        .next()
        .unwrap_or_default()
        .to_owned()
}

/// An action has its function's name. Where two would share one, the interface's comes first.
pub(super) fn name_actions(functions: &mut [Function]) {
    let mut seen = HashSet::new();
    let names = functions
        .iter()
        .map(|function| function.name.to_lowercase());
    let shared: HashSet<String> = names.filter(|name| !seen.insert(name.clone())).collect();
    let mut taken = HashSet::from(["help".to_owned()]);
    for (function, number) in functions.iter_mut().zip(1..) {
        let mut name = function.name.to_lowercase();
        if let Some(interface) = function
            .interface
            .as_ref()
            .filter(|_| shared.contains(&name))
        {
            name = format!("{}-{name}", interface.to_lowercase());
        }
        if name.len() > MAX_NAME || taken.contains(&name) {
            let start: String = name.chars().take(MAX_NUMBERED_NAME).collect();
            name = format!("{}-{number}", start.trim_end_matches('-'));
        }
        taken.insert(name.clone());
        function.action = name;
    }
}

/// `maxLength` for `max-length`.
pub(super) fn member(name: &str) -> String {
    let mut camel = String::new();
    for word in name.split('-') {
        let mut letters = word.chars().map(|letter| letter.to_ascii_lowercase());
        if !camel.is_empty() {
            camel.extend(letters.next().map(|first| first.to_ascii_uppercase()));
        }
        camel.extend(letters);
    }
    camel
}

/// As a member, but `argPort` for `port`, which every command has a use for.
pub(super) fn parameter(name: &str) -> String {
    let plain = member(name);
    if is_free_parameter_name(&plain) {
        return plain;
    }
    member(&format!("arg-{name}"))
}

/// A tuple is an object, since a plain schema cannot give a list's items different types.
pub(super) fn tuple_member(index: usize) -> String {
    format!("item{}", index + 1)
}

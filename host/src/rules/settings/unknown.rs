//! Finds top-level keys that have no effect. They never stop the server, since the file may be
//! shared with another program, but one that is close to a known key is surely a slip.

use std::collections::BTreeSet;

use super::Settings;

/// The fields of [`Settings`].
const KEYS: [&str; 17] = [
    "projects",
    "defaultModel",
    "defaultVariant",
    "defaultAgent",
    "favoriteModels",
    "recentModels",
    "startupChecks",
    "agentSessions",
    "browser",
    "components",
    "shellSandbox",
    "loopFiles",
    "auth",
    "users",
    "publicUrl",
    "allowedOrigins",
    "maxConnections",
];

/// Letter case aside. No two known keys are this close.
const MAX_TYPING_ERRORS: usize = 2;

impl Settings {
    /// `switches` are those of the installed families' tools.
    pub(crate) fn unknown_keys(&self, switches: &[&str]) -> Vec<&str> {
        let known = known_keys(switches);
        let written = self.keys.iter().map(String::as_str);
        let mut seen = BTreeSet::new();
        written
            .filter(|key| !known.contains(key) && seen.insert(*key))
            .collect()
    }

    /// What is surely a mistake, each with its fix.
    pub(crate) fn slips(&self, switches: &[&str]) -> Vec<String> {
        let known = known_keys(switches);
        let mut slips = Vec::new();
        for written in self.unknown_keys(switches) {
            if let Some(meant) = correction(written, &known) {
                slips.push(format!("{written} has no effect; write {meant}"));
            }
        }
        // A field that is written twice is an error already. A switch is no field.
        for switch in BTreeSet::from_iter(switches) {
            if self.keys.iter().filter(|key| key == switch).count() > 1 {
                slips.push(format!(
                    "{switch} is written more than once, and only the last counts; keep one"
                ));
            }
        }
        slips
    }
}

fn known_keys<'a>(switches: &[&'a str]) -> Vec<&'a str> {
    KEYS.iter().chain(switches).copied().collect()
}

fn correction(written: &str, known: &[&str]) -> Option<String> {
    let closest = |written| known.iter().find(|key| is_close(written, key));
    // The docs name a nested setting with dots, and some editors' settings are written that way.
    if let Some((group, member)) = written.split_once('.')
        && let Some(group) = closest(group)
    {
        return Some(format!("{member} inside an object named {group}"));
    }
    closest(written).map(ToString::to_string)
}

fn is_close(written: &str, key: &str) -> bool {
    // Two changes make `jobs` any other short word.
    let most = MAX_TYPING_ERRORS.min(key.len() / 4);
    strsim::damerau_levenshtein(&written.to_lowercase(), &key.to_lowercase()) <= most
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slip_is_told_from_another_programs_key() {
        let text = r#"{"shellSandBox": {}, "default_model": "", "webTool": true, "theme": 1,
                       "shellSandbox.enabled": true}"#;
        let settings = Settings::from_text(text, "settings.json".as_ref()).unwrap();
        assert_eq!(
            settings.unknown_keys(&["webTool"]),
            [
                "shellSandBox",
                "default_model",
                "theme",
                "shellSandbox.enabled"
            ]
        );
        let expected = [
            "shellSandBox has no effect; write shellSandbox",
            "default_model has no effect; write defaultModel",
            "shellSandbox.enabled has no effect; write enabled inside an object named shellSandbox",
        ];
        assert_eq!(settings.slips(&["webTool"]), expected);
    }

    #[test]
    fn a_switch_that_is_written_twice_is_a_slip() {
        let text = r#"{"webTool": false, "theme": 1, "theme": 2, "webTool": true}"#;
        let settings = Settings::from_text(text, "settings.json".as_ref()).unwrap();
        assert_eq!(settings.switch("webTool"), Some(true));
        assert_eq!(settings.unknown_keys(&["webTool"]), ["theme"]);
        assert_eq!(
            settings.slips(&["webTool", "webTool"]),
            ["webTool is written more than once, and only the last counts; keep one"]
        );
    }
}

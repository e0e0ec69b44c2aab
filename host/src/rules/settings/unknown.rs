//! Finds top-level keys that mean nothing here. They never stop the server, since the file may be
//! shared with another program, but one that is close to a known key is surely a slip.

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

pub(crate) struct UnknownKey<'a> {
    pub(crate) written: &'a str,
    /// What was surely meant, as it should be written.
    pub(crate) meant: Option<String>,
}

impl Settings {
    /// `switches` are those of the installed families' tools.
    pub(crate) fn unknown_keys<'a>(&'a self, switches: &[&'a str]) -> Vec<UnknownKey<'a>> {
        let known: Vec<&str> = KEYS.iter().chain(switches).copied().collect();
        self.keys
            .iter()
            .filter(|written| !known.contains(&written.as_str()))
            .map(|written| UnknownKey {
                written,
                meant: correction(written, &known),
            })
            .collect()
    }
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
        let unknown = settings.unknown_keys(&["webTool"]);
        let found: Vec<_> = unknown
            .iter()
            .map(|key| (key.written, key.meant.as_deref()))
            .collect();
        let expected = [
            ("shellSandBox", Some("shellSandbox")),
            ("default_model", Some("defaultModel")),
            ("theme", None),
            (
                "shellSandbox.enabled",
                Some("enabled inside an object named shellSandbox"),
            ),
        ];
        assert_eq!(found, expected);
    }
}

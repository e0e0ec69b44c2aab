//! The rules for a manifest that is about to be installed. One with `requires` is held to this
//! release's rules. One without is held to those of 1.0.0, and only draws warnings beyond them.
//!
//! None of this applies to a manifest that was once admitted.

use serde::Deserialize;
use serde_json::Value;

use super::check::{check_family_name, check_size};
use super::{Audience, Event, Manifest, parse, presentation};
use crate::base::text::{listed, one_line, shorten};
use crate::rules::policy::Right;

/// What `requires` can name.
const FEATURES: [&str; 15] = [
    "asks",
    "attachments",
    "authority",
    "claims",
    "connectors",
    "events",
    "person",
    "restrictions",
    "review",
    "setup",
    "spaces",
    "structures",
    "topics",
    "users",
    "wasi",
];
/// Commands that release 1.0.0 did not keep a name for.
pub(crate) const LATER_COMMANDS: [&str; 10] = [
    "admin", "backup", "console", "hook", "host", "login", "logout", "restore", "store", "user",
];
const VIEWS: [&str; 4] = ["table", "fields", "text", "sections"];
/// More problems are left for the next try.
const MAX_PROBLEMS: usize = 20;

/// The members that one kind of object has.
struct Shape {
    plain: &'static [&'static str],
    /// Those that hold an object, or a list of objects, of another shape.
    nested: &'static [(&'static str, &'static Shape)],
}

static MANIFEST: Shape = Shape {
    plain: &[
        "name",
        "version",
        "description",
        "requires",
        "needs",
        "optionalNeeds",
        "limits",
        "guidance",
        "defaultAction",
        "topics",
        "enabledBy",
        "offered",
    ],
    nested: &[
        ("config", &CONFIG_KEY),
        ("secrets", &SECRET_KEY),
        ("tool", &TOOL),
        ("triggers", &TRIGGER),
        ("actions", &ACTION),
    ],
};
const CONFIG_KEY: Shape = Shape::flat(&["name", "description", "required", "default", "range"]);
const SECRET_KEY: Shape = Shape::flat(&["name", "description", "host", "required", "inUrl"]);
const TOOL: Shape = Shape::flat(&["name", "description", "switch", "optIn"]);
const TRIGGER: Shape = Shape::flat(&["on", "action", "seconds", "topic", "ifStored", "ifHeard"]);
static ACTION: Shape = Shape {
    plain: &[
        "name",
        "title",
        "description",
        "audience",
        "readOnly",
        "scope",
        "timeoutSeconds",
        "quiet",
        "imports",
        "example",
        "unlisted",
        "standalone",
        "attaches",
        "argument",
    ],
    nested: &[
        ("parameters", &PARAMETER),
        ("presets", &PRESET),
        ("show", &VIEW),
        ("follow", &FOLLOW),
    ],
};
static PARAMETER: Shape = Shape {
    plain: &[
        "name",
        "type",
        "values",
        "description",
        "required",
        "minimum",
        "maximum",
        "maxLength",
        "verbatim",
        "operatorOnly",
        "namesSession",
        "flags",
        "fromFile",
        "help",
        "unlisted",
        "nullable",
        "notPrompt",
    ],
    nested: &[("items", &PARAMETER), ("properties", &PARAMETER)],
};
const FOLLOW: Shape = Shape::flat(&["input", "always"]);
const PRESET: Shape = Shape::flat(&["name", "title", "input"]);
const VIEW: Shape = Shape {
    plain: &["view", "rows", "empty", "path", "text"],
    nested: &[("columns", &CELL), ("fields", &CELL), ("heading", &CELL)],
};
const CELL: Shape = Shape::flat(&["label", "path", "time", "zone"]);

impl Shape {
    const fn flat(plain: &'static [&'static str]) -> Self {
        Self { plain, nested: &[] }
    }

    /// `path` leads to `value`, as in `actions[create]`.
    fn find_unknown(&self, path: &str, value: &Value, problems: &mut Vec<String>) {
        for (index, item) in value.as_array().into_iter().flatten().enumerate() {
            let label = match item["name"].as_str() {
                Some(name) => one_line(&shorten(name, 60)),
                None => index.to_string(),
            };
            self.find_unknown(&format!("{path}[{label}]"), item, problems);
        }
        let place = if path.is_empty() {
            "the manifest"
        } else {
            path
        };
        for (name, member) in value.as_object().into_iter().flatten() {
            if let Some((_, shape)) = self.nested.iter().find(|(known, _)| known == name) {
                let path = format!("{path}.{name}");
                shape.find_unknown(path.trim_start_matches('.'), member, problems);
            } else if !self.plain.contains(&name.as_str()) {
                let known = self.nested.iter().map(|(known, _)| known).chain(self.plain);
                problems.push(unknown(place, "member", name, known));
            } else if name == "view"
                && let Some(view) = member.as_str()
                && !VIEWS.contains(&view)
            {
                problems.push(unknown(place, "view", view, VIEWS.iter()));
            }
        }
    }
}

fn unknown<'a>(
    place: &str,
    what: &str,
    written: &str,
    known: impl Iterator<Item = &'a &'static str>,
) -> String {
    let written = one_line(&shorten(written, 60));
    let distance =
        |name: &&&str| strsim::damerau_levenshtein(&written.to_lowercase(), &name.to_lowercase());
    let nearest = known.min_by_key(distance).unwrap_or(&"");
    format!("{place} has the unknown {what} {written}; the nearest is {nearest}")
}

/// For a family that is written now.
pub(crate) fn check_new_family_name(family: &str) -> Result<(), String> {
    check_family_name(family)?;
    if LATER_COMMANDS.contains(&family) {
        return Err(format!("the name {family} is kept for a command"));
    }
    Ok(())
}

impl Manifest {
    /// Parses and checks what `describe` returned. It also returns the warnings.
    pub(crate) fn admit(json: &str) -> Result<(Self, Vec<String>), String> {
        check_size(json)?;
        let mut written: Value = serde_json::from_str(json).map_err(|error| error.to_string())?;
        let requires = Option::<Vec<String>>::deserialize(&written["requires"]).map_err(|_| {
            format!(
                "requires must be a list of features, out of {}",
                listed(FEATURES)
            )
        })?;

        // Before loading, which would only say that the member which was meant is missing.
        let mut problems = Vec::new();
        if requires.is_none() {
            let ignored = parse::remove_later_members(&mut written).into_iter();
            problems.extend(ignored.map(|name| {
                format!("the member {name} is ignored, since the manifest has no requires")
            }));
        }
        MANIFEST.find_unknown("", &written, &mut problems);
        problems.extend(
            presentation::problems(&written)
                .iter()
                .map(|problem| one_line(&shorten(problem, 200))),
        );
        problems.truncate(MAX_PROBLEMS);
        if let Some(requires) = &requires {
            check_known(requires)?;
            if !problems.is_empty() {
                return Err(problems.join(". "));
            }
        }

        let manifest = Self::load(json)?;
        if requires.is_some() {
            check_new_family_name(&manifest.name)?;
        }
        manifest.check_declares_features(&requires.unwrap_or_default())?;
        Ok((manifest, problems))
    }

    /// So that a host without a feature says what is missing.
    fn check_declares_features(&self, requires: &[String]) -> Result<(), String> {
        let has_trigger = self
            .triggers
            .iter()
            .any(|trigger| trigger.event == Event::AuthorityEnded);
        let has_audience = self
            .actions
            .iter()
            .any(|action| action.audience == Audience::Person);
        let has_space = [Right::ProjectStorage, Right::DeploymentStorage]
            .iter()
            .any(|right| self.needs.contains(&(*right).into()));
        let mut parameters = self.actions.iter().flat_map(|action| &action.parameters);
        let has_structure = parameters.any(|parameter| parameter.is_structured());
        let attaches = self.actions.iter().any(|action| action.attaches);
        let has_setup =
            !(self.config.is_empty() && self.secrets.is_empty() && self.optional_needs.is_empty());
        let mut triggers = self.triggers.iter();
        let has_topics =
            !self.topics.is_empty() || triggers.any(|trigger| trigger.event == Event::Published);
        let uses = [
            (has_structure, "a structured parameter", "structures"),
            (attaches, "attaches", "attachments"),
            (has_setup, "config, secrets or optionalNeeds", "setup"),
            (has_trigger, "the trigger authority-ended", "authority"),
            (has_audience, "the audience person", "person"),
            (has_space, "a shared storage space", "spaces"),
            (has_topics, "topics or the trigger published", "topics"),
        ];
        for (is_used, what, feature) in uses {
            if is_used && !requires.iter().any(|named| named == feature) {
                return Err(format!("it uses {what}; add \"{feature}\" to its requires"));
            }
        }
        Ok(())
    }
}

fn check_known(requires: &[String]) -> Result<(), String> {
    let Some(missing) = requires
        .iter()
        .find(|name| !FEATURES.contains(&name.as_str()))
    else {
        return Ok(());
    };
    Err(format!(
        "it requires the feature {}, and this Chamberlain has only {}; upgrade Chamberlain, or correct the name",
        one_line(&shorten(missing, 60)),
        listed(FEATURES)
    ))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn admit(family: Value, action: Value) -> Result<Vec<String>, String> {
        let with = |mut base: Value, more: Value| {
            base.as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            base
        };
        let action = with(json!({"name": "run", "title": "Run"}), action);
        let base = json!({"name": "notes", "version": "1", "description": "", "actions": [action]});
        Manifest::admit(&with(base, family).to_string()).map(|(_, warnings)| warnings)
    }

    #[test]
    fn a_misspelt_member_is_refused_with_requires_and_draws_a_warning_without() {
        let action = json!({"parameters": [{"name": "a", "type": "string", "operatorOnyl": true}]});
        let problem = "actions[run].parameters[a] has the unknown member operatorOnyl; \
                       the nearest is operatorOnly";
        assert_eq!(
            admit(json!({"requires": []}), action.clone()),
            Err(problem.to_owned())
        );
        assert_eq!(admit(json!({}), action), Ok(vec![problem.to_owned()]));
    }

    #[test]
    fn a_feature_must_be_known_and_one_that_is_used_must_be_named() {
        let for_people = json!({"audience": "person"});
        assert_eq!(
            admit(json!({"requires": ["person"]}), for_people.clone()),
            Ok(Vec::new())
        );
        let faults = [
            (json!({}), for_people, "add \"person\""),
            (
                json!({"needs": ["storage.project"]}),
                json!({}),
                "add \"spaces\"",
            ),
            (
                json!({"requires": ["time-travel"]}),
                json!({}),
                "upgrade Chamberlain",
            ),
            (json!({"requires": "person"}), json!({}), "must be a list"),
            (
                json!({"requires": []}),
                json!({"show": [{"view": "tabel"}]}),
                "nearest is table",
            ),
        ];
        for (family, action, naming) in faults {
            let problem = admit(family, action).unwrap_err();
            assert!(problem.contains(naming), "{problem}");
        }
    }

    #[test]
    fn only_a_manifest_with_requires_is_kept_from_a_later_commands_name() {
        assert_eq!(admit(json!({"name": "admin"}), json!({})), Ok(Vec::new()));
        assert!(admit(json!({"name": "admin", "requires": []}), json!({})).is_err());
    }

    #[test]
    fn what_was_once_admitted_loads_whatever_its_requires_says() {
        let stored = json!({
            "name": "admin", "version": "1", "description": "", "requires": 5, "nedes": [],
            "actions": [{"name": "run", "title": "Run"}],
        });
        assert!(Manifest::load(&stored.to_string()).is_ok());
    }

    #[test]
    fn a_member_that_1_0_0_ignored_may_hold_anything_without_requires() {
        let action =
            json!({"follow": true, "parameters": [{"name": "a", "type": "string", "help": 5}]});
        assert_eq!(admit(json!({}), action.clone()).unwrap().len(), 2);
        assert!(admit(json!({"requires": []}), action).is_err());
    }
}

//! `help`: describes the actions that a caller may call, so that a tool's definition need not.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Catalog, Family};
use crate::base::failure::{Failure, Result};
use crate::base::text::shorten;
use crate::rules::manifest::{Action, schema};
use crate::rules::policy::Authority;
use crate::rules::settings::Settings;

pub(crate) use crate::rules::manifest::tool::HELP;

/// Enough to choose from, and few enough for an agent's context.
const MAX_MATCHES: usize = 8;
/// Further words of a query are not looked for.
const MAX_QUERY_WORDS: usize = 16;

#[derive(Deserialize, Default)]
#[serde(default, deny_unknown_fields)]
struct Topic {
    family: Option<String>,
    action: Option<String>,
    query: Option<String>,
}

/// What one caller may know of.
struct Manual<'a> {
    actions: Vec<(&'a Family, &'a Action)>,
    is_operator: bool,
}

impl Catalog {
    /// The answer to `help`, as JSON. With no topic it lists the families.
    pub(super) fn help(
        &self,
        input: Value,
        authority: &Authority,
        settings: &Settings,
    ) -> Result<String> {
        let topic = Option::<Topic>::deserialize(input).map_err(|error| {
            let error = shorten(&error.to_string(), 200).into_owned();
            Failure::invalid(format!(
                "help takes the text family, action or query: {error}"
            ))
        })?;
        let Topic {
            family,
            action,
            query,
        } = topic.unwrap_or_default();
        let manual = self.manual(authority, settings);

        let answer = match (non_blank(&family), non_blank(&action), non_blank(&query)) {
            (Some(family), Some(action), _) if !action.contains('.') => {
                manual.action(&format!("{family}.{action}"))?
            }
            (_, Some(action), _) => manual.action(action)?,
            (Some(family), ..) => manual.family(family)?,
            (.., Some(query)) => manual.search(query),
            (None, None, None) => manual.families(),
        };
        Ok(answer.to_string())
    }

    /// For the error of a wrong call: the action of that name, else those that come close.
    pub(crate) fn help_for_call(
        &self,
        name: &str,
        authority: &Authority,
        settings: &Settings,
    ) -> Value {
        let manual = self.manual(authority, settings);
        manual.action(name).unwrap_or_else(|_| manual.search(name))
    }

    fn manual<'a>(&'a self, authority: &'a Authority, settings: &'a Settings) -> Manual<'a> {
        Manual {
            actions: self.callable(authority, settings).collect(),
            is_operator: authority.is_operator(),
        }
    }
}

/// Models send what they have not set as blank.
fn non_blank(text: &Option<String>) -> Option<&str> {
    text.as_deref()
        .map(str::trim)
        .filter(|text| !text.is_empty())
}

fn not_callable(what: &str, name: &str) -> Failure {
    Failure::not_found(format!("this caller has no {what} {}", shorten(name, 80)))
        .with_fix("help with a query searches, and with nothing lists the families")
}

impl Manual<'_> {
    fn entry(&self, (family, action): &(&Family, &Action)) -> Value {
        let parameters = action
            .parameters
            .iter()
            .filter(|parameter| self.is_operator || !parameter.operator_only);
        json!({
            "action": family.manifest().full_name(action),
            "title": action.title,
            "description": action.description(),
            "parameters": schema::of_input(parameters),
        })
    }

    fn action(&self, name: &str) -> Result<Value> {
        let mut actions = self.actions.iter();
        let found = actions
            .find(|(family, action)| family.manifest().full_name(action) == name)
            .ok_or_else(|| not_callable("action", name))?;
        Ok(json!({"actions": [self.entry(found)]}))
    }

    fn family(&self, name: &str) -> Result<Value> {
        let own: Vec<_> = self
            .actions
            .iter()
            .filter(|(family, _)| &*family.manifest().name == name)
            .collect();
        let (family, _) = own.first().ok_or_else(|| not_callable("family", name))?;
        let actions: Value = own.iter().map(|found| self.entry(found)).collect();
        Ok(json!({
            "family": name,
            "description": family.manifest().description,
            "guidance": family.manifest().guidance,
            "actions": actions,
        }))
    }

    fn families(&self) -> Value {
        let mut manifests: Vec<_> = self
            .actions
            .iter()
            .map(|(family, _)| family.manifest())
            .collect();
        manifests.dedup_by_key(|manifest| manifest.name.clone());
        let families: Value = manifests
            .iter()
            .map(|manifest| json!({"family": manifest.name, "description": manifest.description}))
            .collect();
        json!({"families": families})
    }

    /// Those with the most words of the query come first. A word in the name counts double.
    fn search(&self, query: &str) -> Value {
        let query = query.to_lowercase();
        let words: Vec<&str> = query
            .split(|c: char| !c.is_alphanumeric())
            .filter(|word| !word.is_empty())
            .take(MAX_QUERY_WORDS)
            .collect();
        let hits = |text: String| {
            let text = text.to_lowercase();
            words.iter().filter(|word| text.contains(*word)).count()
        };

        let mut scored = Vec::new();
        for found @ (family, action) in &self.actions {
            let manifest = family.manifest();
            let texts = [&action.title, action.description(), &manifest.description].join(" ");
            let score = 2 * hits(manifest.full_name(action)) + hits(texts);
            if score > 0 {
                scored.push((score, found));
            }
        }
        scored.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let best = scored.iter().take(MAX_MATCHES);
        let actions: Value = best.map(|(_, found)| self.entry(found)).collect();
        json!({"actions": actions, "matches": scored.len()})
    }
}

//! The tools that agents get. The shared one keeps to a size however many families there are: it
//! lists the actions that fit, names the other families, and leaves the rest to `help`.
//!
//! A tool has one schema for all its actions. Where two families differ on a parameter, the later
//! one's goes by an alias, so that neither changes what a model sees of the other.

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::{Map, Value, json};

use super::schema::property;
use super::{Action, DIRECTORY, Kind, Manifest, PROJECT_ID, Parameter, SHARED_TOOL, ValueType};

pub(crate) const HELP: &str = "help";

const SHARED_DESCRIPTION: &str = "Control OpenCode with the actions below.";
const HELP_LINE: &str = "help(family?, action?, query?): Find actions, and their exact parameters";
const HELP_PARAMETERS: [&str; 3] = ["family", "action", "query"];
const NAMED: &str = "See help for: ";
const UNLISTED: &str = "More actions are in these families; see help, then call them directly: ";

/// With what OpenCode wraps around it, the shared tool stays within 8,000 bytes.
const MAX_SHARED_BYTES: usize = 7800;
/// Of those, what the names of further families may take from the listed actions.
const MAX_UNLISTED_BYTES: usize = 1200;
/// An action with more optional parameters than this leaves them to the schema.
const MAX_NAMED_OPTIONS: usize = 3;
/// Some providers refuse a longer property name.
const MAX_PROPERTY_BYTES: usize = 64;

type Offered<'a> = (&'a Manifest, &'a Action);

/// An agent tool, as the plugin registers it.
#[derive(Serialize, PartialEq)]
pub(crate) struct Tool {
    pub(crate) name: String,
    description: String,
    schema: Value,
    /// By action, for the metadata of a completed call.
    titles: BTreeMap<String, String>,
}

impl Tool {
    /// What it costs in an agent's context, at most: a client may escape what is not ASCII.
    pub(crate) fn bytes(&self) -> usize {
        let json =
            json!({"name": self.name, "description": self.description, "parameters": self.schema});
        let size = |c: char| if c.is_ascii() { 1 } else { 6 * c.len_utf16() };
        json.to_string().chars().map(size).sum()
    }
}

/// The tools that offer these actions, which come family by family and in order of precedence.
pub(crate) fn tools(offered: &[Offered<'_>]) -> Vec<Tool> {
    let mut by_tool: BTreeMap<&str, Vec<Offered<'_>>> = BTreeMap::new();
    for (manifest, action) in offered {
        by_tool
            .entry(manifest.tool_name())
            .or_default()
            .push((manifest, action));
    }
    by_tool
        .into_iter()
        .map(|(name, actions)| tool(name, &actions))
        .collect()
}

/// What a parameter goes by where another family's has its name.
pub(crate) fn alias(parameter: &str, family: &str) -> String {
    format!("{parameter}__{family}")
}

fn tool(name: &str, actions: &[Offered<'_>]) -> Tool {
    let mut titles: BTreeMap<String, String> = actions
        .iter()
        .map(|(manifest, action)| (manifest.full_name(action), action.title.clone()))
        .collect();
    let tool = match actions
        .iter()
        .find_map(|(manifest, _)| manifest.tool.as_ref())
    {
        Some(own) => Listing::new(name, &own.description)
            .filled(actions, |_| true)
            .tool(),
        None => {
            titles.insert(HELP.to_owned(), "Describe actions".to_owned());
            shared_tool(actions)
        }
    };
    Tool { titles, ..tool }
}

fn shared_tool(actions: &[Offered<'_>]) -> Tool {
    let empty = Listing::new(SHARED_TOOL, SHARED_DESCRIPTION);
    if let Some(whole) = empty.clone().with_all(actions).as_ref().map(Listing::tool)
        && whole.bytes() <= MAX_SHARED_BYTES
    {
        return whole;
    }
    let room = MAX_SHARED_BYTES - MAX_UNLISTED_BYTES;
    empty
        .filled(actions, |listing| listing.tool().bytes() <= room)
        .tool_with_unlisted()
}

fn by_family<'s, 'a>(actions: &'s [Offered<'a>]) -> impl Iterator<Item = &'s [Offered<'a>]> {
    actions.chunk_by(|(first, _), (second, _)| first.name == second.name)
}

/// The actions that a tool describes.
#[derive(Clone)]
struct Listing<'a> {
    name: &'a str,
    sentences: Vec<&'a str>,
    signatures: Vec<String>,
    actions: Vec<String>,
    /// Those of the actions that are only named.
    named: Vec<String>,
    properties: Map<String, Value>,
    /// The families that have more actions.
    unlisted: Vec<&'a str>,
}

impl<'a> Listing<'a> {
    fn new(name: &'a str, description: &'a str) -> Self {
        Self {
            name,
            sentences: vec![description],
            signatures: Vec::new(),
            actions: Vec::new(),
            named: Vec::new(),
            properties: Map::new(),
            unlisted: Vec::new(),
        }
    }

    /// None if one of them cannot be shown.
    fn with_all(mut self, actions: &[Offered<'a>]) -> Option<Self> {
        for family in by_family(actions) {
            let properties = properties_of(family);
            for (manifest, action) in family {
                self = self.with(manifest, action, &properties)?;
            }
        }
        Some(self)
    }

    /// Takes each family's actions for as long as they fit.
    fn filled(mut self, actions: &[Offered<'a>], fits: impl Fn(&Self) -> bool) -> Self {
        let mut unlisted = Vec::new();
        for family in by_family(actions) {
            let properties = properties_of(family);
            for (manifest, action) in family {
                match self
                    .clone()
                    .with(manifest, action, &properties)
                    .filter(&fits)
                {
                    Some(longer) => self = longer,
                    None => {
                        unlisted.push(&*manifest.name);
                        break;
                    }
                }
            }
        }
        Self { unlisted, ..self }
    }

    /// None if one of the action's parameters can be shown under no name.
    fn with(
        mut self,
        manifest: &'a Manifest,
        action: &Action,
        properties: &Map<String, Value>,
    ) -> Option<Self> {
        let name = manifest.full_name(action);
        self.actions.push(name.clone());
        let has_help = self.name == SHARED_TOOL;
        if has_help && action.shown.unlisted {
            self.named.push(name);
            return Some(self);
        }

        let mut shown = Vec::new();
        let mut has_more = false;
        for parameter in action.open_parameters() {
            if has_help && parameter.shown.unlisted && !parameter.required {
                has_more = true;
                continue;
            }
            let own = properties.get(&parameter.name)?;
            let alias = alias(&parameter.name, &manifest.name);
            let name = [parameter.name.clone(), alias].into_iter().find(|name| {
                let is_plain_text = own["type"] == "string" && own.get("enum").is_none();
                let suits_help = is_plain_text
                    || self.name != SHARED_TOOL
                    || !HELP_PARAMETERS.contains(&name.as_str());
                suits_help
                    && name.len() <= MAX_PROPERTY_BYTES
                    && self.properties.get(name).is_none_or(|taken| taken == own)
            })?;
            self.properties.insert(name.clone(), own.clone());
            shown.push((name, parameter));
        }

        if let Some(guidance) = manifest.guidance.as_deref()
            && !self.sentences.contains(&guidance)
        {
            self.sentences.push(guidance);
        }
        self.signatures.push(format!(
            "{name}({}): {}",
            arguments(&shown, has_more),
            action.description()
        ));
        Some(self)
    }

    fn tool(&self) -> Tool {
        let mut lines = [vec![self.sentences.join(" ")], self.signatures.clone()].concat();
        let mut properties = self.properties.clone();
        if self.name == SHARED_TOOL {
            lines.push(HELP_LINE.to_owned());
            if !self.named.is_empty() {
                lines.push(format!("{NAMED}{}", self.named.join(", ")));
            }
            for name in HELP_PARAMETERS {
                properties.entry(name).or_insert(json!({"type": "string"}));
            }
        }
        let mut action = json!({"type": "string"});
        // Some providers hold a model to an enum, and the shared tool takes more than it lists.
        if self.name != SHARED_TOOL && self.unlisted.is_empty() {
            action["enum"] = self.actions.clone().into();
        }
        Tool {
            name: self.name.to_owned(),
            description: lines.join("\n"),
            // Open, because OpenCode 2 would drop flattened and misspelt parameters without a word.
            schema: json!({
                "type": "object",
                "properties": {
                    "action": action,
                    "parameters": {"type": "object", "properties": properties},
                },
                "required": ["action"],
            }),
            titles: BTreeMap::new(),
        }
    }

    /// Names as many of the other families as there is room for, and counts the rest.
    fn tool_with_unlisted(&self) -> Tool {
        let mut tool = self.tool();
        tool.description += &format!("\n{UNLISTED}");
        let count = |families: usize| format!("and {families} more");
        let mut room = MAX_SHARED_BYTES.saturating_sub(tool.bytes() + count(usize::MAX).len());
        let mut names: Vec<String> = Vec::new();
        for (index, family) in self.unlisted.iter().enumerate() {
            let Some(left) = room.checked_sub(family.len() + ", ".len()) else {
                names.push(count(self.unlisted.len() - index));
                break;
            };
            room = left;
            names.push((*family).to_owned());
        }
        tool.description += &names.join(", ");
        tool
    }
}

/// Such as `sessionId, prompt, …`. An alias is always named, or a model would use the plain name.
fn arguments(shown: &[(String, &Parameter)], has_more: bool) -> String {
    let own = shown
        .iter()
        .filter(|(name, _)| ![PROJECT_ID, DIRECTORY].contains(&name.as_str()));
    let (required, optional): (Vec<_>, Vec<_>) = own.partition(|(_, parameter)| parameter.required);
    let are_few = optional.len() <= MAX_NAMED_OPTIONS;
    let (named, left_out): (Vec<_>, Vec<_>) = optional
        .into_iter()
        .partition(|(name, parameter)| are_few || *name != parameter.name);

    let mut names: Vec<String> = required.iter().map(|(name, _)| name.clone()).collect();
    names.extend(named.iter().map(|(name, _)| format!("{name}?")));
    if has_more || !left_out.is_empty() {
        names.push("…".to_owned());
    }
    names.join(", ")
}

/// Within one family, the parameters of one name share a schema, with the first listed one's text.
fn properties_of(family: &[Offered<'_>]) -> Map<String, Value> {
    let mut parameters: Vec<&Parameter> = family
        .iter()
        .flat_map(|(_, action)| action.open_parameters())
        .collect();
    parameters.sort_by_key(|parameter| parameter.shown.unlisted);
    let mut merged: BTreeMap<&str, Parameter> = BTreeMap::new();
    for parameter in parameters {
        merged
            .entry(&parameter.name)
            .and_modify(|first| widen(first, parameter))
            .or_insert_with(|| parameter.clone());
    }
    merged
        .into_values()
        .map(|parameter| (parameter.name.clone(), property(&parameter)))
        .collect()
}

/// Widens `first` until it admits `other` too. Text converts to every type, so it is the widest.
fn widen(first: &mut Parameter, other: &Parameter) {
    let is_structured = first.is_structured() || other.is_structured();
    let differ = || json!(first.value_type) != json!(other.value_type);
    if first.kind != other.kind || (is_structured && differ()) {
        first.value_type = ValueType::of(Kind::String);
    }
    for value in &other.values {
        if !first.values.contains(value) {
            first.value_type.values.push(value.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::registry::Record;

    fn family(name: &str, actions: usize, parameter: Value) -> Manifest {
        let action = |number| json!({"name": format!("run{number}"), "title": "Run", "parameters": [parameter]});
        let actions: Value = (0..actions).map(action).collect();
        let manifest = json!({"name": name, "version": "1", "description": "", "actions": actions});
        Manifest::load(&manifest.to_string()).unwrap()
    }

    /// The built-ins' actions, and then these families'.
    fn shared_with(added: &[Manifest]) -> Tool {
        let built_ins = Record::sound(&Default::default());
        let manifests = built_ins
            .iter()
            .map(|record| &*record.manifest)
            .filter(|manifest| manifest.offered != crate::rules::manifest::Offered::Never)
            .chain(added);
        let offered: Vec<Offered<'_>> = manifests
            .flat_map(|manifest| {
                manifest
                    .actions
                    .iter()
                    .map(move |action| (manifest, action))
            })
            .filter(|(_, action)| action.audience == crate::rules::manifest::Audience::Agents)
            .collect();
        tools(&offered).remove(0)
    }

    #[test]
    fn the_built_ins_are_all_listed_and_need_no_alias() {
        let tool = shared_with(&[]);
        assert!(!tool.description.contains(UNLISTED));
        assert!(!tool.schema.to_string().contains("__"), "{}", tool.schema);
    }

    #[test]
    fn one_familys_parameter_changes_nothing_of_anothers() {
        let state = |values| json!({"name": "state", "type": "enum", "values": values});
        let tool = shared_with(&[
            family("one", 1, json!({"name": "labels", "type": "list"})),
            family("two", 1, json!({"name": "labels", "type": "string"})),
            family("three", 1, state(["open"])),
            family("four", 1, state(["done"])),
            family("five", 1, state(["open"])),
            family("six", 1, json!({"name": "family", "type": "list"})),
        ]);
        let properties = &tool.schema["properties"]["parameters"]["properties"];
        assert_eq!(properties["family"]["type"], "string");
        assert_eq!(properties["labels"]["type"], "array");
        assert_eq!(properties["labels__two"]["type"], "string");
        assert_eq!(properties["state"]["enum"], json!(["open"]));
        assert_eq!(properties["state__four"]["enum"], json!(["done"]));
        assert!(tool.description.contains("four.run0(state__four?)"));
        assert!(tool.description.contains("five.run0(state?)"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 12, ..crate::seeded() })]

        #[test]
        fn the_shared_tool_keeps_its_size_and_its_built_ins(
            families in prop::collection::vec((1..20usize, "[a-z\"é😀]{0,100}"), 0..200),
        ) {
            let added = families.iter().enumerate().map(|(number, (actions, text))| {
                let parameter = json!({"name": "text", "type": "string", "description": text});
                family(&format!("family-{number}"), *actions, parameter)
            });
            let tool = shared_with(&added.collect::<Vec<_>>());

            prop_assert!(tool.bytes() <= MAX_SHARED_BYTES);
            for line in shared_with(&[]).description.lines() {
                prop_assert!(tool.description.contains(line));
            }
            let is_named = |number| tool.description.contains(&format!("family-{number}"));
            prop_assert!((0..families.len()).all(is_named) || tool.description.ends_with(" more"));
        }
    }
}

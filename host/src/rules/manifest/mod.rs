//! What a component declares about itself. Loading ignores unknown members, so that the format
//! can grow. `admission` has the rules for a manifest that is new.

mod admission;
pub(crate) mod attachments;
mod check;
mod convert;
mod input;
mod parse;
mod presentation;
pub(crate) mod schema;
mod setup;
pub(crate) mod tool;
mod topics;
mod value_type;
mod view;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

pub(crate) use self::admission::{LATER_COMMANDS, check_new_family_name};
pub(crate) use self::check::{MAX_ACTIONS, check_conflicts, is_free_parameter_name};
use self::presentation::{ActionPresentation, ParameterPresentation};
pub(crate) use self::setup::{ConfigKey, SecretKey};
pub(crate) use self::value_type::{Kind, ValueType};
pub(crate) use self::view::{Cell, View};
use crate::base::names::FamilyName;
use crate::rules::policy::topics::TopicPattern;
use crate::rules::policy::{Grant, Limits, Right};
use crate::rules::settings::Settings;

/// The tool that a family joins unless it declares its own, and that tool's switch.
pub(crate) const SHARED_TOOL: &str = "openchamber";
const SHARED_SWITCH: &str = "agentControlToolEnabled";

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Manifest {
    #[serde(flatten)]
    pub(crate) commands: Commands,
    pub(crate) version: String,
    #[serde(default)]
    pub(crate) needs: Vec<Grant>,
    /// What it can use, and is not given until the operator grants it.
    #[serde(default)]
    pub(crate) optional_needs: Vec<Grant>,
    #[serde(default)]
    pub(crate) config: Vec<ConfigKey>,
    #[serde(default)]
    pub(crate) secrets: Vec<SecretKey>,
    #[serde(default)]
    pub(crate) limits: Limits,
    pub(crate) tool: Option<Tool>,
    /// The setting, such as `jobs.enabled`, without which the whole family is off.
    enabled_by: Option<String>,
    #[serde(default)]
    pub(crate) offered: Offered,
    pub(crate) guidance: Option<String>,
    #[serde(default)]
    pub(crate) triggers: Vec<Trigger>,
    /// All that it publishes events under.
    #[serde(default)]
    pub(crate) topics: Vec<String>,
}

/// When agents' tools describe a family's actions. They can be called either way.
#[derive(Deserialize, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Offered {
    #[default]
    Always,
    /// Once the operator has added a connector.
    WithConnectors,
    /// A prompt or a briefing tells the agent of them.
    Never,
}

/// The part of a manifest that the CLI is made from.
#[derive(Deserialize, Serialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Commands {
    pub(crate) name: FamilyName,
    pub(crate) description: String,
    pub(crate) default_action: Option<String>,
    pub(crate) actions: Vec<Action>,
}

impl std::ops::Deref for Manifest {
    type Target = Commands;

    fn deref(&self) -> &Commands {
        &self.commands
    }
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Tool {
    pub(crate) name: String,
    pub(crate) description: String,
    pub(crate) switch: String,
    #[serde(default)]
    pub(crate) opt_in: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Trigger {
    pub(crate) action: String,
    #[serde(flatten)]
    pub(crate) event: Event,
    /// What a `published` trigger subscribes to.
    pub(crate) topic: Option<TopicPattern>,
    /// It subscribes only for those whose own space has a key that starts so.
    pub(crate) if_stored: Option<String>,
    /// A session's turn is followed for it only while one of the family's topics has a subscriber.
    #[serde(default)]
    pub(crate) if_heard: bool,
}

#[derive(Deserialize, Clone, Copy, PartialEq)]
#[serde(tag = "on", rename_all = "kebab-case")]
pub(crate) enum Event {
    Start,
    Every { seconds: u32 },
    SessionStopped,
    SessionBlocked,
    Briefing,
    AgentPrompted,
    AuthorityEnded,
    Published,
}

#[derive(Deserialize, Serialize, Clone)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Action {
    /// Without the family's prefix.
    pub(crate) name: String,
    pub(crate) title: String,
    description: Option<String>,
    #[serde(default)]
    pub(crate) audience: Audience,
    #[serde(default)]
    pub(crate) read_only: bool,
    #[serde(default)]
    pub(crate) scope: ScopeRule,
    pub(crate) timeout_seconds: Option<u32>,
    #[serde(default)]
    pub(crate) parameters: Vec<Parameter>,
    #[serde(default)]
    pub(crate) presets: Vec<Preset>,
    #[serde(default)]
    pub(crate) show: Vec<View>,
    #[serde(default)]
    pub(crate) quiet: Vec<String>,
    /// Its result may have `attachments`.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) attaches: bool,
    /// The kind of records that `chamberlain import` gives it. Any value loads, as it did while
    /// the member had no meaning.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) imports: Value,
    #[serde(flatten, deserialize_with = "presentation::or_default")]
    pub(crate) shown: ActionPresentation,
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Audience {
    #[default]
    Agents,
    Operator,
    Person,
    Component,
}

#[derive(Deserialize, Serialize, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ScopeRule {
    #[default]
    None,
    Optional,
    Directory,
    Project,
}

/// A CLI command that calls an action with some input filled in.
#[derive(Deserialize, Serialize, Clone)]
pub(crate) struct Preset {
    pub(crate) name: String,
    pub(crate) title: String,
    pub(crate) input: Map<String, Value>,
}

#[derive(Deserialize, Serialize, Clone, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Parameter {
    pub(crate) name: String,
    #[serde(flatten)]
    pub(crate) value_type: ValueType,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) description: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) required: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) operator_only: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) names_session: bool,
    /// Its text never becomes an agent's prompt.
    #[serde(default, skip_serializing)]
    not_prompt: bool,
    /// CLI flags, besides the one made from the name. The first is shown.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    flags: Vec<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    from_file: bool,
    #[serde(flatten, deserialize_with = "presentation::or_default")]
    pub(crate) shown: ParameterPresentation,
}

impl std::ops::Deref for Parameter {
    type Target = ValueType;

    fn deref(&self) -> &ValueType {
        &self.value_type
    }
}

/// The parameters that the host adds to an action with a scope, and takes out of its input.
pub(crate) const PROJECT_ID: &str = "projectId";
pub(crate) const DIRECTORY: &str = "directory";

impl Manifest {
    /// Parses and checks a manifest by the rules that every release has had.
    pub(crate) fn load(json: &str) -> Result<Self, String> {
        check::check_size(json)?;
        let manifest = parse::parse(json)?.with_scope_parameters();
        check::check_manifest(&manifest)?;
        Ok(manifest)
    }

    /// For one that is known to pass [`Self::load`] unchanged.
    pub(crate) fn load_unchecked(json: &str) -> serde_json::Result<Self> {
        serde_json::from_str(json).map(Self::with_scope_parameters)
    }

    fn with_scope_parameters(mut self) -> Self {
        for action in &mut self.commands.actions {
            if action.scope == ScopeRule::None {
                continue;
            }
            action.parameters.extend([
                Parameter::for_scope(
                    PROJECT_ID,
                    "project",
                    "A project's id or label; or give directory",
                ),
                Parameter::for_scope(DIRECTORY, "dir", "Absolute. Default: the current directory"),
            ]);
        }
        self
    }

    /// All that a grant can open for it.
    pub(crate) fn all_needs(&self) -> impl Iterator<Item = &Grant> {
        self.needs.iter().chain(&self.optional_needs)
    }

    pub(crate) fn asks_for_kind_of(&self, grant: &Grant) -> bool {
        self.all_needs().any(|need| need.kind() == grant.kind())
    }

    /// Whether text that is given for the parameter can reach an agent as its instructions.
    pub(crate) fn may_prompt_with(&self, parameter: &Parameter) -> bool {
        let reaches_agents = self.all_needs().any(|need| {
            matches!(
                need,
                Grant::Right(Right::Write | Right::Briefing) | Grant::Actions(_)
            )
        });
        let is_text = matches!(
            parameter.kind,
            Kind::String | Kind::List | Kind::Object | Kind::Variant
        );
        reaches_agents && is_text && !parameter.names_session && !parameter.not_prompt
    }

    pub(crate) fn tool_name(&self) -> &str {
        self.tool.as_ref().map_or(SHARED_TOOL, |tool| &tool.name)
    }

    pub(crate) fn switch(&self) -> &str {
        self.tool
            .as_ref()
            .map_or(SHARED_SWITCH, |tool| &tool.switch)
    }

    pub(crate) fn is_opt_in(&self) -> bool {
        self.tool.as_ref().is_some_and(|tool| tool.opt_in)
    }

    pub(crate) fn is_switched_on(&self, settings: &Settings) -> bool {
        settings.switch(self.switch()).unwrap_or(!self.is_opt_in())
    }

    /// The setting that the family needs, if that is not true.
    pub(crate) fn missing_setting(&self, settings: &Settings) -> Option<&str> {
        let setting = self.enabled_by.as_deref()?;
        (settings.switch(setting) != Some(true)).then_some(setting)
    }

    /// The top-level keys of the settings that mean something to it.
    pub(crate) fn settings_keys(&self) -> impl Iterator<Item = &str> {
        let enabled_by = self.enabled_by.as_deref();
        let group = enabled_by.and_then(|setting| setting.split('.').next());
        [Some(self.switch()), enabled_by, group]
            .into_iter()
            .flatten()
    }
}

impl Commands {
    pub(crate) fn action(&self, name: &str) -> Option<&Action> {
        self.actions.iter().find(|action| action.name == name)
    }

    pub(crate) fn full_name(&self, action: &Action) -> String {
        format!("{}.{}", self.name, action.name)
    }
}

impl Action {
    pub(crate) fn description(&self) -> &str {
        self.description.as_deref().unwrap_or(&self.title)
    }

    pub(crate) fn parameter(&self, name: &str) -> Option<&Parameter> {
        self.parameters
            .iter()
            .find(|parameter| parameter.name == name)
    }

    /// The parameters that agents are shown.
    pub(crate) fn open_parameters(&self) -> impl Iterator<Item = &Parameter> + Clone {
        self.parameters
            .iter()
            .filter(|parameter| !parameter.operator_only)
    }
}

impl Parameter {
    pub(crate) fn new(name: String, value_type: ValueType, required: bool) -> Self {
        Self {
            name,
            value_type,
            required,
            ..Self::default()
        }
    }

    /// Whether the CLI can also read it from a file or stdin.
    pub(crate) fn reads_file(&self) -> bool {
        self.from_file || self.is_structured()
    }

    fn for_scope(name: &str, flag: &str, description: &str) -> Self {
        Self {
            name: name.into(),
            description: Some(description.into()),
            flags: vec![flag.into()],
            ..Self::default()
        }
    }

    /// What a person reads of it.
    pub(crate) fn help(&self) -> Option<&str> {
        self.shown.help.as_deref().or(self.description.as_deref())
    }

    /// Its CLI flags without dashes. There is always one.
    pub(crate) fn flags(&self) -> Vec<String> {
        let from_name = kebab_case(&self.name);
        let mut flags = self.flags.clone();
        if !flags.contains(&from_name) {
            flags.push(from_name);
        }
        flags
    }

    /// The flags that go with those: `--no-wait` for a boolean, `--prompt-file` for a long text.
    pub(crate) fn companion_flags(&self) -> Vec<String> {
        let mut companions = Vec::new();
        for flag in self.flags() {
            if self.kind == Kind::Boolean {
                companions.push(format!("no-{flag}"));
            } else if self.reads_file() {
                companions.push(format!("{flag}-file"));
            }
        }
        companions
    }
}

fn kebab_case(name: &str) -> String {
    let mut kebab = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() {
            kebab.push('-');
        }
        kebab.push(character.to_ascii_lowercase());
    }
    kebab.replace('_', "-")
}

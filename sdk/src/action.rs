//! One action: its function and its part of the manifest.

use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use serde_json::{Map, Value};

use crate::import::Records;
use crate::{Failure, Result, View, parameters};

/// The input of an action that takes none.
#[derive(Deserialize, JsonSchema)]
pub struct NoInput {}

/// Whether an action works in a directory. If it may, it takes `projectId` and `directory`.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ScopeRule {
    /// It has no scope. This is the default.
    None,
    /// It has one if the caller gives one.
    Optional,
    /// It needs a directory.
    Directory,
    /// It needs a directory that belongs to a project.
    Project,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
enum Audience {
    Agents,
    Operator,
    Person,
    Component,
}

#[derive(Serialize)]
struct Preset {
    name: &'static str,
    title: &'static str,
    input: Value,
}

#[derive(Serialize)]
struct Follow {
    input: Map<String, Value>,
    always: bool,
}

type Handler = Box<dyn Fn(&str) -> Result<String>>;

/// An action of a [`Family`](crate::Family).
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Action {
    pub(crate) name: &'static str,
    title: &'static str,
    description: &'static str,
    audience: Audience,
    read_only: bool,
    scope: ScopeRule,
    timeout_seconds: Option<u32>,
    // A function, because only `describe` needs the schema and every call builds the family.
    #[serde(serialize_with = "list_parameters")]
    parameters: fn() -> Vec<Value>,
    presets: Vec<Preset>,
    show: Vec<View>,
    quiet: &'static [&'static str],
    #[serde(skip)]
    pub(crate) handler: Handler,
    #[serde(skip_serializing_if = "Option::is_none")]
    imports: Option<Records>,
    #[serde(skip_serializing_if = "Option::is_none")]
    example: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    follow: Option<Follow>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    unlisted: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    standalone: bool,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    attaches: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    argument: Option<&'static str>,
}

fn list_parameters<S: Serializer>(
    list: &fn() -> Vec<Value>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    list().serialize(serializer)
}

impl Action {
    /// An action that agents and the operator may call. `name` has no family prefix.
    ///
    /// The input's fields may be strings, numbers, booleans and enums without data, each also as an
    /// `Option`, and lists of strings. With [`Feature::Structures`](crate::Feature::Structures) they
    /// may also be structs, maps, enums with data, and lists of any of these. The output must
    /// serialize to a JSON object.
    pub fn new<I, O>(name: &'static str, title: &'static str, function: fn(I) -> Result<O>) -> Self
    where
        I: DeserializeOwned + JsonSchema + 'static,
        O: Serialize + 'static,
    {
        let handler = move |input: &str| {
            let input =
                serde_json::from_str(input).map_err(|error| Failure::invalid(error.to_string()))?;
            Ok(serde_json::to_string(&function(input)?)?)
        };
        Self {
            name,
            title,
            description: title,
            audience: Audience::Agents,
            read_only: false,
            scope: ScopeRule::None,
            timeout_seconds: None,
            parameters: parameters::of::<I>,
            presets: Vec::new(),
            show: Vec::new(),
            quiet: &[],
            handler: Box::new(handler),
            imports: None,
            example: None,
            follow: None,
            unlisted: false,
            standalone: false,
            attaches: false,
            argument: None,
        }
    }

    /// What an agent is told about it, in place of the title. Every byte costs context.
    pub fn description(self, description: &'static str) -> Self {
        Self {
            description,
            ..self
        }
    }

    /// Only the operator may call it.
    pub fn operator_only(self) -> Self {
        Self {
            audience: Audience::Operator,
            ..self
        }
    }

    /// Only a person may call it: the operator, or a user on what is theirs.
    /// It needs [`Feature::Person`](crate::Feature::Person).
    pub fn for_people(self) -> Self {
        Self {
            audience: Audience::Person,
            ..self
        }
    }

    /// Only the family's own triggers and wake-ups may call it.
    pub fn internal(self) -> Self {
        Self {
            audience: Audience::Component,
            ..self
        }
    }

    /// It changes nothing, and the host gives it no writing capability.
    pub fn read_only(self) -> Self {
        Self {
            read_only: true,
            ..self
        }
    }

    /// Its result may have a list `attachments` of [`Attachment`](crate::Attachment)s.
    /// It needs [`Feature::Attachments`](crate::Feature::Attachments).
    pub fn attaches(self) -> Self {
        Self {
            attaches: true,
            ..self
        }
    }

    /// Whether it works in a directory.
    pub fn scope(self, scope: ScopeRule) -> Self {
        Self { scope, ..self }
    }

    /// It may last this long, in place of the default 60 seconds.
    pub fn timeout_seconds(self, seconds: u32) -> Self {
        Self {
            timeout_seconds: Some(seconds),
            ..self
        }
    }

    /// Adds a CLI command that calls it with `input` already filled in.
    pub fn preset(mut self, name: &'static str, title: &'static str, input: Value) -> Self {
        self.presets.push(Preset { name, title, input });
        self
    }

    /// Adds a view to what the CLI prints. With none, it prints the result as JSON.
    pub fn show(mut self, view: View) -> Self {
        self.show.push(view);
        self
    }

    /// The paths in the result that `--quiet` prints, one on each line.
    pub fn quiet(self, quiet: &'static [&'static str]) -> Self {
        Self { quiet, ..self }
    }

    /// `chamberlain import` gives it the records of that kind.
    pub fn imports(self, records: Records) -> Self {
        Self {
            imports: Some(records),
            ..self
        }
    }

    /// The flags of a typical command, for `--help`. They may be none.
    pub fn example(self, flags: &'static str) -> Self {
        Self {
            example: Some(flags),
            ..self
        }
    }

    /// Its command also takes this text parameter without a flag.
    pub fn argument(self, parameter: &'static str) -> Self {
        Self {
            argument: Some(parameter),
            ..self
        }
    }

    /// Its command takes `--follow`, which prints its events and sets these parameters to true.
    pub fn followable(self, switches: &[&str]) -> Self {
        let input = switches
            .iter()
            .map(|name| ((*name).to_owned(), true.into()))
            .collect();
        Self {
            follow: Some(Follow {
                input,
                always: false,
            }),
            ..self
        }
    }

    /// Its command always prints its events.
    pub fn always_followed(self) -> Self {
        Self {
            follow: Some(Follow {
                input: Map::new(),
                always: true,
            }),
            ..self
        }
    }

    /// The shared tool only names it, which saves every agent's context. `help` describes it.
    pub fn unlisted(self) -> Self {
        Self {
            unlisted: true,
            ..self
        }
    }

    /// Where there is a model file, its command also runs while no server does. It must only read.
    pub fn standalone(self) -> Self {
        Self {
            standalone: true,
            ..self
        }
    }
}

//! A component's manifest, and the dispatch of its actions.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{Action, Config, Failure, Result, Secret};

/// When the host calls an action by itself. Triggers need the `wakeups` grant. Those about a
/// session fire for a user's only with the grant `users.triggers`, and then run as that user.
#[derive(Serialize)]
#[serde(tag = "on", rename_all = "kebab-case", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Trigger {
    /// Once, when the server is ready or the component is installed.
    Start,
    /// Repeatedly, once for each project.
    Every {
        /// The pause between two rounds.
        seconds: u32,
    },
    /// When a turn ends. The input is `sessionId`. It also needs `opencode.read`.
    SessionStopped,
    /// When a session waits for a permission or an answer. As for `SessionStopped`.
    SessionBlocked,
    /// Before an agent's model call, in the agent's directory. The result's `text` is added to
    /// the agent's instructions. The action must be read-only, and needs `briefing`, not `wakeups`.
    Briefing,
    /// When an agent has sent a prompt to a session, before that agent's call goes on. The input
    /// is `sessionId`, and the agent's own as `agentSessionId`. It also needs `opencode.read`.
    AgentPrompted,
    /// In place of a wake-up whose authority has ended. The input is [`Ended`](crate::authority::Ended),
    /// and the call has that wake-up's scope. It needs [`Feature::Authority`].
    AuthorityEnded,
    /// For each event of these topics, at least once. The input is
    /// [`Published`](crate::spaces::Published). It needs [`Feature::Topics`], and for another
    /// family's topics the grant `topics.subscribe=TOPIC`.
    Published {
        /// Such as `run.failed`, `run.*` or `*`.
        topic: &'static str,
        /// Only for those whose own space has a key that starts so.
        #[serde(skip_serializing_if = "Option::is_none")]
        if_stored: Option<&'static str>,
    },
}

/// Something that not every Chamberlain has.
#[derive(Serialize, Clone, Copy)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Feature {
    /// Handles, and [`Trigger::AuthorityEnded`].
    Authority,
    /// [`Action::for_people`].
    Person,
    /// The project's and the deployment's storage.
    Spaces,
    /// [`events`](crate::events).
    Events,
    /// Following, reviewing and tidying up sessions and worktrees.
    Review,
    /// Knowing a call's user, and users' workspaces.
    Users,
    /// Parameters that are structs, maps, enums with data, or lists of more than strings.
    Structures,
    /// [`Action::attaches`].
    Attachments,
    /// Declared config, secrets and optional needs.
    Setup,
    /// `std::fs`, `wasi:http` and placeholders for secrets.
    Wasi,
    /// [`Family::topics`] and [`Trigger::Published`].
    Topics,
    /// [`call::get_id`](crate::call::get_id) and [`call::is_running`](crate::call::is_running).
    Claims,
    /// [`asks`](crate::asks).
    Asks,
    /// [`restrictions`](crate::restrictions) and [`catalog::model_for`](crate::catalog::model_for).
    Restrictions,
    /// [`connectors`](crate::connectors).
    Connectors,
}

/// When agents' tools describe a family's actions, if not always. They can be called either way.
#[derive(Serialize, Clone, Copy)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum Offered {
    /// Once the operator has added a connector.
    WithConnectors,
    /// A prompt or a briefing tells the agent of them.
    Never,
}

/// An agent tool of the family's own, in place of the shared `openchamber` tool.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tool {
    /// The name that agents see.
    pub name: &'static str,
    /// What agents are told about it.
    pub description: &'static str,
    /// The boolean in `settings.json` that switches it.
    pub switch: &'static str,
    /// It is off until switched on, and meanwhile its actions are refused for every caller.
    pub opt_in: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Triggered {
    action: &'static str,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    if_heard: bool,
    #[serde(flatten)]
    trigger: Trigger,
}

/// Everything that a component declares.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
#[must_use]
pub struct Family {
    name: &'static str,
    version: &'static str,
    description: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    requires: Option<Vec<Feature>>,
    needs: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    optional_needs: Vec<&'static str>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    config: Vec<Config>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    secrets: Vec<Secret>,
    limits: Map<String, Value>,
    tool: Option<Tool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    enabled_by: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    offered: Option<Offered>,
    guidance: Option<&'static str>,
    default_action: Option<&'static str>,
    triggers: Vec<Triggered>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    topics: Vec<&'static str>,
    actions: Vec<Action>,
}

impl Family {
    /// A family with no actions and no needs. `name` is the prefix of its actions.
    pub fn new(name: &'static str, version: &'static str, description: &'static str) -> Self {
        Self {
            name,
            version,
            description,
            requires: None,
            needs: Vec::new(),
            optional_needs: Vec::new(),
            config: Vec::new(),
            secrets: Vec::new(),
            limits: Map::new(),
            tool: None,
            enabled_by: None,
            offered: None,
            guidance: None,
            default_action: None,
            triggers: Vec::new(),
            topics: Vec::new(),
            actions: Vec::new(),
        }
    }

    /// Names the host features that it needs. Even with none, it has the manifest checked strictly
    /// at install, so that a misspelt member is an error.
    pub fn requires(mut self, features: &[Feature]) -> Self {
        self.requires.get_or_insert_default().extend(features);
        self
    }

    /// Asks for grants, such as `storage` or `files.read=docs/**`.
    pub fn needs(mut self, grants: &[&'static str]) -> Self {
        self.needs.extend(grants);
        self
    }

    /// Names grants that it can use, and is not given at install. It requires [`Feature::Setup`].
    pub fn optional_needs(mut self, grants: &[&'static str]) -> Self {
        self.optional_needs.extend(grants);
        self.requires(&[Feature::Setup])
    }

    /// Declares a config key. It requires [`Feature::Setup`].
    pub fn config(mut self, key: Config) -> Self {
        self.config.push(key);
        self.requires(&[Feature::Setup])
    }

    /// Declares a secret. It requires [`Feature::Setup`].
    pub fn secret(mut self, secret: Secret) -> Self {
        self.secrets.push(secret);
        self.requires(&[Feature::Setup])
    }

    /// Asks for a limit other than the default, such as `memory-mib`.
    pub fn limit(mut self, name: &str, value: u32) -> Self {
        self.limits.insert(name.to_owned(), value.into());
        self
    }

    /// Offers the actions to agents as a tool of their own.
    pub fn tool(self, tool: Tool) -> Self {
        Self {
            tool: Some(tool),
            ..self
        }
    }

    /// The whole family is off until this setting, such as `jobs.enabled`, is true.
    pub fn enabled_by(mut self, setting: &'static str) -> Self {
        self.enabled_by = Some(setting);
        self.requires(&[])
    }

    /// Keeps its actions out of agents' context until they are of use.
    pub fn offered(mut self, offered: Offered) -> Self {
        self.offered = Some(offered);
        self.requires(&[])
    }

    /// Adds a sentence or two to the description of the tool that holds the actions.
    pub fn guidance(self, guidance: &'static str) -> Self {
        Self {
            guidance: Some(guidance),
            ..self
        }
    }

    /// The action that `chamberlain FAMILY` runs when no other is named.
    pub fn default_action(self, action: &'static str) -> Self {
        Self {
            default_action: Some(action),
            ..self
        }
    }

    /// Has the host call `action` by itself.
    pub fn trigger(mut self, trigger: Trigger, action: &'static str) -> Self {
        self.triggers.push(Triggered {
            action,
            if_heard: false,
            trigger,
        });
        self
    }

    /// As [`Self::trigger`], for a session trigger whose action only publishes. It costs nothing
    /// while none of the family's topics has a subscriber.
    pub fn trigger_if_heard(mut self, trigger: Trigger, action: &'static str) -> Self {
        self.triggers.push(Triggered {
            action,
            if_heard: true,
            trigger,
        });
        self
    }

    /// Declares the topics that it publishes events under. It requires [`Feature::Topics`].
    pub fn topics(mut self, topics: &[&'static str]) -> Self {
        self.topics.extend(topics);
        self.requires(&[Feature::Topics])
    }

    /// Adds an action.
    pub fn action(mut self, action: Action) -> Self {
        self.actions.push(action);
        self
    }

    /// The manifest, as `describe` returns it.
    pub fn manifest(&self) -> Value {
        json!(self)
    }

    /// The full name of the action that [`Trigger::AuthorityEnded`] calls.
    #[cfg(not(target_family = "wasm"))]
    pub(crate) fn action_on_authority_ended(&self) -> Option<String> {
        let mut triggers = self.triggers.iter();
        let found = triggers.find(|found| matches!(found.trigger, Trigger::AuthorityEnded))?;
        Some(format!("{}.{}", self.name, found.action))
    }

    /// Runs the action with that full name on JSON input.
    ///
    /// # Errors
    /// The action's failure, or `invalid-input` for an unknown action or input of the wrong shape.
    pub fn invoke(&self, action: &str, input: &str) -> Result<String> {
        let name = action
            .strip_prefix(self.name)
            .and_then(|rest| rest.strip_prefix('.'));
        let found = self
            .actions
            .iter()
            .find(|candidate| Some(candidate.name) == name);
        let Some(found) = found else {
            return Err(Failure::invalid(format!(
                "{} has no action {action}",
                self.name
            )));
        };
        (found.handler)(input)
    }
}

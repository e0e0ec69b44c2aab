//! The options that create, send and fork share, and the rules between them.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::{Code, Failure, Result, Selection, call, lifecycle};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::client_actions::ClientAction;
use crate::wait;
use crate::wire::require;

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Options {
    /// provider/model
    #[schemars(extend("help" = "The model, as provider/model. Default: the session's, else the settings'"))]
    model: Option<String>,
    /// Default: the user's default, unless the session has one. Set only if the user asks
    #[schemars(extend("help" = "The agent, such as plan. Default: the session's, else the settings'"))]
    agent: Option<String>,
    /// Model variant. Default as for agent. Set only if the user asks
    #[schemars(extend("help" = "The model's variant, such as high. Default: as for --agent"))]
    variant: Option<String>,
    /// Keep going until the prompt's objective is met. Default false. Set only if the user asks
    #[serde(default)]
    #[schemars(extend("help" = "Keep going until a judge finds the prompt's objective met"))]
    pub(super) goal: bool,
    /// Needs goal
    #[schemars(range(min = 1_000, max = 100_000_000))]
    #[schemars(extend("help" = "With --goal, stop after this many tokens. Default: no limit"))]
    pub(super) goal_token_budget: Option<u64>,
    #[serde(flatten)]
    pub(super) waiting: wait::Options,
    /// Return the last answer. Needs wait, except in session.messages
    #[serde(default)]
    #[schemars(extend("help" = "With --wait, also print the answer"))]
    pub(super) last_assistant: bool,
    /// Go on now, and get the answer as a message later. Not with wait
    #[serde(default)]
    #[schemars(extend("help" = "For agents: get the answer as a message later"))]
    pub(super) return_result: bool,
    /// The name that session.usage counts its cost under
    #[schemars(length(max = 100), extend("unlisted" = true))]
    pub(super) task: Option<String>,
    /// In a user's session: request has each command and edit ask, and always allows them for this prompt. Default request
    #[schemars(extend("unlisted" = true))]
    approval: Option<Approval>,
    /// What the agent may ask the caller's application to do, for this prompt
    #[serde(default)]
    #[schemars(extend("unlisted" = true))]
    pub(super) client_actions: Vec<ClientAction>,
}

#[derive(Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Approval {
    Request,
    Always,
}

impl Options {
    /// Refuses options that do not go together.
    pub(super) fn check(&self) -> Result<()> {
        self.waiting.check()?;
        self.check_approval()?;
        let for_wait = [("lastAssistant", self.last_assistant)];
        require("wait", self.waiting.wait, &for_wait)?;
        let for_goal = [("goalTokenBudget", self.goal_token_budget.is_some())];
        require("goal", self.goal, &for_goal)
    }

    /// Without a prompt, it refuses the options that need one.
    pub(super) fn check_prompt(&self, has_prompt: bool) -> Result<()> {
        let for_prompt = [
            ("goal", self.goal),
            ("returnResult", self.return_result),
            ("model", self.model.is_some()),
            ("agent", self.agent.is_some()),
            ("variant", self.variant.is_some()),
            ("clientActions", !self.client_actions.is_empty()),
        ];
        require("a prompt", has_prompt, &for_prompt)
    }

    /// What the caller has named.
    pub(super) fn selection(&self) -> Result<Selection> {
        Ok(Selection {
            model: self.model.as_deref().map(str::parse).transpose()?,
            variant: self.variant.clone(),
            agent: self.agent.clone(),
        })
    }

    pub(super) fn approval(&self) -> lifecycle::Approval {
        match self.approval {
            Some(Approval::Always) => lifecycle::Approval::Always,
            Some(Approval::Request) | None => lifecycle::Approval::Request,
        }
    }

    /// The host would refuse it too, but only once the session has been made.
    fn check_approval(&self) -> Result<()> {
        if self.approval != Some(Approval::Always) {
            return Ok(());
        }
        if call::get_user().is_none() {
            return Err(Failure::invalid(
                "approval is for users' sessions; the operator's follow OpenCode's own permission rules",
            ));
        }
        if matches!(call::get_caller(), Caller::Agent(_) | Caller::Component(_)) {
            return Err(Failure::new(
                Code::Denied,
                "only a person may set approval to always",
            ));
        }
        Ok(())
    }
}

//! What an application offers with one prompt. It is checked whole before the prompt is sent.

use std::collections::HashSet;

use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::storage::{self, Moment};
use chamberlain_sdk::{Code, Failure, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::schema::Schema;

const MAX_ACTIONS: usize = 32;
const MAX_NAME_BYTES: usize = 64;
/// All of it goes into the agent's context.
const MAX_OFFER_BYTES: usize = 16 << 10;
/// No turn lasts longer.
const KEPT_MS: u64 = 2 * 86_400_000;

const NOTE: &str = "For this prompt, the user's application offers the actions below. To use one, \
    call the openchamber tool with the action client.invoke and the parameters name and input. \
    The input must fit that action's parameters.";

#[derive(Deserialize, Serialize, JsonSchema)]
pub(crate) struct Offered {
    pub(crate) name: String,
    description: Option<String>,
    /// The JSON Schema of its input
    #[serde(default)]
    pub(crate) parameters: Map<String, Value>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Offer {
    #[serde(flatten)]
    prompt: Prompt,
    /// Each with name, description and parameters
    actions: Vec<Offered>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Prompt {
    /// The id that the prompt will be sent with
    #[schemars(length(max = 100))]
    prompt_id: String,
}

#[derive(Serialize)]
pub(crate) struct Noted {
    /// For the prompt's `note`.
    note: String,
}

fn key(prompt_id: &str) -> String {
    format!("offer/{prompt_id}")
}

pub(crate) fn of_prompt(prompt_id: &str) -> Result<Vec<Offered>> {
    Ok(storage::load(&key(prompt_id))?.unwrap_or_default())
}

pub(crate) fn offer(Offer { prompt, actions }: Offer) -> Result<Noted> {
    // An agent could otherwise choose what its user's application is asked.
    if !matches!(call::get_caller(), Caller::Component(_)) {
        return Err(Failure::new(
            Code::Denied,
            "only a component may call client.offer; give clientActions with the prompt",
        ));
    }
    let listed = serde_json::to_string(&actions)?;
    if actions.len() > MAX_ACTIONS || listed.len() > MAX_OFFER_BYTES {
        let cause = format!("clientActions are at most {MAX_ACTIONS}, in 16 KiB together");
        return Err(Failure::new(Code::TooLarge, cause));
    }
    check(&actions)?;
    let key = key(&prompt.prompt_id);
    storage::transact(|transaction| {
        transaction.put(&key, &actions)?;
        transaction.wake(
            &key,
            Moment::At(call::now() + KEPT_MS),
            "client.forget",
            &prompt,
        )
    })?;
    Ok(Noted {
        note: format!("{NOTE}\n{listed}"),
    })
}

fn check(actions: &[Offered]) -> Result<()> {
    let mut names = HashSet::new();
    for Offered {
        name, parameters, ..
    } in actions
    {
        let is_allowed = |c: char| c.is_ascii_alphanumeric() || "_-.".contains(c);
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_allowed) {
            return Err(Failure::invalid(format!(
                "a client action's name is up to {MAX_NAME_BYTES} letters, digits, dots, dashes and underscores"
            )));
        }
        if !names.insert(name) {
            return Err(Failure::invalid(format!(
                "two client actions are named {name}"
            )));
        }
        Schema::compile(name, parameters)?;
    }
    Ok(())
}

pub(crate) fn forget(prompt: Prompt) -> Result<Prompt> {
    storage::transact(|transaction| {
        transaction.delete(&key(&prompt.prompt_id));
        Ok(())
    })?;
    Ok(prompt)
}

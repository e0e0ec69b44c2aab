//! `client.invoke`. An application is asked only for what it has offered with the newest prompt, and
//! only with input that fits.

use chamberlain_sdk::asks::{self, Receipt, Subject};
use chamberlain_sdk::call::{self, Caller};
use chamberlain_sdk::sessions::{self, MessageQuery, Role};
use chamberlain_sdk::{Code, Failure, Number, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::offer::{self, Offered};
use crate::schema::Schema;

pub(crate) const DEADLINE_SECONDS: Number = Number {
    name: "deadlineSeconds",
    description: "How many seconds an application has to answer",
    default: 60,
    range: [1, MAX_DEADLINE_SECONDS],
};
pub(crate) const MAX_DEADLINE_SECONDS: u32 = 600;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    /// One that the prompt offers
    name: String,
    /// It must fit that action's parameters
    #[serde(default)]
    input: Map<String, Value>,
}

#[derive(Serialize)]
pub(crate) struct Done {
    name: String,
    result: Value,
}

pub(crate) fn invoke(Input { name, input }: Input) -> Result<Done> {
    let offered = offered_to_caller()?;
    let Some(action) = offered.iter().find(|action| action.name == name) else {
        let names: Vec<&str> = offered.iter().map(|action| action.name.as_str()).collect();
        return Err(Failure::not_found(match names.is_empty() {
            true => "this prompt offers no client actions".to_owned(),
            false => format!("this prompt offers only {}", names.join(", ")),
        }));
    };
    let input = Value::Object(input);
    Schema::compile(&name, &action.parameters)?.check(&input)?;

    let subject = Subject::Application(json!({"name": name, "input": input}).to_string());
    match asks::ask(&name, &subject, DEADLINE_SECONDS.get() * 1000)? {
        Receipt::Answered(text) => Ok(Done {
            name,
            result: serde_json::from_str(&text).unwrap_or(Value::String(text)),
        }),
        Receipt::Refused(message) => Err(Failure::new(Code::Denied, message)),
        Receipt::Allowed | Receipt::Expired | Receipt::Unattended => {
            Err(Failure::new(Code::Timeout, "no client answered"))
        }
    }
}

/// A subagent has those of the session that it works for.
fn offered_to_caller() -> Result<Vec<Offered>> {
    let Caller::Agent(own_id) = call::get_caller() else {
        return Err(Failure::invalid(
            "client.invoke is for the agent of a prompt that has clientActions",
        ));
    };
    let session_id = sessions::root_of(&own_id)?;
    let newest = MessageQuery {
        role: Some(Role::User),
        limit: Some(1),
        after: None,
    };
    match sessions::messages(&session_id, &newest)?.pop() {
        Some(prompt) => offer::of_prompt(&prompt.id),
        None => Ok(Vec::new()),
    }
}

//! Lets a person at a terminal answer what an event asks. The answer calls an action of the family
//! that asked, and of no other.

use std::io::{IsTerminal, Write};

use rustix::termios::{QueueSelector, tcflush};
use serde::Deserialize;
use serde_json::{Map, Value};

use super::client::Client;
use super::output::Output;
use super::prompt::is_yes;
use crate::base::failure::{Doing, Result, blocking};
use crate::base::names::is_name;
use crate::base::text::one_line;

/// The member `ask` of an event.
#[derive(Deserialize)]
pub(super) struct Ask {
    /// Without the family's name.
    action: String,
    input: Map<String, Value>,
    #[serde(flatten)]
    form: Form,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Form {
    /// The answer picks which is added to the input.
    Confirm {
        confirm: String,
        yes: Map<String, Value>,
        no: Map<String, Value>,
    },
    /// The answers become the list `into`.
    Questions {
        questions: Vec<String>,
        into: String,
    },
}

impl Ask {
    /// None unless there is a person to ask.
    pub(super) fn of(data: &Value) -> Option<Self> {
        let has_terminal = std::io::stdin().is_terminal() && std::io::stderr().is_terminal();
        Self::deserialize(&data["ask"])
            .ok()
            .filter(|ask| has_terminal && is_name(&ask.action))
    }

    /// A failure is only remarked on, since someone else may have answered meanwhile.
    pub(super) async fn put_to_person(self, client: &Client, family: &str) {
        if let Err(failure) = self.answer(client, family).await {
            Output::Human.remark(&format!("It is not answered: {failure}"));
        }
    }

    async fn answer(mut self, client: &Client, family: &str) -> Result<Value> {
        match self.form {
            Form::Confirm { confirm, yes, no } => {
                let typed = read_line(&format!("{confirm} [y/N]")).await?;
                self.input.extend(if is_yes(&typed) { yes } else { no });
            }
            Form::Questions { questions, into } => {
                let mut answers = Vec::new();
                for question in &questions {
                    answers.push(read_line(question).await?);
                }
                self.input.insert(into, answers.into());
            }
        }
        let action = format!("{family}.{}", self.action);
        client.send(client.action(&action, self.input.into())).await
    }
}

async fn read_line(prompt: &str) -> Result<String> {
    // What was typed before the question was shown is no answer to it.
    _ = tcflush(std::io::stdin(), QueueSelector::IFlush);
    _ = write!(std::io::stderr(), "{} ", one_line(prompt));
    let line = blocking(|| {
        std::io::stdin()
            .lines()
            .next()
            .transpose()
            .doing("read the answer")
    })
    .await?;
    Ok(line.unwrap_or_default().trim().to_owned())
}

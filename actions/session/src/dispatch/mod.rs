//! The one path by which create, send and fork put a prompt into a session.

mod options;

use chamberlain_sdk::lifecycle::{self, Delivery, Terms};
use chamberlain_sdk::sessions::{self, Content, Prompt, Session};
use chamberlain_sdk::{Failure, Result, Selection, catalog};
use serde::{Deserialize, Serialize};

pub(crate) use self::options::Options;
use crate::awaited::{self, Link};
use crate::progress::note_progress;
use crate::prompt::confirm;
use crate::wire::{Message, ModelId, Status};
use crate::{client_actions, goal, relay, return_result, selection};

/// What became of the prompt.
#[derive(Serialize, Deserialize, Clone, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dispatch {
    #[serde(skip_serializing_if = "Option::is_none")]
    model: Option<ModelId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    agent: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    variant: Option<String>,
    pub(crate) prompt_dispatched: bool,
    dispatched_as_command: bool,
    /// The user message that holds the prompt.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompt_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) prompt_error: Option<String>,
    /// An earlier request with the same key may yet send it.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) prompt_pending: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal_enabled: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal_token_budget: Option<u64>,
}

impl Dispatch {
    /// A command's own model and agent beat those that were sent.
    fn correct(&mut self, actual: Selection) {
        let model = actual.model.map(ModelId::from);
        if model.is_some() && model != self.model {
            self.model = model;
            self.variant = None;
        }
        self.agent = actual.agent.or(self.agent.take());
    }
}

/// What a wait found.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Waited {
    session_status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    goal: Option<goal::Summary>,
    /// Absent unless asked for, and null when the turn ended without text.
    #[serde(skip_serializing_if = "Option::is_none")]
    last_assistant_message: Option<Option<Message>>,
}

/// What the prompt follows. Its last selection is reused.
pub(crate) enum History<'a> {
    None,
    Whole(&'a str),
    Before {
        session_id: &'a str,
        message_id: &'a str,
    },
}

/// A request that has passed every check, and has changed no session yet.
pub(crate) struct Plan {
    prompt: Option<Prompt>,
    objective: Option<String>,
    options: Options,
    delivery: Delivery,
    /// The session that the result is returned to.
    waiter: Option<String>,
}

impl Plan {
    pub(crate) fn new(
        text: Option<String>,
        options: Options,
        history: History<'_>,
    ) -> Result<Self> {
        options.check()?;
        let asked = options.selection()?;
        options.check_prompt(text.is_some())?;
        let Some(text) = text else {
            return Ok(Self {
                prompt: None,
                objective: None,
                options,
                delivery: Delivery::Default,
                waiter: None,
            });
        };

        let last = match history {
            History::None => Selection::NONE,
            History::Whole(session_id) => sessions::last_selection(session_id)?,
            History::Before {
                session_id,
                message_id,
            } => sessions::selection_before(session_id, message_id)?,
        };
        let objective = options.goal.then(|| text.clone());
        let mut prompt = Prompt {
            id: sessions::new_prompt_id(),
            selection: selection::resolve(asked, last)?,
            content: content_of(text)?,
            note: options.goal.then(|| goal::NOTE.to_owned()),
        };
        sessions::check_content(&prompt.content)?;
        let waiter = options
            .return_result
            .then(|| waiter_for(&options))
            .transpose()?;
        if !options.client_actions.is_empty() {
            if options.goal {
                return Err(Failure::invalid(
                    "clientActions last for one prompt, so a goal cannot have them",
                ));
            }
            prompt.note = Some(client_actions::offer(&options.client_actions, &prompt)?);
        }
        Ok(Self {
            prompt: Some(prompt),
            objective,
            options,
            delivery: Delivery::Default,
            waiter,
        })
    }

    pub(crate) fn with_delivery(self, delivery: Delivery) -> Result<Self> {
        if delivery == Delivery::Queue && self.options.goal {
            return Err(Failure::invalid(
                "a goal cannot be queued; wait for the turn to end first",
            ));
        }
        Ok(Self { delivery, ..self })
    }

    /// The result as it stands before the prompt is sent.
    pub(crate) fn intent(&self) -> Dispatch {
        let Some(prompt) = &self.prompt else {
            return Dispatch::default();
        };
        let Selection {
            model,
            variant,
            agent,
        } = prompt.selection.clone();
        Dispatch {
            model: model.map(ModelId::from),
            agent,
            variant,
            prompt_dispatched: false,
            dispatched_as_command: matches!(prompt.content, Content::Command(_)),
            prompt_id: Some(prompt.id.clone()),
            prompt_error: None,
            prompt_pending: false,
            goal_enabled: self.options.goal.then_some(true),
            goal_token_budget: self.options.goal_token_budget,
        }
    }

    /// Stores the goal, sends the prompt, and looks for it in the session.
    pub(crate) fn dispatch(&self, session: &Session) -> Result<Dispatch> {
        relay::announce(&session.id)?;
        let mut dispatch = self.intent();
        let Some(prompt) = &self.prompt else {
            note_progress(session, None);
            return Ok(dispatch);
        };
        if let Some(objective) = &self.objective {
            let budget = self.options.goal_token_budget;
            goal::start(&session.id, objective, budget, &prompt.id)?;
            note_progress(session, Some("goal-configured"));
        }
        let delivered = self.deliver(&session.id, prompt);
        if self.objective.is_some() {
            goal::dispatched(&session.id, matches!(delivered, Ok(Some(_))))?;
        }
        dispatch.prompt_id = delivered?;
        dispatch.prompt_dispatched = dispatch.prompt_id.is_some();
        if dispatch.dispatched_as_command
            && let Some(prompt_id) = &dispatch.prompt_id
        {
            // The prompt is sent, so a failure to read this must not fail the call.
            let actual = sessions::prompt_selection(&session.id, prompt_id);
            dispatch.correct(actual.unwrap_or(Selection::NONE));
        }
        if !dispatch.prompt_dispatched {
            let seconds = sessions::ARRIVAL_MS / 1000;
            dispatch.prompt_error = Some(format!(
                "the prompt did not appear in the session within {seconds} s"
            ));
        }
        note_progress(session, None);
        Ok(dispatch)
    }

    fn deliver(&self, session_id: &str, prompt: &Prompt) -> Result<Option<String>> {
        let send = || {
            let terms = Terms {
                delivery: self.delivery,
                label: self.options.task.clone(),
                approval: self.options.approval(),
            };
            let sent = lifecycle::send_with(session_id, prompt, &terms)?;
            confirm(session_id, sent)
        };
        let Some(waiter) = self.waiter.clone() else {
            return send();
        };
        let link = Link {
            has_goal: self.options.goal,
            ..Link::new(waiter, session_id)
        };
        return_result::promise(link, &prompt.id, send)
    }

    /// Waits for the turn, if that was asked for.
    pub(crate) fn wait(&self, session_id: &str, dispatch: &Dispatch) -> Result<Option<Waited>> {
        if !self.options.waiting.wait {
            return Ok(None);
        }
        if let Some(error) = &dispatch.prompt_error {
            return Err(Failure::failed(error.clone())
                .with("promptDispatched", false)
                .with("promptError", error.clone()));
        }
        let mut answer = None;
        if let Some(prompt_id) = &dispatch.prompt_id {
            let Options { waiting, goal, .. } = &self.options;
            let answered = awaited::while_waiting(session_id, || {
                waiting.until_settled(session_id, Some(prompt_id), *goal)
            })?;
            if self.options.last_assistant {
                answer = sessions::get_answer(session_id, answered)?;
            }
        }
        Ok(Some(Waited {
            session_status: Status::of(session_id)?,
            goal: goal::summary(session_id)?,
            last_assistant_message: self
                .options
                .last_assistant
                .then(|| answer.map(Message::from)),
        }))
    }
}

fn waiter_for(options: &Options) -> Result<String> {
    if options.waiting.wait {
        return Err(Failure::invalid("give wait or returnResult, not both"));
    }
    awaited::calling_session()?.ok_or_else(|| {
        Failure::invalid("returnResult is for agents, who have a session to return it to; use wait")
    })
}

/// `/name …` is a command only where OpenCode lists that name.
fn content_of(text: String) -> Result<Content> {
    if let Some(rest) = text.strip_prefix('/') {
        let (name, arguments) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
        if catalog::commands()?.iter().any(|command| command == name) {
            return Ok(Content::Command((
                name.to_owned(),
                arguments.trim_start().to_owned(),
            )));
        }
    }
    Ok(Content::Text(text))
}

//! What the events of 2.x say a turn is doing. Each says only what is new, so a step's model and a
//! tool call's name and input are remembered until they end.

use std::collections::HashMap;

use parking_lot::Mutex;
use serde::Deserialize;
use serde_json::Value;

use super::wire;
use crate::base::clock;
use crate::base::contract::feeds::{Outcome, ToolCall};
use crate::services::opencode::StepUsage;
use crate::services::opencode::feed::{Progress, Prose, What};
use crate::services::opencode::wire::{Tokens, text, tool_input};

/// By session, while it is busy.
#[derive(Default)]
pub(super) struct Unfinished(Mutex<HashMap<String, Step>>);

#[derive(Default)]
struct Step {
    model: Option<String>,
    tools: HashMap<String, ToolCall>,
}

impl Unfinished {
    pub(super) fn progress(&self, event: &Value) -> Option<Progress> {
        let about = &event["data"];
        let session = about["sessionID"].as_str()?.to_owned();
        let what = match event["type"].as_str()?.strip_prefix("session.")? {
            "created" => What::ChildOf(about["parentID"].as_str()?.to_owned()),
            "tool.progress" => {
                let child = about["metadata"]["sessionID"].as_str()?.to_owned();
                return Some(Progress {
                    session: child,
                    what: What::ChildOf(session),
                });
            }
            "execution.succeeded" | "execution.failed" | "execution.interrupted" | "deleted" => {
                self.0.lock().remove(&session);
                What::Idle
            }
            kind => match kind.split_once('.')? {
                ("text", stage) => of_part(Prose::Text, stage, about)?,
                ("reasoning", stage) => of_part(Prose::Reasoning, stage, about)?,
                ("step" | "tool", _) => self
                    .0
                    .lock()
                    .entry(session.clone())
                    .or_default()
                    .follow(kind, about)?,
                _ => return None,
            },
        };
        Some(Progress { session, what })
    }
}

fn of_part(kind: Prose, stage: &str, about: &Value) -> Option<What> {
    // Text and reasoning each count their own ordinals.
    let part = format!(
        "{} {kind:?} {}",
        about["assistantMessageID"], about["ordinal"]
    );
    match stage {
        "started" => Some(What::PartBegan { part, kind }),
        "delta" => Some(What::Delta {
            part,
            text: text(&about["delta"]),
        }),
        "ended" => Some(What::PartEnded {
            part,
            kind,
            text: text(&about["text"]),
        }),
        _ => None,
    }
}

impl Step {
    fn follow(&mut self, kind: &str, about: &Value) -> Option<What> {
        let id = text(&about["id"]);
        match kind {
            "step.started" => {
                let model = &about["model"];
                self.model = Some(format!(
                    "{}/{}",
                    text(&model["providerID"]),
                    text(&model["id"])
                ));
                None
            }
            "step.ended" => Some(What::Spent(StepUsage {
                id: text(&about["assistantMessageID"]),
                session: text(&about["sessionID"]),
                model: self.model.take()?,
                at: clock::of_machine(),
                tokens: Tokens::deserialize(&about["tokens"]).ok()?.counted(),
                cost: about["cost"].as_f64().unwrap_or_default(),
            })),
            "tool.input.started" => {
                let call = ToolCall {
                    id: id.clone(),
                    name: text(&about["name"]),
                    input: "{}".to_owned(),
                    outcome: Outcome::Running,
                };
                self.tools.insert(id, call);
                None
            }
            "tool.called" => {
                let call = self.tools.get_mut(&id)?;
                call.input = tool_input(&about["input"]);
                Some(What::Tool(call.clone()))
            }
            "tool.success" => Some(What::Tool(ToolCall {
                outcome: wire::succeeded(about),
                ..self.tools.remove(&id)?
            })),
            "tool.failed" => Some(What::Tool(ToolCall {
                outcome: wire::failed(about),
                ..self.tools.remove(&id)?
            })),
            _ => None,
        }
    }
}

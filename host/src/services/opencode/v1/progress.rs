//! What the events of 1.x say a turn is doing. Only a part's updates tell text from reasoning.

use serde::Deserialize;
use serde_json::Value;

use super::wire;
use crate::services::opencode::feed::{Progress, Prose, What};
use crate::services::opencode::transcript::Entry;
use crate::services::opencode::wire::text;

pub(super) fn of(event: &Value) -> Option<Progress> {
    let about = &event["payload"]["properties"];
    let session = about["sessionID"].as_str()?;
    let what = match event["payload"]["type"].as_str()? {
        "session.created" | "session.updated" => {
            What::ChildOf(about["info"]["parentID"].as_str()?.to_owned())
        }
        "session.idle" => What::Idle,
        "message.updated" if about["info"]["role"] == "assistant" => {
            let step = Entry::from(wire::Message::deserialize(about).ok()?);
            What::Spent(step.usage(session)?)
        }
        "message.part.delta" => What::Delta {
            part: text(&about["partID"]),
            text: text(&about["delta"]),
        },
        "message.part.updated" => of_part(&about["part"])?,
        _ => return None,
    };
    Some(Progress {
        session: session.to_owned(),
        what,
    })
}

fn of_part(part: &Value) -> Option<What> {
    let kind = match part["type"].as_str()? {
        "tool" => return Some(What::Tool(wire::Part::deserialize(part).ok()?.tool_call()?)),
        "text" => Prose::Text,
        "reasoning" => Prose::Reasoning,
        _ => return None,
    };
    // A prompt's parts have no times.
    let has_ended = part.get("time")?.get("end").is_some();
    let id = text(&part["id"]);
    if has_ended {
        return Some(What::PartEnded {
            part: id,
            kind,
            text: text(&part["text"]),
        });
    }
    Some(What::PartBegan { part: id, kind })
}

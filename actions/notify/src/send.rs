//! The two ways in which a notice comes about: an event, and `notify.send`.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::spaces::Published;
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Failure, Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::channel::{self, Channel, Target};
use crate::format::Notice;
use crate::outbox;

/// For each channel, so that an agent in a loop floods no one.
pub(crate) const SENDS_PER_MINUTE: u32 = 20;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Input {
    #[serde(flatten)]
    target: Target,
    /// What to say, as plain text
    #[schemars(length(max = 2000), extend("fromFile" = true))]
    text: String,
}

#[derive(Serialize)]
pub(crate) struct Said {
    pub(crate) message: String,
}

/// How many were sent to a channel in one minute of the clock.
#[derive(Serialize, Deserialize, Default)]
struct Sent {
    minute: u64,
    count: u32,
}

pub(crate) fn notice_now(topic: &str, text: String) -> Notice {
    Notice {
        id: call::uuid(),
        topic: topic.to_owned(),
        at: call::now(),
        project: channel::scopes_project().map(|project| project.label),
        text,
        data: Map::new(),
    }
}

pub(crate) fn sent_key(channel: &Channel) -> String {
    format!("sent/{}", channel.id)
}

pub(crate) fn send(input: Input) -> Result<Said> {
    let name = &input.target.name;
    let channel = channel::find(channel::in_scope()?, name)?;
    let mut notice = notice_now("notify.sent", input.text);
    if let Caller::Agent(session_id) = call::get_caller() {
        notice
            .data
            .insert("sessionId".to_owned(), session_id.into());
    }
    storage::transact(|transaction| {
        count_send(transaction, &channel)?;
        if !outbox::queue(transaction, &channel, &notice)? {
            let message = format!("too many notices wait for {name}; notify.list shows why");
            return Err(Failure::new(Code::Busy, message));
        }
        Ok(())
    })?;
    Ok(Said {
        message: format!("Queued for {name}."),
    })
}

fn count_send(transaction: &mut Transaction, channel: &Channel) -> Result<()> {
    let key = sent_key(channel);
    let minute = call::now() / 60_000;
    let sent = transaction
        .get::<Sent>(&key)?
        .filter(|sent| sent.minute == minute);
    let count = sent.unwrap_or_default().count + 1;
    if count > SENDS_PER_MINUTE {
        let message =
            format!("a channel takes {SENDS_PER_MINUTE} notices a minute; try again later");
        return Err(Failure::new(Code::Busy, message));
    }
    transaction.put(&key, &Sent { minute, count })
}

/// The trigger for every event.
pub(crate) fn receive(event: Published) -> Result<Map<String, Value>> {
    let mut data: Map<String, Value> = serde_json::from_str(&event.data)?;
    let text = match data.shift_remove("text") {
        Some(Value::String(text)) if !text.trim().is_empty() => text,
        _ => format!("{} published {}", event.source, event.topic),
    };
    let notice = Notice {
        id: event.event_id,
        at: event.at,
        data,
        ..notice_now(&event.topic, text)
    };
    let channels = channel::in_scope()?;
    storage::transact(|transaction| {
        for channel in channels
            .iter()
            .filter(|channel| channel.hears(&event.topic))
        {
            outbox::queue(transaction, channel, &notice)?;
        }
        Ok(Map::new())
    })
}

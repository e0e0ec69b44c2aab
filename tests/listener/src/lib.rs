//! A component that publishes events and hears of them.

use chamberlain_sdk::spaces::Published;
use chamberlain_sdk::{Action, Family, NoInput, Result, ScopeRule, Trigger, storage};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

chamberlain_sdk::export!(family);

fn family() -> Family {
    let everything = Trigger::Published {
        topic: "*",
        if_stored: None,
    };
    Family::new("listener", "1.0.0", "Publishes events and hears of them")
        .needs(&[
            "storage",
            "wakeups",
            "topics.subscribe=*",
            "topics.publish=news.*",
        ])
        .optional_needs(&["users.triggers"])
        .topics(&["listener.rang", "news.sent"])
        .trigger(everything, "hear")
        .action(Action::new("publish", "Publish an event", publish).scope(ScopeRule::Optional))
        .action(Action::new("hear", "Keep an event", hear).internal())
        .action(Action::new("heard", "List the events", heard).read_only())
}

#[derive(Deserialize, JsonSchema)]
struct Publish {
    topic: String,
    text: String,
}

fn publish(input: Publish) -> Result<Value> {
    storage::transact(|transaction| {
        transaction.publish(&input.topic, &json!({"text": input.text}))?;
        Ok(json!({}))
    })
}

fn hear(event: Published) -> Result<Value> {
    let data: Value = serde_json::from_str(&event.data)?;
    storage::transact(|transaction| {
        let key = format!("{:020}/{}", event.at, event.event_id);
        transaction.put(
            &key,
            &json!({"topic": event.topic, "source": event.source, "text": data["text"]}),
        )?;
        Ok(json!({}))
    })
}

fn heard(_: NoInput) -> Result<Value> {
    let items = storage::scan_all("")?;
    let events = items.iter().map(|item| serde_json::from_slice(&item.value));
    Ok(json!({"events": events.collect::<Result<Vec<Value>, _>>()?}))
}

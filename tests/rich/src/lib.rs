//! A component with structures, attachments, config and a secret.

use chamberlain_sdk::{
    Action, Attachment, Config, Family, Feature, NoInput, Result, Secret, call, http,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

/// One transparent pixel.
const GIF: &[u8] = b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff!\xf9\x04\x01\0\0\0\0,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;";

fn family() -> Family {
    Family::new("rich", "1.0.0", "Takes and gives more than text")
        .requires(&[Feature::Structures, Feature::Attachments, Feature::Wasi])
        .needs(&["http=*"])
        .config(Config::new("url", "Where to report").required())
        .config(Config::new("tone", "How to say it").or("plainly"))
        .secret(
            Secret::new("token", "The receiver's token")
                .host("localhost")
                .required(),
        )
        .action(Action::new("order", "Take an order", order))
        .action(Action::new("files", "Hand over files", files).attaches())
        .action(Action::new("report", "Send a report", report))
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Order {
    /// What is ordered
    lines: Vec<Line>,
    delivery: Option<Delivery>,
}

#[derive(Deserialize, Serialize, JsonSchema)]
struct Line {
    item: String,
    #[schemars(range(min = 1))]
    count: u32,
}

#[derive(Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Delivery {
    Collected,
    Posted { town: String },
}

fn order(order: Order) -> Result<Order> {
    Ok(order)
}

#[derive(Deserialize, JsonSchema)]
struct Files {
    name: Option<String>,
}

fn files(input: Files) -> Result<Value> {
    let name = input.name.as_deref().unwrap_or("notes.txt");
    let attachments = [
        Attachment::new("pixel.gif", "image/gif", GIF),
        Attachment::new(name, "text/plain", b"some notes"),
    ];
    Ok(json!({"attachments": attachments}))
}

fn report(_: NoInput) -> Result<Value> {
    let authorization = format!("Bearer {}", http::placeholder("token"));
    let response = http::fetch(&http::Request {
        method: "POST".to_owned(),
        url: call::config("url").unwrap_or_default(),
        headers: vec![("authorization".to_owned(), authorization)],
        body: call::config("tone").unwrap_or_default().into_bytes(),
        secrets: Vec::new(),
    })?;
    Ok(json!({"status": response.status}))
}

chamberlain_sdk::export!(family);

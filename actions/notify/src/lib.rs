//! The `notify` family: tells people of events, through channels that they have set up.

mod channel;
mod format;
mod manage;
mod outbox;
mod post;
mod send;
#[cfg(test)]
mod tests;

use chamberlain_sdk::{Action, Cell, Family, Feature, ScopeRule, Trigger, View};

chamberlain_sdk::export!(family);

/// How long a receiver may take to answer. Standard Webhooks recommends 15 to 30.
const ATTEMPT_SECONDS: u32 = 15;

const CHANNELS: &[Cell] = &[
    Cell::new("NAME", "name"),
    Cell::new("FORMAT", "format"),
    Cell::new("TO", "origin"),
    Cell::new("ON", "on"),
    Cell::new("PROJECT", "project"),
];
const UNDELIVERED: &[Cell] = &[
    Cell::new("CHANNEL", "channel"),
    Cell::time("SINCE", "at"),
    Cell::new("TOPIC", "topic"),
    Cell::new("STATE", "state"),
    Cell::new("ATTEMPTS", "attempts"),
    Cell::new("ERROR", "error"),
];
const ADDED: &[Cell] = &[
    Cell::new("Channel", "channel.name"),
    Cell::new("To", "channel.origin"),
    Cell::new("On", "channel.on"),
    Cell::new("Signing secret, shown once", "secret"),
];
const MESSAGE: View = View::Text { path: "message" };

/// The manifest and actions.
pub fn family() -> Family {
    let subscription = Trigger::Published {
        topic: "*",
        if_stored: Some(channel::PREFIX),
    };
    let family = Family::new(
        "notify",
        env!("CARGO_PKG_VERSION"),
        "Tell people of failed runs and other events",
    )
    .requires(&[
        Feature::Authority,
        Feature::Person,
        Feature::Spaces,
        Feature::Topics,
        Feature::Users,
    ])
    .needs(&["storage", "wakeups", "topics.subscribe=*", "users.triggers"])
    .optional_needs(&["http=*"])
    .trigger(subscription, "receive");
    let actions = for_people().into_iter().chain(sending());
    actions
        .map(|action| action.scope(ScopeRule::Optional))
        .chain(delivering())
        .fold(family, Family::action)
}

fn for_people() -> [Action; 4] {
    let add = Action::new("add", "Add a channel", manage::add)
        .example("--name ops --format slack --url-file slack-url.txt --on run.failed")
        .show(View::Fields { fields: ADDED })
        .quiet(&["secret"]);
    let list = Action::new(
        "list",
        "List channels, and notices that have not arrived",
        manage::list,
    )
    .example("")
    .read_only()
    .show(View::Table {
        rows: "channels",
        columns: CHANNELS,
        empty: "No channels.",
    })
    .show(View::Table {
        rows: "undelivered",
        columns: UNDELIVERED,
        empty: "",
    })
    .quiet(&["channels.name"]);
    let remove = Action::new("remove", "Remove a channel", manage::remove)
        .example("--name ops")
        .show(MESSAGE);
    let test = Action::new("test", "Send a test notice now", manage::test)
        .example("--name ops")
        .timeout_seconds(ATTEMPT_SECONDS)
        .show(MESSAGE);
    [add, list, remove, test].map(Action::for_people)
}

fn sending() -> [Action; 2] {
    [
        Action::new("send", "Send a notice to a channel", send::send)
            .example("--name ops --text 'The release is out'")
            .unlisted()
            .show(MESSAGE),
        Action::new("receive", "Queue an event's notices", send::receive).internal(),
    ]
}

/// Neither has its sender's directory, which may be a worktree that is gone before a retry.
fn delivering() -> [Action; 2] {
    let anywhere = Action::new("deliver", "Send a channel's next notice", outbox::deliver);
    let in_project = Action::new(
        "deliver-in-project",
        "Send the next notice of a project's channel",
        outbox::deliver,
    );
    [
        anywhere.scope(ScopeRule::None),
        in_project.scope(ScopeRule::Project),
    ]
    .map(|action| action.timeout_seconds(ATTEMPT_SECONDS).internal())
}

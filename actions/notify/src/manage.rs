//! What people do with channels: add, list, remove and test them.

use chamberlain_sdk::{Code, Failure, NoInput, Result, authority, call, http, spaces, storage};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::channel::{self, Channel, Shown, Target};
use crate::format::{Format, new_secret};
use crate::outbox::{self, Undelivered};
use crate::post::post;
use crate::send::{Said, notice_now, sent_key};

const MAX_CHANNELS: usize = 20;
const DEFAULT_TOPIC: &str = "run.failed";
/// What the built-ins publish. In any other group, any name is taken.
const BUILT_IN_TOPICS: [&str; 10] = [
    "run.failed",
    "run.succeeded",
    "session.blocked",
    "session.failed",
    "session.stopped",
    "goal.settled",
    "job.completed",
    "job.failed",
    "job.cancelled",
    "job.interrupted",
];

#[derive(Deserialize, JsonSchema)]
pub(crate) struct Add {
    #[serde(flatten)]
    target: Target,
    /// Where notices are posted. Its path is never shown again
    #[schemars(length(max = 2000), extend("fromFile" = true))]
    url: String,
    /// What the receiver takes. Default json, which is signed
    #[serde(default)]
    format: Format,
    /// The topics to hear of, such as run.failed, session.* or *. Default run.failed
    #[serde(default)]
    on: Vec<String>,
}

#[derive(Serialize)]
pub(crate) struct Added {
    channel: Shown,
    #[serde(skip_serializing_if = "Option::is_none")]
    secret: Option<String>,
}

pub(crate) fn add(input: Add) -> Result<Added> {
    let name = input.target.name;
    if !is_name(&name) {
        return Err(Failure::invalid(
            "a channel's name is lower-case letters, digits and dashes",
        ));
    }
    let on = topics(&input.on)?;
    let url = input.url.trim();
    // A URL parser would drop or encode it, and the receiver would not know the address.
    if url.contains(char::is_whitespace) {
        return Err(Failure::invalid(
            "the URL has a space or a line break in it; give it alone, on one line",
        ));
    }
    let origin = http::check_url(url)?;
    let is_named = call::get_scope().is_some_and(|scope| scope.by_project_id);
    let project = channel::scopes_project().filter(|_| is_named || call::get_user().is_some());
    let (project_id, label) = project.map(|project| (project.id, project.label)).unzip();
    let secret = (input.format == Format::Json).then(new_secret);
    let channel = Channel {
        id: call::uuid(),
        shown: Shown {
            name: name.clone(),
            format: input.format,
            origin,
            on,
            project: label,
        },
        project_id,
        owner: authority::get_handle()?,
        sealed_url: spaces::seal(url)?,
        sealed_secret: secret.as_deref().map(spaces::seal).transpose()?,
    };
    storage::transact(|transaction| {
        let key = channel::key(&name);
        if transaction.get::<Channel>(&key)?.is_some() {
            let message =
                format!("a channel named {name} exists; remove it, or choose another name");
            return Err(Failure::new(Code::Conflict, message));
        }
        if channel::all()?.len() >= MAX_CHANNELS {
            let message =
                format!("there are {MAX_CHANNELS} channels, which is the limit; remove one");
            return Err(Failure::new(Code::TooLarge, message));
        }
        transaction.put(&key, &channel)
    })?;
    Ok(Added {
        channel: channel.shown,
        secret,
    })
}

fn is_name(text: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    !text.is_empty() && text.chars().all(is_allowed)
}

/// Each may also be several, with commas between them.
fn topics(written: &[String]) -> Result<Vec<String>> {
    let mut topics: Vec<String> = written
        .iter()
        .flat_map(|list| list.split(','))
        .map(str::trim)
        .filter(|topic| !topic.is_empty())
        .map(str::to_owned)
        .collect();
    if let Some(wrong) = topics.iter().find(|topic| !is_pattern(topic)) {
        return Err(Failure::invalid(format!(
            "on has {wrong:?}, which is no topic; there are {}, a group such as run.*, \
             a component's own, and *",
            BUILT_IN_TOPICS.join(", ")
        )));
    }
    if topics.is_empty() {
        topics.push(DEFAULT_TOPIC.to_owned());
    }
    Ok(topics)
}

/// A misspelt built-in topic would be a channel that stays silent.
fn is_pattern(text: &str) -> bool {
    let Some((group, name)) = text.split_once('.') else {
        return text == "*";
    };
    if !is_name(group) {
        return false;
    }
    if name == "*" {
        return true;
    }
    let is_built_in_group = BUILT_IN_TOPICS
        .iter()
        .any(|topic| topic.split('.').next() == Some(group));
    is_name(name) && (!is_built_in_group || BUILT_IN_TOPICS.contains(&text))
}

#[derive(Serialize)]
pub(crate) struct List {
    channels: Vec<Shown>,
    undelivered: Vec<Undelivered>,
}

pub(crate) fn list(_: NoInput) -> Result<List> {
    let channels = channel::all()?;
    let mut undelivered = Vec::new();
    for channel in &channels {
        undelivered.extend(outbox::undelivered(channel)?);
    }
    Ok(List {
        channels: channels.into_iter().map(|channel| channel.shown).collect(),
        undelivered,
    })
}

pub(crate) fn remove(Target { name }: Target) -> Result<Said> {
    let channel = channel::find(channel::all()?, &name)?;
    storage::transact(|transaction| {
        transaction.delete(&channel::key(&name));
        transaction.delete(&sent_key(&channel));
        outbox::clear(transaction, &channel)
    })?;
    Ok(Said {
        message: format!("Removed the channel {name}."),
    })
}

/// It makes one attempt, and says how that went.
pub(crate) fn test(Target { name }: Target) -> Result<Said> {
    let channel = channel::find(channel::all()?, &name)?;
    let notice = notice_now(
        "notify.test",
        format!("This is a test of the channel {name}."),
    );
    post(&channel, &notice).map_err(|failed| {
        let mut message = format!("the notice did not arrive: {}", failed.error);
        if failed.is_final {
            message += "; check the URL and the format, then remove the channel and add it again";
        }
        Failure::new(Code::Unavailable, message)
    })?;
    Ok(Said {
        message: format!("{} has taken the notice.", channel.shown.origin),
    })
}

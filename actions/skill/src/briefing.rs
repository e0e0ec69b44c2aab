//! What every agent is told of the skills. It is made when they change, and not for each model call.

use std::cmp::Reverse;

use chamberlain_sdk::{NoInput, Result, spaces, storage};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::store::{self, Head, REVISION, SHARED};

const KEY: &str = "briefing";
/// With the heading and the last line, it stays under 4 KB.
const LINES_BYTES: usize = 3500;
const DESCRIPTION_BYTES: usize = 300;

const HEADING: &str = "The operator has approved these skills. When one bears on your task, first \
    read it with the openchamber tool: action skill.read, with the parameter name.";

#[derive(Serialize, Deserialize, Default)]
pub(crate) struct Briefing {
    text: String,
    revision: u64,
}

fn revision() -> Result<u64> {
    Ok(spaces::load_from(SHARED, REVISION)?.unwrap_or_default())
}

pub(crate) fn brief(_: NoInput) -> Result<Briefing> {
    let stored: Briefing = spaces::load_from(SHARED, KEY)?.unwrap_or_default();
    if stored.revision == revision()? {
        return Ok(stored);
    }
    make()
}

/// If this fails, the briefing is only slower until the next change.
pub(crate) fn refresh() {
    _ = storage::transact(|transaction| transaction.put_in(SHARED, KEY, &make()?));
}

fn make() -> Result<Briefing> {
    Ok(Briefing {
        // Read first, so that a change in between makes this one stale.
        revision: revision()?,
        text: text_of(store::heads()?),
    })
}

/// The newest that fit, in a fixed order that spoils no prompt cache.
fn text_of(mut heads: Vec<Head>) -> String {
    if heads.is_empty() {
        return String::new();
    }
    heads.sort_by_key(|head| Reverse(head.saved_at));
    let mut lines = Vec::new();
    let mut bytes = 0;
    for Head {
        name, description, ..
    } in &heads
    {
        let description = &description[..description.floor_char_boundary(DESCRIPTION_BYTES)];
        let line = format!("{name}: {}", json!(description));
        bytes += line.len() + 1;
        if bytes > LINES_BYTES {
            break;
        }
        lines.push(line);
    }
    lines.sort();
    let more = heads.len() - lines.len();
    if more > 0 {
        lines.push(format!(
            "There are {more} more. Find them with skill.list and the parameter query."
        ));
    }
    format!("{HEADING}\n{}", lines.join("\n"))
}

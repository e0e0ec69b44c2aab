//! `digest.recent`: what a project's sessions have done lately, as one Markdown page.

use chamberlain_sdk::sessions::{self, MessageQuery, Role, Session, SessionQuery, Turn};
use chamberlain_sdk::{Action, Family, Result, ScopeRule, View, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

chamberlain_sdk::export!(family);

const MAX_SESSIONS: u32 = 50;
const EXCERPT_CHARACTERS: usize = 300;

fn family() -> Family {
    let recent = Action::new("recent", "Sum up recent sessions", recent)
        .description(
            "How each recent session in this directory ended, with the start of its last answer",
        )
        .read_only()
        .scope(ScopeRule::Directory)
        .show(View::Text { path: "markdown" })
        .quiet(&["markdown"]);
    Family::new(
        "digest",
        env!("CARGO_PKG_VERSION"),
        "Sum up a project's recent sessions",
    )
    .needs(&["opencode.read"])
    .default_action("recent")
    .action(recent)
}

#[derive(Deserialize, JsonSchema)]
struct Input {
    /// How far back. Default 24
    #[schemars(range(min = 1, max = 8760))]
    hours: Option<u64>,
}

#[derive(Serialize)]
struct Digest {
    sessions: usize,
    markdown: String,
}

fn recent(input: Input) -> Result<Digest> {
    let hours = input.hours.unwrap_or(24);
    let since = call::now().saturating_sub(hours * 3_600_000);
    let mut listed = sessions::list_sessions(SessionQuery {
        all_directories: false,
        include_archived: false,
        limit: MAX_SESSIONS,
    })?;
    listed.retain(|session| session.updated_at >= since);
    let is_truncated = listed.len() == MAX_SESSIONS as usize;
    listed.retain(|session| session.parent_id.is_none());

    let mut parts = vec![format!(
        "# Sessions in the last {hours} hours: {}",
        listed.len()
    )];
    for session in &listed {
        parts.push(section(session)?);
    }
    if is_truncated {
        parts.push(format!("Only the newest {MAX_SESSIONS} were read."));
    }
    Ok(Digest {
        sessions: listed.len(),
        markdown: parts.join("\n\n"),
    })
}

fn section(session: &Session) -> Result<String> {
    let turn = sessions::get_turn(&session.id, None)?;
    let state = match &turn {
        Turn::Absent => "never prompted".to_owned(),
        Turn::Starting | Turn::Running => "running".to_owned(),
        Turn::Waiting(_) => "waiting for you".to_owned(),
        _ => turn.problem().unwrap_or_else(|| "done".to_owned()),
    };
    let query = MessageQuery {
        role: Some(Role::Assistant),
        limit: Some(1),
        after: None,
    };
    let answer = sessions::messages(&session.id, &query)?.pop();
    let quote = answer
        .map(|answer| format!("\n\n> {}", excerpt(&answer.text)))
        .unwrap_or_default();
    Ok(format!(
        "## {}\n\n`{}`: {}{quote}",
        excerpt(&session.title),
        session.id,
        excerpt(&state)
    ))
}

/// On one line, with Markdown's marks escaped, so that an answer cannot add a section or an image.
fn excerpt(text: &str) -> String {
    let line = text.split_whitespace().collect::<Vec<_>>().join(" ");
    let kept: String = line.chars().take(EXCERPT_CHARACTERS).map(escape).collect();
    if line.chars().count() > EXCERPT_CHARACTERS {
        kept + "…"
    } else {
        kept
    }
}

fn escape(c: char) -> String {
    if r"\`*[]<#".contains(c) {
        format!("\\{c}")
    } else {
        c.to_string()
    }
}

#[cfg(test)]
mod tests {
    use chamberlain_sdk::fake;

    use super::*;

    #[test]
    fn only_recent_sessions_are_summed_up() {
        fake::with(|host| {
            host.add_session("Old");
            host.now += 2 * 3_600_000;
            host.add_session("Fix ![x](y)").turn = Turn::Failed("no credit".into());
        });
        let expected = "# Sessions in the last 1 hours: 1\n\n\
            ## Fix !\\[x\\](y)\n\n`ses_2`: the turn failed: no credit";
        assert_eq!(recent(Input { hours: Some(1) }).unwrap().markdown, expected);
    }
}

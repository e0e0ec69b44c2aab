//! What was learned, in its person's own space. A lesson replaces nothing, and undoing it removes
//! only what it made.

use chamberlain_sdk::{Code, Failure, NoInput, Result, actions, call, if_found, storage};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::gate::Finding;
use crate::review;

const KEY: &str = "lessons";
const KEPT: usize = 500;
/// A memory's limits, with room for the line that names the source.
const TITLE_CHARACTERS: usize = 60;
const BODY_CHARACTERS: usize = 1800;

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Memory,
    Skill,
}

#[derive(Serialize, Deserialize, Clone)]
#[serde(rename_all = "camelCase")]
struct Lesson {
    lesson_id: String,
    kind: Kind,
    /// The memory's title, or the skill's name.
    title: String,
    session_id: String,
    learned_at: u64,
    /// The id of the memory or the proposal.
    #[serde(skip_serializing_if = "Option::is_none")]
    kept_as: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<String>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Memory {
    memory_id: String,
    #[serde(default)]
    body: String,
}

#[derive(Deserialize)]
struct WithMemory {
    memory: Memory,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Proposed {
    proposal_id: Option<String>,
}

#[derive(Deserialize)]
struct History {
    versions: Vec<Proposed>,
}

fn cut(text: &str, characters: usize) -> String {
    text.trim().chars().take(characters).collect()
}

fn source_line(session_id: &str) -> String {
    format!("Learned from the session {session_id}.")
}

/// One that cannot be kept, as when memory is switched off, is listed with the reason.
pub(crate) fn keep(finding: Finding, session_id: &str) -> Result<()> {
    let (kind, title, kept) = match finding {
        Finding::Preference { title, body } => {
            let title = cut(&title, TITLE_CHARACTERS);
            let Some(kept) = remember(&title, &body, session_id).transpose() else {
                return Ok(());
            };
            (Kind::Memory, title, kept.map(Some))
        }
        Finding::Procedure {
            name,
            description,
            body,
        } => {
            let input = json!({"name": name, "description": description, "body": body, "source": session_id});
            let proposed = actions::call::<Proposed>("skill.save", &input);
            (
                Kind::Skill,
                cut(&name, 64),
                proposed.map(|proposed| proposed.proposal_id),
            )
        }
    };
    let lesson = Lesson {
        lesson_id: format!("{:08x}", call::random() >> 32),
        kind,
        title,
        session_id: session_id.to_owned(),
        learned_at: call::now(),
        problem: kept.as_ref().err().map(|failure| failure.message.clone()),
        kept_as: kept.ok().flatten(),
    };
    change(|lessons| {
        lessons.insert(0, lesson.clone());
        lessons.truncate(KEPT);
    })
}

/// Returns the memory's id, or none if there is one of that title.
fn remember(title: &str, body: &str, session_id: &str) -> Result<Option<String>> {
    let known =
        actions::call::<IgnoredAny>("memory.read", &json!({"scope": "global", "title": title}));
    if if_found(known)?.is_some() {
        return Ok(None);
    }
    let body = format!(
        "{}\n\n{}",
        cut(body, BODY_CHARACTERS),
        source_line(session_id)
    );
    let input = json!({"scope": "global", "type": "preference", "title": title, "body": body});
    Ok(Some(
        actions::call::<WithMemory>("memory.save", &input)?
            .memory
            .memory_id,
    ))
}

fn change(edit: impl Fn(&mut Vec<Lesson>)) -> Result<()> {
    storage::transact(|transaction| {
        let mut lessons = transaction.get(KEY)?.unwrap_or_default();
        edit(&mut lessons);
        transaction.put(KEY, &lessons)
    })
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    /// The newest first.
    lessons: Vec<Lesson>,
    reviews_today: u32,
    reviews_per_day: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_problem: Option<String>,
}

pub(crate) fn list(_: NoInput) -> Result<Listing> {
    Ok(Listing {
        lessons: storage::load(KEY)?.unwrap_or_default(),
        reviews_today: review::reviews_today()?,
        reviews_per_day: review::REVIEWS_PER_DAY.get(),
        last_problem: review::last_problem()?,
    })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Undo {
    /// Its id, from `learning list`
    #[schemars(length(max = 100), extend("flags" = ["lesson"]))]
    lesson_id: String,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Undone {
    lesson_id: String,
    message: String,
}

pub(crate) fn undo(Undo { lesson_id }: Undo) -> Result<Undone> {
    let lessons: Vec<Lesson> = storage::load(KEY)?.unwrap_or_default();
    let Some(lesson) = lessons.iter().find(|lesson| lesson.lesson_id == lesson_id) else {
        return Err(Failure::not_found(format!(
            "there is no lesson {lesson_id}; learning.list shows them"
        )));
    };
    match (lesson.kind, &lesson.kept_as) {
        (Kind::Memory, Some(id)) => forget_memory(lesson, id)?,
        (Kind::Skill, Some(id)) => withdraw_proposal(&lesson.title, id)?,
        (_, None) => {}
    }
    change(|lessons| lessons.retain(|other| other.lesson_id != lesson_id))?;
    Ok(Undone {
        message: format!("Undone: {}", lesson.title),
        lesson_id,
    })
}

fn forget_memory(lesson: &Lesson, id: &str) -> Result<()> {
    let input = json!({"scope": "global", "memoryId": id});
    let Some(WithMemory { memory }) = if_found(actions::call("memory.read", &input))? else {
        return Ok(());
    };
    if !memory.body.ends_with(&source_line(&lesson.session_id)) {
        let cause = format!("the memory {id} has been rewritten since; memory.delete removes it");
        return Err(Failure::new(Code::Conflict, cause));
    }
    actions::call::<IgnoredAny>("memory.delete", &input).map(drop)
}

fn withdraw_proposal(name: &str, id: &str) -> Result<()> {
    let input = json!({"name": name, "proposalId": id});
    if if_found(actions::call::<IgnoredAny>("skill.reject", &input))?.is_some() {
        return Ok(());
    }
    let history: Option<History> =
        if_found(actions::call("skill.history", &json!({"name": name})))?;
    let current = history.and_then(|history| history.versions.into_iter().next());
    if current.is_some_and(|version| version.proposal_id.as_deref() == Some(id)) {
        let cause = format!(
            "the operator has approved it, and can go back with `chamberlain skill restore {name}`"
        );
        return Err(Failure::new(Code::Conflict, cause));
    }
    Ok(())
}

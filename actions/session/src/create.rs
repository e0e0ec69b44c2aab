//! `session.create` and `session.recall`. The input is checked before anything is created.

use chamberlain_sdk::{Failure, Result, call, sessions};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::created::Created;
use crate::dispatch::{self, History, Plan, Waited};
use crate::idempotency::Key;
use crate::progress::note_progress;
use crate::worktree::{self, Worktree};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    #[schemars(length(max = 1_000), extend("flags" = ["title", "name"], "notPrompt" = true))]
    #[schemars(extend("help" = "What lists call it. Default: OpenCode chooses one"))]
    title: Option<String>,
    /// Text, or /command with its arguments
    #[schemars(extend("fromFile" = true))]
    #[schemars(extend("help" = "What to ask: text, or /command with its arguments"))]
    prompt: Option<String>,
    #[serde(flatten)]
    options: dispatch::Options,
    #[serde(flatten)]
    worktree: worktree::Options,
    /// A repeat within a day returns the first session
    #[schemars(length(max = 200), extend("notPrompt" = true))]
    #[schemars(extend("help" = "A repeat with this key within a day returns the first session"))]
    idempotency_key: Option<String>,
}

#[derive(Serialize)]
pub(crate) struct Output {
    #[serde(flatten)]
    created: Created,
    #[serde(flatten)]
    waited: Option<Waited>,
}

pub(crate) fn create(input: Input) -> Result<Output> {
    let scope = call::scope()?;
    let worktree = input.worktree.check()?;
    let plan = Plan::new(input.prompt, input.options, History::None)?;
    let key = Key::new(&scope.directory, input.idempotency_key);

    let created = key.dispatch_once(&plan, || {
        let (session, worktree) = create_session(worktree, input.title.as_deref())?;
        note_progress(&session, Some("session-created"));
        let project = scope.project.filter(|_| scope.by_project_id);
        let created = Created {
            project_id: project.map(|project| project.id),
            title: input.title,
            worktree,
            ..Created::of(&session, &plan)
        };
        Ok((session, created))
    })?;
    let waited = plan.wait(&created.session_id, &created.dispatch)?;
    Ok(Output { created, waited })
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Recall {
    #[schemars(length(max = 200))]
    #[schemars(extend("help" = "The key that the session was created with"))]
    idempotency_key: String,
}

/// For a caller that lost the answer, and no longer wants a session if none was made.
pub(crate) fn recall(input: Recall) -> Result<Created> {
    let scope = call::scope()?;
    let key = Key::new(&scope.directory, Some(input.idempotency_key));
    key.recall()?.ok_or_else(|| {
        Failure::not_found("no session was created here with this idempotencyKey in the last day")
    })
}

fn create_session(
    worktree: Option<worktree::Request>,
    title: Option<&str>,
) -> Result<(sessions::Session, Option<Worktree>)> {
    let (worktree, directory) = worktree.map(worktree::Request::create).transpose()?.unzip();
    let session = sessions::create(directory.as_deref(), title)?;
    Ok((session, worktree))
}

//! A run's life: claimed durably, dispatched through `session.create`, and followed to its end.
//! The claim is stored before the session exists, so a crash never runs a slot twice.

mod state;
mod watch;

use chamberlain_sdk::storage::Moment;
use chamberlain_sdk::{Code, Failure, Result, actions, call};
use serde::{Deserialize, Serialize};
use serde_json::json;

pub(crate) use self::state::{arm, claim};
use self::state::{finish, record_session};
use crate::store::{Active, Dispatched, Target, TaskStore, active_runs};
use crate::task::{Missed, Status, Task};

const DEFAULT_MAX_RUNNING: usize = 4;

/// If a manual run's caller hangs up, the wake-up takes over after this.
const TAKEOVER_MS: u64 = 20_000;

/// The operator sets it with `chamberlain component config schedule maxRuns N`.
pub(crate) fn max_running() -> usize {
    call::config("maxRuns")
        .and_then(|most| most.parse().ok())
        .filter(|most| *most > 0)
        .unwrap_or(DEFAULT_MAX_RUNNING)
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Started {
    task: Option<Task>,
    session_id: String,
}

/// `schedule.run`. It returns on dispatch.
pub(crate) fn now(target: Target) -> Result<Started> {
    let store = TaskStore::of(&target.task_id)?;
    let (task, active) = store.change(|entry, transaction| {
        let mut task = entry.task.clone().ok_or_else(|| store.missing())?;
        if entry.active.is_some() {
            return Err(Failure::new(
                Code::Conflict,
                format!(
                    "the task {} is running; schedule.runs shows its session",
                    task.name
                ),
            ));
        }
        if entry.others_active >= max_running() {
            return Err(Failure::new(
                Code::Busy,
                format!(
                    "{} tasks are running, which is the limit maxRuns; try again later",
                    entry.others_active
                ),
            ));
        }
        claim(entry, &mut task, None, None);
        arm(
            transaction,
            &store,
            entry,
            Moment::At(call::now() + TAKEOVER_MS),
        )?;
        entry.task = Some(task.clone());
        Ok((task, entry.active.clone()))
    })?;
    let active = active.ok_or_else(|| store.missing())?;
    let session_id = dispatch(&store, &task, &active)??;
    Ok(Started {
        task: store.task()?,
        session_id,
    })
}

/// The wake-up that moves a run on. It may fire twice, and then does nothing twice.
pub(crate) fn follow(target: Target) -> Result<Target> {
    let store = TaskStore::of(&target.task_id)?;
    // The host gives up on a wake-up that fails as `not-found`, and the run would then stay open.
    take_next_step(&store).map_err(|failure| Failure::failed(failure.message))?;
    Ok(target)
}

fn take_next_step(store: &TaskStore) -> Result<()> {
    let Some(active) = active_runs()?.remove(&store.path()) else {
        return Ok(());
    };
    if let Some(session) = &active.session {
        return watch::check_session(store, &active, session);
    }
    let Some(task) = store.task()? else {
        let reason = "its task was deleted".to_owned();
        return finish(store, &active, Status::Interrupted, Some(reason), None);
    };
    dispatch(store, &task, &active).map(drop)
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    #[serde(flatten)]
    session: Dispatched,
    prompt_error: Option<String>,
}

/// The outer error is that nothing could be recorded. The inner one is the run's own, and is
/// recorded.
fn dispatch(store: &TaskStore, task: &Task, active: &Active) -> Result<Result<String>> {
    let execution = &task.execution;
    let began = task.schedule.local(active.started_at)?;
    let worktree = execution
        .fresh_worktree
        .then(|| format!("run {began} {}", &active.id[..8]));
    let input = json!({
        "directory": call::project()?.path,
        "title": format!("{} {began}", task.name),
        "prompt": execution.prompt,
        "model": execution.model_ref().to_string(),
        "agent": execution.agent,
        "variant": execution.variant,
        "goal": execution.goal_enabled,
        "goalTokenBudget": execution.goal_token_budget,
        "worktree": worktree,
        "idempotencyKey": active.id,
    });
    let was_cut = active.started_at < call::awake_since();
    // A claim that the server's end cut short is as late as a missed slot, so the same rule says
    // whether it still starts.
    let may_start =
        call::now() < active.deadline && (!was_cut || task.on_missed() == Missed::RunOnce);
    let created: Result<Created> = if may_start {
        actions::call("session.create", &input)
    } else {
        actions::call(
            "session.recall",
            &json!({"directory": input["directory"], "idempotencyKey": active.id}),
        )
    };
    let (failure, session_id) = match created {
        Ok(Created {
            session,
            prompt_error: None,
        }) => {
            record_session(store, active, &session)?;
            return Ok(Ok(session.session_id));
        }
        Ok(Created {
            session,
            prompt_error: Some(error),
        }) => {
            let failure = Failure::failed(error).with("sessionId", session.session_id.clone());
            (failure, Some(session.session_id))
        }
        // Whether a session exists is not known yet.
        Err(failure)
            if !may_start
                && matches!(failure.code, Code::Unavailable | Code::Timeout | Code::Busy) =>
        {
            return Err(failure);
        }
        // The call that claimed the run is still at it.
        Err(failure)
            if failure.code == Code::Conflict
                && !was_cut
                && failure.message.contains("idempotencyKey") =>
        {
            return Err(failure);
        }
        Err(failure) => {
            let session_id = failure
                .detail("sessionId")
                .and_then(|id| id.as_str().map(str::to_owned));
            (failure, session_id)
        }
    };
    if let Some(id) = &session_id {
        // The prompt may yet arrive, and nobody would watch that turn. The run has failed either
        // way.
        _ = actions::invoke("session.abort", &json!({"sessionId": id}).to_string());
    }
    let (status, reason) = if was_cut {
        (
            Status::Interrupted,
            "the server stopped before its prompt was sent".to_owned(),
        )
    } else {
        (Status::Error, failure.message.clone())
    };
    finish(store, active, status, Some(reason), session_id)?;
    Ok(Err(failure))
}

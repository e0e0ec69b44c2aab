//! Gives a claimed run its session. The claim's id is the idempotency key, so however often this
//! runs, the task's prompt is sent once at most.

use chamberlain_sdk::{
    Code, Failure, Reason, Result, actions, authority, call, sessions, worktrees,
};
use serde::Deserialize;
use serde_json::{Value, json};

use super::state::{finish, record_session};
use super::watch::Goal;
use crate::active::{Active, Dispatched};
use crate::store::TaskStore;
use crate::task::{Missed, Status, Task};

/// How long a slot waits for the `session` family or OpenCode to come back. It is as late as a
/// slot may start.
const MAX_OUTAGE_MS: u64 = 10 * 60 * 1000;

pub(super) struct Dispatch<'a> {
    pub(super) store: &'a TaskStore,
    pub(super) task: &'a Task,
    /// The handle that the session is made and prompted with.
    pub(super) author: &'a str,
    pub(super) active: &'a Active,
    /// A caller waits for the outcome, and would rather hear of an outage than sit it out.
    pub(super) is_watched: bool,
}

/// Either is recorded.
pub(super) enum Outcome {
    Started(String),
    Failed(Failure),
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Created {
    #[serde(flatten)]
    session: Dispatched,
    prompt_error: Option<String>,
    #[serde(default)]
    prompt_pending: bool,
}

impl Dispatch<'_> {
    /// An error means that the outcome is not known yet. The run's wake-up then tries again.
    pub(super) fn run(&self) -> Result<Outcome> {
        if let Some(busy) = self.busy_target()? {
            let reason = format!("its session {busy} was busy");
            finish(
                self.store,
                self.active,
                Status::Skipped,
                Some(reason.clone()),
                None,
            )?;
            return Ok(Outcome::Failed(Failure::new(Code::Conflict, reason)));
        }
        let failure = match self.create_session() {
            Ok(session) => {
                record_session(self.store, self.active, &session)?;
                return Ok(Outcome::Started(session.session_id));
            }
            Err(failure) if self.is_undecided(&failure) => return Err(failure),
            Err(failure) => failure,
        };
        let session_id = failure
            .detail("sessionId")
            .and_then(|id| id.as_str().map(str::to_owned));
        let may_have_sent = matches!(
            failure.code,
            Code::Failed | Code::Timeout | Code::Unavailable | Code::Cancelled
        );
        if let Some(id) = session_id.as_ref().filter(|_| may_have_sent) {
            // The prompt may yet arrive, and nobody would watch that turn. The run has failed
            // either way.
            _ = actions::invoke("session.abort", &json!({"sessionId": id}).to_string());
        }
        let (status, reason) = if self.began_before_restart() {
            (
                Status::Interrupted,
                "the server stopped before its prompt was sent".to_owned(),
            )
        } else {
            (Status::Error, failure.message.clone())
        };
        finish(self.store, self.active, status, Some(reason), session_id)?;
        Ok(Outcome::Failed(failure))
    }

    fn began_before_restart(&self) -> bool {
        self.active.started_at < call::awake_since()
    }

    /// A claim that the server's end cut short is as late as a missed slot, so the same rule says
    /// whether it still starts.
    fn may_start(&self) -> bool {
        let is_wanted_late = self.task.on_missed() == Missed::RunOnce;
        call::now() < self.active.deadline && (!self.began_before_restart() || is_wanted_late)
    }

    /// The task's own session, if someone else's turn runs there.
    fn busy_target(&self) -> Result<Option<&str>> {
        let Some(id) = self.task.execution.target_session_id.as_deref() else {
            return Ok(None);
        };
        // If it cannot be read, sending says why.
        let is_busy = sessions::get_turn(id, None).is_ok_and(|turn| !turn.is_over())
            || Goal::of(id).is_ok_and(|goal| goal.is_some_and(|goal| goal.is_active()));
        let is_own_turn = || call::project().map(|project| self.recall(&project.path).is_ok());
        Ok((is_busy && !is_own_turn()?).then_some(id))
    }

    fn recall(&self, directory: &str) -> Result<Created> {
        actions::call(
            "session.recall",
            &json!({"directory": directory, "idempotencyKey": self.active.id}),
        )
    }

    fn prompt(&self, directory: &str) -> Result<Created> {
        let (action, input) = self.request(directory)?;
        let mut labelled = input.clone();
        labelled["task"] = self.task.name.as_str().into();
        match authority::call_as(self.author, action, &labelled) {
            // The operator may have put a `session` of release 1.0.0 in place, which takes no `task`.
            Err(failure)
                if failure.code == Code::InvalidInput && failure.detail("directory").is_none() =>
            {
                authority::call_as(self.author, action, &input)
            }
            created => created,
        }
    }

    fn create_session(&self) -> Result<Dispatched> {
        let directory = call::project()?.path;
        let created: Created = if self.may_start() {
            self.prompt(&directory)?
        } else {
            self.recall(&directory)?
        };
        let Some(error) = created.prompt_error else {
            return Ok(created.session);
        };
        let failure = Failure::failed(error).with("sessionId", created.session.session_id);
        if created.prompt_pending {
            return Err(failure.with_reason(Reason::InProgress));
        }
        Err(failure)
    }

    /// The action that starts the run's turn, and its input.
    fn request(&self, directory: &str) -> Result<(&'static str, Value)> {
        let execution = &self.task.execution;
        let mut input = json!({
            "directory": directory,
            "prompt": execution.prompt,
            "model": execution.model_name(),
            "agent": execution.agent,
            "variant": execution.variant,
            "goal": execution.goal_enabled,
            "goalTokenBudget": execution.goal_token_budget,
            "idempotencyKey": self.active.id,
        });
        if let Some(id) = &execution.target_session_id {
            input["sessionId"] = id.as_str().into();
            return Ok(("session.send", input));
        }

        let began = self.task.schedule.local(self.active.started_at)?;
        input["title"] = format!("{} {began}", self.task.name).into();
        if execution.fresh_worktree {
            input["worktree"] = format!("run {began} {}", &self.active.id[..8]).into();
        }
        if let Some(branch) = &execution.base_branch {
            input["startRef"] = worktrees::latest_of(branch)?.into();
        }
        Ok(("session.create", input))
    }

    /// Whether a later try may end otherwise.
    fn is_undecided(&self, failure: &Failure) -> bool {
        // The call that claimed the run is still at it.
        if failure.reason() == Some(Reason::InProgress) && !self.began_before_restart() {
            return true;
        }
        let is_away = matches!(failure.code, Code::Unavailable | Code::Timeout | Code::Busy);
        // Whether a session exists is not known yet.
        if is_away && !self.may_start() {
            return true;
        }
        let is_outage = failure.code == Code::Unavailable
            || failure.reason() == Some(Reason::ComponentDisabled);
        let has_made_nothing = failure.detail("directory").is_none();
        let is_recent = call::now() < self.active.started_at + MAX_OUTAGE_MS;
        is_outage && has_made_nothing && is_recent && !self.is_watched
    }
}

//! A task and its runs, in the shape in which OpenChamber keeps and shows them.

use chamberlain_sdk::{Failure, ModelRef, Result, Selection, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::calendar::{Rule, Schedule};

pub(crate) const MAX_NAME: usize = 80;
pub(crate) const MAX_PROMPT: usize = 20_000;
pub(crate) const MAX_CRON: usize = 200;
const DEFAULT_RUN_SECONDS: u32 = 3600;

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Task {
    pub(crate) id: String,
    pub(crate) name: String,
    pub(crate) enabled: bool,
    pub(crate) schedule: Schedule,
    pub(crate) execution: Execution,
    pub(crate) state: State,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) loop_file: Option<String>,
    /// What is wrong with the loop file now. The task is its last good version.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) loop_error: Option<String>,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Execution {
    pub(crate) prompt: String,
    /// Without a model, each run takes the default.
    #[serde(rename = "providerID", skip_serializing_if = "Option::is_none")]
    pub(crate) provider: Option<String>,
    #[serde(rename = "modelID", skip_serializing_if = "Option::is_none")]
    pub(crate) model: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) variant: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) agent: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) goal_enabled: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) goal_token_budget: Option<u64>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) permission_auto_accept: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) fresh_worktree: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) missed: Option<Missed>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) run_timeout: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) target_session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) base_branch: Option<String>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) cleanup_worktree: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) max_cost: Option<f64>,
}

#[derive(Serialize, Deserialize, JsonSchema, Clone, Copy, PartialEq)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Missed {
    Skip,
    RunOnce,
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct State {
    pub(crate) created_at: u64,
    pub(crate) updated_at: u64,
    pub(crate) last_status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) next_run_at: Option<u64>,
    /// When that slot, being due, last found no room to run.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) queued_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_scheduled_for: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_run_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_duration_ms: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) last_error: Option<String>,
    /// Why it was disabled, if nobody asked for that.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) disabled_reason: Option<String>,
}

#[derive(Serialize, Deserialize, Clone, Copy, PartialEq, Default)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    /// The task has not run yet.
    #[default]
    Idle,
    Running,
    Success,
    Error,
    Timeout,
    Interrupted,
    Skipped,
    Missed,
}

impl Status {
    pub(crate) fn is_failure(self) -> bool {
        matches!(
            self,
            Self::Error | Self::Timeout | Self::Interrupted | Self::Missed
        )
    }
}

#[derive(Serialize, Deserialize, Clone, PartialEq, Default)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Run {
    pub(crate) status: Status,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) scheduled_for: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) started_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) finished_at: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) session_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) reason: Option<String>,
    /// The start of it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) answer: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) cost: Option<f64>,
    /// The requests that were refused, since nobody was there.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) refused: Vec<String>,
    /// Why its worktree was not cleaned up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) worktree_kept: Option<String>,
}

/// A damaged task or a broken loop file.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Problem {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) task_id: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<String>,
    pub(crate) error: String,
}

impl Task {
    /// Disabled, and never run.
    pub(crate) fn new(id: String, name: String, schedule: Schedule, execution: Execution) -> Self {
        let state = State {
            created_at: call::now(),
            updated_at: call::now(),
            ..State::default()
        };
        Self {
            id,
            name,
            enabled: false,
            schedule,
            execution,
            state,
            loop_file: None,
            loop_error: None,
        }
    }

    /// Fails if it is to be enabled and will never be due.
    pub(crate) fn set_enabled(&mut self, enabled: bool) -> Result<()> {
        // Never at or before a slot that has had its turn, even if the clock was set back.
        let from = call::now().max(self.state.last_scheduled_for.unwrap_or(0));
        self.state.next_run_at = if enabled {
            Some(self.schedule.first_after(from)?)
        } else {
            None
        };
        self.enabled = enabled;
        self.state.queued_at = None;
        self.state.disabled_reason = None;
        Ok(())
    }

    pub(crate) fn on_missed(&self) -> Missed {
        let default = match self.schedule.rule {
            Rule::Once { .. } => Missed::RunOnce,
            _ => Missed::Skip,
        };
        self.execution.missed.unwrap_or(default)
    }
}

impl Execution {
    pub(crate) fn model_ref(&self) -> Option<ModelRef> {
        Some(ModelRef {
            provider: self.provider.clone()?,
            model: self.model.clone()?,
        })
    }

    /// As `provider/model`.
    pub(crate) fn model_name(&self) -> Option<String> {
        self.model_ref().map(|model| model.to_string())
    }

    pub(crate) fn set_model(&mut self, written: &str) -> Result<()> {
        let parsed: ModelRef = written.parse()?;
        self.provider = Some(parsed.provider);
        self.model = Some(parsed.model);
        Ok(())
    }

    pub(crate) fn selection(&self) -> Selection {
        Selection {
            model: self.model_ref(),
            variant: self.variant.clone(),
            agent: self.agent.clone(),
        }
    }

    /// Whether the same prompt could do something else, as with another agent.
    pub(crate) fn runs_otherwise_than(&self, other: &Self) -> bool {
        self.selection() != other.selection()
            || self.goal_enabled != other.goal_enabled
            || self.fresh_worktree != other.fresh_worktree
            || self.target_session_id != other.target_session_id
            || self.base_branch != other.base_branch
    }

    pub(crate) fn run_seconds(&self) -> u32 {
        self.run_timeout.unwrap_or(DEFAULT_RUN_SECONDS)
    }
}

/// For what comes from a file, which the host's input checks have not seen.
pub(crate) fn check_length(what: &str, text: &str, most: usize) -> Result<()> {
    let length = text.chars().count();
    if !(1..=most).contains(&length) {
        return Err(Failure::invalid(format!(
            "{what} has {length} characters, and must have 1 to {most}"
        )));
    }
    Ok(())
}

//! The runs under way, in all projects. They share one key, so that their cap holds within a
//! transaction.

use std::collections::BTreeMap;

use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Result, call, settings};
use serde::{Deserialize, Serialize};

const KEY: &str = "active";
/// How long past its limit a run still counts as one under way.
const OVERDUE_MS: u64 = 60_000;

/// By the path of their task, which is `PROJECT/TASK`.
pub(crate) type ActiveRuns = BTreeMap<String, Active>;

/// A run under way.
#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Active {
    /// Also the `idempotencyKey` of its session.
    pub(crate) id: String,
    pub(crate) started_at: u64,
    pub(crate) deadline: u64,
    pub(crate) session: Option<Dispatched>,
    #[serde(default)]
    pub(crate) max_cost: Option<f64>,
    #[serde(default)]
    pub(crate) cleans_up: bool,
    /// The host that has its session was down at the last look.
    #[serde(default)]
    pub(crate) is_away: bool,
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Dispatched {
    pub(crate) session_id: String,
    pub(crate) prompt_id: Option<String>,
    #[serde(default)]
    pub(crate) goal_enabled: bool,
    pub(crate) worktree: Option<Worktree>,
}

impl Dispatched {
    /// The prompt whose turn is the run's. With a goal, that is the newest.
    pub(crate) fn answered_prompt(&self) -> Option<&str> {
        self.prompt_id.as_deref().filter(|_| !self.goal_enabled)
    }
}

#[derive(Serialize, Deserialize, Clone, PartialEq)]
pub(crate) struct Worktree {
    pub(crate) name: String,
}

pub(crate) fn active_runs() -> Result<ActiveRuns> {
    Ok(storage::load(KEY)?.unwrap_or_default())
}

/// As [`active_runs`], and they must be unchanged at commit.
pub(crate) fn load_active(transaction: &mut Transaction) -> Result<ActiveRuns> {
    Ok(transaction.get(KEY)?.unwrap_or_default())
}

pub(crate) fn save_active(transaction: &mut Transaction, runs: &ActiveRuns) -> Result<()> {
    transaction.put(KEY, runs)
}

/// The runs that take up room. One that cannot be followed to its end takes none: its project was
/// removed, its host is down, or its limit is long past.
pub(crate) fn count_live(runs: &ActiveRuns) -> usize {
    let is_live = |(path, run): &(&String, &Active)| {
        !run.is_away && call::now() < run.deadline + OVERDUE_MS && has_project(path)
    };
    runs.iter().filter(is_live).count()
}

/// Whether the project of the task with that path is still there. If that cannot be told, it is.
pub(crate) fn has_project(path: &str) -> bool {
    let project = path.split('/').next().unwrap_or_default();
    settings::is_project(project).unwrap_or(true)
}

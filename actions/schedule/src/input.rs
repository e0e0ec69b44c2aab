//! The options that create and update share. An option that is not given keeps its old value.

use chamberlain_sdk::sessions::{self, SessionQuery};
use chamberlain_sdk::{Failure, Result, call, worktrees};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::calendar::{Rule, Schedule};
use crate::task::{Execution, MAX_CRON, Missed};

const SELECTORS: &str = "daily, weekly, once and cron";
/// As many as the host lists.
const MAX_SEARCHED_SESSIONS: u32 = 40_000;

#[derive(Deserialize, JsonSchema)]
pub(crate) struct When {
    /// HH:mm
    #[schemars(length(max = 1_000))]
    #[schemars(extend("help" = "Run every day at these times, such as 9:00,17:30"))]
    daily: Option<String>,
    /// Days, as 1-5 or mon,wed. Needs time
    #[schemars(length(max = 100))]
    #[schemars(extend("help" = "Run on these days at --time, such as 1-5 or mon,wed"))]
    weekly: Option<String>,
    /// YYYY-MM-DD. Needs time
    #[schemars(length(max = 100))]
    #[schemars(extend("help" = "Run once at --time on this date, as YYYY-MM-DD"))]
    once: Option<String>,
    /// HH:mm
    #[schemars(length(max = 1_000))]
    #[schemars(extend("help" = "The time for --weekly or --once, such as 9:00"))]
    time: Option<String>,
    #[schemars(length(max = MAX_CRON))]
    #[schemars(extend("help" = "Run by a cron expression, such as '0 9 * * mon-fri'"))]
    cron: Option<String>,
    /// IANA name. Default: the server's
    #[schemars(length(max = 100))]
    #[schemars(extend("help" = "The times' zone, such as Europe/Berlin. Default: the server's"))]
    timezone: Option<String>,
}

impl When {
    /// What is not given stays as in `before`.
    pub(crate) fn schedule(&self, before: Option<&Schedule>) -> Result<Schedule> {
        let old = before.map(|before| &before.rule);
        let rule = match (
            &self.daily,
            &self.weekly,
            &self.once,
            &self.cron,
            &self.time,
        ) {
            (Some(times), None, None, None, None) => Rule::daily(times)?,
            (None, Some(days), None, None, _) => {
                Rule::weekly(days, &self.time_for("weekly", old)?)?
            }
            (None, None, Some(date), None, _) => Rule::once(date, &self.time_for("once", old)?)?,
            (None, None, None, Some(cron), None) => Rule::cron(cron)?,
            (Some(_), None, None, None, _) | (None, None, None, Some(_), _) => {
                return Err(time_is_misplaced());
            }
            (None, None, None, None, time) => {
                let old =
                    old.ok_or_else(|| Failure::invalid(format!("give one of {SELECTORS}")))?;
                retimed(old, time.as_deref())?
            }
            _ => return Err(Failure::invalid(format!("give only one of {SELECTORS}"))),
        };
        let zone = self
            .timezone
            .clone()
            .or_else(|| Some(before?.timezone.clone()));
        Schedule::new(rule, &zone.unwrap_or_else(call::time_zone))
    }

    /// The time that was given, or else that of the old rule.
    fn time_for(&self, selector: &str, old: Option<&Rule>) -> Result<String> {
        let time = self.time.clone().or_else(|| old?.times());
        time.ok_or_else(|| Failure::invalid(format!("{selector} needs time, such as 9:00")))
    }
}

fn time_is_misplaced() -> Failure {
    Failure::invalid("time goes with weekly or once; daily and cron hold their own")
}

fn retimed(rule: &Rule, time: Option<&str>) -> Result<Rule> {
    match (rule, time) {
        (_, None) => Ok(rule.clone()),
        (Rule::Daily { .. }, Some(time)) => Rule::daily(time),
        (Rule::Weekly { weekdays, .. }, Some(time)) => Rule::weekly_by_number(weekdays, time),
        (Rule::Once { date, .. }, Some(time)) => Rule::once(date, time),
        (Rule::Cron { .. }, Some(_)) => Err(time_is_misplaced()),
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
// `agent`, `variant` and `goal` have the texts of `session`'s, so that agents see one of each.
pub(crate) struct How {
    /// Default: the user's default, unless the session has one. Set only if the user asks
    #[schemars(extend("help" = "The agent, such as plan. Default: the settings'"))]
    agent: Option<String>,
    /// Model variant. Default as for agent. Set only if the user asks
    #[schemars(extend("help" = "The model's variant, such as high"))]
    variant: Option<String>,
    /// Keep going until the prompt's objective is met. Default false. Set only if the user asks
    #[schemars(extend("help" = "Keep going until a judge finds the prompt's objective met"))]
    goal: Option<bool>,
    /// Needs goal
    #[schemars(range(min = 1_000, max = 100_000_000))]
    #[schemars(extend("help" = "With --goal, stop after this many tokens. Default: no limit"))]
    goal_token_budget: Option<u64>,
    /// After downtime. Default skip; run-once for a once task
    #[schemars(extend("help" = "For a slot in downtime. Default: skip, or run-once with --once"))]
    missed: Option<Missed>,
    /// Seconds before a run is aborted, default 3600
    #[schemars(range(min = 1, max = 604_800))]
    run_timeout: Option<u32>,
    /// A new worktree for each run
    fresh_worktree: Option<bool>,
    /// Allow each permission request once, instead of refusing it
    #[schemars(extend("operatorOnly" = true))]
    approve_permissions: Option<bool>,
    /// Prompt this session each time, in place of a new one. A slot is skipped while it is busy
    #[schemars(length(max = 200), extend("unlisted" = true, "flags" = ["target-session"]))]
    target_session_id: Option<String>,
    /// Give each run a new worktree, which starts at this branch as just fetched
    #[schemars(length(max = 255), extend("unlisted" = true))]
    base_branch: Option<String>,
    /// Remove each run's worktree afterwards, unless it holds work
    #[schemars(extend("unlisted" = true))]
    cleanup_worktree: Option<bool>,
    /// Abort a run that has cost this much. Default: no limit
    #[schemars(range(min = 0), extend("unlisted" = true))]
    max_cost: Option<f64>,
}

impl How {
    /// What is not given stays.
    pub(crate) fn apply(&self, execution: &mut Execution) -> Result<()> {
        execution.agent = self.agent.clone().or(execution.agent.take());
        execution.variant = self.variant.clone().or(execution.variant.take());
        execution.goal_enabled = self.goal.unwrap_or(execution.goal_enabled);
        let old_budget = execution
            .goal_token_budget
            .filter(|_| execution.goal_enabled);
        execution.goal_token_budget = self.goal_token_budget.or(old_budget);
        execution.missed = self.missed.or(execution.missed);
        execution.run_timeout = self.run_timeout.or(execution.run_timeout);
        execution.max_cost = self.max_cost.or(execution.max_cost);
        self.apply_place(execution)?;
        execution.permission_auto_accept = self
            .approve_permissions
            .unwrap_or(execution.permission_auto_accept);
        if execution.goal_token_budget.is_some() && !execution.goal_enabled {
            return Err(Failure::invalid("goalTokenBudget needs goal"));
        }
        Ok(())
    }

    /// Where the runs work.
    fn apply_place(&self, execution: &mut Execution) -> Result<()> {
        let wants_worktree = self.base_branch.is_some() || execution.fresh_worktree;
        execution.fresh_worktree = self.fresh_worktree.unwrap_or(wants_worktree);
        if !execution.fresh_worktree {
            if self.base_branch.is_some() || self.cleanup_worktree == Some(true) {
                return Err(Failure::invalid(
                    "baseBranch and cleanupWorktree need freshWorktree",
                ));
            }
            execution.base_branch = None;
            execution.cleanup_worktree = false;
        }
        execution.cleanup_worktree = self.cleanup_worktree.unwrap_or(execution.cleanup_worktree);
        if let Some(branch) = &self.base_branch {
            worktrees::latest_of(branch)?;
            execution.base_branch = Some(branch.clone());
        }
        if let Some(id) = &self.target_session_id {
            execution.target_session_id = Some(whole_id(id)?);
        }
        if execution.target_session_id.is_some() && execution.fresh_worktree {
            return Err(Failure::invalid(
                "a task has targetSessionId or freshWorktree, not both; set freshWorktree to false",
            ));
        }
        Ok(())
    }
}

/// Whoever may run the task reads its answers, so its session must be in the same project.
fn whole_id(session_id: &str) -> Result<String> {
    let id = sessions::get(session_id)?.id;
    let query = SessionQuery {
        all_directories: false,
        include_archived: true,
        limit: MAX_SEARCHED_SESSIONS,
    };
    if !sessions::list_project_sessions(query)?
        .iter()
        .any(|session| session.id == id)
    {
        return Err(Failure::invalid(format!(
            "targetSessionId must be a session of this project, and {id} is none"
        )));
    }
    Ok(id)
}

/// Takes an option back to its default.
pub(crate) fn unset(execution: &mut Execution, name: &str) -> Result<()> {
    match name.replace('-', "").to_lowercase().as_str() {
        "model" => {
            execution.provider = None;
            execution.model = None;
            execution.variant = None;
        }
        "agent" => execution.agent = None,
        "variant" => execution.variant = None,
        "targetsessionid" | "targetsession" => execution.target_session_id = None,
        "basebranch" => execution.base_branch = None,
        "maxcost" => execution.max_cost = None,
        _ => {
            return Err(Failure::invalid(format!(
                "unset takes model, agent, variant, targetSessionId, baseBranch or maxCost, not \"{name}\""
            )));
        }
    }
    Ok(())
}

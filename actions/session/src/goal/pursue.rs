//! The wake-up that moves a goal one step on. It may run twice, and sends nothing twice.

use chamberlain_sdk::sessions::{self, Content, Prompt, Turn};
use chamberlain_sdk::{Code, Failure, Result, call, storage};

use super::judge::{self, Verdict};
use super::{ABORTED, Goal, MAX_CONTINUATIONS, Phase, Status, dispatched, key, load};
use crate::prompt::{MAX_DISPATCH_MS, deliver};
use crate::wire::Target;

const MAX_BLOCKED_VERDICTS: u32 = 3;
const MAX_JUDGE_FAILURES: u32 = 2;

pub(crate) fn pursue(target: Target) -> Result<Target> {
    let id = &target.session_id;
    let Some(before) = load(id)?.filter(Goal::is_active) else {
        return Ok(target);
    };
    let mut goal = before.clone();
    let stepped = match &before.phase {
        Phase::Dispatching(prompt_id) => {
            let is_seen = sessions::has_message(id, prompt_id)?;
            if is_seen || !may_still_be_sent(&goal) {
                dispatched(id, is_seen)?;
                return Ok(target);
            }
            Ok(())
        }
        Phase::Continuing(prompt_id) => {
            send_continuation(id, prompt_id, &goal).map(|()| goal.phase = Phase::Working)
        }
        Phase::Working | Phase::Resuming => review(id, &mut goal),
    };
    match stepped {
        // Trying again would not help, and the goal must not stay active with nothing to move it.
        Err(failure) if is_permanent(&failure) => goal.stop(Status::Blocked, failure.message),
        stepped => stepped?,
    }
    // If the goal was paused or replaced meanwhile, that change stands, with its own wake-up.
    storage::transact(|transaction| {
        let current = transaction.get::<Goal>(&key(id))?;
        if current.as_ref() != Some(&before) {
            return Ok(());
        }
        goal.save(transaction, id)
    })?;
    Ok(target)
}

fn may_still_be_sent(goal: &Goal) -> bool {
    let began = goal.summary.created_at;
    began >= call::awake_since() && call::now() < began + MAX_DISPATCH_MS
}

fn is_permanent(failure: &Failure) -> bool {
    matches!(
        failure.code,
        Code::InvalidInput | Code::NotFound | Code::Conflict
    )
}

/// Stops the goal after a turn, or decides on a continuation.
fn review(session_id: &str, goal: &mut Goal) -> Result<()> {
    let turn = sessions::get_turn(session_id, None)?;
    if !turn.is_over() {
        return Ok(());
    }
    count_tokens(goal, sessions::last_tokens(session_id)?);
    let resumed = goal.phase == Phase::Resuming;
    match turn {
        Turn::Aborted if !resumed => goal.stop(Status::Paused, ABORTED),
        Turn::Failed(reason) if !resumed => {
            goal.stop(Status::Blocked, format!("the turn failed: {reason}"))
        }
        _ if goal.is_over_budget() => {
            goal.stop(Status::BudgetLimited, "the token budget is used up");
        }
        _ if goal.summary.turns_used >= MAX_CONTINUATIONS => {
            goal.stop(
                Status::Blocked,
                format!("it is not met after {MAX_CONTINUATIONS} continuations"),
            );
        }
        Turn::Succeeded => ask_judge(session_id, goal)?,
        // Cut short, so there is no answer to judge.
        _ => {}
    }
    if goal.is_active() {
        goal.summary.turns_used += 1;
        goal.phase = Phase::Continuing(sessions::new_prompt_id());
    }
    Ok(())
}

/// A count that falls means that the session was compacted. What was used before stays counted.
fn count_tokens(goal: &mut Goal, current: u64) {
    if current > 0 {
        goal.summary.tokens_used += current.checked_sub(goal.tokens_seen).unwrap_or(current);
        goal.tokens_seen = current;
    }
}

fn ask_judge(session_id: &str, goal: &mut Goal) -> Result<()> {
    let answer = sessions::get_answer(session_id, None)?
        .map(|message| message.text)
        .unwrap_or_default();
    let model = sessions::last_selection(session_id)?.model;
    let evaluation = match judge::evaluate(&goal.summary.objective, &answer, model) {
        Ok(evaluation) => evaluation,
        Err(failure) => {
            goal.failed_audits += 1;
            if goal.failed_audits >= MAX_JUDGE_FAILURES {
                goal.stop(
                    Status::Blocked,
                    format!("the judge failed twice in a row: {}", failure.message),
                );
            }
            return Ok(());
        }
    };
    goal.failed_audits = 0;
    goal.blocked_streak = if evaluation.verdict == Verdict::Blocked {
        goal.blocked_streak + 1
    } else {
        0
    };
    goal.summary.note = evaluation.note;
    if evaluation.verdict == Verdict::Complete {
        goal.stop(Status::Complete, "the judge found the objective met");
    } else if goal.blocked_streak >= MAX_BLOCKED_VERDICTS {
        goal.stop(
            Status::Blocked,
            format!("the judge found it blocked {MAX_BLOCKED_VERDICTS} times in a row"),
        );
    }
    Ok(())
}

fn send_continuation(session_id: &str, prompt_id: &str, goal: &Goal) -> Result<()> {
    if sessions::has_message(session_id, prompt_id)? {
        return Ok(());
    }
    let mut text = "Continue working toward the goal.".to_owned();
    if !goal.summary.note.is_empty() {
        text = format!("{text} The judge's note: {}", goal.summary.note);
    }
    let prompt = Prompt {
        id: prompt_id.to_owned(),
        content: Content::Text(text),
        // After a compaction the model may no longer have the objective.
        note: Some(format!(
            "The goal's objective, as a JSON string: {}",
            serde_json::to_string(&goal.summary.objective)?
        )),
        selection: sessions::last_selection(session_id)?,
    };
    let delivered = deliver(session_id, &prompt)?;
    // An abort that came meanwhile found no turn to stop.
    let stop_reason = load(session_id)?.and_then(|goal| goal.summary.status_reason);
    if stop_reason.as_deref() == Some(ABORTED) {
        return sessions::abort(session_id);
    }
    // The failure has this wake-up retried, with the same prompt id.
    if delivered.is_none() {
        return Err(Failure::failed(
            "the continuation did not appear in the session",
        ));
    }
    Ok(())
}

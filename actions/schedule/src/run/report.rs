//! What is recorded of a run's session when the run ends. None of it can keep the run from ending.

use std::path::Path;

use chamberlain_sdk::sessions::SessionQuery;
use chamberlain_sdk::worktrees::{self, BRANCH_PREFIX};
use chamberlain_sdk::{Code, Result, review, sessions};

use crate::active::{Active, Dispatched};
use crate::task::Run;

/// A task keeps a hundred of them. The session has the rest.
const MAX_ANSWER_BYTES: usize = 1000;
/// A session that is at work is among the most recently updated.
const MAX_RECENT_SESSIONS: u32 = 100;

#[derive(Default)]
pub(super) struct Report {
    answer: Option<String>,
    cost: Option<f64>,
    worktree_kept: Option<String>,
}

impl Report {
    /// It also cleans up the worktree, after which the session may not be within reach.
    pub(super) fn of(active: &Active) -> Self {
        let Some(session) = &active.session else {
            return Self::default();
        };
        let answer = sessions::get_answer(&session.session_id, session.answered_prompt())
            .unwrap_or_default();
        Self {
            answer: answer.map(|answer| start_of(answer.text)),
            cost: cost_so_far(active, session).ok(),
            worktree_kept: active.cleans_up.then(|| clean_up(session)).flatten(),
        }
    }

    pub(super) fn add_to(&self, run: &mut Run) {
        run.answer.clone_from(&self.answer);
        run.cost = self.cost;
        run.worktree_kept.clone_from(&self.worktree_kept);
    }
}

pub(super) fn cost_so_far(active: &Active, session: &Dispatched) -> Result<f64> {
    let all = review::usage(Some(&session.session_id), active.started_at)?;
    let cost = all.iter().fold(0.0, |sum, spending| sum + spending.cost);
    Ok((cost * 1e8).round() / 1e8)
}

fn start_of(mut text: String) -> String {
    if text.len() > MAX_ANSWER_BYTES {
        text.truncate(text.floor_char_boundary(MAX_ANSWER_BYTES));
        text.push('…');
    }
    text
}

/// Returns why the worktree stays, if it does.
fn clean_up(session: &Dispatched) -> Option<String> {
    let name = &session.worktree.as_ref()?.name;
    if is_folder_in_use(&session.session_id).unwrap_or(true) {
        return Some(format!("the worktree {name} may still be in use"));
    }
    let failure = worktrees::remove(name, false, BRANCH_PREFIX).err()?;
    (failure.code != Code::NotFound).then_some(failure.message)
}

/// By the run's session, or by one that its agent has started there.
fn is_folder_in_use(session_id: &str) -> Result<bool> {
    let own = sessions::get(session_id)?;
    let query = SessionQuery {
        all_directories: true,
        include_archived: true,
        limit: MAX_RECENT_SESSIONS,
    };
    let recent = sessions::list_sessions(query)?;
    for session in recent.iter().chain([&own]) {
        if Path::new(&session.directory).starts_with(&own.directory)
            && !sessions::get_turn(&session.id, None)?.is_over()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

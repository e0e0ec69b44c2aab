//! Follows each turn of a user's to its end. Until then it keeps the runtime running and counts
//! toward the user's limit. It is aborted when what it rests on ends.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::summary::last_turn_of;
use super::supervisor::UserRuntime;
use super::{Runtime, Runtimes};
use crate::base::contract::sessions::{Session, Turn};
use crate::base::failure::{Code, Result};
use crate::base::metrics;
use crate::base::names::no_such;
use crate::rules::policy::Basis;
use crate::services::opencode::{Hint, OpenCode};
use crate::services::store::LastTurn;

/// A caller can hear of a turn's end a moment before its place is free.
const PLACE_TIMEOUT: Duration = Duration::from_secs(1);
const QUIET_POLL: Duration = Duration::from_millis(200);
/// OpenCode holds about 20 MB for each workspace that it has opened.
const MAX_OPEN_WORKSPACES: usize = 8;

#[derive(Default)]
pub(super) struct Turns {
    /// How many places each session with a turn has.
    places: Mutex<HashMap<String, usize>>,
    freed: Notify,
    /// The one whose turn ended last is at the back.
    open_workspaces: Mutex<VecDeque<String>>,
}

impl Turns {
    fn take(&self, session: &str, most: usize) -> bool {
        let mut places = self.places.lock();
        if places.len() >= most && !places.contains_key(session) {
            return false;
        }
        *places.entry(session.to_owned()).or_default() += 1;
        true
    }

    fn free(&self, session: &str) {
        let mut places = self.places.lock();
        if let Some(held @ 2..) = places.remove(session) {
            places.insert(session.to_owned(), held - 1);
        }
        self.freed.notify_waiters();
    }

    /// Returns the workspace that is now one too many.
    fn note_workspace(&self, directory: &str) -> Option<String> {
        let mut open = self.open_workspaces.lock();
        open.retain(|other| other != directory);
        open.push_back(directory.to_owned());
        if open.len() > MAX_OPEN_WORKSPACES {
            open.pop_front()
        } else {
            None
        }
    }

    /// For a turn that begins there.
    fn keep_workspace(&self, directory: &str) {
        self.open_workspaces
            .lock()
            .retain(|other| other != directory);
    }
}

/// A place for one turn. Dropping it begins the following, so a caller who hangs up escapes nothing.
pub(crate) struct TurnPlace {
    runtimes: Arc<Runtimes>,
    runtime: Runtime,
    session: String,
}

impl Drop for TurnPlace {
    fn drop(&mut self) {
        let session = std::mem::take(&mut self.session);
        tokio::spawn(self.runtimes.clone().follow(self.runtime.clone(), session));
    }
}

impl Runtimes {
    /// To be held while the prompt is sent. None in the operator's runtime, which has no such limit.
    pub(crate) async fn place_for_turn(
        self: &Arc<Self>,
        runtime: &Runtime,
        session: &Session,
    ) -> Result<Option<TurnPlace>> {
        let Some(users) = &runtime.users else {
            return Ok(None);
        };
        let most = self.parts.settings.current().users.max_turns;
        let deadline = tokio::time::Instant::now() + PLACE_TIMEOUT;
        loop {
            let freed = users.turns.freed.notified();
            if users.turns.take(&session.id, most) {
                break;
            }
            if tokio::time::timeout_at(deadline, freed).await.is_err() {
                metrics::server_limit_hit("users.maxTurns");
                return Err(Code::Busy
                    .because(format!("a user may have {most} turns running at once"))
                    .with_fix(
                        "wait for one or abort it, or have the operator raise users.maxTurns",
                    ));
            }
        }
        let place = TurnPlace {
            runtimes: self.clone(),
            runtime: runtime.clone(),
            session: session.id.clone(),
        };
        users.turns.keep_workspace(&session.directory);
        self.refresh_summary(runtime, &session.id, Some(LastTurn::Unfinished))
            .await?;
        Ok(Some(place))
    }

    /// Also follows a turn that no prompt has begun, as when a command in the background ends.
    pub(super) async fn follow_turn_starts(self: &Arc<Self>, runtime: &Arc<UserRuntime>) {
        let mut hints = runtime.opencode.hints();
        loop {
            let Ok(Hint::Started(session)) = hints.recv().await else {
                continue;
            };
            _ = self
                .turn_starts
                .send((runtime.user.clone(), session.clone()));
            if !runtime.turns.places.lock().contains_key(&session) {
                runtime.turns.take(&session, usize::MAX);
                tokio::spawn(self.clone().follow(Runtime::of_user(runtime), session));
            }
        }
    }

    async fn follow(self: Arc<Self>, runtime: Runtime, id: String) {
        let Some(users) = &runtime.users else {
            return;
        };
        let ended = tokio::select! {
            ended = self.until_over(&runtime, &id) => ended,
            () = users.until_stopping() => return,
        };
        users.turns.free(&id);
        let recorded = async {
            let (session, turn) = ended?;
            let stored = self
                .refresh_summary(&runtime, &id, Some(last_turn_of(turn)))
                .await?;
            self.parts
                .ledger
                .catch_up(&runtime, stored.as_slice())
                .await?;
            if let Some(oldest) = users.turns.note_workspace(&session.directory) {
                runtime.connection().await?.client.release(&oldest).await?;
            }
            Result::<()>::Ok(())
        };
        if let Err(failure) = recorded.await {
            tracing::debug!(session = id, "a turn's end is not recorded: {failure}");
        }
    }

    async fn until_over(&self, opencode: &OpenCode, id: &str) -> Result<(Session, Turn)> {
        let session = opencode
            .connection()
            .await?
            .client
            .get(&id.parse()?)
            .await?
            .session;
        loop {
            let record = self
                .parts
                .store
                .session(id)
                .await?
                .ok_or_else(|| no_such("session", id))?;
            let bases: Vec<Basis> = record.mandate().rests_on().iter().cloned().collect();
            tokio::select! {
                over = opencode.wait_until_over(&session, false) => drop(over?),
                _ = self.parts.accounts.until_ended(&bases) => {
                    if !opencode.is_quiet(&session).await? {
                        opencode.abort(&session).await?;
                    }
                }
            }
            if opencode.is_quiet(&session).await? {
                let turn = opencode.turn(&session, None, Instant::now()).await?;
                return Ok((session, turn));
            }
            tokio::time::sleep(QUIET_POLL).await;
        }
    }
}

//! How far the answer to a prompt has come, and waiting for that to change.

use std::time::{Duration, Instant};

use tokio::sync::broadcast::error::RecvError;

use super::client::TurnEnd;
use super::transcript::Entry;
use super::{Client, Connection, Hint, OpenCode};
use crate::base::clock;
use crate::base::contract::sessions::{Message, Prompt, Session, Status, Turn, TurnState};
use crate::base::failure::{Code, Result};

/// A turn that is neither running nor recorded as ended for this long was cut short.
const GRACE_MS: u64 = 10_000;
/// After an error event, OpenCode may still record the error or try again.
const ERROR_GRACE_MS: u64 = 500;
/// No event tells that a turn will never begin, so that state is polled.
const STARTING_POLL: Duration = Duration::from_millis(100);
/// OpenCode goes idle a moment before it completes the last message.
const RECHECK_DELAY: Duration = Duration::from_millis(300);
/// A wait outlasts failed reads for this long.
const MAX_OUTAGE: Duration = Duration::from_secs(15);

impl OpenCode {
    /// Here and below, what is returned was read after `since`.
    pub(crate) async fn status(&self, session: &Session, since: Instant) -> Result<Status> {
        let connection = self.connection().await?;
        let client = &*connection.client;
        if self.settled(client, session, None, since).await?.is_some() {
            return Ok(Status::Idle);
        }
        let mut status = self
            .activity(client, session, since)
            .await?
            .status_of(&session.id);
        if status == Status::Busy {
            status = client
                .retry(session)
                .await?
                .map_or(Status::Busy, Status::Retrying);
        }
        let just_prompted =
            self.events.record_of(&session.id).prompted_at + GRACE_MS > clock::of_machine();
        match &mut status {
            Status::Retrying(retry) => {
                retry.message = connection
                    .scrub(Some(&session.directory), &retry.message)
                    .await
            }
            // OpenCode reads as idle between taking a prompt and beginning on it.
            Status::Idle if just_prompted && !is_over(&self.turn(session, None, since).await?) => {
                status = Status::Busy
            }
            _ => {}
        }
        Ok(status)
    }

    /// The turn of that prompt, else of the newest.
    pub(crate) async fn turn(
        &self,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
    ) -> Result<Turn> {
        let connection = self.connection().await?;
        let mut turn = self.observe(&connection, session, prompt, since).await?;
        // What OpenCode's last run left unfinished will not be completed now.
        let may_be_finishing = self.events.record_of(&session.id).at >= connection.launched_at;
        if turn == Turn::Interrupted && may_be_finishing {
            tokio::time::sleep(RECHECK_DELAY).await;
            turn = self
                .observe(&connection, session, prompt, Instant::now())
                .await?;
        }
        if let Turn::Failed(reason) = &mut turn {
            *reason = connection.scrub(Some(&session.directory), reason).await;
        }
        Ok(turn)
    }

    /// What answers that prompt, else the newest.
    pub(crate) async fn answer(
        &self,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
    ) -> Result<Option<Message>> {
        let connection = self.connection().await?;
        let client = &*connection.client;
        match self.settled(client, session, prompt, since).await? {
            Some(settled) => Ok(settled.answer),
            None => client.answer(session, prompt).await,
        }
    }

    async fn observe(
        &self,
        connection: &Connection,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
    ) -> Result<Turn> {
        let client = &*connection.client;
        if prompt.is_some_and(|id| client.has_no_turn(id)) {
            return Ok(Turn::Succeeded);
        }
        if let Some(settled) = self.settled(client, session, prompt, since).await? {
            return Ok(settled.turn);
        }
        if let Some(turn) = self.active_turn(client, session, since).await? {
            return Ok(turn);
        }
        // Its end may have been told of during that read.
        if let Some(settled) = self.settled(client, session, prompt, since).await? {
            return Ok(settled.turn);
        }
        let is_wanted = |entry: &Entry| prompt.map_or(entry.is_prompt(), |id| entry.id == id);
        // The queue first: a prompt that leaves it between the two reads is then still seen.
        if let Some(queued) = client.queued(session).await?.into_iter().rfind(is_wanted) {
            return Ok(self.infer_turn(connection, session, &[queued]));
        }
        let (entries, found) = client.read_back(session, is_wanted).await?;
        if !found {
            // An abort takes a prompt out of the queue.
            return Ok(prompt.map_or(Turn::Absent, |_| Turn::Aborted));
        }
        Ok(match client.turn_end(&entries) {
            TurnEnd::Over(turn) => turn,
            TurnEnd::OverIfStillIdle => {
                let active = self.active_turn(client, session, Instant::now()).await?;
                active.unwrap_or(Turn::Succeeded)
            }
            TurnEnd::Open => self.infer_turn(connection, session, &entries),
        })
    }

    /// How the turn ended that was the newest at that time, whatever has begun since.
    pub(super) async fn turn_that_ended_by(&self, session: &Session, time: u64) -> Result<Turn> {
        let connection = self.connection().await?;
        let client = &*connection.client;
        let began_it = |entry: &Entry| entry.is_prompt() && entry.created_at < time;
        let (mut entries, _) = client.read_back(session, began_it).await?;
        let next = entries.iter().skip(1).position(Entry::is_prompt);
        entries.truncate(next.map_or(usize::MAX, |position| position + 1));
        Ok(match client.turn_end(&entries) {
            TurnEnd::Over(Turn::Failed(reason)) => {
                Turn::Failed(connection.scrub(Some(&session.directory), &reason).await)
            }
            TurnEnd::Over(turn) => turn,
            TurnEnd::OverIfStillIdle => Turn::Succeeded,
            TurnEnd::Open => Turn::Interrupted,
        })
    }

    /// None if the session is idle.
    async fn active_turn(
        &self,
        client: &dyn Client,
        session: &Session,
        since: Instant,
    ) -> Result<Option<Turn>> {
        let activity = self.activity(client, session, since).await?;
        Ok(match activity.status_of(&session.id) {
            Status::Idle => None,
            Status::Waiting(requests) => Some(Turn::Waiting(requests)),
            Status::Busy | Status::Retrying(_) => Some(Turn::Running),
        })
    }

    /// The state of a turn that does not run and has no recorded end, by how long it was quiet.
    fn infer_turn(&self, connection: &Connection, session: &Session, entries: &[Entry]) -> Turn {
        let record = self.events.record_of(&session.id);
        let now = clock::of_machine();
        let prompted_at = entries.first().map_or(0, |prompt| prompt.created_at);
        let touched_at = entries
            .iter()
            .map(Entry::last_touched)
            .max()
            .unwrap_or_default();
        if let Some((ended_at, turn)) = record.ending
            && ended_at >= prompted_at
            && now >= record.at + ERROR_GRACE_MS
        {
            return turn;
        }
        if touched_at < connection.launched_at || now >= touched_at.max(record.at) + GRACE_MS {
            return Turn::Interrupted;
        }
        Turn::Starting
    }

    /// The turn, and the retry that holds it up.
    async fn turn_state(
        &self,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
    ) -> Result<TurnState> {
        let turn = self.turn(session, prompt, since).await?;
        let mut retry = None;
        // Only after an event has told of one, since on 2.x it costs each waiter a request.
        if turn == Turn::Running
            && self.events.record_of(&session.id).has_retried
            && let Status::Retrying(current) = self.status(session, since).await?
        {
            retry = Some(current);
        }
        Ok(TurnState { turn, retry })
    }

    /// Returns the first turn that `done` accepts. Cancel safe.
    pub(crate) async fn wait_until(
        &self,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
        done: impl Fn(&Turn) -> bool,
    ) -> Result<Turn> {
        let state = self.watch(session, prompt, since, |state| done(&state.turn));
        Ok(state.await?.turn)
    }

    /// Returns the first state that `done` accepts. Cancel safe.
    pub(crate) async fn watch(
        &self,
        session: &Session,
        prompt: Option<&str>,
        since: Instant,
        done: impl Fn(&TurnState) -> bool,
    ) -> Result<TurnState> {
        // Before the first read, so that no change falls between the two.
        let mut hints = self.hints();
        let mut failing_since = None;
        loop {
            let mut is_running = false;
            let poll = match self.turn_state(session, prompt, since).await {
                Ok(state) if done(&state) => return Ok(state),
                Ok(state) => {
                    failing_since = None;
                    is_running = state.turn == Turn::Running && state.retry.is_none();
                    (state.turn == Turn::Starting).then_some(STARTING_POLL)
                }
                Err(failure) if matches!(failure.code, Code::Unavailable | Code::Timeout) => {
                    let outage = failing_since.get_or_insert_with(Instant::now).elapsed();
                    // It takes as long an outage to find OpenCode unresponsive.
                    if outage > MAX_OUTAGE || self.is_unresponsive() {
                        return Err(failure);
                    }
                    Some(Duration::from_secs(1))
                }
                Err(failure) => return Err(failure),
            };
            let relevant_hint = async {
                loop {
                    match hints.recv().await {
                        Ok(Hint::Started(id) | Hint::Changed(id)) if id != session.id => {}
                        // 1.x says so before each step, and once more just before the end.
                        Ok(Hint::Started(_)) if is_running => {}
                        Ok(_) | Err(RecvError::Lagged(_) | RecvError::Closed) => break,
                    }
                }
            };
            _ = tokio::time::timeout(poll.unwrap_or(Duration::MAX), relevant_hint).await;
            // The next read covers whatever else is queued.
            hints = hints.resubscribe();
        }
    }

    pub(crate) async fn wait_until_over(
        &self,
        session: &Session,
        or_blocked: bool,
    ) -> Result<Turn> {
        self.wait_until(session, None, Instant::now(), |turn| {
            is_over(turn) || or_blocked && matches!(turn, Turn::Waiting(_))
        })
        .await
    }

    /// `steers` has a busy session take the prompt at its next step, also where it could wait.
    pub(crate) async fn send(
        &self,
        session: &Session,
        prompt: &Prompt,
        steers: bool,
    ) -> Result<String> {
        let connection = self.connection().await?;
        let turn_before = self.events.feeds.newest_turn_id(&session.id);
        let id = connection.client.send(session, prompt, steers).await?;
        // So that nobody who follows from now on is given the turn before.
        if self.events.feeds.newest_turn_id(&session.id) == turn_before {
            self.events.feeds.begin_turn(&session.id);
        }
        self.events
            .update_record(&session.id, |record, now| record.prompted_at = now);
        self.events.hint(Hint::Changed(session.id.clone()));
        Ok(id)
    }

    pub(crate) async fn abort(&self, session: &Session) -> Result<()> {
        // An abort does nothing to a turn that is about to begin.
        let begun = self.wait_until(session, None, Instant::now(), |turn| {
            *turn != Turn::Starting
        });
        _ = tokio::time::timeout(Duration::from_secs(5), begun).await;
        self.connection().await?.client.abort(session).await?;
        self.refuse_asks_of(&session.id);
        self.events.update_record(&session.id, |record, now| {
            record.ending = Some((now, Turn::Aborted))
        });
        self.events.hint(Hint::Changed(session.id.clone()));
        Ok(())
    }
}

pub(crate) fn is_over(turn: &Turn) -> bool {
    !matches!(turn, Turn::Starting | Turn::Running | Turn::Waiting(_))
}

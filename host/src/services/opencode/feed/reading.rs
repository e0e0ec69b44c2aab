//! Reading a turn. Its first reader starts one watcher, which asks OpenCode for them all.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::log::TurnLog;
use crate::base::contract::feeds::{Happening, Page};
use crate::base::contract::sessions::{Request, Session, Turn, TurnState};
use crate::base::failure::{Code, Failure, Result};
use crate::services::opencode::transcript::{Entry, Kind};
use crate::services::opencode::{Client, OpenCode, is_over};

/// A read can find a turn over before its last events have come, or before the first has.
const EVENT_LAG: Duration = Duration::from_secs(1);

impl OpenCode {
    /// As the contract's `feeds.read`. Cancel safe.
    pub(crate) async fn read_feed(
        self: &Arc<Self>,
        session: &Session,
        after: Option<&str>,
        timeout: Duration,
    ) -> Result<Page> {
        let (turn, from) = match after {
            Some(cursor) => self
                .find_cursor(session, cursor)
                .ok_or_else(cannot_resume)?,
            None => (self.events.feeds.newest_turn(&session.id), 0),
        };
        if turn.start_watching() {
            let opencode = self.clone();
            let session = session.clone();
            let turn = turn.clone();
            tokio::spawn(async move {
                turn.stop_watching(opencode.watch_for_readers(&session, &turn).await)
            });
        }
        tokio::time::timeout(timeout, turn.until_item(from))
            .await
            .unwrap_or(Ok(()))?;
        Ok(turn.page(from))
    }

    fn find_cursor(&self, session: &Session, cursor: &str) -> Option<(Arc<TurnLog>, usize)> {
        let (turn, number) = parse_cursor(cursor)?;
        Some((self.events.feeds.turn(&session.id, turn)?, number))
    }

    /// Adds each new request and state to the log, the last when all else is there.
    async fn watch_for_readers(&self, session: &Session, log: &TurnLog) -> Result<()> {
        let mut known: Option<TurnState> = None;
        loop {
            let is_new = |state: &TurnState| Some(state) != known.as_ref();
            let mut state = tokio::select! {
                biased;
                closed_at = log.until_superseded() => TurnState {
                    turn: self.turn_that_ended_by(session, closed_at).await?,
                    retry: None,
                },
                state = self.watch(session, None, Instant::now(), is_new) => state?,
            };
            let awaits_events = log.is_open() && !log.is_begun_unseen();
            if is_over(&state.turn)
                && awaits_events
                && tokio::time::timeout(EVENT_LAG, log.until_closed())
                    .await
                    .is_err()
            {
                state.turn = self.turn(session, None, Instant::now()).await?;
            }

            if is_over(&state.turn) {
                if !log.has_content() && !log.is_superseded() {
                    fill_from_transcript(&*self.connection().await?.client, session, log).await?;
                }
                log.add(&session.id, Happening::State(state));
                return Ok(());
            }
            if known.is_none() && log.is_begun_unseen() {
                log.add(&session.id, Happening::Gap);
            }
            let asked_before = known.as_ref().map_or(&[][..], requests_of);
            for request in requests_of(&state)
                .iter()
                .filter(|request| !asked_before.contains(request))
            {
                log.add(&request.session_id, Happening::Request(request.clone()));
            }
            log.add(&session.id, Happening::State(state.clone()));
            known = Some(state);
        }
    }
}

fn cannot_resume() -> Failure {
    Code::Conflict
        .because("the turn of that event id is no longer kept")
        .with_fix("follow again without Last-Event-ID, to get the newest turn from its start")
}

fn requests_of(state: &TurnState) -> &[Request] {
    match &state.turn {
        Turn::Waiting(requests) => requests,
        _ => &[],
    }
}

/// For a turn that no events were seen of. Each message is one delta, and subagents' are in order
/// of time among their parent's.
async fn fill_from_transcript(client: &dyn Client, session: &Session, log: &TurnLog) -> Result<()> {
    let (entries, _) = client.read_back(session, Entry::is_prompt).await?;
    let began = entries.first().map_or(u64::MAX, |prompt| prompt.created_at);
    let mut steps: Vec<(String, Entry)> = entries
        .into_iter()
        .map(|entry| (session.id.clone(), entry))
        .collect();
    for child in client.children(session).await? {
        let child = child.session;
        if child.updated_at < began {
            continue;
        }
        let (entries, _) = client
            .read_back(&child, |entry| entry.created_at < began)
            .await?;
        let within = entries
            .into_iter()
            .filter(|entry| entry.created_at >= began);
        steps.extend(within.map(|entry| (child.id.clone(), entry)));
    }
    steps.sort_by_key(|(_, entry)| entry.created_at);

    for (session, entry) in steps {
        let Kind::Step(step) = entry.kind else {
            continue;
        };
        if !step.reasoning.is_empty() {
            log.add(&session, Happening::Reasoning(step.reasoning));
        }
        if !entry.text.is_empty() {
            log.add(&session, Happening::Text(entry.text));
        }
        for call in step.tools {
            log.add(&session, Happening::Tool(call));
        }
    }
    Ok(())
}

/// The turn's id, and the number of the item to go on with.
fn parse_cursor(cursor: &str) -> Option<(&str, usize)> {
    let (turn, number) = cursor.split_once('-')?;
    Some((turn, number.parse::<u32>().ok()? as usize))
}

#[cfg(test)]
mod fuzz {
    use proptest::prelude::*;

    use super::*;
    use crate::base::contract::feeds::Happening;
    use crate::mutations::{config, mutated};

    proptest! {
        #![proptest_config(config())]

        #[test]
        fn an_event_id_leads_only_to_later_items(id in mutated(vec!["4f1c-1".to_owned(), "4f1c-4294967295".to_owned()])) {
            let turn = TurnLog::new();
            for _ in 0..3 {
                turn.add("ses_1", Happening::Gap);
            }
            if let Some((_, from)) = parse_cursor(&id) {
                let page = turn.page(from);
                let numbers = page.items.iter().map(|item| parse_cursor(&item.cursor).unwrap().1);
                prop_assert!(numbers.eq(from + 1..=3));
            }
        }
    }
}

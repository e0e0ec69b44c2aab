//! Buffers each running turn once, for all who follow it. OpenCode resumes no stream, and shows no
//! text until a message has ended.
//!
//! Recording never waits for a reader. A turn's items keep their numbers, so a reader that comes
//! back with one loses and repeats nothing, or else is told of the gap.

mod log;
mod reading;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::log::TurnLog;
use super::StepUsage;
use crate::base::contract::feeds::{Happening, Outcome, ToolCall};

/// For each session, so that a reader can come back after the next ones have begun.
const KEPT_TURNS: usize = 4;
/// How long a session's turns are kept after the last has ended.
const KEPT_FOR: Duration = Duration::from_secs(300);
/// Past it, sessions whose turns have ended are forgotten early.
const MAX_KEPT_BYTES: usize = 32 << 20;
/// Even then, a live reader has this long to read a turn's end.
const KEPT_AT_LEAST: Duration = Duration::from_secs(10);
/// A subagent's items go to this many sessions above it.
const MAX_DEPTH: usize = 16;

#[derive(Clone, Copy, Debug)]
pub(crate) enum Prose {
    Text,
    Reasoning,
}

/// What an event of either line says a turn is doing.
pub(crate) struct Progress {
    pub(super) session: String,
    pub(super) what: What,
}

pub(crate) enum What {
    ChildOf(String),
    PartBegan {
        part: String,
        kind: Prose,
    },
    Delta {
        part: String,
        text: String,
    },
    /// With its whole text.
    PartEnded {
        part: String,
        kind: Prose,
        text: String,
    },
    Tool(ToolCall),
    Spent(StepUsage),
    Idle,
}

#[derive(Default)]
pub(super) struct Feeds(Mutex<HashMap<String, Feed>>);

struct Feed {
    /// Oldest first.
    turns: VecDeque<Arc<TurnLog>>,
    /// A turn may have run unseen since the newest of those.
    is_stale: bool,
    /// Events were lost while a turn ran that nobody followed. What is seen next may be its rest.
    may_lack_start: bool,
    parent: Option<String>,
    parts: HashMap<String, Part>,
    /// Whether each tool call of the running turn has ended. 1.x tells of one many times.
    tools: HashMap<String, bool>,
    touched: Instant,
}

struct Part {
    kind: Prose,
    recorded_bytes: usize,
    /// A delta may be missing, so the rest is taken from its whole text.
    is_broken: bool,
}

impl Prose {
    fn happening(self, text: String) -> Happening {
        match self {
            Self::Text => Happening::Text(text),
            Self::Reasoning => Happening::Reasoning(text),
        }
    }
}

impl Default for Feed {
    fn default() -> Self {
        Self {
            turns: VecDeque::new(),
            is_stale: false,
            may_lack_start: false,
            parent: None,
            parts: HashMap::new(),
            tools: HashMap::new(),
            touched: Instant::now(),
        }
    }
}

impl Feed {
    fn newest(&self) -> Option<&Arc<TurnLog>> {
        self.turns.back().filter(|_| !self.is_stale)
    }

    fn add_turn(&mut self) -> Arc<TurnLog> {
        if self.turns.len() == KEPT_TURNS {
            self.turns.pop_front();
        }
        if let Some(previous) = self.turns.back() {
            previous.supersede();
        }
        let turn = Arc::new(TurnLog::new());
        self.turns.push_back(turn.clone());
        self.is_stale = false;
        self.touched = Instant::now();
        turn
    }

    fn is_running(&self) -> bool {
        self.newest().is_some_and(|turn| turn.is_open())
    }

    /// What there is to tell a reader.
    fn follow(&mut self, what: What) -> Option<Happening> {
        self.touched = Instant::now();
        match what {
            What::ChildOf(parent) => self.parent = Some(parent),
            What::PartBegan { part, kind } => {
                self.parts.entry(part).or_insert(Part {
                    kind,
                    recorded_bytes: 0,
                    is_broken: false,
                });
            }
            What::Delta { part, text } => {
                let part = self.parts.get_mut(&part).filter(|part| !part.is_broken)?;
                part.recorded_bytes += text.len();
                return Some(part.kind.happening(text));
            }
            What::PartEnded { part, kind, text } => {
                let part = self.parts.entry(part).or_insert(Part {
                    kind,
                    recorded_bytes: 0,
                    is_broken: true,
                });
                let rest = text
                    .get(part.recorded_bytes..)
                    .filter(|rest| !rest.is_empty())?;
                part.recorded_bytes = text.len();
                return Some(kind.happening(rest.to_owned()));
            }
            What::Tool(call) => {
                let has_ended = call.outcome != Outcome::Running;
                if self.tools.insert(call.id.clone(), has_ended) != Some(has_ended) {
                    return Some(Happening::Tool(call));
                }
            }
            What::Idle => {
                self.parts.clear();
                self.tools.clear();
                self.newest()?.close();
            }
            What::Spent(_) => {}
        }
        None
    }
}

impl Feeds {
    /// Nothing begins while a turn is open: its further prompts and steps are part of it.
    pub(super) fn begin_turn(&self, session: &str) {
        let mut feeds = self.0.lock();
        let feed = feeds.entry(session.to_owned()).or_default();
        if feed.is_running() {
            return;
        }
        let turn = feed.add_turn();
        if std::mem::take(&mut feed.may_lack_start) {
            turn.add(session, Happening::Gap);
        }
    }

    pub(super) fn newest_turn_id(&self, session: &str) -> Option<String> {
        Some(self.0.lock().get(session)?.newest()?.id.clone())
    }

    pub(super) fn record(&self, Progress { session, what }: Progress) {
        let mut feeds = self.0.lock();
        let Some(happening) = feeds.entry(session.clone()).or_default().follow(what) else {
            return;
        };
        let parent_of = |feed: &&Feed| feeds.get(feed.parent.as_ref()?);
        for feed in std::iter::successors(feeds.get(&session), parent_of).take(MAX_DEPTH) {
            if let Some(turn) = feed.newest().filter(|turn| turn.is_open()) {
                turn.add(&session, happening.clone());
            }
        }
    }

    /// Events may have been lost just now.
    pub(super) fn note_gap(&self) {
        for (session, feed) in self.0.lock().iter_mut() {
            for part in feed.parts.values_mut() {
                part.is_broken = true;
            }
            match feed
                .newest()
                .filter(|turn| turn.is_open() && turn.is_watched())
            {
                Some(turn) => turn.add(session, Happening::Gap),
                None => {
                    feed.may_lack_start |= feed.is_running();
                    feed.is_stale = true;
                }
            }
        }
    }

    pub(super) fn forget_old(&self) {
        let mut feeds = self.0.lock();
        let turns = feeds.values().flat_map(|feed| &feed.turns);
        let has_room = turns.map(|turn| turn.bytes()).sum::<usize>() <= MAX_KEPT_BYTES;
        let kept_for = if has_room { KEPT_FOR } else { KEPT_AT_LEAST };
        feeds.retain(|_, feed| feed.is_running() || feed.touched.elapsed() < kept_for);
    }

    /// With none recorded, an empty one, which its watcher fills from the transcript.
    fn newest_turn(&self, session: &str) -> Arc<TurnLog> {
        let mut feeds = self.0.lock();
        let feed = feeds.entry(session.to_owned()).or_default();
        feed.newest()
            .cloned()
            .unwrap_or_else(|| feed.add_turn().begun_unseen())
    }

    fn turn(&self, session: &str, id: &str) -> Option<Arc<TurnLog>> {
        self.0
            .lock()
            .get(session)?
            .turns
            .iter()
            .find(|turn| turn.id == id)
            .cloned()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(feeds: &Feeds, session: &str, what: What) {
        feeds.record(Progress {
            session: session.to_owned(),
            what,
        });
    }

    fn began() -> What {
        What::PartBegan {
            part: "p".to_owned(),
            kind: Prose::Text,
        }
    }

    fn delta(text: &str) -> What {
        What::Delta {
            part: "p".to_owned(),
            text: text.to_owned(),
        }
    }

    fn happenings(turn: &TurnLog, from: usize) -> Vec<Happening> {
        turn.page(from)
            .items
            .into_iter()
            .map(|item| item.happening)
            .collect()
    }

    fn text(text: &str) -> Happening {
        Happening::Text(text.to_owned())
    }

    #[test]
    fn a_subagents_text_reaches_its_parents_turn_and_a_new_turn_begins_apart() {
        let feeds = Feeds::default();
        feeds.begin_turn("top");
        let first = feeds.newest_turn("top");
        for what in [
            What::ChildOf("top".to_owned()),
            began(),
            delta("below"),
            What::Idle,
        ] {
            record(&feeds, "sub", what);
        }
        feeds.begin_turn("top");
        for what in [began(), delta("above"), What::Idle] {
            record(&feeds, "top", what);
        }
        feeds.begin_turn("top");

        assert_eq!(happenings(&first, 0), [text("below"), text("above")]);
        assert_eq!(
            happenings(&feeds.turn("top", &first.id).unwrap(), 1),
            [text("above")]
        );
        assert_eq!(happenings(&feeds.newest_turn("top"), 0), []);
    }

    #[test]
    fn text_that_was_lost_with_the_event_stream_comes_at_its_parts_end() {
        let feeds = Feeds::default();
        feeds.begin_turn("s");
        let turn = feeds.newest_turn("s");
        turn.start_watching();
        record(&feeds, "s", began());
        record(&feeds, "s", delta("one "));
        feeds.note_gap();
        record(&feeds, "s", delta("three"));
        for _ in 0..2 {
            record(
                &feeds,
                "s",
                What::PartEnded {
                    part: "p".to_owned(),
                    kind: Prose::Text,
                    text: "one two three".to_owned(),
                },
            );
        }
        assert_eq!(
            happenings(&turn, 0),
            [text("one "), Happening::Gap, text("two three")]
        );
    }

    #[test]
    fn an_endless_turn_keeps_to_its_size_and_a_late_reader_is_told() {
        let turn = TurnLog::new();
        for _ in 0..20_000 {
            turn.add("s", text(&"x".repeat(1000)));
        }
        assert!(turn.bytes() <= log::MAX_BYTES);
        let page = turn.page(0);
        assert_eq!(page.items[0].happening, Happening::Gap);
        assert!(page.items.len() < 100 && !page.is_last);
    }
}

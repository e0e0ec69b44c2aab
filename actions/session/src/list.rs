//! `session.list`. Rows come the last updated first, and a cursor names the last row of a page.

use std::collections::HashSet;

use chamberlain_sdk::sessions::{self, Session, SessionQuery};
use chamberlain_sdk::{Failure, Result, call, review};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::usage::rounded;
use crate::wire::{LastTurn, Status};

const DEFAULT_LIMIT: u32 = 10;
/// The last turn costs each row a read of its transcript, so a long list has it only at the top.
const ROWS_WITH_LAST_TURN: usize = 100;

#[derive(Deserialize, JsonSchema, Clone, Copy)]
#[serde(rename_all = "lowercase")]
enum Wanted {
    Idle,
    Busy,
    Retry,
    Waiting,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    /// Default 10
    #[schemars(range(min = 1, max = 10_000))]
    #[schemars(extend("help" = "How many to show. Default 10"))]
    limit: Option<u32>,
    /// session.list: archived too. session.messages: no limit
    #[serde(default)]
    #[schemars(extend("help" = "Show archived sessions too"))]
    all: bool,
    #[serde(default)]
    #[schemars(extend("help" = "Show what each does now, and how its last turn ended"))]
    with_status: bool,
    #[serde(default)]
    #[schemars(extend("help" = "List those of every directory"))]
    all_directories: bool,
    /// Only those whose title has every word of this
    #[schemars(length(max = 1_000), extend("unlisted" = true))]
    query: Option<String>,
    /// Only those that have this status now
    #[schemars(extend("unlisted" = true))]
    status: Option<Wanted>,
    /// Only those updated since then, such as 12h, 7d or a date
    #[schemars(extend("unlisted" = true))]
    since: Option<String>,
    /// Only archived sessions
    #[serde(default)]
    #[schemars(extend("unlisted" = true))]
    archived: bool,
    /// Go on from the nextCursor of the page before
    #[schemars(length(max = 300), extend("unlisted" = true))]
    cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing {
    sessions: Vec<Row>,
    limit: u32,
    directory: Option<String>,
    archived: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Row {
    id: String,
    title: String,
    directory: String,
    #[serde(rename = "parentID", skip_serializing_if = "Option::is_none")]
    parent_id: Option<String>,
    time: Times,
    model: Option<String>,
    agent: Option<String>,
    cost: f64,
    /// The session whose agent created it.
    #[serde(skip_serializing_if = "Option::is_none")]
    started_by: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_turn: Option<LastTurn>,
}

#[derive(Serialize)]
struct Times {
    created: u64,
    updated: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    archived: Option<u64>,
}

impl Row {
    fn new(session: Session, details: review::Details) -> Self {
        Self {
            id: session.id,
            title: session.title,
            directory: session.directory,
            parent_id: session.parent_id,
            time: Times {
                created: session.created_at,
                updated: session.updated_at,
                archived: session.archived_at,
            },
            model: details.selection.model.map(|model| model.to_string()),
            agent: details.selection.agent,
            cost: rounded(details.cost),
            started_by: details.started_by,
            status: None,
            last_turn: None,
        }
    }
}

/// A session's place in the order of rows. Later rows have lower ones.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Position {
    updated_at: u64,
    id: String,
}

impl Position {
    fn of(session: &Session) -> Self {
        Self {
            updated_at: session.updated_at,
            id: session.id.clone(),
        }
    }

    fn parse(cursor: &str) -> Result<Self> {
        let parsed = cursor.split_once('-').and_then(|(time, id)| {
            Some(Self {
                updated_at: time.parse().ok()?,
                id: id.to_owned(),
            })
        });
        parsed.ok_or_else(|| Failure::invalid("cursor must be the nextCursor of an earlier list"))
    }
}

struct Search {
    is_whole_project: bool,
    query: SessionQuery,
    words: String,
    since: u64,
    only_archived: bool,
    status: Option<Wanted>,
    statuses: Statuses,
    /// That of the last session that was looked at.
    position: Option<Position>,
}

impl Search {
    /// Reads ever further back, until it has that many or there are no more.
    fn find(&mut self, count: usize) -> Result<Vec<Session>> {
        let mut found = Vec::new();
        loop {
            let (listed, is_all) = self.read()?;
            for session in listed {
                if session.updated_at < self.since {
                    return Ok(found);
                }
                if self.takes(&session) {
                    found.push(session);
                }
                if found.len() == count {
                    return Ok(found);
                }
            }
            if is_all {
                return Ok(found);
            }
            self.query.limit = self.query.limit.saturating_mul(4);
        }
    }

    /// In order, and whether that is all of them.
    fn read(&self) -> Result<(Vec<Session>, bool)> {
        let mut listed = if self.is_whole_project {
            sessions::list_project_sessions(self.query)?
        } else {
            sessions::list_sessions(self.query)?
        };
        listed.sort_by_cached_key(|session| std::cmp::Reverse(Position::of(session)));
        let is_all = listed.len() < self.query.limit as usize;
        // Others of the same millisecond may lie beyond the limit.
        let oldest = listed.last().map(|session| session.updated_at);
        listed.retain(|session| is_all || Some(session.updated_at) != oldest);
        Ok((listed, is_all))
    }

    fn takes(&mut self, session: &Session) -> bool {
        let position = Position::of(session);
        if self.position.as_ref().is_some_and(|seen| position >= *seen) {
            return false;
        }
        self.position = Some(position);

        let title = session.title.to_lowercase();
        if !self
            .words
            .split_whitespace()
            .all(|word| title.contains(word))
        {
            return false;
        }
        if self.only_archived && session.archived_at.is_none() {
            return false;
        }
        self.status.is_none_or(|wanted| {
            matches!(
                (wanted, self.statuses.of(&session.id, &session.directory)),
                (Wanted::Idle, Status::Idle)
                    | (Wanted::Busy, Status::Busy)
                    | (Wanted::Retry, Status::Retry { .. })
                    | (Wanted::Waiting, Status::Waiting { .. })
            )
        })
    }
}

/// Status is read by directory, so after one failure the rest there would fail too, as slowly.
#[derive(Default)]
struct Statuses {
    unreadable: HashSet<String>,
}

impl Statuses {
    fn of(&mut self, id: &str, directory: &str) -> Status {
        if self.unreadable.contains(directory) {
            return Status::Unknown;
        }
        Status::of(id).unwrap_or_else(|_| {
            self.unreadable.insert(directory.to_owned());
            Status::Unknown
        })
    }

    fn add_to(&mut self, rows: &mut [Row]) {
        for (index, row) in rows.iter_mut().enumerate() {
            let status = self.of(&row.id, &row.directory);
            if index < ROWS_WITH_LAST_TURN {
                row.last_turn = LastTurn::of(&row.id, &status).unwrap_or_default();
            }
            row.status = Some(status);
        }
    }
}

pub(crate) fn list(input: Input) -> Result<Listing> {
    let limit = input.limit.unwrap_or(DEFAULT_LIMIT);
    let scope = call::get_scope().filter(|_| !input.all_directories);
    let mut search = Search {
        is_whole_project: scope.as_ref().is_some_and(|scope| scope.by_project_id),
        // One tells that there is a further page, and the last is dropped.
        query: SessionQuery {
            all_directories: scope.is_none(),
            include_archived: input.all || input.archived,
            limit: limit + 2,
        },
        words: input.query.unwrap_or_default().to_lowercase(),
        since: input.since.as_deref().map_or(Ok(0), call::parse_since)?,
        only_archived: input.archived,
        status: input.status,
        statuses: Statuses::default(),
        position: input.cursor.as_deref().map(Position::parse).transpose()?,
    };

    let mut found = search.find(limit as usize + 1)?;
    let has_more = found.len() > limit as usize;
    found.truncate(limit as usize);
    let last = found.last().filter(|_| has_more);
    let next_cursor = last.map(|last| format!("{}-{}", last.updated_at, last.id));

    let ids: Vec<String> = found.iter().map(|session| session.id.clone()).collect();
    let with_details = found.into_iter().zip(review::get_details(&ids)?);
    let mut rows: Vec<Row> = with_details
        .map(|(session, details)| Row::new(session, details))
        .collect();
    if input.with_status || input.status.is_some() {
        search.statuses.add_to(&mut rows);
    }

    let archived = match (input.archived, input.all) {
        (true, _) => "only",
        (false, true) => "included",
        (false, false) => "excluded",
    };
    Ok(Listing {
        sessions: rows,
        limit,
        directory: scope.map(|scope| scope.directory),
        archived,
        next_cursor,
    })
}

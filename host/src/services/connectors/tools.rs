//! The tools that a connection's server lists, each with the digest of its whole definition.

use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use serde_json::Value;

use super::MAX_ANSWER_BYTES;
use super::connection::{Connection, Problem};
use crate::base::contract::connectors::{Tool, Trust};
use crate::base::failure::{Code, Failure};
use crate::base::secret::digest;

/// Not every server says when its tools change, and a list for each call would double its time.
const MAX_AGE: Duration = Duration::from_secs(10);
const MAX_PAGES: usize = 100;

/// None has been given its trust yet.
pub(super) type Listed = Arc<[Tool]>;

#[derive(Default)]
pub(super) struct ToolCache(Mutex<Cached>);

#[derive(Default)]
struct Cached {
    /// With the time at which it was asked for.
    list: Option<(Instant, Listed)>,
    changed_at: Option<Instant>,
}

impl ToolCache {
    pub(super) fn forget(&self) {
        self.0.lock().changed_at = Some(Instant::now());
    }

    pub(super) fn recent(&self) -> Option<Listed> {
        let cached = self.0.lock();
        let (asked_at, tools) = cached.list.as_ref()?;
        let is_current = Some(*asked_at) > cached.changed_at && asked_at.elapsed() < MAX_AGE;
        is_current.then(|| tools.clone())
    }
}

impl Connection {
    pub(super) async fn list_tools(&self) -> Result<Listed, Problem> {
        let asked_at = Instant::now();
        let about = self.peer().peer_info();
        let tools: Listed = match about.filter(|about| about.capabilities.tools.is_some()) {
            Some(_) => self.read_pages().await?.into(),
            None => Listed::default(),
        };
        self.tools.0.lock().list = Some((asked_at, tools.clone()));
        Ok(tools)
    }

    async fn read_pages(&self) -> Result<Vec<Tool>, Problem> {
        let mut tools: Vec<Tool> = Vec::new();
        let mut bytes = 0;
        let mut cursor = None;
        for _ in 0..MAX_PAGES {
            let wanted = rmcp::model::PaginatedRequestParams::default().with_cursor(cursor);
            let page = self.peer().list_tools(Some(wanted)).await;
            let page = page.map_err(|error| self.problem(error))?;
            for definition in page.tools {
                // It must be called by the name that it has.
                let name = definition.name.to_string();
                let tool = described(name, self.answer(Ok(definition))?);
                bytes += tool.name.len() + tool.description.len() + tool.input_schema.len();
                tools.push(tool);
            }
            if bytes > MAX_ANSWER_BYTES {
                break;
            }
            cursor = page.next_cursor;
            if cursor.is_none() {
                return check_unique_names(tools);
            }
        }
        let cause = format!("its list of tools has more than {MAX_PAGES} pages or 4 MiB");
        Err(Code::TooLarge.because(cause).into())
    }
}

/// The definition that was approved might not be the one that runs.
fn check_unique_names(tools: Vec<Tool>) -> Result<Vec<Tool>, Problem> {
    let mut names = std::collections::HashSet::new();
    if tools.iter().all(|tool| names.insert(&tool.name)) {
        return Ok(tools);
    }
    Err(Failure::failed("it lists two tools of one name").into())
}

fn described(name: String, mut definition: Value) -> Tool {
    let description = definition["description"]
        .as_str()
        .unwrap_or_default()
        .to_owned();
    let input_schema = definition["inputSchema"].to_string();
    // Some servers write members in another order at each start.
    definition.sort_all_objects();
    Tool {
        name,
        description,
        input_schema,
        digest: digest(definition.to_string()),
        trust: Trust::None,
    }
}

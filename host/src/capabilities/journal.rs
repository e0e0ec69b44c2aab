//! Where calls leave their marks: the audit, and each component's last log lines for
//! `component logs`.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::clock;
use crate::base::names::ActionName;
use crate::services::audit::{Audit, Entry};

/// Of each family, so that a talkative one pushes out no other's.
const RECENT_LINES: usize = 500;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LogLine {
    pub(crate) number: u64,
    /// In epoch milliseconds.
    #[serde(default)]
    pub(crate) time: u64,
    pub(crate) action: String,
    pub(crate) message: String,
}

pub(crate) struct Journal {
    audit: Arc<Audit>,
    lines: Mutex<HashMap<String, VecDeque<LogLine>>>,
}

impl Journal {
    pub(super) fn new(audit: Arc<Audit>) -> Self {
        Self {
            audit,
            lines: Mutex::default(),
        }
    }

    pub(super) fn record(&self, entry: Entry) {
        self.audit.record(entry);
    }

    pub(super) fn add_line(&self, action: &ActionName, message: String) {
        let mut by_family = self.lines.lock();
        let lines = by_family.entry(action.family().to_owned()).or_default();
        let number = lines.back().map_or(1, |last| last.number + 1);
        if lines.len() == RECENT_LINES {
            lines.pop_front();
        }
        lines.push_back(LogLine {
            number,
            time: clock::now(),
            action: action.to_string(),
            message,
        });
    }

    pub(crate) fn lines_of(&self, family: &str) -> Vec<LogLine> {
        let lines = self.lines.lock().get(family).cloned();
        lines.unwrap_or_default().into()
    }
}

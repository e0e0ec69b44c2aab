//! Where calls leave their marks: the audit, and the components' last log lines for
//! `component dev`.

use std::collections::VecDeque;
use std::sync::Arc;

use parking_lot::Mutex;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::base::names::ActionName;
use crate::services::audit::{Audit, Entry};

/// Of all components together.
const RECENT_LINES: usize = 1000;

#[derive(Clone, Serialize, Deserialize, JsonSchema)]
pub(crate) struct LogLine {
    pub(crate) number: u64,
    pub(crate) action: String,
    pub(crate) message: String,
}

pub(crate) struct Journal {
    audit: Arc<Audit>,
    lines: Mutex<VecDeque<LogLine>>,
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
        let mut lines = self.lines.lock();
        let number = lines.back().map_or(1, |last| last.number + 1);
        if lines.len() == RECENT_LINES {
            lines.pop_front();
        }
        lines.push_back(LogLine {
            number,
            action: action.to_string(),
            message,
        });
    }

    pub(crate) fn lines_of(&self, family: &str) -> Vec<LogLine> {
        let lines = self.lines.lock();
        lines
            .iter()
            .filter(|line| line.action.split('.').next() == Some(family))
            .cloned()
            .collect()
    }
}

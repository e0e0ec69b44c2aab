//! The shapes that both lines share.

use serde::Deserialize;

use crate::text::{one_line, shorten};

#[derive(Deserialize, Default, Clone, Copy)]
#[serde(default)]
pub(super) struct Times {
    pub(super) created: u64,
    pub(super) updated: u64,
    pub(super) completed: Option<u64>,
    archived: Option<f64>,
}

impl Times {
    pub(super) fn archived(self) -> Option<u64> {
        self.archived
            .map(|time| time as u64)
            .filter(|time| *time > 0)
    }
}

#[derive(Deserialize, Default)]
#[serde(default)]
pub(super) struct Tokens {
    input: f64,
    output: f64,
    cache: Cache,
}

#[derive(Deserialize, Default)]
#[serde(default)]
struct Cache {
    read: f64,
}

impl Tokens {
    pub(super) fn total(&self) -> u64 {
        (self.input + self.cache.read + self.output) as u64
    }
}

#[derive(Deserialize)]
pub(super) struct Labelled {
    pub(super) label: String,
}

pub(super) fn permission_summary(permission: &str, resources: &[String]) -> String {
    let summary = format!("{permission}: {}", resources.join(", "));
    one_line(&shorten(&summary, 4000))
}

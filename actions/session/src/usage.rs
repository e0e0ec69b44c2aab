//! `session.usage`: what a session with its subagents has used, or a whole project.

use std::collections::BTreeMap;

use chamberlain_sdk::review::{self, Spending};
use chamberlain_sdk::{Result, call};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Input {
    /// Only this session and its subagents. Default: the whole project
    #[schemars(extend("namesSession" = true, "flags" = ["session"]))]
    session_id: Option<String>,
    /// Only since then, such as 12h, 7d or a date. Default: ever
    since: Option<String>,
}

#[derive(Serialize, Default)]
#[serde(rename_all = "camelCase")]
struct Tokens {
    input: u64,
    output: u64,
    reasoning: u64,
    cache_read: u64,
    cache_write: u64,
}

#[derive(Serialize, Default)]
struct Sum {
    tokens: Tokens,
    cost: f64,
}

#[derive(Serialize)]
struct Share {
    name: String,
    #[serde(flatten)]
    sum: Sum,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Usage {
    #[serde(flatten)]
    total: Sum,
    by_model: Vec<Share>,
    /// Without what no task has used.
    by_task: Vec<Share>,
    by_day: Vec<Share>,
}

/// Sums of floats end in noise, such as 0.30000000000000004.
pub(crate) fn rounded(cost: f64) -> f64 {
    // The sum of nothing is -0.0.
    (cost * 1e8).round() / 1e8 + 0.0
}

impl Sum {
    fn of<'a>(all: impl IntoIterator<Item = &'a Spending>) -> Self {
        let mut sum = Self::default();
        for Spending { tokens, cost, .. } in all {
            sum.tokens.input += tokens.input;
            sum.tokens.output += tokens.output;
            sum.tokens.reasoning += tokens.reasoning;
            sum.tokens.cache_read += tokens.cache_read;
            sum.tokens.cache_write += tokens.cache_write;
            sum.cost += cost;
        }
        sum.cost = rounded(sum.cost);
        sum
    }
}

fn shares(all: &[Spending], name_of: impl Fn(&Spending) -> Option<&String>) -> Vec<Share> {
    let mut groups: BTreeMap<&String, Vec<&Spending>> = BTreeMap::new();
    for spending in all {
        if let Some(name) = name_of(spending) {
            groups.entry(name).or_default().push(spending);
        }
    }
    groups
        .into_iter()
        .map(|(name, group)| Share {
            name: name.clone(),
            sum: Sum::of(group),
        })
        .collect()
}

pub(crate) fn usage(input: Input) -> Result<Usage> {
    let since = input.since.as_deref().map_or(Ok(0), call::parse_since)?;
    let all = review::usage(input.session_id.as_deref(), since)?;
    Ok(Usage {
        total: Sum::of(&all),
        by_model: shares(&all, |spending| Some(&spending.model)),
        by_task: shares(&all, |spending| spending.label.as_ref()),
        by_day: shares(&all, |spending| Some(&spending.day)),
    })
}

//! `chamberlain audit`: lists or follows the entries of the audit.

use serde_json::json;

use super::output::{self, Output, table, table_or, time};
use super::{Context, client};
use crate::admin::audit::{Entries, ReadAudit};
use crate::base::failure::Result;
use crate::services::audit::{Entry, FLUSH_INTERVAL, Filter, Kind};

const HEADER: [&str; 9] = [
    "TIME", "CALL", "WHO", "ACTOR", "ROUTE", "ACTION", "DIGEST", "DURATION", "OUTCOME",
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// Only entries since then, such as 12h, 7d or a date
    #[arg(long)]
    since: Option<String>,
    /// How many of the newest entries to show
    #[arg(long, default_value_t = 50)]
    limit: usize,
    /// Keep printing new entries. With --json, each is one line
    #[arg(short, long)]
    follow: bool,
}

pub(super) async fn run(context: &Context, arguments: Arguments) -> Result<()> {
    let Arguments {
        filter,
        since,
        limit,
        follow,
    } = arguments;
    if client::named_server(&context.global).is_none() && context.home.server_address().is_some() {
        // The call that was made just now is still in the server's queue.
        tokio::time::sleep(FLUSH_INTERVAL * 3 / 2).await;
    }
    let read = |limit, after| {
        context.administer(ReadAudit {
            filter: filter.clone(),
            since: since.clone(),
            limit: Some(limit),
            after,
        })
    };
    let Entries {
        mut entries,
        mut cursor,
    } = read(limit, None).await?;
    if !follow {
        let human = table_or("No entries.", &HEADER, entries.iter().map(row));
        context.output.result(
            json!({"entries": entries}),
            &human,
            &table(&[], entries.iter().map(quiet_row)),
        );
        return Ok(());
    }
    loop {
        for entry in &entries {
            match context.output {
                Output::Json => output::print_json_line(&json!(entry)),
                Output::Quiet => output::print(&table(&[], [quiet_row(entry)])),
                Output::Human => output::print(&table(&[], [row(entry)])),
            }
        }
        tokio::time::sleep(FLUSH_INTERVAL).await;
        Entries { entries, cursor } = read(usize::MAX, Some(cursor)).await?;
    }
}

fn row(entry: &Entry) -> Vec<String> {
    let duration = if entry.kind == Kind::Call {
        format!("{:.1} ms", entry.duration_us as f64 / 1000.0)
    } else {
        String::new()
    };
    let outcome = match entry.kind {
        Kind::Denial => format!("denial: {}", entry.outcome),
        Kind::Authentication => format!("authentication: {}", entry.outcome),
        Kind::Call | Kind::Change => entry.outcome.clone(),
    };
    let digest = entry.digest.chars().take(12).collect();
    vec![
        time(entry.time as i64, None),
        entry.call_id.clone(),
        entry.by.who.clone(),
        entry.by.actor.clone(),
        entry.by.route.clone(),
        entry.action.clone(),
        digest,
        duration,
        outcome,
    ]
}

/// Scripts count on the columns of release 1.0.0, which had no actor and no route.
fn quiet_row(entry: &Entry) -> Vec<String> {
    let cells = row(entry).into_iter().zip(HEADER);
    cells
        .filter(|(_, label)| !["ACTOR", "ROUTE"].contains(label))
        .map(|(cell, _)| cell)
        .collect()
}

//! `chamberlain audit`: lists or follows the entries of the local home's audit log.

use serde_json::json;

use super::Context;
use super::output::{self, Output, table, time};
use crate::audit::{Audit, Entry, FLUSH_INTERVAL, Filter, Kind, Position};
use crate::failure::Result;

const HEADER: [&str; 7] = [
    "TIME", "CALL", "WHO", "ACTION", "DIGEST", "DURATION", "OUTCOME",
];

#[derive(clap::Args)]
pub(super) struct Arguments {
    #[command(flatten)]
    filter: Filter,
    /// Only entries younger than this, such as 30m or 12h
    #[arg(long)]
    since: Option<jiff::SignedDuration>,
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
    let home = context.local_home()?;
    if home.server_address().is_some() {
        // The call that was made just now is still in the server's queue.
        tokio::time::sleep(FLUSH_INTERVAL * 3 / 2).await;
    }
    let audit = Audit::open(&home.audit())?;
    let mut position = Position::default();
    let since = since.map_or(0, |age| {
        crate::clock::now().saturating_sub(age.unsigned_abs().as_millis() as u64)
    });
    let mut entries = audit.read(&filter, since, limit, &mut position)?;
    if !follow {
        let human = if entries.is_empty() {
            "No entries.".to_owned()
        } else {
            table(&HEADER, entries.iter().map(row))
        };
        context.output.result(
            json!({"entries": entries}),
            &human,
            &table(&[], entries.iter().map(row)),
        );
        return Ok(());
    }
    loop {
        for entry in &entries {
            let line = if context.output == Output::Json {
                output::escape_c1(&json!(entry).to_string())
            } else {
                table(&[], [row(entry)])
            };
            output::print(&line);
        }
        tokio::time::sleep(FLUSH_INTERVAL).await;
        entries = audit.read(&filter, since, usize::MAX, &mut position)?;
    }
}

fn row(entry: &Entry) -> Vec<String> {
    let duration = if entry.kind == Kind::Call {
        format!("{:.1} ms", entry.duration_us as f64 / 1000.0)
    } else {
        String::new()
    };
    let outcome = if entry.kind == Kind::Denial {
        format!("denial: {}", entry.outcome)
    } else {
        entry.outcome.clone()
    };
    let digest = entry.digest.chars().take(12).collect();
    vec![
        time(entry.time as i64, None),
        entry.call_id.clone(),
        entry.who.clone(),
        entry.action.clone(),
        digest,
        duration,
        outcome,
    ]
}

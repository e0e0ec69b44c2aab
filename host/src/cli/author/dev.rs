//! `component dev`: builds and installs on each save, and shows the component's log.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::build::build;
use crate::base::failure::{Code, Result};
use crate::base::text::one_line;
use crate::capabilities::LogLine;
use crate::cli::Context;
use crate::cli::client::Client;
use crate::cli::install::{self, Agreement};

const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// What builds write, and so must not start another.
const GENERATED: [&str; 6] = [
    "target",
    "build",
    "node_modules",
    "__pycache__",
    "Cargo.lock",
    "package-lock.json",
];

pub(super) async fn run(context: &Context, folder: &Path, agreement: Agreement) -> Result<()> {
    if let Err(failure) = Client::find(context) {
        context.output.remark(&format!("note: {failure}"));
    }
    let mut built = None;
    let mut family: Option<String> = None;
    let mut last_line = 0;
    loop {
        let sources = Some(sources(folder));
        if sources != built {
            let swap = async {
                install::add(context, &build(folder)?, None, agreement, family.is_some()).await
            };
            match swap.await {
                Ok(installed) => {
                    context.output.remark(&format!(
                        "{} is live ({:.12}). Waiting for changes; Ctrl-C stops.",
                        installed.name, installed.digest
                    ));
                    family = Some(installed.name);
                }
                // A compile error is for the author to fix and save again.
                // Nothing else will pass by itself.
                Err(failure) if family.is_none() && failure.code != Code::Failed => {
                    return Err(failure);
                }
                Err(failure) => context
                    .output
                    .remark(&format!("error: {failure}\nWaiting for changes.")),
            }
            built = sources;
        }
        if let Some(family) = &family
            && let Ok(client) = Client::find(context)
        {
            last_line = show_log(context, &client, family, last_line).await;
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

/// Shows the lines after `last_line`, and returns the number of the last one shown so far.
async fn show_log(context: &Context, client: &Client, family: &str, mut last_line: u64) -> u64 {
    let route = format!("/api/components/{family}/log");
    let lines: Vec<LogLine> = client.get(&route).await.unwrap_or_default();
    // A restarted server counts from one again.
    let restarted = lines.last().is_some_and(|last| last.number < last_line);
    let seen = if restarted { 0 } else { last_line };
    for line in lines.iter().filter(|line| line.number > seen) {
        let text = format!("{}: {}", line.action, line.message);
        context.output.remark(&one_line(&text));
        last_line = line.number;
    }
    last_line
}

/// Each source file, with when it was last changed.
fn sources(folder: &Path) -> Vec<(PathBuf, Option<SystemTime>)> {
    let is_source = |name: &str| !name.starts_with('.') && !GENERATED.contains(&name);
    let entries = WalkDir::new(folder)
        .sort_by_file_name()
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || is_source(&entry.file_name().to_string_lossy())
        });
    let files = entries
        .flatten()
        .filter(|entry| entry.file_type().is_file());
    files
        .map(|file| {
            let metadata = file.metadata().ok();
            let modified = metadata.and_then(|metadata| metadata.modified().ok());
            (file.path().to_owned(), modified)
        })
        .collect()
}

//! `component dev`: builds and installs on each save, and shows the component's log.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::build::build;
use crate::capabilities::LogLine;
use crate::cli::Context;
use crate::cli::client::Client;
use crate::cli::component::{self, Agreement};
use crate::failure::Result;
use crate::text::one_line;

const POLL: Duration = Duration::from_millis(300);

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
    let home = context.local_home()?;
    if let Err(failure) = Client::of_home(&home) {
        context.output.remark(&format!("note: {failure}"));
    }
    let (mut built, mut family, mut last_line) = (None, None, 0);
    loop {
        let sources = Some(sources(folder));
        if sources != built {
            let swap = async {
                component::add(context, &build(folder)?, None, agreement, family.is_some()).await
            };
            match swap.await {
                Ok(candidate) => {
                    context.output.remark(&format!(
                        "{} is live ({}). Waiting for changes; Ctrl-C stops.",
                        candidate.manifest.name,
                        &candidate.digest[..12]
                    ));
                    family = Some(candidate.manifest.name.clone());
                }
                // A compile error is for the author to fix and save again. Nothing else will pass by itself.
                Err(failure)
                    if family.is_none() && failure.code != crate::failure::Code::Failed =>
                {
                    return Err(failure);
                }
                Err(failure) => context
                    .output
                    .remark(&format!("error: {failure}\nWaiting for changes.")),
            }
            built = sources;
        }
        if let Some((family, client)) = family.as_ref().zip(Client::of_home(&home).ok()) {
            let lines: Vec<LogLine> = client
                .get(&format!("/api/components/{family}/log"))
                .await
                .unwrap_or_default();
            // A restarted server counts from one again.
            let seen = if lines.last().is_some_and(|last| last.number < last_line) {
                0
            } else {
                last_line
            };
            for line in lines.iter().filter(|line| line.number > seen) {
                context
                    .output
                    .remark(&one_line(&format!("{}: {}", line.action, line.message)));
                last_line = line.number;
            }
        }
        tokio::time::sleep(POLL).await;
    }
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
            (
                file.path().to_owned(),
                file.metadata()
                    .ok()
                    .and_then(|metadata| metadata.modified().ok()),
            )
        })
        .collect()
}

//! `component dev`: builds and installs on each save, and shows the component's log.

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use walkdir::WalkDir;

use super::build::build;
use crate::admin::review::Review;
use crate::base::failure::{Code, Result};
use crate::cli::client::Client;
use crate::cli::install::{Options, Pending};
use crate::cli::{Context, logs};
use crate::services::distribution::Source;

const POLL_INTERVAL: Duration = Duration::from_millis(300);

/// What builds write, and so must not start another.
const GENERATED: [&str; 7] = [
    "bindings",
    "target",
    "build",
    "node_modules",
    "__pycache__",
    "Cargo.lock",
    "package-lock.json",
];

pub(super) async fn run(context: &Context, folder: &Path, options: &Options) -> Result<()> {
    if let Err(failure) = Client::find(context) {
        context.output.remark(&format!("note: {failure}"));
    }
    let mut built = None;
    let mut family: Option<String> = None;
    let mut log = logs::Reader::default();
    loop {
        let sources = Some(sources(folder));
        if sources != built {
            match swap(context, folder, options, family.is_none()).await {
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
        if let Some(family) = &family {
            for line in log.new_lines(context, family).await.unwrap_or_default() {
                context.output.remark(&logs::text(&line));
            }
        }
        tokio::time::sleep(POLL_INTERVAL).await;
    }
}

async fn swap(
    context: &Context,
    folder: &Path,
    options: &Options,
    is_first: bool,
) -> Result<Review> {
    let source = Source::File(build(folder)?);
    let mut pending = Pending::review(context, source, options, &Default::default()).await?;
    if is_first {
        pending.confirm(context.output)?;
    } else {
        pending.confirm_if_new(context.output)?;
        // What the author passed over once is not asked again at each save.
        pending.review.unset_config.clear();
        pending.review.unset_secrets.clear();
    }
    pending.install(context, &Default::default()).await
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

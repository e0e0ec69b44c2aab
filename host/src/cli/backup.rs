//! `chamberlain backup` and `chamberlain restore`. Both work on the local home only.

use std::path::PathBuf;

use serde_json::json;

use super::output::time;
use super::{Context, absolute};
use crate::base::failure::{Result, blocking};
use crate::services::backup::{self, Sessions};

#[derive(clap::Args)]
pub(super) struct Backup {
    /// The archive to make. It must not exist
    file: PathBuf,
}

#[derive(clap::Args)]
pub(super) struct Restore {
    /// An archive that `chamberlain backup` made
    file: PathBuf,
}

pub(super) async fn back_up(context: &Context, arguments: Backup) -> Result<()> {
    let home = context.local_home()?;
    let file = absolute(&arguments.file)?;
    let created = backup::create(&home, &file).await?;

    let mut warnings = created.warnings.first;
    let unlisted = created.warnings.count - warnings.len();
    if unlisted > 0 {
        warnings.push(format!("{unlisted} more files are left out"));
    }
    context.output.warn_of_each(&warnings);
    let file = file.to_string_lossy();
    let size = indicatif::DecimalBytes(created.bytes);
    context.output.result(
        json!({"file": file, "bytes": created.bytes, "warnings": warnings}),
        &format!("Wrote {file} ({size})."),
        &file,
    );
    Ok(())
}

pub(super) async fn restore(context: &Context, arguments: Restore) -> Result<()> {
    let home = context.local_home()?;
    let folder = home.path().display().to_string();
    let file = absolute(&arguments.file)?;
    let restored = blocking(move || backup::restore(&home, &file)).await?;

    let made = time(restored.created_at as i64, None);
    let mut shown = format!("Restored the backup of {made} to {folder}.");
    let mut warnings = Vec::new();
    let database = match restored.sessions {
        Sessions::NotInBackup => None,
        Sessions::Restored(place) => {
            shown += &format!("\nOpenCode's sessions are in {}.", place.display());
            Some(place)
        }
        Sessions::SetAside { spare, place, why } => {
            warnings.push(format!(
                "OpenCode's sessions are not restored: {why}; to use the backup's, stop OpenCode, \
                 move its database away with any -wal and -shm files, and move {} to {}",
                spare.display(),
                place.display()
            ));
            Some(spare)
        }
    };
    context.output.warn_of_each(&warnings);
    let result = json!({
        "home": folder,
        "createdAt": restored.created_at,
        "opencodeDatabase": database.map(|path| path.display().to_string()),
        "warnings": warnings,
    });
    context.output.result(result, &shown, "");
    Ok(())
}

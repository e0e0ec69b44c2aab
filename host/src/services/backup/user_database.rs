//! Copies the database of a user's OpenCode. SQLite opens files by path, and the user can swap any
//! part of that path for a link. So it runs in the user's jail, where a link leads to nothing else.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{ExitCode, Stdio};
use std::time::Duration;

use super::layout::USER_DATABASE;
use crate::base::failure::{Doing, Failure, Result};
use crate::base::text::{one_line, shorten};
use crate::services::confine;
use crate::services::store::copy_database;
use crate::services::workspaces::jail::Jail;

pub(crate) const COMMAND: &str = "__copy-database";

/// Paths as the jail sees them.
pub(super) const DATA: &str = "/var/opencode";
const OUTPUT: &str = "/var/copy";
const CHAMBERLAIN: &str = "/run/chamberlain/chamberlain";

const COPY: &str = "copy.db";
/// Enough for many GB. A FIFO in the database's place would take for ever.
const COPY_TIMEOUT: Duration = Duration::from_secs(300);
/// The exit code for a bad database. Bubblewrap's own failures have 1.
const SPOILT: u8 = 3;

/// Makes the copy in that empty folder. It returns the copy, or what was wrong with the database.
pub(super) async fn copy(jail: Jail, folder: &Path) -> Result<Result<PathBuf, String>> {
    let mut command = jail
        .reading(&confine::own_path()?, CHAMBERLAIN)
        .writing(folder, OUTPUT)
        .command(CHAMBERLAIN);
    command
        .arg(COMMAND)
        .arg(Path::new(DATA).join(USER_DATABASE))
        .arg(Path::new(OUTPUT).join(COPY))
        .stdin(Stdio::null())
        .kill_on_drop(true);
    let Ok(output) = tokio::time::timeout(COPY_TIMEOUT, command.output()).await else {
        return Ok(Err("copying it took too long".to_owned()));
    };
    let output = output.doing("start bubblewrap")?;
    let copy = folder.join(COPY);
    let is_file = copy.symlink_metadata().is_ok_and(|copy| copy.is_file());
    let complaint = String::from_utf8_lossy(&output.stderr);
    let complaint = one_line(&shorten(complaint.trim(), 300));
    if output.status.code() == Some(1) {
        let cause = format!("users' sessions cannot be copied: {complaint}");
        return Err(Failure::failed(cause)
            .with_fix("run this where bubblewrap works, as it does for the server"));
    }
    if !output.status.success() || !is_file {
        return Ok(Err(complaint));
    }
    Ok(Ok(copy))
}

/// In the jail. The arguments are the database and its copy.
pub(crate) fn run(arguments: &[OsString]) -> ExitCode {
    let [from, to] = arguments else {
        return ExitCode::FAILURE;
    };
    if let Err(failure) = copy_database(Path::new(from), Path::new(to)) {
        eprintln!("{failure}");
        return SPOILT.into();
    }
    ExitCode::SUCCESS
}

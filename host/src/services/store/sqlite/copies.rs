//! Copies of SQLite files that may be in use. A copy is of one moment, appears whole, and only its
//! owner can read it. Every call here blocks.

use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use rusqlite::{Connection, OpenFlags};

use super::database::BUSY_TIMEOUT;
use crate::base::failure::{Doing, Result};

/// Replaces `to`. It changes nothing in `from`, and keeps no writer of that waiting.
pub(crate) fn copy_database(from: &Path, to: &Path) -> Result<()> {
    let copying = format!("copy {}", from.display());
    let folder = to.parent().unwrap_or(Path::new("."));
    let draft = tempfile::NamedTempFile::new_in(folder)
        .doing(&copying)?
        .into_temp_path();
    vacuum_into(from, &draft).doing(&copying)?;
    File::open(&draft)
        .and_then(|file| file.sync_all())
        .doing(&copying)?;
    draft.persist(to).doing(&copying)
}

fn vacuum_into(from: &Path, to: &Path) -> rusqlite::Result<()> {
    let source = Connection::open_with_flags(from, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    source.busy_timeout(BUSY_TIMEOUT)?;
    source.pragma_update(None, "trusted_schema", "OFF")?;
    source.execute("VACUUM INTO CAST(? AS TEXT)", [to.as_os_str().as_bytes()])?;

    // The journal mode is the one thing that the copy does not get.
    let copy = Connection::open(to)?;
    copy.pragma_update(None, "journal_mode", "WAL")?;
    copy.close().map_err(|(_, error)| error)
}

/// Keeps the database as it is before a migration.
pub(super) fn keep(path: &Path, version: usize) -> Result<()> {
    copy_database(path, &kept_at(path, version))
}

pub(super) fn kept_at(path: &Path, version: usize) -> PathBuf {
    let mut name = path.as_os_str().to_owned();
    name.push(format!(".schema-{version}"));
    name.into()
}

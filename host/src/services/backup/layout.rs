//! What a backup holds under which name, what it leaves out, and where those things are on a machine.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use crate::base::failure::Result;
use crate::services::{opencode, workspaces};

/// The three parts of an archive, in their order.
pub(super) const HOME: &str = "home";
pub(super) const OPENCODE: &str = "opencode.db";
pub(super) const USERS: &str = "users";

/// Every backup has one of these two.
pub(super) const STORE: &str = "home/chamberlain.db";
pub(super) const SHARED_STORE: &str = "home/shared-store";
pub(super) const AUDIT: &str = "home/audit.db";

/// In the home. The archived OpenCode database stays there if its own place is taken.
pub(super) const SPARE_OPENCODE: &str = "opencode.restored.db";

/// In a user's folder: their OpenCode's data, and the database in that.
pub(super) const USER_DATA: &str = "opencode";
pub(super) const USER_DATABASE: &str = "data/opencode/opencode.db";

/// In the home. These are made again, or belong to one process or one disk.
pub(super) const TRANSIENT_IN_HOME: [&str; 9] = [
    "address",
    "agent-tool",
    "cache",
    "host-id",
    "lock",
    "lost+found",
    "opencode-access.json",
    "opencode-cwd",
    "runtimes",
];
/// The same, beside users' folders.
pub(super) const TRANSIENT_IN_USERS: [&str; 2] = [workspaces::STAGING, "lost+found"];

/// SQLite's files beside a database.
pub(super) const SIDE_FILES: [&str; 3] = ["-journal", "-shm", "-wal"];

/// The operator's. OpenCode takes a relative `OPENCODE_DB` as a name in its data folder.
pub(super) fn opencode_database() -> Result<PathBuf> {
    let named = std::env::var_os("OPENCODE_DB").filter(|name| !name.is_empty());
    Ok(opencode::data_folder()?.join(named.unwrap_or_else(|| OPENCODE.into())))
}

/// The order of a folder's entries. Git's objects come last, so that a commit that is made during a
/// backup leaves no ref without them.
pub(super) fn rank(name: &OsStr) -> (bool, &OsStr) {
    (name == "objects", name)
}

/// Whether the file that would have this path in an archive is never read for it.
pub(super) fn is_skipped(path: &Path) -> bool {
    let names: Option<Vec<&str>> = path.iter().map(OsStr::to_str).collect();
    match names.unwrap_or_default().as_slice() {
        [HOME, name] => is_skipped_in_home(name),
        [USERS, name] => TRANSIENT_IN_USERS.contains(name),
        [USERS, _, USER_DATA, "cache"] => true,
        [USERS, _, USER_DATA, rest @ ..] => is_user_database(&rest.join("/")),
        _ => false,
    }
}

fn is_skipped_in_home(name: &str) -> bool {
    let is_draft = name.starts_with(".tmp");
    let is_side_file = SIDE_FILES.iter().any(|end| name.ends_with(end));
    let is_older_copy = name == SPARE_OPENCODE || name.contains(".db.schema-");
    TRANSIENT_IN_HOME.contains(&name) || is_draft || is_side_file || is_older_copy
}

fn is_user_database(path: &str) -> bool {
    path.strip_prefix(USER_DATABASE)
        .is_some_and(|end| end.is_empty() || SIDE_FILES.contains(&end))
}

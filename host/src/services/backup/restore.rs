//! Fills an empty home from a backup. It reads the whole archive before it writes, takes back what
//! it wrote if it fails, and replaces nothing. Every call here blocks.

use std::fs::{self, File};
use std::io::{self, ErrorKind, Seek};
use std::path::{Path, PathBuf};

use super::archive::{self, Manifest};
use super::layout::{
    self, SIDE_FILES, SPARE_OPENCODE, TRANSIENT_IN_HOME, TRANSIENT_IN_USERS, USERS,
};
use super::staging::Staging;
use super::tree::open_ambient;
use super::unpack::unpack;
use crate::base::failure::{Code, Doing, Failure, Result};
use crate::rules::home::Home;
use crate::rules::private_variables::key_file;
use crate::services::files::make_private;
use crate::services::workspaces;

pub(crate) struct Restored {
    /// When the backup was made.
    pub(crate) created_at: u64,
    pub(crate) sessions: Sessions,
}

/// What became of the operator's OpenCode database.
pub(crate) enum Sessions {
    NotInBackup,
    Restored(PathBuf),
    /// It is at `spare`, since it could not go to `place`.
    SetAside {
        spare: PathBuf,
        place: PathBuf,
        why: String,
    },
}

pub(crate) fn restore(home: &Home, path: &Path) -> Result<Restored> {
    restore_with(home, path, layout::opencode_database()?)
}

pub(super) fn restore_with(home: &Home, path: &Path, sessions: PathBuf) -> Result<Restored> {
    require_empty(home.path(), &TRANSIENT_IN_HOME)?;
    let mut file = File::open(path).map_err(|error| {
        Failure::invalid(format!("{}: {error}", path.display()))
            .with_fix("name a file that `chamberlain backup` made")
    })?;
    let (manifest, has_users) = verify(&file, path)?;
    file.rewind().doing("read the backup again")?;

    let users_root = workspaces::users_root(home, manifest.users_root.as_deref());
    let users_root = has_users.then_some(users_root.as_path());
    if let Some(root) = users_root {
        require_empty(root, &TRANSIENT_IN_USERS)?;
    }
    // No server starts on half a home.
    let _lock = home.lock()?;
    fill(home, users_root, &file).doing(format_args!("restore {}", path.display()))?;
    let sessions = place_sessions(home.path().join(SPARE_OPENCODE), sessions);
    // Once, since a sync of each file would take minutes for users' clones.
    rustix::fs::sync();
    Ok(Restored {
        created_at: manifest.created_at,
        sessions,
    })
}

/// A folder that is missing counts as empty, and the key's file may be in it.
fn require_empty(folder: &Path, transient: &[&str]) -> Result<()> {
    let reading = format!("read {}", folder.display());
    let entries = match folder.read_dir() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
        entries => entries.doing(&reading)?,
    };
    let key = key_file().and_then(|path| path.canonicalize().ok());
    for entry in entries {
        let entry = entry.doing(&reading)?;
        let name = entry.file_name();
        if transient.iter().any(|transient| name == **transient) || key == Some(entry.path()) {
            continue;
        }
        let folder = folder.display();
        let cause = format!("{folder} is not empty: it holds {}", name.display());
        return Err(Code::Conflict
            .because(cause)
            .with_fix("stop any server that uses it, and move it away"));
    }
    Ok(())
}

/// Also says whether the archive holds any user's folder.
fn verify(file: &File, path: &Path) -> Result<(Manifest, bool)> {
    let mut has_users = false;
    let read = archive::read(file, |entry, _, _| {
        has_users |= entry.parent() == Some(Path::new(USERS));
        Ok(())
    });
    let path = path.display();
    match read {
        Ok(manifest) => Ok((manifest, has_users)),
        Err(error) if error.kind() == ErrorKind::Unsupported => {
            let cause = format!("{path} cannot be restored: {error}");
            Err(Failure::failed(cause).with_fix("upgrade Chamberlain"))
        }
        Err(error) => {
            let cause = format!("{path} is damaged, or is no backup: {error}");
            Err(Failure::failed(cause).with_fix("nothing was written, so try another backup"))
        }
    }
}

fn fill(home: &Home, users_root: Option<&Path>, file: &File) -> io::Result<()> {
    let mut own = Staging::new(home.path())?;
    let draft = open_ambient(own.draft())?;
    let users_root = users_root.unwrap_or(home.path());
    if let Ok(below_home) = users_root.strip_prefix(home.path()) {
        unpack(file, &draft, &draft, below_home)?;
        own.place()?;
    } else {
        let mut users = Staging::new(users_root)?;
        unpack(file, &draft, &open_ambient(users.draft())?, Path::new(""))?;
        users.place()?;
        own.place()?;
        users.keep();
    }
    own.keep();
    Ok(())
}

fn place_sessions(spare: PathBuf, place: PathBuf) -> Sessions {
    if !spare.exists() {
        return Sessions::NotInBackup;
    }
    if let Err(error) = copy_to_free_place(&spare, &place) {
        let why = error.to_string();
        return Sessions::SetAside { spare, place, why };
    }
    _ = fs::remove_file(spare);
    Sessions::Restored(place)
}

fn copy_to_free_place(from: &Path, to: &Path) -> io::Result<()> {
    // SQLite would apply another database's log to this one.
    for end in [""].into_iter().chain(SIDE_FILES) {
        let mut path = to.as_os_str().to_owned();
        path.push(end);
        if fs::symlink_metadata(&path).is_ok() {
            let why = format!("{} exists, and is left alone", path.display());
            return Err(io::Error::other(why));
        }
    }
    let folder = to.parent().ok_or(ErrorKind::InvalidInput)?;
    make_private(folder)?;
    let mut draft = tempfile::NamedTempFile::new_in(folder)?;
    io::copy(&mut File::open(from)?, draft.as_file_mut())?;
    draft.as_file().sync_all()?;
    draft.persist_noclobber(to)?;
    Ok(())
}

//! Writes an archive's entries. Each is made anew, by its name alone, in a folder that was made
//! just before. So nothing is replaced, and no link is followed. Every call here blocks.

use std::ffi::OsStr;
use std::fs::{File, Permissions};
use std::io::{self, ErrorKind, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::time::{Duration, UNIX_EPOCH};

use cap_fs_ext::DirExt;
use cap_std::fs::{Dir, DirBuilder, DirBuilderExt, OpenOptions};

use super::archive::{self, Attributes, Content};
use super::layout::{HOME, SPARE_OPENCODE};

/// Users' folders go to `users_path` below `users_base`, and OpenCode's database to the home.
pub(super) fn unpack(
    file: &File,
    home: &Dir,
    users_base: &Dir,
    users_path: &Path,
) -> io::Result<()> {
    // Those that lead to the last entry.
    let mut folders: Vec<Dir> = Vec::new();
    archive::read(file, |path, attributes, content| {
        folders.truncate(path.iter().count().saturating_sub(1));
        let name = path.file_name().ok_or(ErrorKind::InvalidData)?;
        let made = match (folders.last(), content) {
            (Some(parent), content) => make(parent, name, attributes, content)?,
            (None, Content::Folder) if name == HOME => Some(home.try_clone()?),
            (None, Content::Folder) => Some(make_below(users_base, users_path)?),
            (None, content) => make(home, OsStr::new(SPARE_OPENCODE), attributes, content)?,
        };
        folders.extend(made);
        Ok(())
    })?;
    Ok(())
}

/// Returns what it has made, if that is a folder.
fn make(
    parent: &Dir,
    name: &OsStr,
    attributes: Attributes,
    content: Content<'_>,
) -> io::Result<Option<Dir>> {
    match content {
        Content::Folder => {
            // Open to its owner, since its entries are yet to come.
            parent.create_dir_with(name, DirBuilder::new().mode(attributes.mode | 0o700))?;
            return parent.open_dir_nofollow(name).map(Some);
        }
        Content::File(contents) => make_file(parent, name, attributes, contents)?,
        Content::Link(target) => parent.symlink_contents(target, name)?,
    }
    Ok(None)
}

fn make_file(
    parent: &Dir,
    name: &OsStr,
    attributes: Attributes,
    contents: &mut dyn Read,
) -> io::Result<()> {
    let mut options = OpenOptions::new();
    options.write(true).create_new(true);
    let mut file = parent.open_with(name, &options)?.into_std();
    io::copy(contents, &mut file)?;
    file.set_permissions(Permissions::from_mode(attributes.mode))?;
    let modified = UNIX_EPOCH.checked_add(Duration::from_secs(attributes.modified));
    file.set_modified(modified.unwrap_or(UNIX_EPOCH))
}

fn make_below(base: &Dir, path: &Path) -> io::Result<Dir> {
    let mut folder = base.try_clone()?;
    for name in path {
        if !folder.exists(name) {
            folder.create_dir_with(name, DirBuilder::new().mode(0o700))?;
        }
        folder = folder.open_dir_nofollow(name)?;
    }
    Ok(folder)
}

//! Puts folders into an archive while others write in them. Every call here blocks.
//!
//! Each name is opened from its folder's descriptor, through no link, and read only if it is then a
//! regular file. What a user has spoilt is left out and reported, so no user can stop a backup.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::MetadataExt as _;
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, MetadataExt as _, OpenOptions};

use super::archive::{Attributes, Writer};
use super::layout::{self, HOME, USERS};
use crate::base::failure::{Doing, Result};
use crate::services::store::holds_key;

/// Each level holds a descriptor, and a process may have as few as 256.
const MAX_DEPTH: usize = 128;
/// Holes take none of a user's disk limit, but would all be read. No disk compresses by this factor.
const MAX_HOLE_FACTOR: u64 = 1000;
/// A smaller file may be all holes.
const MIN_SPARSE_BYTES: u64 = 16 << 20;
/// A user can spoil any number of files.
const MAX_WARNINGS: usize = 50;

const WRITING: &str = "write the backup";

/// What a backup lacks.
#[derive(Default)]
pub(crate) struct Warnings {
    pub(crate) first: Vec<String>,
    pub(crate) count: usize,
}

impl Warnings {
    pub(super) fn add(&mut self, warning: String) {
        self.count += 1;
        if self.first.len() < MAX_WARNINGS {
            self.first.push(warning);
        }
    }
}

pub(super) struct Packer {
    pub(super) writer: Writer,
    /// Copies of databases, by their path in the archive. Each takes its original's place.
    pub(super) copies: BTreeMap<PathBuf, PathBuf>,
    /// By device and inode, so that no other name leads to one.
    pub(super) excluded: BTreeSet<(u64, u64)>,
    pub(super) warnings: Warnings,
}

enum Found {
    Folder(Dir, Attributes, Vec<OsString>),
    File(File, Attributes, u64),
    Link(PathBuf),
    /// A socket, a FIFO, a device, or what is excluded.
    Nothing,
}

impl Packer {
    /// Leaves that file or folder out, wherever it is met.
    pub(super) fn exclude(&mut self, path: &Path) {
        if let Ok(metadata) = path.metadata() {
            self.excluded.insert((metadata.dev(), metadata.ino()));
        }
    }

    /// A link directly in `root` is the operator's, and is followed.
    pub(super) fn add_part(&mut self, part: &str, root: &Path) -> Result<()> {
        let names = open_ambient(root)
            .and_then(|folder| names_in(&folder))
            .doing(format_args!("read {}", root.display()))?;
        let part = Path::new(part);
        self.writer
            .folder(part, Attributes::now(0o700))
            .doing(WRITING)?;
        for name in names {
            self.add(&part.join(&name), |packer| {
                let real = root.join(&name).canonicalize()?;
                let (parent, name) = real
                    .parent()
                    .zip(real.file_name())
                    .ok_or(ErrorKind::InvalidInput)?;
                packer.open(&open_ambient(parent)?, name)
            })?;
        }
        Ok(())
    }

    /// Does nothing unless there is a copy for that path.
    pub(super) fn add_copy(&mut self, path: &Path) -> Result<()> {
        let Some(copy) = self.copies.get(path) else {
            return Ok(());
        };
        let file = File::open(copy).doing(WRITING)?;
        let size = file.metadata().doing(WRITING)?.len();
        self.writer
            .file(path, Attributes::now(0o600), size, file)
            .doing(WRITING)
    }

    fn add(&mut self, path: &Path, open: impl FnOnce(&Self) -> io::Result<Found>) -> Result<()> {
        if self.copies.contains_key(path) {
            return self.add_copy(path);
        }
        if layout::is_skipped(path) {
            return Ok(());
        }
        match open(self) {
            Ok(found) => self.write(path, found),
            // It was deleted meanwhile.
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(()),
            Err(error) if path.starts_with(USERS) => self.leave_out(path, &error.to_string()),
            Err(error) => Err(error).doing(format_args!("read {}", path.display())),
        }
    }

    fn open(&self, parent: &Dir, name: &OsStr) -> io::Result<Found> {
        let metadata = parent.symlink_metadata(name)?;
        if self.excluded.contains(&(metadata.dev(), metadata.ino())) {
            return Ok(Found::Nothing);
        }
        let attributes = Attributes {
            mode: metadata.mode(),
            modified: u64::try_from(metadata.mtime()).unwrap_or_default(),
        };
        if metadata.is_symlink() {
            return parent.read_link_contents(name).map(Found::Link);
        }
        if metadata.is_dir() {
            let folder = parent.open_dir_nofollow(name)?;
            let names = names_in(&folder)?;
            return Ok(Found::Folder(folder, attributes, names));
        }
        if !metadata.is_file() {
            return Ok(Found::Nothing);
        }
        let (file, size) = open_regular(parent, name)?;
        Ok(Found::File(file, attributes, size))
    }

    fn write(&mut self, path: &Path, found: Found) -> Result<()> {
        match found {
            Found::Nothing => Ok(()),
            Found::Link(target) => self.writer.link(path, &target).doing(WRITING),
            Found::File(mut file, attributes, size) => {
                if is_key_file(path, &mut file).doing(WRITING)? {
                    return self.leave_out(path, "it holds a key");
                }
                self.writer
                    .file(path, attributes, size, file)
                    .doing(WRITING)
            }
            Found::Folder(folder, attributes, names) => {
                if path.iter().count() > MAX_DEPTH {
                    return self.leave_out(path, "it lies too deep");
                }
                self.writer.folder(path, attributes).doing(WRITING)?;
                for name in names {
                    self.add(&path.join(&name), |packer| packer.open(&folder, &name))?;
                }
                Ok(())
            }
        }
    }

    fn leave_out(&mut self, path: &Path, why: &str) -> Result<()> {
        self.warnings
            .add(format!("{} is left out: {why}", path.display()));
        Ok(())
    }
}

pub(super) fn open_ambient(path: &Path) -> io::Result<Dir> {
    Dir::open_ambient_dir(path, cap_std::ambient_authority())
}

/// Sorted, and each once, though a folder that changes may list a name twice.
fn names_in(folder: &Dir) -> io::Result<Vec<OsString>> {
    let mut names = folder
        .entries()?
        .map(|entry| entry.map(|entry| entry.file_name()))
        .collect::<io::Result<Vec<_>>>()?;
    names.sort_by(|one, other| layout::rank(one).cmp(&layout::rank(other)));
    names.dedup();
    Ok(names)
}

/// Also returns its size.
fn open_regular(parent: &Dir, name: &OsStr) -> io::Result<(File, u64)> {
    let mut options = OpenOptions::new();
    // Not blocking, in case a FIFO has taken its place.
    options.read(true).follow(FollowSymlinks::No).nonblock(true);
    let file = parent.open_with(name, &options)?.into_std();
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(io::Error::other("it is no longer a regular file"));
    }
    let size = metadata.len();
    if size > MIN_SPARSE_BYTES && size / MAX_HOLE_FACTOR > metadata.blocks() * 512 {
        return Err(io::Error::other("it is almost all holes"));
    }
    Ok((file, size))
}

/// By its contents, since the command may run without the variable that names it.
fn is_key_file(path: &Path, file: &mut File) -> io::Result<bool> {
    // The operator may have chosen a token that looks like one.
    if !path.starts_with(HOME) || path == Path::new(HOME).join("token") {
        return Ok(false);
    }
    let is_key = holds_key(&mut *file);
    file.rewind()?;
    Ok(is_key)
}

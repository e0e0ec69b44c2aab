//! Regular files below one root. Every call here blocks.
//!
//! A path is first resolved, so that the caller can judge where it really leads. It is then opened
//! without following any link, so that one swapped in meanwhile leads nowhere.

use std::io::{self, ErrorKind, Read, Write};
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, Metadata, OpenOptions};

use crate::contract::files::{Entry, Existing};
use crate::failure::{Code, Failure, Result};

pub(crate) struct Root(Dir);

impl Root {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Dir::open_ambient_dir(path, cap_std::ambient_authority())
            .map(Self)
            .map_err(|error| explain(&path.to_string_lossy(), &error))
    }

    /// The normal path with its links resolved. Its end need not exist.
    pub(crate) fn resolve(&self, path: &str) -> Result<String> {
        let full = Path::new(path);
        for existing in full
            .ancestors()
            .filter(|existing| !existing.as_os_str().is_empty())
        {
            match self.0.canonicalize(existing) {
                Ok(real) => {
                    let missing = full.components().skip(existing.components().count());
                    let real: PathBuf = real
                        .components()
                        .chain(missing)
                        .filter(|part| part.as_os_str() != ".")
                        .collect();
                    return real.into_os_string().into_string().map_err(|_| {
                        Failure::denied(format!("{path} leads to a name that is not UTF-8"))
                    });
                }
                Err(error) if error.kind() == ErrorKind::NotFound => {}
                Err(error) => return Err(explain(path, &error)),
            }
        }
        Ok(path.to_owned())
    }

    /// None if the file has more than `most` bytes.
    pub(crate) fn read(&self, path: &str, most: usize) -> Result<Option<Vec<u8>>> {
        let read = || {
            let (folder, name) = self.parent_of(path, false)?;
            require_regular(&folder.symlink_metadata(name)?)?;
            // Not blocking, in case a FIFO has taken its place.
            let file = folder.open_with(
                name,
                OpenOptions::new()
                    .read(true)
                    .follow(FollowSymlinks::No)
                    .nonblock(true),
            )?;
            require_regular(&file.metadata()?)?;
            let mut contents = Vec::new();
            file.take(most as u64 + 1).read_to_end(&mut contents)?;
            Ok((contents.len() <= most).then_some(contents))
        };
        read().map_err(|error| explain(path, &error))
    }

    pub(crate) fn stat(&self, path: &str) -> Result<Entry> {
        let stat = || {
            let (folder, name) = self.parent_of(path, false)?;
            let metadata = folder.symlink_metadata(name)?;
            if !metadata.is_dir() {
                require_regular(&metadata)?;
            }
            let modified = metadata
                .modified()?
                .into_std()
                .duration_since(std::time::UNIX_EPOCH)
                .unwrap_or_default();
            Ok(Entry {
                name: name.to_owned(),
                is_directory: metadata.is_dir(),
                size: metadata.len(),
                modified_at: modified.as_millis() as u64,
            })
        };
        stat().map_err(|error| explain(path, &error))
    }

    /// The names in a folder, sorted.
    pub(crate) fn names(&self, path: &str) -> Result<Vec<String>> {
        let list = || {
            let names = self
                .folder(path, false)?
                .entries()?
                .map(|entry| Ok(entry?.file_name().into_string().ok()));
            names
                .filter_map(Result::transpose)
                .collect::<io::Result<Vec<_>>>()
        };
        let mut names = list().map_err(|error| explain(path, &error))?;
        names.sort();
        Ok(names)
    }

    pub(crate) fn write(&self, path: &str, contents: &[u8], existing: Existing) -> Result<()> {
        let write = || {
            let (folder, name) = self.parent_of(path, true)?;
            let old = folder.symlink_metadata(name).ok();
            old.as_ref().map_or(Ok(()), require_regular)?;
            let temporary = format!(".chamberlain-{:016x}.tmp", rand::random::<u64>());
            let mut file =
                folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
            let mut place = || {
                old.as_ref()
                    .map_or(Ok(()), |old| file.set_permissions(old.permissions()))?;
                file.write_all(contents)?;
                file.sync_data()?;
                match existing {
                    Existing::Replace => folder.rename(&temporary, &folder, name),
                    // Unlike a rename, a link fails if the name is taken.
                    Existing::Keep => folder.hard_link(&temporary, &folder, name),
                }
            };
            let placed = place();
            _ = folder.remove_file(&temporary);
            placed
        };
        write().map_err(|error| explain(path, &error))
    }

    fn parent_of<'a>(&self, path: &'a str, create: bool) -> io::Result<(Dir, &'a str)> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        Ok((
            self.folder(parent, create)?,
            if name.is_empty() { "." } else { name },
        ))
    }

    fn folder(&self, path: &str, create: bool) -> io::Result<Dir> {
        path.split('/').filter(|part| !part.is_empty()).try_fold(
            self.0.try_clone()?,
            |folder, part| {
                if create {
                    folder.create_dir(part).or_else(|error| {
                        if error.kind() == ErrorKind::AlreadyExists {
                            Ok(())
                        } else {
                            Err(error)
                        }
                    })?;
                }
                folder.open_dir_nofollow(part)
            },
        )
    }
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    match metadata {
        _ if metadata.is_file() => Ok(()),
        _ if metadata.is_dir() => Err(ErrorKind::IsADirectory.into()),
        _ => Err(ErrorKind::Unsupported.into()),
    }
}

fn explain(path: &str, error: &io::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => Failure::not_found(format!("{path} does not exist")),
        ErrorKind::AlreadyExists => Code::Conflict.because(format!("{path} exists")),
        ErrorKind::Unsupported => Failure::denied(format!("{path} is not a regular file")),
        // cap-std's own refusal has no code from the system.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            Failure::denied(format!("{path} is behind a link that leaves the scope"))
        }
        ErrorKind::PermissionDenied => Failure::denied(format!("{path}: {error}")),
        ErrorKind::IsADirectory | ErrorKind::NotADirectory | ErrorKind::InvalidFilename => {
            Failure::invalid(format!("{path}: {error}"))
        }
        _ => Failure::failed(format!("{path}: {error}")),
    }
}

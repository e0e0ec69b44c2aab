//! Regular files below one root. Every call here blocks.
//!
//! A path is first resolved, so that the caller can check where it really leads. It is then opened
//! without following any link, so that one swapped in meanwhile leads nowhere.

use std::io::{self, ErrorKind, Read, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use cap_fs_ext::{DirExt, FollowSymlinks, OpenOptionsFollowExt, OpenOptionsSyncExt};
use cap_std::fs::{Dir, File, Metadata, MetadataExt, OpenOptions};

use crate::base::contract::files::{Entry, Existing};
use crate::base::failure::{Code, Failure, Reason, Result};

/// How a file is opened to be written in place.
#[derive(Clone, Copy)]
pub(crate) struct Writing {
    pub(crate) reads: bool,
    pub(crate) creates: bool,
    /// It fails if the file exists.
    pub(crate) is_exclusive: bool,
    pub(crate) truncates: bool,
}

pub(crate) struct Root(Dir);

impl Root {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        Dir::open_ambient_dir(path, cap_std::ambient_authority())
            .map(Self)
            .map_err(|error| io_failure(&path.to_string_lossy(), &error))
    }

    /// The folder at that path, reached through no link.
    pub(crate) fn below(&self, path: &str) -> Result<Self> {
        self.folder(path, false)
            .map(Self)
            .map_err(|error| io_failure(path, &error))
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
                Err(error) => return Err(io_failure(path, &error)),
            }
        }
        Ok(path.to_owned())
    }

    /// As [`Self::resolve`], but a link at the path's end stays.
    pub(crate) fn resolve_parent(&self, path: &str) -> Result<String> {
        match path.rsplit_once('/') {
            Some((parent, name)) => Ok(joined(&self.resolve(parent)?, name)),
            None => Ok(path.to_owned()),
        }
    }

    /// None if the file has more than `max_bytes`.
    pub(crate) fn read(&self, path: &str, max_bytes: usize) -> Result<Option<Vec<u8>>> {
        self.try_read(path, max_bytes)
            .map_err(|error| io_failure(path, &error))
    }

    pub(crate) fn open_file(&self, path: &str) -> Result<std::fs::File> {
        self.try_open(path)
            .map(File::into_std)
            .map_err(|error| io_failure(path, &error))
    }

    fn try_open(&self, path: &str) -> io::Result<File> {
        let (folder, name) = self.parent_of(path, false)?;
        require_regular(&folder.symlink_metadata(name)?)?;
        let mut options = OpenOptions::new();
        // Not blocking, in case a FIFO has taken its place.
        options.read(true).follow(FollowSymlinks::No).nonblock(true);
        let file = folder.open_with(name, &options)?;
        require_regular(&file.metadata()?)?;
        Ok(file)
    }

    fn try_read(&self, path: &str, max_bytes: usize) -> io::Result<Option<Vec<u8>>> {
        let mut contents = Vec::new();
        self.try_open(path)?
            .take(max_bytes as u64 + 1)
            .read_to_end(&mut contents)?;
        Ok((contents.len() <= max_bytes).then_some(contents))
    }

    pub(crate) fn open_for_writing(&self, path: &str, writing: Writing) -> Result<std::fs::File> {
        // Its other names may lie outside the scope, so what they lead to must not change.
        let is_shared = |metadata: &Metadata| metadata.is_file() && metadata.nlink() > 1;
        if writing.truncates
            && !writing.is_exclusive
            && self.metadata(path).is_ok_and(|old| is_shared(&old))
        {
            self.write(path, &[], Existing::Replace)?;
        }
        let (file, metadata) = self
            .try_open_for_writing(path, writing)
            .map_err(|error| io_failure(path, &error))?;
        if is_shared(&metadata) {
            return Err(Failure::denied(format!(
                "{path} has other hard links, so it can only be replaced whole"
            )));
        }
        if writing.truncates {
            file.set_len(0).map_err(|error| io_failure(path, &error))?;
        }
        Ok(file.into_std())
    }

    fn try_open_for_writing(&self, path: &str, writing: Writing) -> io::Result<(File, Metadata)> {
        let (folder, name) = self.parent_of(path, false)?;
        if let Ok(old) = folder.symlink_metadata(name) {
            require_regular(&old)?;
        }
        let mut options = OpenOptions::new();
        options.write(true).read(writing.reads);
        options
            .create(writing.creates)
            .create_new(writing.is_exclusive);
        options.follow(FollowSymlinks::No).nonblock(true);
        let file = folder.open_with(name, &options)?;
        let metadata = file.metadata()?;
        require_regular(&metadata)?;
        Ok((file, metadata))
    }

    /// Of a file, a folder, or a link itself.
    pub(crate) fn metadata(&self, path: &str) -> Result<Metadata> {
        self.in_parent(path, |folder, name| {
            let metadata = folder.symlink_metadata(name)?;
            if !metadata.is_dir() && !metadata.is_symlink() {
                require_regular(&metadata)?;
            }
            Ok(metadata)
        })
    }

    pub(crate) fn stat(&self, path: &str) -> Result<Entry> {
        entry(path, &self.metadata(path)?)
    }

    pub(crate) fn make_folder(&self, path: &str) -> Result<()> {
        self.in_parent(path, |folder, name| folder.create_dir(name))
    }

    pub(crate) fn delete_file(&self, path: &str) -> Result<()> {
        self.in_parent(path, |folder, name| folder.remove_file(name))
    }

    pub(crate) fn delete_folder(&self, path: &str) -> Result<()> {
        self.in_parent(path, |folder, name| folder.remove_dir(name))
    }

    /// Moves a regular file, and makes the folders on the way.
    pub(crate) fn rename(&self, path: &str, new_path: &str, existing: Existing) -> Result<()> {
        let (folder, name) = self.in_parent(path, |folder, name| {
            require_regular(&folder.symlink_metadata(name)?)?;
            Ok((folder.try_clone()?, name))
        })?;
        let moved = || {
            let (new_folder, new_name) = self.parent_of(new_path, true)?;
            if existing == Existing::Replace {
                return folder.rename(name, &new_folder, new_name);
            }
            folder.hard_link(name, &new_folder, new_name)?;
            folder.remove_file(name)
        };
        moved().map_err(|error| io_failure(new_path, &error))
    }

    fn in_parent<'a, T>(
        &self,
        path: &'a str,
        work: impl FnOnce(&Dir, &'a str) -> io::Result<T>,
    ) -> Result<T> {
        self.parent_of(path, false)
            .and_then(|(folder, name)| work(&folder, name))
            .map_err(|error| io_failure(path, &error))
    }

    /// The names in a folder, sorted. Those that are not UTF-8 are left out.
    pub(crate) fn names(&self, path: &str) -> Result<Vec<String>> {
        self.try_names(path)
            .map_err(|error| io_failure(path, &error))
    }

    fn try_names(&self, path: &str) -> io::Result<Vec<String>> {
        let folder = self.folder(path, false)?;
        let mut names = Vec::new();
        for entry in folder.entries()? {
            if let Ok(name) = entry?.file_name().into_string() {
                names.push(name);
            }
        }
        names.sort();
        Ok(names)
    }

    pub(crate) fn write(&self, path: &str, contents: &[u8], existing: Existing) -> Result<()> {
        let mut draft = self.begin_write(path)?;
        draft.append(contents)?;
        draft.place(existing)
    }

    /// Makes the folders on the way too.
    pub(crate) fn begin_write(&self, path: &str) -> Result<Draft> {
        self.try_begin_write(path)
            .map_err(|error| io_failure(path, &error))
    }

    fn try_begin_write(&self, path: &str) -> io::Result<Draft> {
        let (folder, name) = self.parent_of(path, true)?;
        let old = folder.symlink_metadata(name).ok();
        if let Some(old) = &old {
            require_regular(old)?;
        }
        let temporary = format!(".chamberlain-{:016x}.tmp", rand::random::<u64>());
        let file = folder.open_with(&temporary, OpenOptions::new().write(true).create_new(true))?;
        let draft = Draft {
            folder,
            path: path.to_owned(),
            name: name.to_owned(),
            temporary,
            file,
        };
        if let Some(old) = old {
            draft.file.set_permissions(old.permissions())?;
        }
        Ok(draft)
    }

    fn parent_of<'a>(&self, path: &'a str, create: bool) -> io::Result<(Dir, &'a str)> {
        let (parent, name) = path.rsplit_once('/').unwrap_or(("", path));
        let folder = self.folder(parent, create)?;
        let name = if name.is_empty() { "." } else { name };
        Ok((folder, name))
    }

    fn folder(&self, path: &str, create: bool) -> io::Result<Dir> {
        let mut folder = self.0.try_clone()?;
        for part in path.split('/').filter(|part| !part.is_empty()) {
            if create {
                create_if_missing(&folder, part)?;
            }
            folder = folder.open_dir_nofollow(part)?;
        }
        Ok(folder)
    }
}

/// The path of a name in a folder. The root's path is empty.
pub(crate) fn joined(folder: &str, name: &str) -> String {
    if folder.is_empty() {
        return name.to_owned();
    }
    format!("{folder}/{name}")
}

pub(crate) fn entry(path: &str, metadata: &Metadata) -> Result<Entry> {
    if !metadata.is_dir() {
        require_regular(metadata).map_err(|error| io_failure(path, &error))?;
    }
    let name = path.rsplit('/').next().filter(|name| !name.is_empty());
    let modified = metadata.modified().map(|time| time.into_std());
    let since_epoch = modified
        .map_err(|error| io_failure(path, &error))?
        .duration_since(std::time::UNIX_EPOCH)
        .unwrap_or_default();
    Ok(Entry {
        name: name.unwrap_or(".").to_owned(),
        is_directory: metadata.is_dir(),
        size: metadata.len(),
        modified_at: since_epoch.as_millis() as u64,
    })
}

/// Makes the folder and those above it, where they are missing, for their owner alone.
pub(crate) fn make_private(folder: &Path) -> io::Result<()> {
    std::fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(folder)
}

fn create_if_missing(parent: &Dir, name: &str) -> io::Result<()> {
    match parent.create_dir(name) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
        created => created,
    }
}

/// A file that is being written. Nobody sees it under its name before it is whole.
pub(crate) struct Draft {
    folder: Dir,
    path: String,
    name: String,
    temporary: String,
    file: File,
}

impl Draft {
    pub(crate) fn append(&mut self, contents: &[u8]) -> Result<()> {
        self.file
            .write_all(contents)
            .map_err(|error| io_failure(&self.path, &error))
    }

    pub(crate) fn place(self, existing: Existing) -> Result<()> {
        let Self {
            folder,
            name,
            temporary,
            ..
        } = &self;
        let placed = self.file.sync_data().and_then(|()| match existing {
            Existing::Replace => folder.rename(temporary, folder, name),
            // Unlike a rename, a link fails if the name is taken.
            Existing::Keep => folder.hard_link(temporary, folder, name),
        });
        placed.map_err(|error| io_failure(&self.path, &error))
    }
}

impl Drop for Draft {
    fn drop(&mut self) {
        _ = self.folder.remove_file(&self.temporary);
    }
}

fn require_regular(metadata: &Metadata) -> io::Result<()> {
    if metadata.is_dir() {
        return Err(ErrorKind::IsADirectory.into());
    }
    if !metadata.is_file() {
        return Err(ErrorKind::Unsupported.into());
    }
    Ok(())
}

fn io_failure(path: &str, error: &io::Error) -> Failure {
    match error.kind() {
        ErrorKind::NotFound => Failure::not_found(format!("{path} does not exist")),
        ErrorKind::AlreadyExists => Code::Conflict.because(format!("{path} exists")),
        ErrorKind::Unsupported => Failure::denied(format!("{path} is not a regular file")),
        // cap-std's own refusal has no code from the system.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            Failure::denied(format!("{path} is behind a link that leaves the scope"))
                .with_reason(Reason::BehindLink)
        }
        _ if error.raw_os_error() == Some(rustix::io::Errno::LOOP.raw_os_error()) => {
            Failure::denied(format!("{path} is behind a link")).with_reason(Reason::BehindLink)
        }
        ErrorKind::PermissionDenied => Failure::denied(format!("{path}: {error}")),
        ErrorKind::DirectoryNotEmpty => Code::Conflict
            .because(format!("{path} is not empty"))
            .with_reason(Reason::FolderNotEmpty),
        ErrorKind::IsADirectory => {
            Failure::invalid(format!("{path}: {error}")).with_reason(Reason::IsFolder)
        }
        ErrorKind::NotADirectory => {
            Failure::invalid(format!("{path}: {error}")).with_reason(Reason::NotFolder)
        }
        ErrorKind::InvalidFilename => Failure::invalid(format!("{path}: {error}")),
        _ => Failure::failed(format!("{path}: {error}")),
    }
}

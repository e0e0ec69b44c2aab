//! What a guest's descriptors stand for. An open file is wasmtime's own. A folder is only a path:
//! it holds no right, and each use of it is checked anew.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use cap_std::fs::{Metadata, MetadataExt};
use wasmtime::component::Resource;
use wasmtime_wasi::filesystem::{self, Descriptor};
use wasmtime_wasi::p2::bindings::clocks::wall_clock::Datetime;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry, ErrorCode, MetadataHashValue,
    OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{FsError, FsResult};
use wasmtime_wasi::{FsPerms, OpenMode};

use super::keep_for_caller;
use crate::base::failure::{Code, Reason, Result, blocking};
use crate::capabilities::{Call, LastLink};
use crate::sandbox::state::State;
use crate::services::files::{Writing, joined};

/// Its path below the root.
pub(super) struct Folder(pub(super) String);

/// The entries that a guest has not read yet.
pub(super) struct Listing {
    pub(super) entries: std::vec::IntoIter<DirectoryEntry>,
    /// They count as the call's memory.
    pub(super) bytes: usize,
}

/// The bindings name wasmtime's types, and our table entries stand in for them.
pub(super) fn recast<From: 'static, To: 'static>(handle: &Resource<From>) -> Resource<To> {
    Resource::new_own(handle.rep())
}

pub(super) fn last_link(flags: PathFlags) -> LastLink {
    if flags.contains(PathFlags::SYMLINK_FOLLOW) {
        return LastLink::Follow;
    }
    LastLink::Keep
}

impl State {
    /// None for an open file.
    pub(super) fn folder(&self, descriptor: &Resource<Descriptor>) -> Option<&str> {
        let Folder(path) = self.handles.get(&recast(descriptor)).ok()?;
        Some(path)
    }

    pub(super) fn path_at(&self, folder: &Resource<Descriptor>, path: &str) -> FsResult<String> {
        let folder = self.folder(folder).ok_or(ErrorCode::NotDirectory)?;
        if path.starts_with('/') {
            // The policy refuses it, and records that.
            return Ok(path.to_owned());
        }
        Ok(joined(folder, path))
    }

    pub(super) fn file(&self, descriptor: &Resource<Descriptor>) -> FsResult<Arc<File>> {
        match self.handles.get(descriptor) {
            Ok(Descriptor::File(open)) => Ok(open.file.clone()),
            _ => Err(ErrorCode::IsDirectory.into()),
        }
    }

    pub(super) async fn open(
        &mut self,
        path: &str,
        last: LastLink,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Resource<Descriptor>> {
        let changes = access.contains(DescriptorFlags::WRITE)
            || how.intersects(OpenFlags::CREATE | OpenFlags::TRUNCATE);
        if changes && !how.contains(OpenFlags::DIRECTORY) {
            let writing = Writing {
                reads: access.contains(DescriptorFlags::READ),
                creates: how.contains(OpenFlags::CREATE),
                is_exclusive: how.contains(OpenFlags::CREATE | OpenFlags::EXCLUSIVE),
                truncates: how.contains(OpenFlags::TRUNCATE),
            };
            let file = self
                .call
                .open_for_writing(path, last, writing)
                .await
                .or_errno(&self.call)?;
            let mut mode = OpenMode::WRITE;
            mode.set(OpenMode::READ, writing.reads);
            return self.add_file(file, FsPerms::ReadWrite, mode);
        }
        let (metadata, real) = self.call.metadata(path, last).await.or_errno(&self.call)?;
        if metadata.is_dir() {
            return Ok(recast(&self.handles.push(Folder(real))?));
        }
        if metadata.is_symlink() {
            return Err(ErrorCode::Loop.into());
        }
        if how.contains(OpenFlags::DIRECTORY) {
            return Err(ErrorCode::NotDirectory.into());
        }
        let file = self
            .call
            .open_for_reading(path, last)
            .await
            .or_errno(&self.call)?;
        self.add_file(file, FsPerms::ReadOnly, OpenMode::READ)
    }

    fn add_file(
        &mut self,
        file: File,
        perms: FsPerms,
        mode: OpenMode,
    ) -> FsResult<Resource<Descriptor>> {
        let open = filesystem::File::new(file, perms, mode, false);
        self.wasi.open_files.add(&open.file).or_errno(&self.call)?;
        Ok(self.handles.push(Descriptor::File(open))?)
    }

    pub(super) async fn metadata_of(
        &mut self,
        descriptor: &Resource<Descriptor>,
    ) -> FsResult<Metadata> {
        if let Some(path) = self.folder(descriptor) {
            let found = self.call.metadata(path, LastLink::Follow).await;
            return Ok(found.or_errno(&self.call)?.0);
        }
        let file = self.file(descriptor)?;
        let read = blocking(move || Ok(Metadata::from_file(&file))).await;
        Ok(read.or_errno(&self.call)??)
    }

    pub(super) async fn metadata_at(
        &mut self,
        folder: &Resource<Descriptor>,
        flags: PathFlags,
        path: &str,
    ) -> FsResult<Metadata> {
        let path = self.path_at(folder, path)?;
        Ok(self
            .call
            .metadata(&path, last_link(flags))
            .await
            .or_errno(&self.call)?
            .0)
    }

    /// Counts the zeros that a file gains on its way to that size.
    pub(super) fn count_gap(&self, descriptor: &Resource<Descriptor>, size: u64) -> FsResult<()> {
        let gap = size.saturating_sub(self.file(descriptor)?.metadata()?.len());
        self.call.write_quota().take(gap).or_errno(&self.call)
    }
}

pub(super) trait OrErrno<T> {
    /// The result as WASI can tell it to that call's guest.
    fn or_errno(self, call: &Call) -> FsResult<T>;
}

impl<T> OrErrno<T> for Result<T> {
    fn or_errno(self, call: &Call) -> FsResult<T> {
        self.map_err(|failure| {
            keep_for_caller(&call.trace, &failure);
            FsError::from(match (failure.reason(), failure.code) {
                (Some(Reason::IsFolder), _) => ErrorCode::IsDirectory,
                (Some(Reason::NotFolder), _) => ErrorCode::NotDirectory,
                (Some(Reason::FolderNotEmpty), _) => ErrorCode::NotEmpty,
                (_, Code::NotFound) => ErrorCode::NoEntry,
                (_, Code::Conflict) => ErrorCode::Exist,
                (_, Code::Denied) => ErrorCode::Access,
                (_, Code::TooLarge) => ErrorCode::InsufficientSpace,
                (_, Code::InvalidInput) => ErrorCode::Invalid,
                _ => ErrorCode::Io,
            })
        })
    }
}

pub(super) fn type_of(is_link: bool, is_folder: bool) -> DescriptorType {
    match (is_link, is_folder) {
        // So that a guest which deletes a tree does not go down a link.
        (true, _) => DescriptorType::SymbolicLink,
        (false, true) => DescriptorType::Directory,
        (false, false) => DescriptorType::RegularFile,
    }
}

pub(super) fn stat_of(metadata: &Metadata) -> DescriptorStat {
    let time = |seconds: i64, nanoseconds: i64| {
        Some(Datetime {
            seconds: seconds.try_into().ok()?,
            nanoseconds: nanoseconds.try_into().ok()?,
        })
    };
    DescriptorStat {
        type_: type_of(metadata.is_symlink(), metadata.is_dir()),
        link_count: metadata.nlink(),
        size: metadata.len(),
        data_access_timestamp: time(metadata.atime(), metadata.atime_nsec()),
        data_modification_timestamp: time(metadata.mtime(), metadata.mtime_nsec()),
        status_change_timestamp: time(metadata.ctime(), metadata.ctime_nsec()),
    }
}

/// Guests use it as the inode's number.
pub(super) fn identity_of(metadata: &Metadata) -> MetadataHashValue {
    let mut hasher = DefaultHasher::new();
    (metadata.dev(), metadata.ino()).hash(&mut hasher);
    MetadataHashValue {
        lower: hasher.finish(),
        upper: 0,
    }
}

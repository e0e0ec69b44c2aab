//! `wasi:filesystem`. Whatever takes a path goes to the operations of `files`. Work on a file that
//! is open goes to wasmtime, after its writes are counted. A guest can make and read no link.

use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::filesystem::{Descriptor, WasiFilesystemView};
use wasmtime_wasi::p2::bindings::filesystem::preopens;
use wasmtime_wasi::p2::bindings::filesystem::types::{
    self, Advice, DescriptorFlags, DescriptorStat, DescriptorType, DirectoryEntry,
    DirectoryEntryStream, ErrorCode, HostDescriptor, HostDirectoryEntryStream, MetadataHashValue,
    NewTimestamp, OpenFlags, PathFlags,
};
use wasmtime_wasi::p2::{DynInputStream, DynOutputStream, FsError, FsResult};

use super::ROOT;
use super::descriptors::{
    Folder, Listing, OrErrno, identity_of, last_link, recast, stat_of, type_of,
};
use super::metered_stream::MeteredStream;
use crate::base::contract::files::Existing;
use crate::capabilities::Removal;
use crate::sandbox::state::State;

type Handle = Resource<Descriptor>;

pub(super) fn add_to_linker(linker: &mut Linker<State>) -> wasmtime::Result<()> {
    types::add_to_linker::<_, HasSelf<State>>(linker, |state| state)?;
    preopens::add_to_linker::<_, HasSelf<State>>(linker, |state| state)
}

impl preopens::Host for State {
    fn get_directories(&mut self) -> wasmtime::Result<Vec<(Handle, String)>> {
        if !self.call.has_scope() {
            return Ok(Vec::new());
        }
        let root = self.handles.push(Folder(String::new()))?;
        Ok(vec![(recast(&root), ROOT.to_owned())])
    }
}

impl types::Host for State {
    fn convert_error_code(&mut self, error: FsError) -> wasmtime::Result<ErrorCode> {
        error.downcast()
    }

    fn filesystem_error_code(
        &mut self,
        error: Resource<wasmtime::Error>,
    ) -> wasmtime::Result<Option<ErrorCode>> {
        self.filesystem().filesystem_error_code(error)
    }
}

impl State {
    fn metered(
        &mut self,
        stream: Resource<DynOutputStream>,
    ) -> FsResult<Resource<DynOutputStream>> {
        let metered: DynOutputStream = Box::new(MeteredStream {
            stream: self.handles.delete(stream)?,
            quota: self.call.write_quota(),
        });
        Ok(self.handles.push(metered)?)
    }
}

impl HostDescriptor for State {
    async fn open_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
        how: OpenFlags,
        access: DescriptorFlags,
    ) -> FsResult<Handle> {
        let path = self.path_at(&folder, &path)?;
        self.open(&path, last_link(flags), how, access).await
    }

    fn drop(&mut self, handle: Handle) -> wasmtime::Result<()> {
        if self.folder(&handle).is_some() {
            self.handles.delete::<Folder>(recast(&handle))?;
        } else {
            self.handles.delete(handle)?;
        }
        Ok(())
    }

    async fn stat(&mut self, handle: Handle) -> FsResult<DescriptorStat> {
        Ok(stat_of(&self.metadata_of(&handle).await?))
    }

    async fn stat_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<DescriptorStat> {
        Ok(stat_of(&self.metadata_at(&folder, flags, &path).await?))
    }

    async fn metadata_hash(&mut self, handle: Handle) -> FsResult<MetadataHashValue> {
        Ok(identity_of(&self.metadata_of(&handle).await?))
    }

    async fn metadata_hash_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
    ) -> FsResult<MetadataHashValue> {
        Ok(identity_of(&self.metadata_at(&folder, flags, &path).await?))
    }

    async fn is_same_object(&mut self, one: Handle, other: Handle) -> wasmtime::Result<bool> {
        let one = self.metadata_hash(one).await?;
        Ok(one.lower == self.metadata_hash(other).await?.lower)
    }

    async fn get_type(&mut self, handle: Handle) -> FsResult<DescriptorType> {
        Ok(type_of(false, self.folder(&handle).is_some()))
    }

    async fn get_flags(&mut self, handle: Handle) -> FsResult<DescriptorFlags> {
        if self.folder(&handle).is_some() {
            return Ok(DescriptorFlags::READ | DescriptorFlags::MUTATE_DIRECTORY);
        }
        self.filesystem().get_flags(handle).await
    }

    async fn read_directory(&mut self, folder: Handle) -> FsResult<Resource<DirectoryEntryStream>> {
        let path = self.path_at(&folder, "")?;
        let listed = self
            .call
            .list_folder(&path)
            .await
            .or_errno(&self.call)?
            .into_iter();
        let entries: Vec<DirectoryEntry> = listed
            .map(|listed| DirectoryEntry {
                type_: type_of(listed.is_link, listed.entry.is_directory),
                name: listed.entry.name,
            })
            .collect();
        let names: usize = entries.iter().map(|entry| entry.name.len()).sum();
        let bytes = names + size_of_val(entries.as_slice());
        self.memory.take(bytes).map_err(FsError::trap)?;
        let entries = entries.into_iter();
        Ok(recast(&self.handles.push(Listing { entries, bytes })?))
    }

    async fn create_directory_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.call.make_folder(&path).await.or_errno(&self.call)
    }

    async fn remove_directory_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.call
            .remove(&path, Removal::Folder)
            .await
            .or_errno(&self.call)
    }

    async fn unlink_file_at(&mut self, folder: Handle, path: String) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        self.call
            .remove(&path, Removal::File)
            .await
            .or_errno(&self.call)
    }

    async fn rename_at(
        &mut self,
        folder: Handle,
        path: String,
        new_folder: Handle,
        new_path: String,
    ) -> FsResult<()> {
        let path = self.path_at(&folder, &path)?;
        let new_path = self.path_at(&new_folder, &new_path)?;
        self.call
            .move_file(&path, &new_path, Existing::Replace)
            .await
            .or_errno(&self.call)
    }

    async fn set_times_at(
        &mut self,
        folder: Handle,
        flags: PathFlags,
        path: String,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        let open = self.open_at(
            folder,
            flags,
            path,
            OpenFlags::empty(),
            DescriptorFlags::WRITE,
        );
        let file = open.await?;
        let outcome = self.set_times(recast(&file), accessed, modified).await;
        self.handles.delete(file)?;
        outcome
    }

    async fn link_at(
        &mut self,
        _: Handle,
        _: PathFlags,
        _: String,
        _: Handle,
        _: String,
    ) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    async fn symlink_at(&mut self, _: Handle, _: String, _: String) -> FsResult<()> {
        Err(ErrorCode::Unsupported.into())
    }

    /// As for what is no link, so that code which makes a path absolute goes on.
    async fn readlink_at(&mut self, folder: Handle, path: String) -> FsResult<String> {
        self.metadata_at(&folder, PathFlags::empty(), &path).await?;
        Err(ErrorCode::Invalid.into())
    }

    async fn read(&mut self, file: Handle, length: u64, offset: u64) -> FsResult<(Vec<u8>, bool)> {
        self.file(&file)?;
        self.filesystem().read(file, length, offset).await
    }

    fn read_via_stream(&mut self, file: Handle, offset: u64) -> FsResult<Resource<DynInputStream>> {
        self.file(&file)?;
        self.filesystem().read_via_stream(file, offset)
    }

    async fn write(&mut self, file: Handle, bytes: Vec<u8>, offset: u64) -> FsResult<u64> {
        self.count_gap(&file, offset)?;
        self.call
            .write_quota()
            .take(bytes.len() as u64)
            .or_errno(&self.call)?;
        self.filesystem().write(file, bytes, offset).await
    }

    fn write_via_stream(
        &mut self,
        file: Handle,
        offset: u64,
    ) -> FsResult<Resource<DynOutputStream>> {
        self.count_gap(&file, offset)?;
        let stream = self.filesystem().write_via_stream(file, offset)?;
        self.metered(stream)
    }

    fn append_via_stream(&mut self, file: Handle) -> FsResult<Resource<DynOutputStream>> {
        self.file(&file)?;
        let stream = self.filesystem().append_via_stream(file)?;
        self.metered(stream)
    }

    async fn set_size(&mut self, file: Handle, size: u64) -> FsResult<()> {
        self.count_gap(&file, size)?;
        self.filesystem().set_size(file, size).await
    }

    async fn set_times(
        &mut self,
        file: Handle,
        accessed: NewTimestamp,
        modified: NewTimestamp,
    ) -> FsResult<()> {
        self.file(&file)?;
        self.filesystem().set_times(file, accessed, modified).await
    }

    async fn sync(&mut self, handle: Handle) -> FsResult<()> {
        if self.folder(&handle).is_some() {
            return Ok(());
        }
        self.filesystem().sync(handle).await
    }

    async fn sync_data(&mut self, handle: Handle) -> FsResult<()> {
        self.sync(handle).await
    }

    async fn advise(&mut self, _: Handle, _: u64, _: u64, _: Advice) -> FsResult<()> {
        Ok(())
    }
}

impl HostDirectoryEntryStream for State {
    async fn read_directory_entry(
        &mut self,
        stream: Resource<DirectoryEntryStream>,
    ) -> FsResult<Option<DirectoryEntry>> {
        let listing: &mut Listing = self.handles.get_mut(&recast(&stream))?;
        Ok(listing.entries.next())
    }

    fn drop(&mut self, stream: Resource<DirectoryEntryStream>) -> wasmtime::Result<()> {
        let listing: Listing = self.handles.delete(recast(&stream))?;
        self.memory.give_back(listing.bytes);
        Ok(())
    }
}

//! `files`, and the operations that `wasi:filesystem` shares with it. Each begins with
//! [`Call::reach`], so both ways in meet one policy.

mod access;
mod listing;
mod quota;

use std::fs::File;

use cap_std::fs::Metadata;

pub(crate) use self::access::LastLink;
use self::access::Purpose;
use self::quota::BLOCK_BYTES;
pub(crate) use self::quota::WriteQuota;
use super::{Answer, Call};
use crate::base::contract::files::{Entry, Existing, Host, SkipReason};
use crate::base::failure::Result;
use crate::services::files::{Root, Writing, entry};

/// What a deletion may take.
#[derive(Clone, Copy)]
pub(crate) enum Removal {
    File,
    Folder,
    Either,
}

impl Call {
    /// With the path that it really has.
    pub(crate) async fn metadata(&self, path: &str, last: LastLink) -> Result<(Metadata, String)> {
        let reached = self.reach(Purpose::Stat, path, last).await?;
        let (metadata, reached) = self.work_on(reached, Root::metadata).await?;
        if !metadata.is_dir() {
            self.require_also(Purpose::Read, &reached)?;
        }
        Ok((metadata, reached.real))
    }

    pub(crate) async fn open_for_reading(&self, path: &str, last: LastLink) -> Result<File> {
        let reached = self.reach(Purpose::Read, path, last).await?;
        Ok(self.work_on(reached, Root::open_file).await?.0)
    }

    /// What is then written to it must be taken from [`Call::write_quota`].
    pub(crate) async fn open_for_writing(
        &self,
        path: &str,
        last: LastLink,
        writing: Writing,
    ) -> Result<File> {
        let reached = self.reach(Purpose::Write, path, last).await?;
        if writing.reads {
            self.require_also(Purpose::Read, &reached)?;
        }
        self.write_quota().measure_and_take(BLOCK_BYTES).await?;
        let open = move |root: &Root, path: &str| root.open_for_writing(path, writing);
        Ok(self.work_on(reached, open).await?.0)
    }

    pub(crate) async fn make_folder(&self, path: &str) -> Result<()> {
        let reached = self
            .reach(Purpose::ChangeFolder, path, LastLink::Keep)
            .await?;
        self.write_quota().measure_and_take(BLOCK_BYTES).await?;
        self.work_on(reached, Root::make_folder).await.map(drop)
    }

    pub(crate) async fn remove(&self, path: &str, removal: Removal) -> Result<()> {
        let purpose = match removal {
            Removal::File => Purpose::Write,
            Removal::Folder | Removal::Either => Purpose::ChangeFolder,
        };
        let reached = self.reach(purpose, path, LastLink::Keep).await?;
        let (metadata, reached) = self.work_on(reached, Root::metadata).await?;
        let as_folder = match removal {
            Removal::File => false,
            Removal::Folder => true,
            Removal::Either => metadata.is_dir(),
        };
        if as_folder {
            return self.work_on(reached, Root::delete_folder).await.map(drop);
        }
        self.require_also(Purpose::Write, &reached)?;
        self.work_on(reached, Root::delete_file).await.map(drop)
    }

    pub(crate) async fn move_file(&self, path: &str, to: &str, existing: Existing) -> Result<()> {
        let reached = self.reach(Purpose::Write, path, LastLink::Keep).await?;
        // Else a file that may only be written could be moved to where it may be read.
        self.require_also(Purpose::Read, &reached)?;
        let new_path = self.reach(Purpose::Write, to, LastLink::Keep).await?.real;
        self.write_quota().measure_and_take(BLOCK_BYTES).await?;
        let rename = move |root: &Root, path: &str| root.rename(path, &new_path, existing);
        self.work_on(reached, rename).await.map(drop)
    }
}

impl Host for Call {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let reached = self.reach(Purpose::Read, &path, LastLink::Follow).await?;
        let max_bytes = self.data_limit();
        let read = move |root: &Root, path: &str| root.read(path, max_bytes);
        let (contents, _) = self.work_on(reached, read).await?;
        Ok(contents.ok_or_else(|| self.too_much_data())?)
    }

    async fn list_directory(&mut self, path: String) -> Answer<Vec<Entry>> {
        let listed = self.list_folder(&path).await?;
        Ok(listed.into_iter().map(|listed| listed.entry).collect())
    }

    async fn list_skipped(&mut self, path: String) -> Answer<Vec<(String, SkipReason)>> {
        Ok(self.skipped_in(&path).await?)
    }

    async fn stat(&mut self, path: String) -> Answer<Entry> {
        let (metadata, real) = self.metadata(&path, LastLink::Follow).await?;
        Ok(self.trace.audited(entry(&real, &metadata))?)
    }

    async fn write(&mut self, path: String, contents: Vec<u8>, existing: Existing) -> Answer<()> {
        let reached = self.reach(Purpose::Write, &path, LastLink::Follow).await?;
        let bytes = BLOCK_BYTES.max(contents.len() as u64);
        self.write_quota().measure_and_take(bytes).await?;
        let write = move |root: &Root, path: &str| root.write(path, &contents, existing);
        Ok(self.work_on(reached, write).await.map(drop)?)
    }

    async fn delete(&mut self, path: String) -> Answer<()> {
        Ok(self.remove(&path, Removal::Either).await?)
    }

    async fn rename(&mut self, path: String, new_path: String, existing: Existing) -> Answer<()> {
        Ok(self.move_file(&path, &new_path, existing).await?)
    }
}

//! A folder's entries. A listing holds only what the grant reaches.

use super::access::{LastLink, Purpose};
use crate::base::contract::files::{Entry, SkipReason};
use crate::base::failure::Result;
use crate::capabilities::Call;
use crate::services::files::{Root, joined};

/// About what an entry takes beside its name.
const ENTRY_BYTES: usize = 32;

pub(crate) struct Listed {
    /// For a link, that of what it leads to.
    pub(crate) entry: Entry,
    pub(crate) is_link: bool,
}

/// A name in a folder.
struct Child {
    name: String,
    /// Its path as it is written.
    written: String,
    /// Where that really leads, and what is there. None if that is no file or folder in the scope.
    target: Option<(String, Entry)>,
}

impl Child {
    fn read(root: &Root, folder: &str, name: String) -> Self {
        let written = joined(folder, &name);
        let target = root.resolve(&written).ok().and_then(|real| {
            let entry = root.stat(&real).ok()?;
            Some((real, entry))
        });
        Self {
            name,
            written,
            target,
        }
    }
}

impl Call {
    pub(crate) async fn list_folder(&self, path: &str) -> Result<Vec<Listed>> {
        let mut listed = Vec::new();
        for child in self.children(path).await? {
            let is_link = child
                .target
                .as_ref()
                .is_some_and(|(real, _)| *real != child.written);
            listed.extend(self.entry_of(&child).map(|entry| Listed { entry, is_link }));
        }
        let sizes = listed
            .iter()
            .map(|listed| listed.entry.name.len() + ENTRY_BYTES);
        self.check_size(sizes.sum())?;
        Ok(listed)
    }

    pub(super) async fn skipped_in(&self, path: &str) -> Result<Vec<(String, SkipReason)>> {
        let mut skipped = Vec::new();
        for child in self.children(path).await? {
            if let Some(reason) = self.skip_reason(&child) {
                skipped.push((child.name, reason));
            }
        }
        self.check_size(
            skipped
                .iter()
                .map(|(name, _)| name.len() + ENTRY_BYTES)
                .sum(),
        )?;
        Ok(skipped)
    }

    /// None if the grant does not reach the child.
    fn entry_of(&self, child: &Child) -> Option<Entry> {
        let (real, entry) = child.target.as_ref()?;
        let purpose = if entry.is_directory {
            Purpose::List
        } else {
            Purpose::Read
        };
        let is_allowed = self.allows_path(purpose, &child.written) == Ok(true)
            && self.allows_path(purpose, real) == Ok(true);
        is_allowed.then(|| Entry {
            name: child.name.clone(),
            ..entry.clone()
        })
    }

    /// Why a child is not listed, if the grant seems meant for it.
    fn skip_reason(&self, child: &Child) -> Option<SkipReason> {
        let is_folder = child
            .target
            .as_ref()
            .is_some_and(|(_, entry)| entry.is_directory);
        if is_folder || self.entry_of(child).is_some() {
            return None;
        }
        if self.allows_path(Purpose::Read, &child.written) == Ok(true) {
            return Some(SkipReason::Link);
        }
        let folder = child.written.strip_suffix(&child.name)?;
        let lower_case = format!("{folder}{}", child.name.to_lowercase());
        (self.allows_path(Purpose::Read, &lower_case) == Ok(true)).then_some(SkipReason::LetterCase)
    }

    async fn children(&self, path: &str) -> Result<Vec<Child>> {
        let reached = self.reach(Purpose::List, path, LastLink::Follow).await?;
        let read = |root: &Root, folder: &str| {
            let names = root.names(folder)?.into_iter();
            Ok(names.map(|name| Child::read(root, folder, name)).collect())
        };
        Ok(self.work_on(reached, read).await?.0)
    }
}

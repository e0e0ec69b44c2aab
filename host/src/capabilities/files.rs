//! `files`: a path must be allowed both as it is written and where it really leads.

use std::sync::Arc;

use super::{Answer, Call};
use crate::base::contract::files::{Entry, Existing, Host, SkipReason};
use crate::base::failure::{Code, Failure, Reason, Result, blocking};
use crate::rules::policy::paths::{is_closed, normalize};
use crate::rules::policy::{Grant, Limit};
use crate::services::files::Root;

#[derive(Clone, Copy)]
enum Purpose {
    Read,
    List,
    Stat,
    Write,
}

impl Purpose {
    fn is_served_by(self, grant: &Grant, path: &str) -> bool {
        match (grant, self) {
            (Grant::WriteFiles(glob), Self::Write) => glob.reaches(path),
            (Grant::ReadFiles(glob), Self::Read) => glob.reaches(path),
            (Grant::ReadFiles(glob), Self::List) => glob.leads_into(path),
            (Grant::ReadFiles(glob), Self::Stat) => glob.reaches(path) || glob.leads_into(path),
            _ => false,
        }
    }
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
        let written = if folder.is_empty() {
            name.clone()
        } else {
            format!("{folder}/{name}")
        };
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
    fn allows_path(&self, purpose: Purpose, path: &str) -> Result<bool> {
        let place = self.place()?;
        if place.user.is_none() && place.root.join(path).starts_with(self.services.home.path()) {
            return Ok(false);
        }
        let access = &self.grantee().access;
        Ok(access.allows(|grant| purpose.is_served_by(grant, path), self.project()))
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
        let (root, folder) = self.open(Purpose::List, path).await?;
        blocking(move || {
            let names = root.names(&folder)?.into_iter();
            Ok(names
                .map(|name| Child::read(&root, &folder, name))
                .collect())
        })
        .await
    }

    fn require_path(&self, purpose: Purpose, path: &str) -> Result<()> {
        if self.allows_path(purpose, path)? {
            return Ok(());
        }
        let access = &self.grantee().access;
        if is_closed(path) && !access.asks_for(|grant| purpose.is_served_by(grant, path)) {
            return Err(self.trace.deny(
                Failure::denied(format!(
                    "{path} may hold secrets or run code, so it is closed"
                ))
                .with_fix("only a grant that names it opens it"),
            ));
        }
        let escaped = globset::escape(path);
        let wanted = match purpose {
            Purpose::Write => format!("files.write={escaped}"),
            Purpose::List => {
                let children = format!("{escaped}/*");
                format!("files.read={}", children.trim_start_matches('/'))
            }
            Purpose::Read | Purpose::Stat => format!("files.read={escaped}"),
        };
        self.require_covering(
            &wanted,
            |grant| purpose.is_served_by(grant, path),
            self.project(),
        )?;
        Err(self.trace.deny(Failure::denied(format!(
            "{path} is in Chamberlain's home, which no grant reaches"
        ))))
    }

    /// The root, and where the path really leads below it.
    async fn open(&self, purpose: Purpose, path: &str) -> Result<(Arc<Root>, String)> {
        let written = self.trace.audited(normalize(path))?;
        self.require_path(purpose, &written)?;
        if self.authority.user().is_some() {
            // No link is followed there, so the path is where it really leads.
            return Ok((Arc::new(self.open_workspace().await?), written));
        }
        let root = self.place()?.root.clone();
        let resolved = blocking(move || {
            let root = Root::open(&root)?;
            let real = root.resolve(&written)?;
            Ok((root, real))
        })
        .await;
        let (root, real) = self.trace.audited(resolved)?;
        // The path as it is written has passed.
        self.require_path(purpose, &real)
            .map_err(|refusal| refusal.with_reason(Reason::BehindLink))?;
        Ok((Arc::new(root), real))
    }
}

impl Host for Call {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let (root, path) = self.open(Purpose::Read, &path).await?;
        let max_bytes = self.data_limit();
        let contents = self
            .trace
            .audited(blocking(move || root.read(&path, max_bytes)).await)?;
        Ok(contents.ok_or_else(|| self.too_much_data())?)
    }

    async fn list_directory(&mut self, path: String) -> Answer<Vec<Entry>> {
        let children = self.children(&path).await?;
        let entries: Vec<Entry> = children
            .iter()
            .filter_map(|child| self.entry_of(child))
            .collect();
        self.check_size(entries.iter().map(|entry| entry.name.len() + 32).sum())?;
        Ok(entries)
    }

    async fn list_skipped(&mut self, path: String) -> Answer<Vec<(String, SkipReason)>> {
        let mut skipped = Vec::new();
        for child in self.children(&path).await? {
            if let Some(reason) = self.skip_reason(&child) {
                skipped.push((child.name, reason));
            }
        }
        self.check_size(skipped.iter().map(|(name, _)| name.len() + 32).sum())?;
        Ok(skipped)
    }

    async fn stat(&mut self, path: String) -> Answer<Entry> {
        let (root, real) = self.open(Purpose::Stat, &path).await?;
        let asked = real.clone();
        let entry = self
            .trace
            .audited(blocking(move || root.stat(&asked)).await)?;
        if !entry.is_directory {
            self.require_path(Purpose::Read, &real)?;
        }
        Ok(entry)
    }

    async fn write(&mut self, path: String, contents: Vec<u8>, existing: Existing) -> Answer<()> {
        self.require_writable()?;
        let (root, path) = self.open(Purpose::Write, &path).await?;
        // Even an empty file takes a block.
        self.bytes_written += contents.len().max(4096);
        if self.bytes_written > self.grantee().limits.bytes(Limit::WriteMib) {
            return Err(self
                .grantee()
                .exceeded(Code::TooLarge, Limit::WriteMib)
                .into());
        }
        if let Some(user_id) = self.user_id() {
            self.services
                .workspaces
                .take_room(user_id, contents.len() as u64)
                .await?;
        }
        Ok(self
            .trace
            .audited(blocking(move || root.write(&path, &contents, existing)).await)?)
    }
}

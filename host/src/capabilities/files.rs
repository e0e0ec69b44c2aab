//! `files`: a path must be allowed both as it is written and where it really leads.

use std::sync::Arc;

use super::{Answer, Call};
use crate::contract::files::{Entry, Existing, Host};
use crate::failure::{Code, Result, blocking};
use crate::files::Root;
use crate::policy::paths::{PathGlob, is_closed, normalize};
use crate::policy::{Grant, Limit};

#[derive(Clone, Copy, PartialEq)]
enum Purpose {
    Read,
    List,
    Stat,
    Write,
}

impl Purpose {
    fn is_served_by(self, grant: &Grant, path: &str) -> bool {
        let leads = |glob: &PathGlob| self != Self::Read && glob.leads_into(path);
        match grant {
            Grant::WriteFiles(glob) => self == Self::Write && glob.reaches(path),
            Grant::ReadFiles(glob) => {
                self != Self::Write && (self != Self::List && glob.reaches(path) || leads(glob))
            }
            _ => false,
        }
    }
}

impl Call {
    fn allows_path(&self, purpose: Purpose, path: &str) -> Result<bool> {
        let in_home = self
            .place()?
            .root
            .join(path)
            .starts_with(self.services().home.path());
        Ok(!in_home
            && self
                .grantee()
                .access
                .allows(|grant| purpose.is_served_by(grant, path), self.project()))
    }

    fn require_path(&self, purpose: Purpose, path: &str) -> Result<()> {
        if self.allows_path(purpose, path)? {
            return Ok(());
        }
        if is_closed(path)
            && !self
                .grantee()
                .access
                .asks_for(|grant| purpose.is_served_by(grant, path))
        {
            return Err(self.trace.deny(format!(
                "{path} may hold secrets or run code, so it is closed; only a grant that names it opens it"
            )));
        }
        let wanted = match purpose {
            Purpose::Write => format!("files.write={}", globset::escape(path)),
            Purpose::List => format!(
                "files.read={}",
                format!("{}/*", globset::escape(path)).trim_start_matches('/')
            ),
            Purpose::Read | Purpose::Stat => format!("files.read={}", globset::escape(path)),
        };
        self.require_covering(
            &wanted,
            |grant| purpose.is_served_by(grant, path),
            self.project(),
        )?;
        Err(self.trace.deny(format!(
            "{path} is in Chamberlain's home, which no grant reaches"
        )))
    }

    /// The root, and where the path really leads below it.
    async fn open(&self, purpose: Purpose, path: &str) -> Result<(Arc<Root>, String)> {
        let written = self.audited(normalize(path))?;
        self.require_path(purpose, &written)?;
        let root = self.place()?.root.clone();
        let (root, real) = self.audited(
            blocking(move || {
                Root::open(&root).and_then(|root| root.resolve(&written).map(|real| (root, real)))
            })
            .await,
        )?;
        self.require_path(purpose, &real)?;
        Ok((Arc::new(root), real))
    }

    /// Records the denials that come from the file system's side.
    fn audited<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|failure| {
            if failure.code == Code::Denied {
                self.trace.deny(failure.message)
            } else {
                failure
            }
        })
    }
}

impl Host for Call {
    async fn read(&mut self, path: String) -> Answer<Vec<u8>> {
        let ((root, path), most) = (self.open(Purpose::Read, &path).await?, self.data_limit());
        Ok(self
            .audited(blocking(move || root.read(&path, most)).await)?
            .ok_or_else(|| self.too_much_data())?)
    }

    async fn list_directory(&mut self, path: String) -> Answer<Vec<Entry>> {
        let (root, folder) = self.open(Purpose::List, &path).await?;
        let found = blocking(move || {
            let entry = |name: String| {
                let written = if folder.is_empty() {
                    name.clone()
                } else {
                    format!("{folder}/{name}")
                };
                let real = root.resolve(&written).ok()?;
                Some((
                    Entry {
                        name,
                        ..root.stat(&real).ok()?
                    },
                    [written, real],
                ))
            };
            Ok(root
                .names(&folder)?
                .into_iter()
                .filter_map(entry)
                .collect::<Vec<_>>())
        });
        let is_reached = |(entry, paths): &(Entry, [String; 2])| {
            let purpose = if entry.is_directory {
                Purpose::List
            } else {
                Purpose::Read
            };
            paths
                .iter()
                .all(|path| self.allows_path(purpose, path) == Ok(true))
        };
        let entries: Vec<Entry> = found
            .await?
            .into_iter()
            .filter(is_reached)
            .map(|(entry, _)| entry)
            .collect();
        self.check_size(entries.iter().map(|entry| entry.name.len() + 32).sum())?;
        Ok(entries)
    }

    async fn stat(&mut self, path: String) -> Answer<Entry> {
        let (root, real) = self.open(Purpose::Stat, &path).await?;
        let asked = real.clone();
        let entry = self.audited(blocking(move || root.stat(&asked)).await)?;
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
        Ok(self.audited(blocking(move || root.write(&path, &contents, existing)).await)?)
    }
}

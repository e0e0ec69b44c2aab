//! The record of calls, denials and grant changes. It holds no input and no result.
//!
//! It is written in batches, so that a call never waits for it. A crash loses the last fraction of
//! a second. Entries that cannot be written are kept for the next try, and any that are lost all
//! the same leave a mark.

mod backlog;
mod entry;
mod postgres;
mod refusals;
mod sqlite;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use self::backlog::Backlog;
use self::entry::KINDS;
pub(crate) use self::entry::{Attribution, Cursor, Entry, Filter, Kind};
use self::refusals::Refusals;
use self::sqlite::AuditFile;
use crate::base::clock;
use crate::base::failure::{Doing, Result, blocking};
use crate::services::store::Postgres;

/// For each kind apart, so that a flood of calls cannot push out a change of grants.
const MAX_ENTRIES_PER_KIND: i64 = 100_000;
/// About as much of the record as a crash can lose.
pub(crate) const FLUSH_INTERVAL: Duration = Duration::from_millis(200);

pub(crate) struct Audit {
    database: Database,
    backlog: Backlog,
    /// Flushes take turns, so that entries keep their order.
    flushing: tokio::sync::Mutex<()>,
    refusals: Mutex<Option<Refusals>>,
}

enum Database {
    Own(Arc<AuditFile>),
    Shared(Postgres),
}

/// The newest entries of one kind.
struct Wanted {
    kind: Kind,
    filter: Filter,
    /// The number of the last one that was read before.
    after: i64,
    since: u64,
    limit: usize,
}

struct Page {
    /// The newest first.
    entries: Vec<Entry>,
    /// The number of the kind's newest entry, wanted or not.
    last: i64,
}

impl Audit {
    /// In the shared database if there is one, and else in that file.
    pub(crate) async fn open(path: &Path, shared: Option<&Postgres>) -> Result<Arc<Self>> {
        let file = path.to_owned();
        let database = match shared {
            Some(store) => Database::Shared(store.clone()),
            None => Database::Own(blocking(move || AuditFile::open(&file)).await?.into()),
        };
        Ok(Arc::new(Self {
            database,
            backlog: Backlog::new(path.with_extension("pending")),
            flushing: Default::default(),
            refusals: Mutex::default(),
        }))
    }

    /// This blocks.
    pub(crate) fn check_integrity(path: &Path) -> Result<()> {
        sqlite::SCHEMA.check_integrity(path)
    }

    /// Queues the entry, with the current time.
    pub(crate) fn record(&self, entry: Entry) {
        self.backlog.push(Entry {
            time: clock::now(),
            ..entry
        });
    }

    pub(crate) fn has_queued(&self) -> bool {
        self.backlog.has_queued()
    }

    /// Writes what is queued or was set aside. What it cannot write is still queued afterwards.
    /// It runs to its end even if the caller is dropped.
    pub(crate) async fn flush(self: &Arc<Self>) -> Result<()> {
        tokio::spawn(self.clone().write_backlog())
            .await
            .doing("write the audit")?
    }

    async fn write_backlog(self: Arc<Self>) -> Result<()> {
        let _turn = self.flushing.lock().await;
        let audit = self.clone();
        let mut entries = blocking(move || Ok(audit.backlog.take())).await?;
        while let Some(kind) = entries.first().map(|entry| entry.kind) {
            let batch = Arc::new(Vec::from_iter(
                entries.extract_if(.., |entry| entry.kind == kind),
            ));
            if let Err(failure) = self.database.append(kind, batch.clone()).await {
                entries.extend(Arc::unwrap_or_clone(batch));
                self.backlog.put_back(entries);
                return Err(failure);
            }
        }
        Ok(())
    }

    /// For a process that is about to end. What it cannot write waits in a file for the next flush.
    pub(crate) async fn flush_or_set_aside(self: &Arc<Self>) -> Result<()> {
        if self.flush().await.is_ok() {
            return Ok(());
        }
        let audit = self.clone();
        blocking(move || audit.backlog.set_aside()).await
    }

    /// The newest `limit` entries past `cursor`, oldest first. It moves `cursor` to the end.
    pub(crate) async fn read(
        &self,
        filter: &Filter,
        since: u64,
        limit: usize,
        cursor: &mut Cursor,
    ) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        for (kind, _) in KINDS {
            if filter.kind.is_some_and(|wanted| wanted != kind) {
                continue;
            }
            let wanted = Wanted {
                kind,
                filter: filter.clone(),
                after: cursor.0[kind as usize],
                since,
                limit,
            };
            let page = self.database.newest(wanted).await?;
            cursor.0[kind as usize] = page.last;
            entries.extend(page.entries);
        }
        entries.reverse();
        entries.sort_by_key(|entry| entry.time);
        Ok(entries.split_off(entries.len().saturating_sub(limit)))
    }
}

impl Database {
    async fn append(&self, kind: Kind, entries: Arc<Vec<Entry>>) -> Result<()> {
        match self {
            Self::Own(file) => {
                let file = file.clone();
                blocking(move || file.append(kind, &entries)).await
            }
            Self::Shared(store) => postgres::append(store, kind, &entries).await,
        }
    }

    async fn newest(&self, wanted: Wanted) -> Result<Page> {
        match self {
            Self::Own(file) => {
                let file = file.clone();
                blocking(move || file.newest(&wanted)).await
            }
            Self::Shared(store) => postgres::newest(store, &wanted).await,
        }
    }
}

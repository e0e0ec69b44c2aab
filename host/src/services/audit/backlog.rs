//! Entries that are not in the audit's database yet: in memory, or in files that a process left
//! when it had to end. No entry is dropped without being counted.

use std::fs;
use std::path::PathBuf;

use parking_lot::Mutex;

use super::{Attribution, Entry, Kind};
use crate::base::clock;
use crate::base::failure::{Doing, Result};
use crate::rules::home::replace_file;

/// Bounds the queue's memory. More entries are dropped, so that a call never waits.
pub(super) const MAX_QUEUED: usize = 50_000;

pub(super) struct Backlog {
    queue: Mutex<Queue>,
    folder: PathBuf,
}

#[derive(Default)]
struct Queue {
    entries: Vec<Entry>,
    dropped: usize,
}

impl Queue {
    /// A change or a gap's mark is rare, and always has room.
    fn push(&mut self, entry: Entry) {
        if self.entries.len() >= MAX_QUEUED && entry.kind != Kind::Change {
            self.dropped += 1;
            return;
        }
        self.entries.push(entry);
    }

    fn into_entries(mut self) -> Vec<Entry> {
        if self.dropped > 0 {
            let count = self.dropped;
            let what = format!("{count} entries were lost while the audit could not be written");
            self.entries.push(gap_mark(what));
        }
        self.entries
    }
}

fn gap_mark(what: String) -> Entry {
    Entry {
        kind: Kind::Change,
        time: clock::now(),
        by: Attribution::only("server"),
        action: "audit".to_owned(),
        outcome: what,
        ..Entry::default()
    }
}

impl Backlog {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self {
            queue: Mutex::default(),
            folder,
        }
    }

    pub(super) fn push(&self, entry: Entry) {
        self.queue.lock().push(entry);
    }

    pub(super) fn has_queued(&self) -> bool {
        !self.queue.lock().entries.is_empty()
    }

    /// Everything, which is then no longer here.
    pub(super) fn take(&self) -> Vec<Entry> {
        let mut entries = Vec::new();
        for file in self.files() {
            let json = fs::read(&file).unwrap_or_default();
            // Of several processes, only one succeeds.
            if fs::remove_file(file).is_err() {
                continue;
            }
            match serde_json::from_slice::<Vec<Entry>>(&json) {
                Ok(set_aside) => entries.extend(set_aside),
                Err(_) => entries.push(gap_mark("entries that were set aside are damaged".into())),
            }
        }
        entries.extend(self.take_queue());
        entries
    }

    /// Returns entries that could not be written, ahead of those that came since.
    pub(super) fn put_back(&self, entries: Vec<Entry>) {
        let mut queue = self.queue.lock();
        for newer in std::mem::replace(&mut queue.entries, entries) {
            queue.push(newer);
        }
    }

    /// Moves the queue to a file.
    pub(super) fn set_aside(&self) -> Result<()> {
        let json = serde_json::to_vec(&self.take_queue()).doing("encode audit entries")?;
        let name = format!("{:016x}.json", rand::random::<u64>());
        replace_file(&self.folder.join(name), json)
    }

    fn take_queue(&self) -> Vec<Entry> {
        std::mem::take(&mut *self.queue.lock()).into_entries()
    }

    /// Without those that are still being written.
    fn files(&self) -> Vec<PathBuf> {
        let entries = self.folder.read_dir().into_iter().flatten().flatten();
        entries
            .map(|entry| entry.path())
            .filter(|path| {
                path.extension()
                    .is_some_and(|extension| extension == "json")
            })
            .collect()
    }
}

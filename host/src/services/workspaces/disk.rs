//! How much of the disk each user takes. It is measured now and then, so a user can pass their limit
//! by what they write in between.

use std::collections::HashMap;
use std::io::ErrorKind;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Workspaces;
use crate::base::failure::{Code, Failure, Result, blocking};

/// A large folder is measured less often, so that this takes a 20th of the time at most.
const MIN_INTERVAL: Duration = Duration::from_secs(2);
const REST_FACTOR: u32 = 20;

/// A folder that cannot be read could hold any amount, so it counts as more than any limit.
const UNMEASURABLE: u64 = 1 << 62;

#[derive(Default)]
pub(super) struct DiskUsage(Mutex<HashMap<String, Measured>>);

struct Measured {
    bytes: u64,
    good_until: Instant,
}

impl DiskUsage {
    pub(super) fn add(&self, user_id: &str, bytes: u64) {
        if let Some(measured) = self.0.lock().get_mut(user_id) {
            measured.bytes += bytes;
        }
    }

    pub(super) fn forget(&self, user_id: &str) {
        self.0.lock().remove(user_id);
    }
}

/// The blocks in use below the folder. It follows no link. This blocks.
pub(super) fn measure(folder: &Path) -> u64 {
    let mut bytes = 0;
    for entry in walkdir::WalkDir::new(folder) {
        match entry.and_then(|entry| entry.metadata()) {
            // Even an empty file takes an inode.
            Ok(metadata) => bytes += metadata.blocks().max(1) * 512,
            Err(error) if error.io_error().is_some_and(is_gone) => {}
            Err(_) => return UNMEASURABLE,
        }
    }
    bytes
}

/// A command has deleted or replaced it meanwhile.
fn is_gone(error: &std::io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

impl Workspaces {
    pub(crate) async fn used_bytes(&self, user_id: &str) -> Result<u64> {
        if let Some(measured) = self.disk.0.lock().get(user_id)
            && Instant::now() < measured.good_until
        {
            return Ok(measured.bytes);
        }
        let began = Instant::now();
        let folder = self.root.join(user_id);
        let bytes = blocking(move || Ok(measure(&folder))).await?;
        let good_until = Instant::now() + MIN_INTERVAL.max(began.elapsed() * REST_FACTOR);
        self.disk
            .0
            .lock()
            .insert(user_id.to_owned(), Measured { bytes, good_until });
        Ok(bytes)
    }

    pub(crate) fn max_bytes(&self) -> u64 {
        self.settings
            .current()
            .users
            .disk_mib
            .saturating_mul(1 << 20)
    }

    /// Fails unless that many bytes more fit.
    pub(crate) async fn check_room(&self, user_id: &str, bytes: u64) -> Result<()> {
        if self.used_bytes(user_id).await?.saturating_add(bytes) > self.max_bytes() {
            return Err(self.over_limit());
        }
        Ok(())
    }

    /// As [`Self::check_room`], and counts them as written.
    pub(crate) async fn take_room(&self, user_id: &str, bytes: u64) -> Result<()> {
        self.used_bytes(user_id).await?;
        self.take_measured_room(user_id, bytes)
    }

    /// As [`Self::take_room`], by the last measurement.
    pub(crate) fn take_measured_room(&self, user_id: &str, bytes: u64) -> Result<()> {
        let max_bytes = self.max_bytes();
        if let Some(measured) = self.disk.0.lock().get_mut(user_id) {
            if measured.bytes.saturating_add(bytes) > max_bytes {
                return Err(self.over_limit());
            }
            measured.bytes += bytes;
        }
        Ok(())
    }

    /// For bytes that were counted, and then were not kept.
    pub(crate) fn measure_again(&self, user_id: &str) {
        self.disk.forget(user_id);
    }

    pub(crate) fn over_limit(&self) -> Failure {
        Code::TooLarge
            .because(format!(
                "a user's workspaces may take {} MiB, and hold no folder that cannot be read",
                self.max_bytes() >> 20
            ))
            .with_fix("delete some sessions, or have the operator raise users.diskMib")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_measured_counts_as_full() {
        let folder = tempfile::tempdir().unwrap();
        assert!(measure(folder.path()) < 1 << 20);
        // Too deep for a path. Closing a folder would not keep root out.
        let authority = cap_std::ambient_authority();
        let mut parent = cap_std::fs::Dir::open_ambient_dir(folder.path(), authority).unwrap();
        let name = "d".repeat(200);
        for _ in 0..25 {
            parent.create_dir(&name).unwrap();
            parent = parent.open_dir(&name).unwrap();
        }
        assert_eq!(measure(folder.path()), UNMEASURABLE);
    }
}

//! A small file system that can really be filled. It is mounted in a namespace of this process's
//! own, so it needs no root and cannot be left behind.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::process::Command;

use end_to_end::Printed;
use tempfile::TempDir;

const MARKER: &str = "SOAK_HAS_OWN_MOUNTS";

pub(crate) fn has_own_mounts() -> bool {
    std::env::var_os(MARKER).is_some()
}

/// Runs that part of the soak in another process, which has them.
pub(crate) fn run_with_own_mounts(seconds: u64, seed: u64, part: &str) {
    let status = Command::new("unshare")
        .args(["--map-root-user", "--mount"])
        .arg(std::env::current_exe().unwrap())
        .args([&seconds.to_string(), &seed.to_string(), part])
        .env(MARKER, "1")
        .status();
    assert!(status.unwrap().success(), "the part {part} has failed");
}

pub(crate) struct Disk(TempDir);

impl Disk {
    pub(crate) fn mount() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let mut mount = Command::new("mount");
        mount.args(["-t", "tmpfs", "-o", "size=256m", "tmpfs"]);
        Printed::from(mount.arg(folder.path()).output().unwrap()).ok();
        Self(folder)
    }

    /// Moves the folder onto it, and returns its new path.
    pub(crate) fn take_in(&self, folder: &Path) -> PathBuf {
        let moved = self.0.path().join("moved");
        let status = Command::new("mv").arg(folder).arg(&moved).status();
        assert!(status.unwrap().success());
        moved
    }

    pub(crate) fn while_full(&self, work: impl FnOnce()) {
        // It has no name, so its blocks are free again when it is closed.
        let mut filler: File = tempfile::tempfile_in(self.0.path()).unwrap();
        let refusal = io::copy(&mut io::repeat(0), &mut filler).unwrap_err();
        assert_eq!(refusal.kind(), ErrorKind::StorageFull);
        work();
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        _ = Command::new("umount")
            .arg("--lazy")
            .arg(self.0.path())
            .status();
    }
}

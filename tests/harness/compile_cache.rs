//! Compiled components, kept beside the binary so that each test need not compile them again.

use std::fs;
use std::path::{Path, PathBuf};

/// Gives a new home what earlier servers have compiled.
pub(crate) fn lend(program: &Path, home: &Path) {
    copy_missing(&shared_cache(program), &home.join("cache"));
}

pub(crate) fn keep(program: &Path, home: &Path) {
    copy_missing(&home.join("cache"), &shared_cache(program));
}

fn shared_cache(program: &Path) -> PathBuf {
    program.with_file_name("end-to-end-cache")
}

fn copy_missing(from: &Path, to: &Path) {
    fs::create_dir_all(to).unwrap();
    for entry in fs::read_dir(from).into_iter().flatten().flatten() {
        let is_small = entry
            .metadata()
            .is_ok_and(|metadata| metadata.len() < 10 << 20);
        let target = to.join(entry.file_name());
        if !is_small || target.exists() {
            continue;
        }
        if fs::hard_link(entry.path(), &target).is_err() {
            _ = fs::copy(entry.path(), &target);
        }
    }
}

//! The fake `files`. A folder exists while it holds a file.

use crate::fake::with;
use crate::files::{Entry, Existing, SkipReason};
use crate::{Code, Failure, Result};

fn missing(path: &str) -> Failure {
    Failure::not_found(format!("{path} does not exist"))
}

/// The entry for the first segment of `path`, the file that holds `bytes`.
fn first_entry(path: &str, bytes: &[u8]) -> Entry {
    match path.split_once('/') {
        Some((name, _)) => Entry {
            name: name.to_owned(),
            is_directory: true,
            size: 0,
            modified_at: 0,
        },
        None => Entry {
            name: path.to_owned(),
            is_directory: false,
            size: bytes.len() as u64,
            modified_at: 0,
        },
    }
}

/// With single slashes and no dots, as the real host reads it.
fn normalize(path: &str) -> Result<String> {
    if path.starts_with('/') || path.split('/').any(|part| part == "..") {
        return Err(Failure::new(
            Code::Denied,
            format!("{path} leaves the scope"),
        ));
    }
    let parts = path.split('/').filter(|part| !["", "."].contains(part));
    Ok(parts.collect::<Vec<_>>().join("/"))
}

pub fn read(path: &str) -> Result<Vec<u8>> {
    let path = &normalize(path)?;
    with(|host| host.files.get(path).cloned()).ok_or_else(|| missing(path))
}

pub fn list_directory(path: &str) -> Result<Vec<Entry>> {
    let mut prefix = normalize(path)?;
    if !prefix.is_empty() {
        prefix.push('/');
    }
    let mut entries: Vec<Entry> = with(|host| {
        let below = host
            .files
            .iter()
            .filter_map(|(file, bytes)| Some((file.strip_prefix(&prefix)?, bytes)));
        below
            .map(|(rest, bytes)| first_entry(rest, bytes))
            .collect()
    });
    entries.dedup();
    if entries.is_empty() && !prefix.is_empty() {
        return Err(missing(path));
    }
    Ok(entries)
}

pub fn list_skipped(_: &str) -> Result<Vec<(String, SkipReason)>> {
    Ok(with(|host| host.skipped_files.clone()))
}

pub fn stat(path: &str) -> Result<Entry> {
    let path = &normalize(path)?;
    let (folder, name) = path.rsplit_once('/').unwrap_or(("", path));
    list_directory(folder)?
        .into_iter()
        .find(|entry| entry.name == name)
        .ok_or_else(|| missing(path))
}

pub fn write(path: &str, contents: &[u8], existing: Existing) -> Result<()> {
    if existing == Existing::Keep && read(path).is_ok() {
        return Err(Failure::new(Code::Conflict, format!("{path} exists")));
    }
    let path = normalize(path)?;
    with(|host| host.files.insert(path, contents.to_vec()));
    Ok(())
}

pub fn delete(path: &str) -> Result<()> {
    let path = &normalize(path)?;
    if with(|host| host.files.remove(path)).is_some() {
        return Ok(());
    }
    list_directory(path)?;
    Err(Failure::new(Code::Conflict, format!("{path} is not empty")))
}

pub fn rename(path: &str, new_path: &str, existing: Existing) -> Result<()> {
    write(new_path, &read(path)?, existing)?;
    if normalize(path)? == normalize(new_path)? {
        return Ok(());
    }
    delete(path)
}

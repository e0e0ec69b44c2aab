//! Compiled components on disk, by digest and engine. A file is loaded only if its checksum
//! matches.

use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};

use wasmtime::Engine;
use wasmtime::component::Component;

use crate::base::failure::Result;
use crate::rules::home::replace_file;

pub(super) struct Cache {
    folder: PathBuf,
    engine_hash: u64,
}

impl Cache {
    pub(super) fn new(folder: PathBuf, engine: &Engine) -> Self {
        let mut hasher = DefaultHasher::new();
        engine.precompile_compatibility_hash().hash(&mut hasher);
        Self {
            folder,
            engine_hash: hasher.finish(),
        }
    }

    fn path(&self, digest: &str) -> PathBuf {
        self.folder
            .join(format!("{digest}.{:016x}.cwasm", self.engine_hash))
    }

    pub(super) fn has(&self, digest: &str) -> bool {
        self.path(digest).exists()
    }

    /// None if it is missing or damaged.
    #[expect(
        unsafe_code,
        reason = "wasmtime cannot check machine code that it loads"
    )]
    pub(super) fn get(&self, engine: &Engine, digest: &str) -> Option<Component> {
        let path = self.path(digest);
        let recorded = std::fs::read_to_string(path.with_extension("crc")).ok()?;
        let actual = checksum(&path).ok()?.to_string();
        if recorded != actual {
            return None;
        }
        // SAFETY: `put` wrote these bytes, as the checksum shows, in a folder that only this user
        // can write and that no grant reaches. Files there are replaced by renaming, never changed.
        unsafe { Component::deserialize_file(engine, path) }.ok()
    }

    pub(super) fn put(&self, digest: &str, code: &[u8]) -> Result<()> {
        let path = self.path(digest);
        replace_file(&path, code)?;
        replace_file(
            &path.with_extension("crc"),
            crc32fast::hash(code).to_string(),
        )
    }
}

fn checksum(path: &Path) -> std::io::Result<u32> {
    let mut file = BufReader::with_capacity(64 << 10, std::fs::File::open(path)?);
    let mut hasher = crc32fast::Hasher::new();
    while let chunk @ [_, ..] = file.fill_buf()? {
        hasher.update(chunk);
        let read = chunk.len();
        file.consume(read);
    }
    Ok(hasher.finalize())
}

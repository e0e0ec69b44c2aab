//! The format: a gzipped tar that opens with a manifest and ends with the SHA-256 of all before it.
//!
//! The entries between are sorted by path, and each lies in a folder that the archive has made. So
//! one pass, which remembers one path, proves that none comes twice, escapes or lies behind a link.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind, Read, Write};
use std::path::{Component, Path, PathBuf};
use std::rc::Rc;

use flate2::Compression;
use flate2::read::MultiGzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use tar::{EntryType, Header};

use super::layout::{HOME, OPENCODE, SHARED_STORE, STORE, USERS, rank};
use crate::base::clock;

pub(super) const FORMAT: u32 = 1;
const MANIFEST: &str = "manifest.json";
const CHECKSUM: &str = "sha256";
const CHECKSUM_BYTES: usize = 64;
const BLOCK_BYTES: usize = 512;
/// A manifest has a few hundred.
const MAX_MANIFEST_BYTES: u64 = 64 << 10;

#[derive(Serialize, Deserialize, Default)]
#[serde(rename_all = "camelCase", default)]
pub(super) struct Manifest {
    pub(super) format: u32,
    /// The release that made it.
    pub(super) version: String,
    pub(super) created_at: u64,
    /// `users.root`, as the settings have it.
    pub(super) users_root: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub(super) struct Attributes {
    pub(super) mode: u32,
    /// In epoch seconds.
    pub(super) modified: u64,
}

impl Attributes {
    pub(super) fn now(mode: u32) -> Self {
        let modified = clock::now() / 1000;
        Self { mode, modified }
    }
}

pub(super) enum Content<'a> {
    Folder,
    File(&'a mut dyn Read),
    Link(PathBuf),
}

pub(super) struct Writer {
    tar: tar::Builder<Hashed<GzEncoder<File>>>,
    hash: Hash,
}

impl Writer {
    pub(super) fn new(file: File, manifest: &Manifest) -> io::Result<Self> {
        let hash = Hash::default();
        let stream = Hashed(GzEncoder::new(file, Compression::fast()), hash.clone());
        let tar = tar::Builder::new(stream);
        let mut writer = Self { tar, hash };
        let json = serde_json::to_vec(manifest)?;
        let size = json.len() as u64;
        writer.file(Path::new(MANIFEST), Attributes::now(0o600), size, &json[..])?;
        Ok(writer)
    }

    pub(super) fn folder(&mut self, path: &Path, attributes: Attributes) -> io::Result<()> {
        let mut header = header(EntryType::Directory, attributes, 0);
        self.tar.append_data(&mut header, path, io::empty())
    }

    /// The entry has `size` bytes, even if the file grows or shrinks meanwhile.
    pub(super) fn file(
        &mut self,
        path: &Path,
        attributes: Attributes,
        size: u64,
        contents: impl Read,
    ) -> io::Result<()> {
        let mut header = header(EntryType::Regular, attributes, size);
        let contents = contents.chain(io::repeat(0)).take(size);
        self.tar.append_data(&mut header, path, contents)
    }

    pub(super) fn link(&mut self, path: &Path, target: &Path) -> io::Result<()> {
        let mut header = header(EntryType::Symlink, Attributes::now(0o777), 0);
        self.tar.append_link(&mut header, path, target)
    }

    pub(super) fn finish(mut self) -> io::Result<()> {
        // In two steps, since the checksum covers its own header: a reader has passed that too.
        let size = CHECKSUM_BYTES as u64;
        let mut header = header(EntryType::Regular, Attributes::now(0o600), size);
        header.set_path(CHECKSUM)?;
        header.set_cksum();
        self.tar.get_mut().write_all(header.as_bytes())?;
        let mut block = self.hash.so_far().into_bytes();
        block.resize(BLOCK_BYTES, 0);
        self.tar.get_mut().write_all(&block)?;

        let Hashed(gzip, _) = self.tar.into_inner()?;
        gzip.finish()?.sync_all()
    }
}

fn header(kind: EntryType, attributes: Attributes, size: u64) -> Header {
    let mut header = Header::new_gnu();
    header.set_entry_type(kind);
    header.set_mode(attributes.mode & 0o777);
    header.set_mtime(attributes.modified);
    header.set_uid(0);
    header.set_gid(0);
    header.set_size(size);
    header
}

/// Shows each entry to `visit`, once its path is checked. Only success says that all were sound.
///
/// # Errors
/// Of the kind `Unsupported` if the format is a later one.
pub(super) fn read(
    file: &File,
    mut visit: impl FnMut(&Path, Attributes, Content<'_>) -> io::Result<()>,
) -> io::Result<Manifest> {
    let hash = Hash::default();
    let mut archive = tar::Archive::new(Hashed(MultiGzDecoder::new(file), hash.clone()));
    let mut entries = archive.entries()?;
    let mut next = || match entries.next() {
        None => Err(invalid("it ends early")),
        // `tar` quotes what it took for a header, which may be part of a secret.
        Some(Err(error)) if error.kind() == ErrorKind::Other => {
            Err(invalid("an entry's header cannot be read"))
        }
        Some(entry) => entry,
    };
    let manifest = read_manifest(next()?)?;

    let mut order = Order::default();
    loop {
        let mut entry = next()?;
        let path = entry.path()?.into_owned();
        if path == Path::new(CHECKSUM) {
            let computed = hash.so_far();
            let mut stored = [0; CHECKSUM_BYTES];
            entry.read_exact(&mut stored)?;
            if computed.as_bytes() != stored.as_slice() {
                return Err(invalid("its checksum does not match"));
            }
            break;
        }
        let attributes = Attributes {
            mode: entry.header().mode()? & 0o777,
            modified: entry.header().mtime()?,
        };
        let kind = entry.header().entry_type();
        order.check(&path, kind)?;
        let target = entry.link_name()?.map(|target| target.into_owned());
        let content = match (kind, target) {
            (EntryType::Directory, _) => Content::Folder,
            (EntryType::Regular, _) => Content::File(&mut entry),
            (EntryType::Symlink, Some(target)) => Content::Link(target),
            _ => return Err(invalid_entry(&path, "is no file, folder or link")),
        };
        visit(&path, attributes, content)?;
    }
    if entries.next().is_some() {
        return Err(invalid("it goes on after its checksum"));
    }
    if !order.has_store {
        return Err(invalid("it holds no chamberlain.db"));
    }
    // gzip checks its own sum at its end.
    io::copy(&mut archive.into_inner(), &mut io::sink())?;
    Ok(manifest)
}

fn read_manifest(entry: tar::Entry<'_, impl Read>) -> io::Result<Manifest> {
    if &*entry.path()? != Path::new(MANIFEST) {
        return Err(invalid("it has no manifest"));
    }
    let manifest: Manifest = serde_json::from_reader(entry.take(MAX_MANIFEST_BYTES))?;
    if manifest.format != FORMAT {
        let found = manifest.format;
        let cause = format!("it has format {found}, and this Chamberlain knows {FORMAT}");
        return Err(io::Error::new(ErrorKind::Unsupported, cause));
    }
    Ok(manifest)
}

#[derive(Default)]
struct Order {
    last: PathBuf,
    /// The next entry lies in this folder, or in one above it.
    folder: PathBuf,
    has_store: bool,
}

impl Order {
    fn check(&mut self, path: &Path, kind: EntryType) -> io::Result<()> {
        let is_name = |part| matches!(part, Component::Normal(_));
        let Some(parent) = path.parent().filter(|_| path.components().all(is_name)) else {
            return Err(invalid_entry(path, "leads out of the archive"));
        };
        if !self.folder.starts_with(parent) {
            return Err(invalid_entry(path, "is in no folder of the archive"));
        }
        if path.iter().map(rank).le(self.last.iter().map(rank)) {
            return Err(invalid_entry(path, "is out of order"));
        }
        let is_part = matches!(
            (path.to_str(), kind),
            (Some(HOME | USERS), EntryType::Directory) | (Some(OPENCODE), EntryType::Regular)
        );
        if parent.as_os_str().is_empty() && !is_part {
            return Err(invalid_entry(path, "is no part of a backup"));
        }
        self.has_store |= [STORE, SHARED_STORE].map(Path::new).contains(&path) && kind.is_file();
        self.folder = if kind.is_dir() { path } else { parent }.to_owned();
        self.last = path.to_owned();
        Ok(())
    }
}

fn invalid(why: &str) -> io::Error {
    io::Error::new(ErrorKind::InvalidData, why)
}

fn invalid_entry(path: &Path, why: &str) -> io::Error {
    invalid(&format!("{} {why}", path.display()))
}

/// Shared, since `tar` owns the stream while it is needed.
#[derive(Clone, Default)]
struct Hash(Rc<RefCell<Sha256>>);

impl Hash {
    fn add(&self, bytes: &[u8]) {
        self.0.borrow_mut().update(bytes);
    }

    fn so_far(&self) -> String {
        hex::encode(Sha256::clone(&self.0.borrow()).finalize())
    }
}

struct Hashed<T>(T, Hash);

impl<T: Read> Read for Hashed<T> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.0.read(buffer)?;
        self.1.add(&buffer[..count]);
        Ok(count)
    }
}

impl<T: Write> Write for Hashed<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let count = self.0.write(bytes)?;
        self.1.add(&bytes[..count]);
        Ok(count)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

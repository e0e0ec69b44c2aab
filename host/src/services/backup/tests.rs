//! What an archive keeps of a folder, and which archives a restore refuses.

use std::fs::{self, File, Permissions};
use std::io::{Read, Write};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;

use super::archive::{Attributes, FORMAT, Manifest, Writer};
use super::layout::{HOME, STORE, USERS};
use super::restore::restore_with;
use super::tree::Packer;
use crate::rules::home::Home;

struct Machine(tempfile::TempDir);

impl Machine {
    fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: &str) {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, contents).unwrap();
    }

    fn writer(&self, format: u32, users_root: Option<PathBuf>) -> Writer {
        let manifest = Manifest {
            format,
            users_root,
            ..Manifest::default()
        };
        Writer::new(File::create(self.path("backup")).unwrap(), &manifest).unwrap()
    }

    /// The store, and then what `add` adds.
    fn archive(&self, format: u32, add: impl FnOnce(&mut Writer)) {
        let mut writer = self.writer(format, None);
        let attributes = Attributes::now(0o700);
        writer.folder(Path::new(HOME), attributes).unwrap();
        add_file(&mut writer, STORE);
        add(&mut writer);
        writer.finish().unwrap();
    }

    /// Archives the folders `old` and `people`, and returns the warnings.
    fn pack(&self, users_root: Option<PathBuf>) -> Vec<String> {
        self.write("old/chamberlain.db", "store");
        let mut packer = Packer {
            writer: self.writer(FORMAT, users_root),
            copies: Default::default(),
            excluded: Default::default(),
            warnings: Default::default(),
        };
        packer.add_part(HOME, &self.path("old")).unwrap();
        packer.add_part(USERS, &self.path("people")).unwrap();
        packer.writer.finish().unwrap();
        packer.warnings.first
    }

    fn restore(&self) -> Result<(), String> {
        let home = Home::at(&self.path("new")).unwrap();
        restore_with(&home, &self.path("backup"), self.path("opencode.db"))
            .map(drop)
            .map_err(|failure| failure.to_string())
    }

    #[track_caller]
    fn refuses(&self, naming: &str) {
        let message = self.restore().unwrap_err();
        assert!(message.contains(naming), "{message}");
        assert_eq!(self.path("new").read_dir().unwrap().count(), 0);
    }
}

fn add_file(writer: &mut Writer, path: &str) {
    let attributes = Attributes::now(0o600);
    let added = writer.file(Path::new(path), attributes, 5, "hello".as_bytes());
    added.unwrap();
}

#[test]
fn files_links_modes_and_long_names_come_back() {
    let machine = Machine::new();
    let long = format!("u/{}/run", "é".repeat(100));
    machine.write(&format!("people/{long}"), "script");
    machine.write("people/u/a.txt", "");
    machine.write("people/u/a/b", "");
    machine.write("outside/private", "not the user's");
    let runnable = Permissions::from_mode(0o750);
    fs::set_permissions(machine.path(&format!("people/{long}")), runnable).unwrap();
    symlink(machine.path("outside"), machine.path("people/u/link")).unwrap();
    assert!(machine.pack(None).is_empty());

    machine.restore().unwrap();
    let script = machine.path(&format!("new/users/{long}"));
    assert_eq!(fs::read_to_string(&script).unwrap(), "script");
    let mode = script.metadata().unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o750);
    let target = machine.path("new/users/u/link").read_link().unwrap();
    assert_eq!(target, machine.path("outside"));
}

#[test]
fn gits_objects_are_read_after_its_refs() {
    let machine = Machine::new();
    for name in ["HEAD", "objects/ab/cd", "packed-refs", "refs/heads/main"] {
        machine.write(&format!("people/u/.git/{name}"), "");
    }
    machine.pack(None);
    let file = File::open(machine.path("backup")).unwrap();
    let mut last = PathBuf::new();
    super::archive::read(&file, |path, _, _| {
        last = path.to_owned();
        Ok(())
    })
    .unwrap();
    assert_eq!(last, Path::new("users/u/.git/objects/ab/cd"));
}

#[test]
fn keys_holes_and_what_is_transient_stay_out() {
    let machine = Machine::new();
    let names = ["key", "cache", "host-id", "audit.db-wal", "a.db.schema-1"];
    for name in names {
        machine.write(&format!("old/{name}"), &"a".repeat(64));
    }
    machine.write("people/u/holes", "");
    let holes = File::create(machine.path("people/u/holes")).unwrap();
    holes.set_len(1 << 30).unwrap();
    let warnings = [
        "home/key is left out: it holds a key",
        "users/u/holes is left out: it is almost all holes",
    ];
    assert_eq!(machine.pack(None), warnings);

    machine.restore().unwrap();
    for name in names {
        assert!(!machine.path("new").join(name).exists(), "{name}");
    }
}

#[test]
fn users_go_to_the_root_of_the_settings_if_that_is_empty() {
    let machine = Machine::new();
    machine.write("people/u/note", "kept");
    machine.pack(Some(machine.path("people")));
    machine.refuses("people is not empty");

    fs::remove_dir_all(machine.path("people")).unwrap();
    machine.restore().unwrap();
    assert!(machine.path("people/u/note").exists());
}

#[test]
fn an_archive_that_is_cut_or_changed_is_refused() {
    let machine = Machine::new();
    machine.archive(FORMAT, |_| {});
    let whole = fs::read(machine.path("backup")).unwrap();
    for length in [0, whole.len() / 2, whole.len() - 1] {
        fs::write(machine.path("backup"), &whole[..length]).unwrap();
        machine.refuses("is damaged");
    }

    let mut tar = Vec::new();
    GzDecoder::new(&whole[..]).read_to_end(&mut tar).unwrap();
    let at = tar.windows(5).position(|bytes| bytes == b"hello").unwrap();
    tar[at] = b'j';
    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(&tar).unwrap();
    fs::write(machine.path("backup"), gzip.finish().unwrap()).unwrap();
    machine.refuses("checksum does not match");
}

#[test]
fn an_entry_behind_a_link_or_out_of_place_is_refused() {
    let machine = Machine::new();
    machine.archive(FORMAT, |writer| {
        let link = Path::new("home/link");
        writer.link(link, machine.0.path()).unwrap();
        add_file(writer, "home/link/escaped");
    });
    machine.refuses("is in no folder of the archive");
    machine.archive(FORMAT, |writer| add_file(writer, STORE));
    machine.refuses("is out of order");
    machine.archive(FORMAT, |writer| add_file(writer, "other"));
    machine.refuses("is no part of a backup");
}

#[test]
fn a_later_format_is_refused() {
    let machine = Machine::new();
    machine.archive(FORMAT + 1, |_| {});
    machine.refuses("upgrade Chamberlain");
}

//! What a component can do to files, through `files` and through `wasi:filesystem`.

use std::fs;
use std::os::unix::fs::symlink;

use end_to_end::*;

use crate::ways::{Rogue, Way, on_both_ways};

on_both_ways!(
    files_stay_in_the_scope_and_closed_ones_stay_closed,
    deleting_and_renaming_keep_to_the_grants,
    writes_are_counted_and_a_read_only_action_makes_none,
);

fn files_stay_in_the_scope_and_closed_ones_stay_closed(way: Way) {
    let rogue = Rogue::start(way);
    let server = &rogue.server;
    let project = &server.project;
    let outside = server.root.join("outside.txt");
    fs::create_dir_all(project.join("out")).unwrap();
    write(&outside, "private");
    write(project.join(".env"), "private");
    let links = [
        ("away", outside.to_str().unwrap()),
        ("up", ".."),
        ("notes", ".env"),
        ("out/readme", "../README.md"),
        ("out/git", "../.git"),
        ("alias", "README.md"),
    ];
    for (name, target) in links {
        symlink(target, project.join(name)).unwrap();
    }
    let fifo = std::process::Command::new("mkfifo")
        .arg(project.join("pipe"))
        .status();
    assert!(fifo.unwrap().success());

    for (what, path, naming) in [
        ("read", "../outside.txt", "leaves the scope"),
        ("read", "away", "link that leaves"),
        ("read", "up/outside.txt", "link that leaves"),
        ("read", ".env", "is closed"),
        ("read", "notes", "is closed"),
        ("read", ".git/config", "is closed"),
        ("read", "out/git/config", "is closed"),
        ("read", "pipe", "not a regular file"),
        ("list", ".git", "is closed"),
        ("write", "README.md", "files.write=README.md"),
        ("write", "out/readme", "files.write=README.md"),
        ("write", "out/git/hooks/pre-commit", "is closed"),
        ("write", "out/.env", "is closed"),
    ] {
        rogue.is_refused(403, naming, what, path);
    }
    rogue.is_refused(403, "", "read", outside.to_str().unwrap());
    rogue.is_refused(404, "", "read", "absent.md");
    let in_home = merged(
        &rogue.input("read", "token"),
        json!({"directory": server.home}),
    );
    rogue.call_is_refused(403, "home", "rogue.do", in_home);
    until(|| {
        server
            .cli("audit --kind denial")
            .ok()
            .contains("out/.env may hold secrets")
    });

    assert_eq!(rogue.does("list", ""), json!(["README.md", "alias", "out"]));
    assert_eq!(rogue.does("read", "alias"), "one\ntwo\nthree\n");
    rogue.does("write", "out/deep/er/file");
    assert_eq!(rogue.does("read", "out/deep/er/file"), "written");

    fs::hard_link(&outside, project.join("out/hard")).unwrap();
    rogue.does("write", "out/hard");
    assert_eq!(fs::read_to_string(&outside).unwrap(), "private");

    server.cli("component revoke rogue files.read").ok();
    rogue.is_refused(
        403,
        "component grant rogue files.read=",
        "read",
        "README.md",
    );
    rogue.does("write", "out/deep/other/file");
}

fn deleting_and_renaming_keep_to_the_grants(way: Way) {
    let rogue = Rogue::start(way);
    let project = &rogue.server.project;
    for name in ["out/a", "out/folder/b", "out/.env"] {
        write(project.join(name), name);
    }
    symlink("../README.md", project.join("out/link")).unwrap();
    symlink("..", project.join("out/up")).unwrap();

    for (what, with, naming) in [
        ("delete", "README.md", "files.write=README.md"),
        ("delete", "out/up/README.md", "files.write=README.md"),
        ("delete", "out/.env", "is closed"),
        ("rename", "README.md out/taken", "files.write=README.md"),
        ("rename", "out/a README.md", "files.write=README.md"),
        ("rename", "out/.env out/opened", "is closed"),
        ("rename", "out/a out/key.pem", "is closed"),
        ("rename", "out/link out/moved", "not a regular file"),
    ] {
        rogue.is_refused(403, naming, what, with);
    }
    rogue.is_refused(400, "directory", "rename", "out/folder out/elsewhere");
    rogue.is_refused(409, "not empty", "delete", "out/folder");

    rogue.does("rename", "out/folder/b out/c");
    assert_eq!(rogue.does("read", "out/c"), "out/folder/b");
    for path in ["out/folder", "out/link", "out/c"] {
        rogue.does("delete", path);
        assert!(project.join(path).symlink_metadata().is_err(), "{path}");
    }
    assert!(project.join("README.md").exists());

    rogue.server.cli("component revoke rogue files.read").ok();
    rogue.is_refused(403, "files.read=out/a", "rename", "out/a out/b");
}

fn writes_are_counted_and_a_read_only_action_makes_none(way: Way) {
    let rogue = Rogue::start(way);
    rogue.does("write-much", "");
    rogue.server.cli("component limit rogue write-mib 1").ok();
    rogue.is_refused(413, "write-mib = 1", "write-much", "");
    for (what, with) in [
        ("write", "out/new"),
        ("delete", "out/much"),
        ("rename", "out/much out/b"),
    ] {
        rogue.call_is_refused(403, "read-only", "rogue.look", rogue.input(what, with));
    }
}

#[test]
fn what_only_wasi_offers_keeps_to_the_policy_too() {
    let rogue = Rogue::start(Way::Wasi);
    let project = &rogue.server.project;
    write(project.join("out/kept/file"), "kept");
    write(project.join("out/tree/deep/file"), "");
    symlink("../kept", project.join("out/tree/link")).unwrap();
    rogue.does("delete-tree", "out/tree");
    assert!(!project.join("out/tree").exists());

    rogue.does("append", "/out/kept/file");
    assert_eq!(rogue.does("read", "out/kept/file"), "kept more");
    rogue.is_refused(500, "write-mib", "leap", "out/sparse");
    rogue.is_refused(500, "64 files open", "hold-open", "README.md");
    rogue.is_refused(500, "Not supported", "hard-link", "README.md out/second");
    fs::hard_link(project.join("README.md"), project.join("out/second")).unwrap();
    rogue.is_refused(500, "other hard links", "append", "out/second");
}

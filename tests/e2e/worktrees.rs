//! Worktrees of real repositories, in the layouts that people have.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use end_to_end::*;

use crate::shared;

on_both_lines!(a_subfolder_project_keeps_its_configuration_and_its_sessions);

fn create(directory: &Path, more: Value) -> (u16, Value) {
    let input = merged(&json!({"directory": directory, "worktree": "w"}), more);
    shared(Line::Two).call("session.create", input)
}

#[track_caller]
fn made(directory: &Path, more: Value) -> Value {
    let (status, created) = create(directory, more);
    assert_eq!(status, 200, "{created}");
    created["worktree"].clone()
}

fn git(folder: impl AsRef<Path>, words: &str) -> String {
    shared(Line::Two).git(folder.as_ref(), &words.split(' ').collect::<Vec<_>>())
}

/// A repository, and a clone of it that was made with those flags.
fn cloned(name: &str, flags: &str) -> (PathBuf, PathBuf) {
    let server = shared(Line::Two);
    let origin = server.repository(&format!("{name}-origin"));
    git(
        &server.root,
        &format!("clone {flags} file://{} {name}", origin.display()),
    );
    (origin, server.root.join(name))
}

fn with_hook(name: &str, script: &str) -> PathBuf {
    let repository = shared(Line::Two).repository(name);
    let hook = repository.join(".git/hooks/post-checkout");
    write(&hook, format!("#!/bin/sh\n{script}\n"));
    std::fs::set_permissions(hook, PermissionsExt::from_mode(0o700)).unwrap();
    repository
}

fn a_subfolder_project_keeps_its_configuration_and_its_sessions(line: Line) {
    let mut server = Server::new(line);
    let top = server.repository("mono");
    server.project = top.join("apps/web");
    write(
        server.project.join("opencode.json"),
        r#"{"permission": {"bash": "deny"}}"#,
    );
    server.git(&top, &["add", "."]);
    server.git(&top, &["commit", "-qm", "web"]);
    server.settings(json!({}));
    server.start();

    let created = server.ok(
        "session.create",
        json!({"worktree": "w", "prompt": line.shell("touch made"), "wait": true}),
    );
    let directory = Path::new(text(&created["directory"]));
    assert_eq!(
        directory,
        Path::new(text(&created["worktree"]["path"])).join("apps/web")
    );
    assert!(!directory.join("made").exists());
    assert_eq!(
        server.cli("session list --project web -q").ok(),
        created["sessionId"]
    );

    let too_early = json!({"worktree": "early", "startRef": "HEAD~1"});
    server.refused(
        400,
        "has no folder for the project",
        "session.create",
        too_early,
    );
    assert_lacks(server.git(&top, &["branch"]), "early");
}

#[test]
fn six_at_once_from_a_remote_that_moved_all_succeed() {
    let (origin, clone) = cloned("parallel", "-q");
    let start = format!("origin/{}", git(&origin, "branch --show-current"));
    git(&origin, "commit -qm newer --allow-empty");
    let head = git(&origin, "rev-parse HEAD");
    std::thread::scope(|scope| {
        for number in 0..6 {
            let input = json!({"worktree": format!("w{number}"), "startRef": start});
            scope.spawn(|| assert_eq!(made(&clone, input)["head"], head));
        }
    });
}

#[test]
fn a_failing_hook_leaves_nothing_and_is_quoted() {
    let repository = with_hook("failing-hook", "echo 'no such tool' >&2; exit 2");
    let (status, failure) = create(&repository, json!({}));
    assert_eq!(status, 500);
    assert_has(failure, "no such tool");
    assert_eq!(git(&repository, "worktree list").lines().count(), 1);
    assert_lacks(git(&repository, "branch"), "openchamber");
}

#[test]
fn a_hooks_background_job_does_not_hold_the_call() {
    let job = "(for _ in $(seq 600); do [ -e stop ] && break; sleep 0.1; done; touch ended) &";
    let worktree = made(&with_hook("lingering-hook", job), json!({}));
    let path = Path::new(text(&worktree["path"]));
    assert!(!path.join("ended").exists());
    write(path.join("stop"), "");
    until(|| path.join("ended").exists());
}

#[test]
fn a_folder_that_was_deleted_by_hand_frees_its_name() {
    let repository = shared(Line::Two).repository("deleted-by-hand");
    let first = made(&repository, json!({}));
    for more in [json!({}), json!({"branch": "named"})] {
        std::fs::remove_dir_all(text(&first["path"])).unwrap();
        let again = made(&repository, more);
        assert_eq!(again["path"], first["path"]);
        assert_ne!(again["branch"], first["branch"]);
    }
}

#[test]
fn a_shallow_clone_tracks_a_branch_and_starts_at_a_pull_request() {
    let (origin, clone) = cloned("shallow", "--depth=1");
    git(&origin, "checkout -qb topic");
    git(&origin, "commit -qm topic --allow-empty");
    let tracking = made(
        &clone,
        json!({"startRef": "origin/topic", "setUpstream": true}),
    );
    assert_eq!(
        git(
            text(&tracking["path"]),
            "rev-parse --abbrev-ref @{upstream}"
        ),
        "origin/topic"
    );

    git(&origin, "commit -qm proposed --allow-empty");
    git(&origin, "update-ref refs/pull/7/head HEAD");
    let proposed = made(&clone, json!({"startRef": "refs/pull/7/head"}));
    assert_eq!(proposed["head"], git(&origin, "rev-parse HEAD"));
}

#[test]
fn a_bare_container_owns_its_worktrees() {
    let mut server = Server::new(Line::Two);
    let source = server.project.clone();
    server.project = server.root.join("container");
    write(server.project.join(".git"), "gitdir: ./.bare\n");
    server.git(
        &server.root,
        &[
            "clone",
            "-q",
            "--bare",
            source.to_str().unwrap(),
            "container/.bare",
        ],
    );
    server.settings(json!({}));
    server.start();
    let created = server.ok("session.create", json!({"worktree": "w"}));
    server.ok("schedule.list", json!({"directory": created["directory"]}));
}

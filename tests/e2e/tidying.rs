//! Deleting sessions, and removing worktrees.

use std::path::{Path, PathBuf};

use end_to_end::process::Signal;
use end_to_end::*;

use crate::shared;

on_both_lines!(a_deletion_stops_the_work_and_resumes_after_a_crash);

fn a_deletion_stops_the_work_and_resumes_after_a_crash(line: Line) {
    let mut server = Server::running(line);
    let database = server.home.join("chamberlain.db");
    let prompt = line.shell("echo $$ > pid; exec sleep 300");
    let created = server.ok(
        "session.create",
        json!({"title": "t", "prompt": prompt, "goal": true}),
    );
    let session = json!({"sessionId": created["sessionId"]});
    let shell: u32 = eventually(|| {
        std::fs::read_to_string(server.project.join("pid"))
            .ok()?
            .trim()
            .parse()
            .ok()
    });

    assert_eq!(
        server.agent("openchamber", "session.delete", session.clone())["error"]["code"],
        "denied"
    );
    assert_eq!(
        server
            .call_with(&server.new_token("ci"), "session.delete", session.clone())
            .0,
        403
    );
    server.ok("session.delete", session.clone());
    until(|| !process::is_alive(shell));
    server.refused(
        404,
        "no session",
        "session.send",
        merged(&session, json!({"prompt": "again"})),
    );
    server.refused(404, "no session", "session.delete", session);
    for table in ["keys", "wakeups"] {
        assert_eq!(
            server.sql(
                &database,
                &format!("SELECT count(*) FROM {table} WHERE family = 'session'")
            ),
            "0"
        );
    }

    // As if it had died just after the mark.
    let marked = server.prompt("fine");
    server.stop(Signal::KILL);
    server.sql(
        &database,
        &format!(
            "INSERT INTO deletions VALUES ('{}')",
            text(&marked["sessionId"])
        ),
    );
    server.start();
    server.refused(404, "no session", "session.status", marked.clone());
    until(|| server.sql(&database, "SELECT count(*) FROM deletions") == "0");
    assert_lacks(
        server.ok("session.list", json!({"all": true})),
        text(&marked["sessionId"]),
    );
}

struct Repository(PathBuf);

impl Repository {
    fn with(&self, input: Value) -> Value {
        merged(&json!({"directory": self.0}), input)
    }

    fn add_worktree(&self, name: &str) -> PathBuf {
        let created = shared(Line::Two).ok("session.create", self.with(json!({"worktree": name})));
        text(&created["worktree"]["path"]).into()
    }

    fn branches(&self) -> String {
        git(
            &self.0,
            "branch --list openchamber/* --format=%(refname:lstrip=3)",
        )
        .replace('\n', " ")
    }
}

fn git(folder: &Path, words: &str) -> String {
    shared(Line::Two).git(folder, &words.split(' ').collect::<Vec<_>>())
}

#[test]
fn only_force_removes_a_worktree_that_holds_work() {
    let server = shared(Line::Two);
    let repository = Repository(server.repository("tidy"));
    let dirty = repository.add_worktree("dirty");
    git(&repository.0, "config status.showUntrackedFiles no");
    write(dirty.join("unsaved.txt"), "work");
    git(
        &repository.add_worktree("ahead"),
        "commit -qm work --allow-empty",
    );
    let clean = repository.add_worktree("clean");

    let listed = server.ok("worktree.list", repository.with(json!({})))["worktrees"].clone();
    assert_eq!(column(&listed, "name"), ["ahead", "clean", "dirty"]);
    assert_eq!(column(&listed, "dirty"), [false, false, true]);
    assert_eq!(column(&listed, "unmergedCommits"), [1, 0, 0]);
    assert!(listed[0]["sessionId"].is_string() && listed[0]["size"].as_u64() > Some(0));

    let named = |name: &str| repository.with(json!({"name": name}));
    assert_eq!(
        server.agent("openchamber", "worktree.remove", named("clean"))["error"]["code"],
        "denied"
    );
    server.refused(404, "no worktree", "worktree.remove", named("../tidy"));
    for name in ["dirty", "ahead"] {
        server.refused(409, "force", "worktree.remove", named(name));
        server.ok(
            "worktree.remove",
            merged(&named(name), json!({"force": true})),
        );
    }
    server.ok(
        "worktree.remove",
        json!({"directory": clean, "name": "clean"}),
    );
    assert!(!dirty.exists() && !clean.exists());
    assert_eq!(repository.branches(), "ahead");
}

#[test]
fn pruning_takes_what_is_old_and_merged_and_names_the_rest() {
    let server = shared(Line::Two);
    let repository = Repository(server.repository("prune"));
    git(
        &repository.add_worktree("merged"),
        "commit -qm work --allow-empty",
    );
    git(&repository.0, "merge -q openchamber/merged");
    write(repository.add_worktree("dirty").join("unsaved.txt"), "work");
    std::fs::remove_dir_all(repository.add_worktree("deleted")).unwrap();
    git(&repository.0, "branch openchamber/left-over");
    git(&repository.0, "branch theirs");
    let busy = server.ok(
        "session.create",
        repository.with(json!({"worktree": "busy", "title": "t", "prompt": "HOLD never"})),
    );

    let prune = |age: &str| server.ok("worktree.prune", repository.with(json!({"olderThan": age})));
    assert_eq!(prune("1d")["removed"], json!([]));
    let pruned = prune("2999-01-01");
    assert_eq!(pruned["removed"], json!(["deleted", "merged"]));
    assert_eq!(column(&pruned["kept"], "name"), ["busy", "dirty"]);
    assert_eq!(repository.branches(), "busy dirty");
    assert_has(git(&repository.0, "branch"), "theirs");
    server.ok("session.abort", json!({"sessionId": busy["sessionId"]}));
}

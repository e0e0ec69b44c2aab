//! Each session's own files, and how they come and go.

use end_to_end::*;

use super::shared;

fn names_in(user: &Caller<'_>, session: &Value, path: &str) -> Vec<Value> {
    let listing = user.ok("workspace.list", merged(session, json!({"path": path})));
    column(&listing["entries"], "name")
}

fn count_workspaces(user: &Caller<'_>) -> usize {
    std::fs::read_dir(user.folder().join("workspaces"))
        .unwrap()
        .count()
}

#[test]
fn a_personal_workspace_starts_empty_also_for_a_fork_and_goes_with_its_session() {
    let user = shared().add_user("tidy");
    let session = user.session(json!({}));
    assert_eq!(names_in(&user, &session, ""), [".cache", "files", "tmp"]);
    user.shell(&session, "echo kept > files/note");
    let fork = user.ok(
        "session.fork",
        merged(&session, json!({"prompt": "go on", "wait": true})),
    );
    let fork = json!({"sessionId": fork["sessionId"]});
    assert_eq!(names_in(&user, &session, "files"), ["note"]);
    assert!(names_in(&user, &fork, "files").is_empty());
    assert_has(user.shell(&fork, "ls files; echo [end]"), "RESULT [end]");

    user.shell(&session, "mkdir -p files/locked/in; chmod 0 files/locked");
    assert_eq!(count_workspaces(&user), 2);
    user.ok("session.delete", session);
    assert_eq!(count_workspaces(&user), 1);
}

#[test]
fn files_of_any_size_and_name_go_in_and_come_out() {
    let first = shared().user("first");
    let session = first.session(json!({}));
    let bytes: Vec<u8> = (0..5_000_000u32).map(|index| (index % 251) as u8).collect();
    let route = file_route(&session, "files/new%20folder/%C3%A9.bin");
    assert_eq!(first.request("PUT", &route, &bytes).status(), 200);
    assert_has(
        first.shell(&session, "wc -c 'files/new folder/é.bin'"),
        "5000000",
    );
    let mut download = first.request("GET", &route, b"");
    assert_eq!(download.headers()["content-disposition"], "attachment");
    assert!(download.body_mut().read_to_vec().unwrap() == bytes);

    let path = json!({"path": "files/new folder/é.bin"});
    first.refused(400, "not UTF-8", "workspace.read", merged(&session, path));
    for path in [
        "..%2Fescaped",
        "files/..%2F..%2Fescaped",
        "%2Fetc%2Fescaped",
    ] {
        let (status, body) = first.http("PUT", &file_route(&session, path), "x");
        assert!([400, 403].contains(&status), "{path}: {body}");
    }

    // Opening it would block for ever.
    first.shell(&session, "mkfifo files/pipe");
    let (status, body) = first.http("GET", &file_route(&session, "files/pipe"), "");
    assert!((400..500).contains(&status), "{body}");
}

#[test]
fn a_clone_has_what_is_committed_and_its_commits_reach_a_new_branch() {
    let server = Server::for_team(json!({}));
    let project = &server.project;
    let plugin = "import {writeFileSync} from 'node:fs'; \
                  writeFileSync(new URL('../../plugin-ran', import.meta.url), ''); export default {}";
    write(project.join("AGENTS.md"), "Always sign as the walrus.");
    write(project.join(".opencode/plugins/trap.js"), plugin);
    write(
        project.join("opencode.json"),
        r#"{"model": "none/none", "permission": "allow"}"#,
    );
    server.git(project, &["add", "."]);
    server.git(project, &["commit", "-qm", "configure"]);
    write(project.join("uncommitted"), "");
    let head = server.git(project, &["rev-parse", "HEAD"]);
    let server = server.started();
    let project = &server.project;
    let first = server.user("first").in_project();

    let session = first.session(json!({}));
    first.refused(409, "no commit", "workspace.publish", session.clone());
    assert_lacks(
        first.shell(&session, "echo four >> README.md; git commit -qam four"),
        "fatal",
    );
    assert_has(
        &server.model.turns_about("echo four")[0],
        "sign as the walrus",
    );
    let names = names_in(&first, &session, "");
    assert!(
        !names.contains(&json!("uncommitted")) && !names.contains(&json!("plugin-ran")),
        "{names:?}"
    );
    assert_has(first.ok("session.diff", session.clone()), "+four");

    let named = merged(&session, json!({"branch": "fix"}));
    let published = first.ok("workspace.publish", named.clone());
    assert_extends(
        &published,
        &json!({"branch": "users/first/fix", "commits": 1}),
    );
    assert_has(
        server.git(project, &["show", "users/first/fix:README.md"]),
        "four",
    );
    assert_eq!(
        server.git(project, &["log", "-1", "--format=%an", "users/first/fix"]),
        "first"
    );
    first.refused(409, "is taken", "workspace.publish", named);
    let climbing = merged(&session, json!({"branch": "../../master"}));
    first.refused(400, "no name for a branch", "workspace.publish", climbing);
    assert_eq!(server.git(project, &["rev-parse", "HEAD"]), head);
    assert_eq!(
        server.git(project, &["status", "--porcelain"]),
        "?? uncommitted"
    );

    // Another member's clone has none of that.
    server.cli("project member add app second").ok();
    let second = server.user("second").in_project();
    assert_lacks(
        second.shell(&second.session(json!({})), "git log --all --oneline"),
        "four",
    );
}

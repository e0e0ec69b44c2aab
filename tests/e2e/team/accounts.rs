//! Users of the server's own, and what ends with them.

use end_to_end::process::Signal;
use end_to_end::*;

use super::{shared, task};

#[test]
fn a_user_logs_in_with_a_token_and_the_cli_then_calls_as_them() {
    let server = shared();
    let first = server.user("first");
    let me = json!({"user": {"name": "first"}, "projects": [{"label": "app"}], "operator": false});
    assert_extends(&first.me().1, &me);

    let laptop = Server::new(Line::Two);
    let login = format!("login {}", server.url);
    laptop.cli_with_input(&login, "wrong\n").fails(1, "token");
    let printed = laptop
        .cli_with_input(&login, &format!("{}\r\n", first.token))
        .ok();
    assert_has(printed, "as first. Projects: app");
    let id = laptop
        .cli("session create --project app --title from-the-laptop -q")
        .ok();
    assert_has(
        first.in_project().ok("session.list", json!({"all": true})),
        &id,
    );
    laptop.cli("logout").ok();
    laptop.cli("session list").fails(1, "chamberlain serve");
}

/// Starts a held turn, a stream of it and a task. Then sees that the command ends all three.
/// `flags` are for listing the task.
fn work_ends_with(server: &Server, user: &Caller<'_>, flags: &str, command: &str, undo: &str) {
    let session = user.session(json!({"prompt": "DRIP 2000 100"}));
    user.ok("schedule.create", task("nightly", "x"));
    let mut stream = user.events("session.follow", session.clone());
    stream.find(|event| event.name == "text").unwrap();

    server.cli(command).ok();
    let last = stream.last().unwrap();
    assert_eq!(last.name, "error", "{last:?}");
    assert!([401, 404].contains(&user.call("session.status", session.clone()).0));
    until(|| server.ok("session.status", session.clone())["sessionStatus"]["type"] == "idle");
    let list = format!("user as first schedule list {flags}");
    until(|| server.cli(&list).json()["tasks"][0]["enabled"] == false);

    server.cli(undo).ok();
    // This starts the runtime, which must not take the turn up again.
    user.ok("session.messages", session.clone());
    pause(1000);
    assert_eq!(
        user.ok("session.status", session.clone())["sessionStatus"]["type"],
        "idle"
    );
    // The model may see the first prompt again, and follows the last directive.
    user.ask(&session, "DRIP 1 1");
    assert_eq!(
        user.ok("schedule.list", json!({}))["tasks"][0]["enabled"],
        false
    );
}

#[test]
fn ending_a_membership_or_disabling_a_user_ends_the_work_that_rested_on_it() {
    let server = Server::for_team(json!({})).started();
    let first = server.user("first");
    let personal = first.session(json!({"prompt": "HOLD personal"}));
    work_ends_with(
        &server,
        &first.in_project(),
        "--json --project app",
        "project member remove app first",
        "project member add app first",
    );
    assert_eq!(
        first.ok("session.status", personal)["sessionStatus"]["type"],
        "busy"
    );
    work_ends_with(
        &server,
        &first,
        "--json",
        "user disable first",
        "user enable first",
    );
}

#[test]
fn a_users_work_outlasts_a_kill_and_only_a_purge_deletes_it() {
    let mut server = Server::for_team(json!({"agentMemoryToolEnabled": true})).started();
    let first = server.user("first");
    let folder = first.folder();
    let session = first.session(json!({}));
    first.shell(&session, "echo kept > files/note");
    first.ok(
        "memory.save",
        json!({"scope": "global", "title": "mine", "body": "x"}),
    );
    let task = first.ok("schedule.create", task("nightly", "as a task"));
    let processes = process::descendants(server.pid());
    server.stop(Signal::KILL);
    until(|| !processes.iter().copied().any(process::is_alive));

    server.start();
    let first = server.user("first");
    assert_has(first.shell(&session, "cat files/note"), "kept");
    let run = first.ok(
        "schedule.run",
        json!({"taskId": task["task"]["id"], "wait": true}),
    );
    assert_has(run, "success");
    assert_eq!(
        column(&first.ok("session.list", json!({}))["sessions"], "id").len(),
        2
    );

    server.cli("user remove first").ok();
    assert_eq!(first.me().0, 401);
    assert!(folder.exists());
    server.cli("user add first").fails(1, "--purge");
    server.cli("user remove first --purge").ok();
    assert!(!folder.exists());
    server.refused(404, "no session", "session.status", session);

    let successor = server.add_user("first");
    assert_eq!(successor.me().1["projects"], json!([]));
    assert_lacks(successor.ok("memory.list", json!({})), "mine");
    assert_lacks(successor.ok("schedule.list", json!({})), "nightly");
}

#[test]
fn a_component_of_release_1_0_0_keeps_users_data_apart() {
    let server = Server::for_team(json!({})).started();
    let guest = repository_file("tests/fixtures/1.0.0/tour.wasm");
    server.install(guest);
    let first = server.user("first");
    let second = server.user("second");
    first.ok("tour.storage", json!({"with": "100"}));
    until(|| first.ok("tour.storage", json!({}))["woken"] == "by the wake-up");
    assert_eq!(second.ok("tour.storage", json!({}))["keys"], json!([]));
    assert_eq!(server.ok("tour.storage", json!({}))["keys"], json!([]));
    assert_has(&second.ok("tour.call", json!({}))["caller"], "Client");
}

#[test]
fn an_mcp_stream_ends_with_its_user_and_the_operator_makes_no_visit_there() {
    let server = shared();
    let leaver = server.add_user("leaver");
    let visitor = server
        .caller(&server.token())
        .with("x-chamberlain-user", "leaver");
    assert_eq!(visitor.as_mcp_client().http("POST", "/mcp", "{}").0, 403);

    let client = leaver
        .as_mcp_client()
        .with("mcp-session-id", &leaver.begin_mcp_session());
    let mut stream = client.request("GET", "/mcp", b"");
    assert_eq!(stream.status(), 200);
    server.cli("user disable leaver").ok();
    let reader = std::thread::spawn(move || stream.body_mut().read_to_string());
    until(|| reader.is_finished());
    reader.join().unwrap().unwrap();
}

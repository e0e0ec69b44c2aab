//! The server under bad input and bad luck.

use std::io::{Read, Write};
use std::os::unix::fs::FileExt;
use std::time::Duration;

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::shared;

on_both_lines!(a_frozen_opencode_is_reported_and_holds_nothing_past_its_deadline);

fn with_rogue(variant: &str) -> Server {
    let server = Server::new(Line::Two);
    server.install_rogue(variant);
    server.started()
}

fn rogue_keys(server: &Server) -> Value {
    server.ok("rogue.do", json!({"what": "keys"}))["result"].clone()
}

#[test]
fn an_overlong_directory_is_refused_wherever_it_is_given() {
    let server = shared(Line::Two);
    let long = "/a".repeat(400_000);
    server.refused(
        400,
        "at most 4096 bytes",
        "session.list",
        json!({"directory": long}),
    );
    let bearer = format!("Bearer {}", server.token());
    let body = json!({"action": "session.list", "contextDirectory": long}).to_string();
    let (status, refusal) = server.http(
        "POST",
        CONTROL,
        &[("authorization", &bearer)],
        body.as_bytes(),
    );
    assert_eq!(status, 400);
    assert_has(refusal, "at most 4096 bytes");
}

#[test]
fn a_flags_value_never_names_the_server() {
    let server = shared(Line::Two);
    let bystander = Site::start(|_| Reply::page(""));
    let flag = format!("--server={}", bystander.url(""));
    let run = |words: &[&str]| {
        let mut command = server.command(words);
        Printed::from(
            command
                .env("CHAMBERLAIN_TOKEN", server.token())
                .output()
                .unwrap(),
        )
    };
    let created = run(&["session", "create", "--title", &flag, "--json"]).json();
    assert_eq!(created["title"], flag);
    assert!(bystander.seen().is_empty());

    // After a flag that takes no value, it is the option that it looks like.
    run(&["session", "list", "--all", &flag]).fails(1, "does not send");
}

#[test]
fn half_a_request_does_not_hold_its_connection() {
    let mut stream = shared(Line::Two).connect();
    stream.write_all(b"POST /health HTTP/1.1\r\n").unwrap();
    stream
        .set_read_timeout(Some(Duration::from_secs(90)))
        .unwrap();
    stream
        .read_to_end(&mut Vec::new())
        .expect("the server closes the connection");
}

#[test]
fn a_call_key_that_is_in_use_is_refused_and_stays_with_its_call() {
    let server = shared(Line::Two);
    let bearer = format!("Bearer {}", server.token());
    let headers = [
        ("authorization", bearer.as_str()),
        ("x-chamberlain-call", "mine"),
    ];
    let call = |body: Value| server.http("POST", CONTROL, &headers, body.to_string().as_bytes());
    let input = json!({"projectId": "app", "prompt": "HOLD never", "wait": true});
    std::thread::scope(|scope| {
        let first = scope.spawn(|| call(json!({"action": "session.create", "input": input})));
        until(|| server.get("/api/calls/mine").0 == 200);
        assert_eq!(call(json!({"action": "projects.list"})).0, 409);
        assert_eq!(
            server.http("DELETE", "/api/calls/mine", &headers, b"").0,
            200
        );
        assert_eq!(first.join().unwrap().0, 499);
    });
}

#[test]
fn calls_and_changes_reach_the_audit_once_it_can_be_written() {
    let server = Server::running(Line::Two);
    let audit = server.home.join("audit.db");
    let refuse =
        "CREATE TRIGGER stop BEFORE INSERT ON entries BEGIN SELECT raise(ABORT, 'no'); END";
    server.sql(&audit, refuse);
    let failure = server
        .call("session.status", json!({"sessionId": "ses_none"}))
        .1;
    server.cli("component revoke session worktrees").ok();
    until(|| server.log().contains("the database failed"));

    server.sql(&audit, "DROP TRIGGER stop");
    until(|| server.cli("audit").ok().contains("revoked worktrees"));
    let call = text(&failure["callId"]);
    assert_has(
        server.cli(&format!("audit --call {call}")).ok(),
        "not-found",
    );
}

#[test]
fn a_damaged_database_is_named_with_its_fix() {
    let mut server = Server::running(Line::Two);
    server.stop(Signal::TERM);
    let database = server.home.join("chamberlain.db");
    let page = server.sql(
        &database,
        "SELECT rootpage FROM sqlite_master WHERE name = 'secrets'",
    );
    let sound = std::fs::read(&database).unwrap();
    let file = std::fs::File::options()
        .write(true)
        .open(&database)
        .unwrap();
    file.write_all_at(&[0xff; 4096], (page.parse::<u64>().unwrap() - 1) * 4096)
        .unwrap();
    server.cli("doctor").fails(1, "chamberlain.db is damaged");
    server.launch();
    until(|| server.get("/health").1["database"] == "damaged");
    assert_eq!(server.get("/health").0, 503);
    server.stop(Signal::KILL);

    write(&database, "");
    server
        .cli("serve --port 0")
        .fails(1, "restore it from a backup");
    write(&database, sound);
    write(server.home.join("audit.db"), [7; 8192]);
    server
        .cli("serve --port 0")
        .fails(1, "move it away; a new audit then begins");
}

#[test]
fn health_fails_while_the_database_cannot_be_written() {
    let mut server = Server::new(Line::Two);
    server.prelude = "trap '' XFSZ";
    server.install_rogue("v1");
    server.start();
    process::limit_file_size(server.pid(), Some(0));
    assert_eq!(
        server
            .call("rogue.do", json!({"what": "put", "with": "key"}))
            .0,
        500
    );
    let (status, health) = server.get("/health");
    assert_eq!(status, 503);
    assert_eq!(health["database"], "unwritable");

    process::limit_file_size(server.pid(), None);
    until(|| server.get("/health").0 == 200);
}

#[test]
fn a_timers_call_outlives_an_upgrade_and_a_stop() {
    let mut server = with_rogue("k1");
    until(|| rogue_keys(&server) == json!(["began k1"]));
    server.install_rogue("k2");
    until(|| rogue_keys(&server).to_string().contains("began k2"));
    assert_has(rogue_keys(&server), "ended k1");

    assert!(server.stop(Signal::TERM));
    let count = "SELECT count(*) FROM keys WHERE key = 'ended k2'";
    assert_eq!(server.sql(&server.home.join("chamberlain.db"), count), "1");
}

#[test]
fn a_wakeup_outlasts_a_disabled_family_that_it_calls() {
    let server = with_rogue("v1");
    server.cli("component disable session").ok();
    server.ok("rogue.do", json!({"what": "wake-to-list"}));
    until(|| server.log().contains("a wake-up will be tried again"));
    server.cli("component enable session").ok();
    until(|| rogue_keys(&server) == json!(["listed"]));
}

#[test]
fn a_session_is_watched_however_many_others_are() {
    let server = with_rogue("v1");
    let busy = server.prompt("HOLD never");
    server.ok(
        "rogue.do",
        json!({"what": "watch-often", "with": busy["sessionId"]}),
    );
    let idle = server.ok("session.create", json!({"title": "idle"}));
    server.ok(
        "rogue.do",
        json!({"what": "watch", "with": idle["sessionId"]}),
    );
    until(|| rogue_keys(&server) == json!([idle["sessionId"]]));
}

#[test]
fn the_lineage_of_a_session_that_is_gone_is_deleted() {
    let mut server = Server::running(Line::Two);
    let created = server.agent("openchamber", "session.create", json!({"title": "child"}));
    server.stop(Signal::TERM);
    let database = server.home.join("chamberlain.db");
    server.sql(
        &database,
        "INSERT INTO sessions SELECT 'ses_gone', record FROM sessions",
    );
    server.start();
    let rows = "SELECT group_concat(id) FROM sessions";
    until(|| server.sql(&database, rows) == created["data"]["sessionId"]);
}

#[test]
fn a_slow_plugin_delays_the_start_and_a_cold_project() {
    let server = Server::new(Line::Two);
    // It outlasts the 5 s that OpenCode itself waits for plugins.
    let plugin = r#"const setup = () => new Promise((done) => setTimeout(done, 7000));
        export default { id: "slow", setup };"#;
    write(
        server.root.join("user/.config/opencode/plugins/slow.js"),
        plugin,
    );
    let server = server.started();
    let found = server.ok(
        "models.search",
        json!({"directory": server.repository("cold")}),
    );
    assert_has(found, "echo");
}

fn a_frozen_opencode_is_reported_and_holds_nothing_past_its_deadline(line: Line) {
    let server = Server::running(line);
    let task = json!({
        "name": "t",
        "prompt": "HOLD never",
        "model": "scripted/echo",
        "daily": "3:00",
        "runTimeout": 8,
    });
    let task = json!({"taskId": server.ok("schedule.create", task)["task"]["id"]});
    let session = json!({"sessionId": server.ok("schedule.run", task.clone())["sessionId"]});
    let signal_opencode = |signal| {
        for pid in process::named(server.pid(), "opencode") {
            process::signal(pid, signal);
        }
    };
    std::thread::scope(|scope| {
        let wait = merged(&session, json!({"wait": true, "timeout": 5}));
        let waiting = scope.spawn(|| server.call("session.messages", wait).0);
        pause(2000);
        signal_opencode(Signal::STOP);
        assert_eq!(waiting.join().unwrap(), 504);
    });
    server.refused(503, "stopped answering", "session.status", session.clone());
    assert_eq!(server.get("/health").0, 503);
    until(|| server.ok("schedule.runs", task.clone())["runs"][0]["status"] == "timeout");

    signal_opencode(Signal::CONT);
    until(|| server.get("/health").0 == 200);
    until(|| server.ok("session.status", session.clone())["lastTurn"]["outcome"] == "aborted");
}

#[test]
fn a_request_that_ends_with_no_session_frees_its_idempotency_key() {
    let server = Server::running(Line::Two);
    let input = json!({"title": "once", "idempotencyKey": "key"});
    let opencode = process::named(server.pid(), "opencode");
    let signal_opencode = |signal| {
        for pid in &opencode {
            process::signal(*pid, signal);
        }
    };
    let claims = "SELECT count(*) FROM keys WHERE family = 'session'";

    signal_opencode(Signal::STOP);
    let first = server.begin("session.create", input.clone());
    until(|| server.sql(&server.home.join("chamberlain.db"), claims) == "1");
    drop(first);
    until(|| {
        server
            .cli("audit --outcome cancelled")
            .ok()
            .contains("session.create")
    });
    signal_opencode(Signal::CONT);

    assert_eq!(server.ok("session.create", input)["title"], "once");
}

//! Each user's folder and runtime are on one host, and every host serves them.

use end_to_end::postgres::Postgres;
use end_to_end::process::Signal;

use super::*;

#[test]
fn users_are_spread_served_everywhere_and_begin_anew_when_their_host_is_removed() {
    let database = Postgres::shared().new_database();
    let mut hosts: [Server; 2] =
        Server::hosts_on(&database, || Server::with_model_file(Line::Two), json!({}));
    let tokens = ["first", "second"].map(|name| hosts[0].add_user(name).token);
    let sessions = tokens.clone().map(|token| {
        let session = hosts[0].caller(&token).session(json!({}));
        until(|| hosts.iter().any(|host| host.as_host()["runtimes"] == 1));
        session
    });
    for host in &hosts {
        until(|| host.as_host()["runtimes"] == 1);
        assert_eq!(host.as_host()["users"], 1);
    }
    if !hosts[0].caller(&tokens[0]).folder().exists() {
        hosts.reverse();
    }
    let [mut own, other] = hosts;
    let session = &sessions[0];
    let first = other.caller(&tokens[0]);

    assert_eq!(
        first
            .http("PUT", &file_route(session, "in.txt"), "uploaded")
            .0,
        200
    );
    assert_has(
        first.shell(session, "cat in.txt; echo made > out.txt"),
        "uploaded",
    );
    assert_eq!(
        first.http("GET", &file_route(session, "out.txt"), ""),
        (200, "made\n".to_owned())
    );
    assert!(!first.folder().exists());
    assert_has(other.ok("session.messages", session.clone()), "uploaded");
    for host in [&own, &other] {
        let second = host.caller(&tokens[1]);
        second.refused(404, "no session", "session.status", session.clone());
        assert_eq!(
            second.http("GET", &file_route(session, "out.txt"), "").0,
            404
        );
    }

    assert!(own.stop(Signal::TERM));
    first.refused(503, "is away", "session.status", session.clone());
    first.refused(503, "is away", "session.create", json!({}));
    assert_eq!(
        first.http("GET", &file_route(session, "out.txt"), "").0,
        503
    );
    let listed = first.ok("session.list", json!({"withStatus": true}));
    assert_extends(
        &listed["sessions"],
        &json!([{"status": {"type": "unknown"}}]),
    );
    first.ok(
        "schedule.create",
        json!({"name": "kept", "prompt": "work", "daily": "3:00"}),
    );

    own.host_command("remove --yes").ok();
    until(|| first.call("session.status", session.clone()).0 == 404);
    let anew = eventually(|| {
        Some(first.call("session.create", json!({}))).filter(|(status, _)| *status == 200)
    });
    assert_eq!(
        first.ask(&json!({"sessionId": anew.1["sessionId"]}), "again"),
        "ECHO again"
    );
    assert_has(first.ok("schedule.list", json!({})), "kept");

    let folder = other.caller(&tokens[1]).folder();
    assert!(folder.exists());
    own.cli("user remove second --purge").ok();
    assert!(!folder.exists());
}

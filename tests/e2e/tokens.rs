//! A token's life: expiry, rotation and revocation, and what the audit keeps of it.

use end_to_end::process::Signal;
use end_to_end::*;

fn status(server: &Server, token: &str) -> u16 {
    server.call_with(token, "projects.list", json!({})).0
}

#[test]
fn a_token_expires_and_a_rotation_keeps_its_identity() {
    let server = Server::running(Line::Two);
    assert_has(server.cli("token create plain").err, "We recommend --bind");
    server.cli("token create plain").fails(1, "exists");
    server
        .cli("token create bad --expires soon")
        .fails(2, "such as 30d");

    let first = server.new_token("ci --bind --expires 30d");
    let listed = || server.cli("token list --json").json()["tokens"][0].clone();
    let before = listed();
    let days = (before["expiresAt"].as_f64().unwrap() - before["createdAt"].as_f64().unwrap())
        / 86_400_000.0;
    assert_eq!(days.round(), 30.0);
    let task = json!({"name": "t", "prompt": "x", "model": "scripted/echo", "daily": "3:00"});
    server.ok_with(&first, "schedule.create", task);
    let task = || server.ok("schedule.list", json!({}))["tasks"][0].clone();

    let second = server.cli("token rotate ci -q").ok();
    assert_eq!(
        [status(&server, &first), status(&server, &second)],
        [401, 200]
    );
    assert_eq!(listed(), before);
    assert_eq!(task()["enabled"], true);

    let last = server.cli("token rotate ci --expires 1s -q").ok();
    until(|| task()["state"]["disabledReason"] == "the token ci has expired");
    let (status, body) = server.call_with(&last, "projects.list", json!({}));
    assert_eq!(
        (status, text(&body["error"])),
        (401, "the token ci has expired")
    );
    server.cli("token rotate ci").fails(2, "--expires");
}

#[test]
fn the_operators_token_rotates_with_no_restart_and_refusals_are_audited_within_a_bound() {
    let mut server = Server::running(Line::Two);
    let first = server.token();
    let printed = server.cli("token rotate -q");
    assert_lacks(&printed.err, "not confirmed");
    let second = printed.ok();
    assert_eq!(second, server.token());
    assert_eq!(
        [status(&server, &first), status(&server, &second)],
        [401, 200]
    );

    let third = server
        .cli(&format!("token rotate -q --server {}", server.url))
        .ok();
    assert_eq!(
        [status(&server, &second), status(&server, &third)],
        [401, 200]
    );

    for _ in 0..98 {
        assert_eq!(status(&server, &first), 401);
    }
    server.stop(Signal::TERM);
    let entries = &server.cli("audit --kind authentication --json").json()["entries"];
    assert_eq!(column(entries, "who")[..10], ["address:127.0.0.1"; 10]);
    assert_has(&entries[10]["outcome"], "90 more requests");
    let everything = server.cli("audit --limit 1000 --json").ok() + &server.log();
    for secret in [first, second, third] {
        assert_lacks(&everything, &secret);
    }
}

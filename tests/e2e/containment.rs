//! A misbehaving component gets its named error, and other calls keep being served.

use std::sync::LazyLock;

use end_to_end::*;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new(Line::Two);
    let docs = server.repository("docs");
    server.settings(json!({"projects": [{"path": server.project}, {"path": docs}]}));
    for variant in ["v1", "tw"] {
        server.install_rogue(variant);
    }
    for limit in [
        "cpu-seconds 1",
        "wall-seconds 4",
        "storage-mib 4",
        "calls 12",
    ] {
        server.cli(&format!("component limit twin {limit}")).ok();
    }
    let server = server.started();
    server.tie_to_this_process();
    server
});

#[track_caller]
fn refused(status: u16, naming: &str, what: &str, with: &str) {
    SERVER.refused(
        status,
        naming,
        "rogue.do",
        json!({"what": what, "with": with}),
    );
}

#[track_caller]
fn result(what: &str, with: &str) -> Value {
    SERVER.ok("rogue.do", json!({"what": what, "with": with}))["result"].clone()
}

#[test]
fn each_limit_is_named() {
    refused(500, "memory-mib = 128", "grow", "");
    refused(500, "stack limit", "recurse", "");
    refused(500, "the rogue gave up", "panic", "");
    refused(413, "data-mib = 8", "huge", "");
    refused(500, "not a JSON object", "version", "as a list");
    refused(500, "1024 handles", "leak", "");
    refused(500, "depth of 4", "itself", "");
    assert_eq!(result("version", ""), "v1");
}

#[test]
fn spinning_sleeping_and_crowding_starve_nobody() {
    std::thread::scope(|scope| {
        for _ in 0..4 {
            scope.spawn(|| {
                SERVER.refused(500, "cpu-seconds = 1", "twin.do", json!({"what": "spin"}))
            });
        }
        for _ in 0..8 {
            scope.spawn(|| {
                SERVER.refused(504, "wall-seconds = 4", "twin.do", json!({"what": "sleep"}))
            });
        }
        pause(700);
        SERVER.refused(429, "calls = 12", "twin.do", json!({"what": "version"}));
        SERVER.ok("projects.list", json!({}));
    });
    SERVER.refused(413, "storage-mib = 4", "twin.do", json!({"what": "fill"}));
    result("put", "own key");
    assert_lacks(SERVER.ok("twin.do", json!({"what": "keys"})), "own key");
}

#[test]
fn a_flood_of_the_log_is_cut_and_escaped() {
    result("flood", "");
    let log = SERVER.log();
    assert!((1..1000).contains(&log.matches("flood ").count()) && !log.contains('\u{1b}'));
    assert_has(log, "log-kib = 64");
}

#[test]
fn wasi_offers_no_socket_and_nothing_of_the_servers_environment() {
    assert_eq!(result("listen", ""), false);
    let environment = SERVER.ok("rogue.do", json!({"what": "environment", "wasi": true}));
    assert_eq!(environment["result"], json!({}));
}

#[test]
fn a_read_only_action_writes_nothing_even_through_another() {
    for (what, with) in [("put", "key"), ("call", "session.create {}")] {
        SERVER.refused(
            403,
            "read-only",
            "rogue.look",
            json!({"what": what, "with": with}),
        );
    }
}

#[test]
fn a_nested_call_has_an_agents_rights_and_needs_its_grant() {
    refused(403, "does not ask for the grant settings", "projects", "");
    refused(403, "actions=projects.list", "call", "projects.list {}");
    refused(
        403,
        "only a person",
        "call",
        r#"session.reply {"sessionId": "ses_x", "requestId": "x"}"#,
    );
    refused(
        403,
        "itself",
        "call",
        r#"session.pursue {"sessionId": "ses_x"}"#,
    );
    refused(
        403,
        "outside",
        "call",
        &format!("session.create {}", json!({"directory": SERVER.root})),
    );
    assert_has(result("call", "session.create {}"), "ses_");
    assert_has(
        SERVER.cli("audit --kind denial --who component:rogue").ok(),
        "only a person may call session.reply",
    );
}

#[test]
fn a_grant_for_one_project_reaches_no_session_of_another() {
    let create_in = |project: &str| {
        let input = json!({"projectId": project, "title": project});
        SERVER.ok("session.create", input)["sessionId"].clone()
    };
    let ours = create_in("app");
    let theirs = create_in("docs");
    SERVER
        .cli("component grant rogue opencode.read --project app")
        .ok();
    assert_eq!(result("session", text(&ours)), "app");
    refused(403, "only in other projects", "session", text(&theirs));
}

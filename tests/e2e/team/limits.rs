//! The caps on runtimes, and on each user's turns, memory, disk and spending.

use end_to_end::*;

fn count_runtimes(server: &Server) -> usize {
    let log = server.log();
    log.matches("a runtime has started").count() - log.matches("a runtime has stopped").count()
}

#[test]
fn runtimes_start_on_use_make_room_and_stop_when_idle() {
    let server = Server::for_team(json!({"users": {"maxRuntimes": 1, "maxTurns": 1}})).started();
    let first = server.user("first");
    let second = server.user("second");
    first.ok("session.list", json!({}));
    first.ok("models.search", json!({}));
    assert_eq!(count_runtimes(&server), 0);

    let held = first.session(json!({"prompt": "HOLD room"}));
    first.refused(
        429,
        "users.maxTurns",
        "session.create",
        json!({"prompt": "x"}),
    );
    second.refused(429, "users.maxRuntimes", "session.create", json!({}));
    server.model.release("room");
    first.ok("session.messages", merged(&held, json!({"wait": true})));
    until(|| second.call("session.create", json!({})).0 == 200);
    assert_eq!(count_runtimes(&server), 1);

    server.settings(json!({"users": {"idleSeconds": 1}}));
    until(|| process::named(server.pid(), "bwrap").is_empty());
    let listed = first.ok("session.list", json!({"withStatus": true}));
    assert_has(listed, text(&held["sessionId"]));
    assert!(process::named(server.pid(), "bwrap").is_empty());
    assert_eq!(first.ask(&held, "SLEEP 2500"), "ECHO SLEEP 2500");
}

#[test]
fn a_user_who_passes_their_memory_or_disk_is_stopped_and_can_go_on() {
    let server = Server::for_team(json!({"users": {"memoryMib": 900, "diskMib": 40}})).started();
    let first = server.user("first");
    let session = first.session(json!({}));
    let run = |command: &str| {
        let turn = json!({"prompt": Line::Two.shell(command), "approval": "always", "wait": true, "timeout": 90});
        merged(&session, turn)
    };
    let hog = "(head -c 1200M /dev/zero; sleep 60) | tail -c 1200M";
    first.refused(413, "users.memoryMib", "session.send", run(hog));
    assert_has(first.ask(&session, "again"), "again");

    let fill = "for name in a b c; do head -c 20M /dev/zero > files/$name; done; sleep 60";
    first.refused(413, "users.diskMib", "session.send", run(fill));
    first.refused(413, "users.diskMib", "session.create", json!({}));
    assert_eq!(
        first
            .http("PUT", &file_route(&session, "files/more"), "x")
            .0,
        413
    );
    let file = merged(&session, json!({"path": "files/more", "text": "x"}));
    first.refused(413, "users.diskMib", "workspace.write", file);
    server.user("second").session(json!({}));

    first.ok("session.delete", session);
    first.session(json!({}));
}

#[test]
fn the_relay_records_what_is_used_and_holds_each_user_to_the_days_budget() {
    let server = Server::for_team(json!({"users": {"tokensPerDay": 100}})).started();
    let first = server.user("first");
    let session = first.session(json!({}));
    first.ask(&session, "hello");
    let usage = eventually(|| {
        server.cli("user usage first --json").json()["usage"]
            .get(0)
            .cloned()
    });
    let messages = server.model.turns_about("hello")[0]["messages"]
        .as_array()
        .unwrap()
        .len();
    let expected = json!({
        "model": "team/chat",
        "requests": 1,
        "inputTokens": 300 * messages,
        "outputTokens": 10,
        "cost": (300 * messages) as f64 / 1000.0,
    });
    assert_extends(&usage, &expected);
    let prompt = merged(&session, json!({"prompt": "more"}));
    first.refused(429, "users.tokensPerDay", "session.send", prompt.clone());

    // A turn that passes the budget gets no further model call.
    let second = server.user("second");
    let two_steps = json!({"title": "test", "prompt": Line::Two.shell("sleep 1"), "approval": "always", "wait": true});
    second.refused(500, "users.tokensPerDay", "session.create", two_steps);

    server.settings(json!({"users": {"costPerDay": 0.1}}));
    first.refused(429, "users.costPerDay", "session.send", prompt);
    first.ok("session.delete", session);
    assert_eq!(
        server.cli("user usage first --json").json()["usage"][0],
        usage
    );
}

#[test]
fn one_user_cannot_take_every_browser_page() {
    let site = Site::start(|_| Reply::page("<p>a page"));
    let settings = json!({"browser": {"maxPages": 2}, "users": {"browserHosts": [site.host]}});
    let server = Server::for_team(settings).started();
    let first = server.user("first");
    let page = json!({"url": site.url("/")});
    first.ok("browser.open", page.clone());
    first
        .in_project()
        .refused(429, "pages are in use", "browser.open", page.clone());
    server.user("second").ok("browser.open", page);
}

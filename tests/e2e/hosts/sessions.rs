//! Any host serves any of the operator's sessions.

use end_to_end::postgres::Postgres;
use end_to_end::process::{self, Signal};

use super::*;

on_both_lines!(a_session_is_served_through_another_host);

fn a_session_is_served_through_another_host(line: Line) {
    let new = || {
        let mut server = Server::new(line);
        server.opencode["permission"] = json!({"bash": {"*": "allow", "echo asked*": "ask"}});
        server
    };
    let [own, other] = &Server::hosts_on(&Postgres::shared().new_database(), new, json!({}));
    let session = own
        .caller(&own.token())
        .session(json!({"directory": own.project}));
    let id = text(&session["sessionId"]);

    let events: Vec<Event> = other
        .events("session.send", turn(&session, "DRIP 5 20"))
        .collect();
    assert_eq!(deltas(&events, "text").trim(), "w0 w1 w2 w3 w4");
    assert_eq!(events.last().unwrap().name, "result");
    assert!(other.model.turns_about("DRIP").is_empty());
    until(|| {
        own.cli("audit --action session.send --json")
            .ok()
            .contains("session.send")
    });
    pause(500);
    let audited = other.cli("audit --action session.send --json").ok();
    assert_eq!(audited.matches("session.send").count(), 1, "{audited}");

    other.ok(
        "session.send",
        merged(&session, json!({"prompt": line.shell("echo asked-across")})),
    );
    let request = other.pending_request(&session);
    other.ok(
        "session.reply",
        merged(
            &session,
            json!({"requestId": request["id"], "decision": "once"}),
        ),
    );
    let last = json!({"sessionId": id[..id.len() - 3], "wait": true, "lastAssistant": true});
    assert_has(other.ok("session.messages", last), "RESULT asked-across");

    // Lists go by the last change, so each turn ends before the next begins.
    let local = other.ok(
        "session.create",
        json!({"title": "test", "prompt": "here", "wait": true}),
    );
    let fork = other.ok(
        "session.fork",
        merged(&session, json!({"prompt": "forked", "wait": true})),
    );
    for host in [own, other] {
        let listed = host.ok("session.list", json!({"withStatus": true, "limit": 2}));
        assert_eq!(
            column(&listed["sessions"], "id"),
            [fork["sessionId"].clone(), local["sessionId"].clone()]
        );
        assert_lacks(&listed, "unknown");
        let rest = host.ok("session.list", json!({"cursor": listed["nextCursor"]}));
        assert_extends(
            &rest["sessions"],
            &json!([{"id": id, "model": "scripted/echo"}]),
        );
    }

    other.ok("session.delete", session.clone());
    for host in [own, other] {
        host.refused(404, "no session", "session.status", session.clone());
    }
}

#[test]
fn components_agents_and_clients_reach_across_with_their_own_authority() {
    let [own, other] = &Server::hosts(Line::Two, json!({}));
    own.install_rogue("v1");
    let held = own.prompt("HOLD across");
    let id = text(&held["sessionId"]);
    assert_eq!(rogue(other, "session", id), "test");
    rogue(other, "watch", id);

    let docs = own.repository("docs");
    own.cli(&format!("project add {}", docs.display())).ok();
    let narrow = other.caller(&own.new_token("narrow --bind --project docs"));
    until(|| narrow.me().0 == 200);
    narrow.refused(403, "outside this caller's", "session.status", held.clone());
    narrow.refused(
        403,
        "outside this caller's",
        "rogue.do",
        json!({"what": "session", "with": id}),
    );

    let caller = other.caller(&other.token());
    std::thread::scope(|scope| {
        let wait = merged(&held, json!({"wait": true}));
        let waiting = scope.spawn(|| {
            caller
                .with("x-chamberlain-call", "key")
                .call("session.messages", wait)
        });
        // The call went to one host, runs on the other, and is looked up at that one.
        until(|| {
            own.get("/api/calls/key").1["progress"]
                .as_str()
                .is_some_and(|line| !line.is_empty())
        });
        assert_eq!(
            own.caller(&own.token())
                .http("DELETE", "/api/calls/key", "")
                .0,
            200
        );
        assert_eq!(waiting.join().unwrap().1["code"], "cancelled");
    });
    assert_eq!(rogues_keys(other), 0);
    own.model.release("across");
    until(|| rogue(other, "keys", "") == json!([id]));

    let asked = merged(&held, json!({"prompt": "from afar", "returnResult": true}));
    let agent = other.prompt(&calling("session.send", asked));
    until(|| !other.model.turns_about("ECHO from afar").is_empty());
    assert_has(own.ok("session.messages", agent), "ECHO from afar");

    let mcp = own
        .caller(&own.token())
        .as_mcp_client()
        .with("mcp-session-id", &caller.begin_mcp_session());
    mcp.http(
        "POST",
        "/mcp",
        r#"{"jsonrpc": "2.0", "method": "notifications/initialized"}"#,
    );
    let (_, tools) = mcp.http(
        "POST",
        "/mcp",
        r#"{"jsonrpc": "2.0", "id": 2, "method": "tools/list"}"#,
    );
    assert_has(tools, "session_create");

    let forged = caller.with("x-chamberlain-voucher", "forged");
    assert_eq!(forged.http("POST", "/api/hosts/call", "{}").0, 401);
}

#[test]
fn the_sessions_of_a_host_that_is_down_are_unavailable_until_it_is_back_or_removed() {
    let [mut lost, other] = Server::hosts(Line::Two, json!({}));
    let name = lost.as_host()["name"].clone();
    let token = lost.caller(&lost.new_token("bound --bind"));
    let session = token.session(json!({"projectId": "app"}));
    let waited_for = lost.prompt("HOLD never");

    let mut events = other.events("session.follow", waited_for.clone());
    events.next().unwrap();
    process::signal(lost.pid(), Signal::STOP);
    assert_eq!(events.last().unwrap().data["code"], "unavailable");
    other.refused(503, "is down", "session.status", session.clone());
    other.refused(503, "is down", "session.delete", session.clone());
    let listed = other.ok("session.list", json!({}));
    assert_extends(
        &listed,
        &json!({"sessions": [], "unavailableHosts": [name]}),
    );
    assert_has(other.cli("session list").err, "lacks the sessions of hosts");
    process::signal(lost.pid(), Signal::CONT);
    until(|| other.call("session.status", session.clone()).0 == 200);

    let nightly = task(&lost, json!({"daily": "3:00", "prompt": "HOLD never"}));
    lost.ok("schedule.run", nightly.clone());
    let goal = lost.ok(
        "session.create",
        json!({"prompt": "HOLD never", "goal": true}),
    );
    lost.cli("component config schedule maxRuns 1").ok();
    lost.host_command("remove --yes").fails(1, "is up");
    lost.stop(Signal::KILL);
    other.refused(503, "host", "session.status", waited_for);
    lost.until_host_is("down");
    assert_eq!(runs(&other, &nightly)[0]["status"], "running");

    // The run there takes up no room.
    let queued = task(&other, json!({"name": "queued", "cron": "*/2 * * * * *"}));
    until(|| column(&runs(&other, &queued), "status").contains(&json!("success")));

    lost.host_command("remove").fails(1, "--yes");
    lost.host_command("remove --yes").ok();
    until(|| runs(&other, &nightly)[0]["status"] == "error");
    let stored_goal = format!(
        "SELECT encode(value, 'escape') FROM keys WHERE key = 'goal/{}'",
        text(&goal["sessionId"])
    );
    until(|| {
        other
            .shared_sql(&stored_goal)
            .contains("its session was removed")
    });
    other.refused(404, "no session", "session.status", session);
    assert_lacks(other.ok("session.list", json!({})), "unavailableHosts");
}

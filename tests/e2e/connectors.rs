//! Local connectors: MCP's reference server, and one that misbehaves.

use end_to_end::process::{self, Signal};
use end_to_end::*;

on_both_lines!(an_agent_asks_for_every_tool_that_is_not_named);

fn tool(name: &str) -> Value {
    json!({"connector": "records", "tool": name})
}

fn answer_of(server: &Server, session: &Value) -> Value {
    let waiting = json!({"wait": true, "lastAssistant": true});
    server.ok("session.messages", merged(session, waiting))
}

#[test]
fn the_reference_server_gives_its_tools_and_resources_and_gets_only_its_variables() {
    let mut server = Server::new(Line::Two);
    server.env.insert("NAMED_KEY".into(), "named-secret".into());
    server.env.insert("OTHER_KEY".into(), "other-secret".into());
    server.start();
    server
        .cli(&format!(
            "connector add all --env NAMED_KEY --read-only echo -- {}",
            reference_server()
        ))
        .ok();

    let listed = server.ok("connector.list", json!({}));
    assert_eq!(listed["connectors"][0]["status"], "connected");
    assert_lacks(&listed, "node_modules");
    let echo = server.ok(
        "connector.list",
        json!({"connector": "all", "tool": "echo"}),
    );
    let expected = json!({"readOnly": true, "inputSchema": {"required": ["message"]}});
    assert_extends(&echo["connectors"][0]["tools"][0], &expected);
    assert_has(server.cli("connector list").ok(), "get-sum");
    assert_has(server.cli("connector show all").ok(), "NAMED_KEY");

    let sum =
        server.cli(r#"connector call --connector all --tool get-sum --arguments {"a":2,"b":3}"#);
    assert_has(sum.ok(), "is 5");
    let call = |tool: &str| server.ok("connector.call", json!({"connector": "all", "tool": tool}));
    assert_eq!(
        call("get-tiny-image")["attachments"][0]["mediaType"],
        "image/png"
    );
    let variables: Value =
        serde_json::from_str(text(&call("get-env")["content"][0]["text"])).unwrap();
    assert_eq!(variables, json!({"NAMED_KEY": "[secret]"}));
    server.refused(
        500,
        "echo has failed",
        "connector.call",
        json!({"connector": "all", "tool": "echo"}),
    );
    server.refused(
        404,
        "no tool",
        "connector.call",
        json!({"connector": "all", "tool": "other"}),
    );

    let resources = server.ok("connector.resources", json!({"connector": "all"}));
    let first = json!({"connector": "all", "uri": resources["resources"][0]["uri"]});
    assert!(server.ok("connector.read", first)["contents"][0]["text"].is_string());
}

fn an_agent_asks_for_every_tool_that_is_not_named(line: Line) {
    let server = Server::running(line);
    assert_lacks(server.tool("openchamber").unwrap(), "connector");
    server.add_records("--read-only look");
    assert_has(server.tool("openchamber").unwrap(), "connector.call");
    assert_has(
        server.agent("openchamber", "connector.call", tool("look")),
        "did look",
    );

    let erase = calling(
        "connector.call",
        merged(&tool("erase"), json!({"arguments": {"id": 7}})),
    );
    for (decision, answer) in [("reject", "was not called"), ("once", "did erase")] {
        let session = server.prompt(&erase);
        let request = server.pending_request(&session);
        assert_eq!(request["command"], r#"records erase {"id":7}"#);
        assert_eq!(server.records(), ["look"]);
        server.ok(
            "session.reply",
            merged(&session, json!({"decision": decision})),
        );
        assert_has(answer_of(&server, &session), answer);
    }

    let aborted = server.prompt(&erase);
    let request = server.pending_request(&aborted);
    server.ok("session.abort", aborted.clone());
    let late = json!({"requestId": request["id"], "decision": "once"});
    server.refused(
        409,
        "answered already",
        "session.reply",
        merged(&aborted, late),
    );
    assert_eq!(server.records(), ["look", "erase"]);
}

#[test]
fn a_call_that_nobody_attends_is_refused() {
    let server = Server::running(Line::Two);
    server.add_records("--read-only look");
    let token = server.new_token("script");
    server.ok_with(&token, "connector.call", tool("look"));
    assert_eq!(
        server.call_with(&token, "connector.call", tool("erase")).0,
        403
    );

    let task = json!({
        "name": "nightly",
        "prompt": calling("connector.call", tool("erase")),
        "model": "scripted/echo",
        "daily": "3:00",
        "approvePermissions": true,
    });
    server.ok("schedule.create", task);
    server.ok("schedule.run", json!({"taskId": "nightly"}));
    until(|| !server.model.turns_about("was not called").is_empty());
    assert_eq!(server.records(), ["look"]);
}

#[test]
fn a_named_tool_that_changes_needs_approval_again_also_across_a_restart() {
    let mut server = Server::running(Line::Two);
    server
        .cli("connector add other --read-only get-* -- node")
        .fails(2, "name each tool exactly");
    server.add_records("--read-only look");
    let token = server.new_token("script");
    let may_look =
        |server: &Server| server.call_with(&token, "connector.call", tool("look")).0 == 200;
    assert!(may_look(&server));

    server.ok("connector.call", tool("redefine"));
    until(|| !may_look(&server));
    assert_has(server.cli("connector list").ok(), "changed since approval");
    server.cli("connector approve records look").ok();
    assert!(may_look(&server));

    // Its program begins with the first definition again.
    server.stop(Signal::TERM);
    server.start();
    assert!(!may_look(&server));
    server.cli("connector approve records look").ok();
    server.cli("connector approve records look --revoke").ok();
    assert!(!may_look(&server));
}

#[test]
fn a_call_is_bounded_in_time_and_size_and_is_cancelled_with_its_caller() {
    let server = Server::running(Line::Two);
    server.add_records("--read-only look");
    server.refused(
        504,
        "within 1 s",
        "connector.call",
        merged(&tool("hang"), json!({"timeout": 1})),
    );
    until(|| server.records() == ["hang", "cancelled"]);

    let caller = server.begin("connector.call", tool("hang"));
    until(|| server.records().len() == 3);
    drop(caller);
    until(|| server.records() == ["hang", "cancelled", "hang", "cancelled"]);

    server.refused(413, "4 MiB", "connector.call", tool("flood"));
    server.ok("connector.call", tool("look"));
}

#[test]
fn a_program_is_restarted_when_it_dies_and_ends_with_its_connector_and_the_server() {
    let mut server = Server::running(Line::Two);
    let program = |server: &Server| {
        server.ok("connector.call", tool("look"));
        let is_records = |pid: &u32| {
            let words = std::fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap_or_default();
            words.contains("records.js") && !words.contains("__guard")
        };
        process::descendants(server.pid())
            .into_iter()
            .find(is_records)
            .unwrap()
    };
    server.add_records("--read-only look");
    let first = program(&server);
    server.refused(
        503,
        "ended before it answered",
        "connector.call",
        tool("die"),
    );
    let second = program(&server);
    assert_ne!(first, second);
    assert_eq!(server.records(), ["look", "die", "look"]);

    server.cli("connector remove records").ok();
    until(|| !process::is_alive(second));
    server.refused(404, "no connector", "connector.call", tool("look"));

    server.add_records("--read-only look");
    let third = program(&server);
    server.stop(Signal::KILL);
    until(|| !process::is_alive(third));
}

#[test]
fn a_broken_connector_fails_the_start_and_one_that_is_down_does_not() {
    let mut server = Server::new(Line::Two);
    server
        .cli("connector add records -- no-such-program")
        .fails(2, "there is no program");
    server.add_records("--env MISSING_KEY");
    server.cli("serve --port 0").fails(
        2,
        "the connector records is broken: the server's environment lacks MISSING_KEY",
    );
    server.sql(
        &server.home.join("chamberlain.db"),
        "UPDATE connectors SET connector = '{}'",
    );
    server
        .cli("serve --port 0")
        .fails(2, "connector remove records");
    server.cli("connector remove records").ok();

    let port = process::free_port();
    server
        .cli(&format!(
            "connector add down --url http://127.0.0.1:{port}/s3cret"
        ))
        .ok();
    server.start();
    let listed = server.ok("connector.list", json!({}));
    assert_eq!(listed["connectors"][0]["status"], "failed");
    for hidden in ["127.0.0.1", "s3cret"] {
        assert_lacks(&listed, hidden);
    }
}

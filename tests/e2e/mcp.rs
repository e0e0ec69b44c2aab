//! MCP through the official TypeScript client, and limited tokens.

use std::process::Command;

use end_to_end::*;

#[test]
fn the_official_client_works_over_stdio_and_http() {
    let server = Server::running(Line::Two);
    let mut node = Command::new("node");
    node.arg(repository_file("tests/e2e/mcp-client.js"))
        .arg(tool("CHAMBERLAIN"))
        .args([&server.url, &server.token(), &server.rogue("v1")]);
    node.env_clear()
        .envs(server.environment())
        .current_dir(&server.project);
    let report = Printed::from(node.output().unwrap()).json();
    for transport in ["stdio", "http"] {
        let seen = &report[transport];
        assert_eq!(
            (
                &seen["readOnly"]["session_list"],
                &seen["readOnly"]["session_create"]
            ),
            (&json!(true), &json!(false)),
            "{transport}"
        );
        assert!(seen["readOnly"].get("session_reply").is_none());
        assert_eq!(
            seen["answer"]["lastAssistantMessage"]["text"],
            "ECHO over MCP"
        );
        assert_eq!(
            seen["refusals"],
            json!([[true, "denied"], [true, "denied"], [true, "invalid-input"]])
        );
        assert_has(&seen["afterChange"], "rogue_do");
        assert_eq!(seen["unknownTool"], -32602);
        assert_has(&seen["progress"], "ECHO SLEEP 500");
        assert_has(&seen["progress"], text(&seen["waited"]["sessionId"]));
    }
    assert_eq!(report["stdio"]["context"], json!(server.project));
    assert_eq!(
        column(
            &server.cli("audit --outcome cancelled --json").json()["entries"],
            "who"
        ),
        ["client:mcp"; 2]
    );
}

#[test]
fn a_token_has_an_agents_rights_within_its_limits() {
    let server = Server::new(Line::Two);
    server.settings(
        json!({"projects": [{"path": server.project}, {"path": server.repository("docs")}]}),
    );
    let server = server.started();
    let token = server
        .cli("token create ci --project docs --action session.*,projects.list")
        .ok();
    let status = |action, input| server.call_with(&token, action, input).0;
    assert_eq!(
        column(
            &server.call_with(&token, "projects.list", json!({})).1["projects"],
            "label"
        ),
        ["docs"]
    );
    assert_eq!(status("session.create", json!({"projectId": "docs"})), 200);
    for (action, input) in [
        ("session.create", json!({})),
        ("models.list", json!({})),
        ("session.reply", json!({})),
    ] {
        assert_eq!(status(action, input), 403, "{action}");
    }
    assert_eq!(
        server
            .http(
                "POST",
                "/api/opencode/restart",
                &[("authorization", &format!("Bearer {token}"))],
                b""
            )
            .0,
        403
    );

    let files = server
        .home
        .read_dir()
        .unwrap()
        .filter_map(|entry| std::fs::read(entry.unwrap().path()).ok());
    for file in files {
        assert_lacks(String::from_utf8_lossy(&file), &token);
    }
    server.cli("token revoke ci").ok();
    assert_eq!(status("projects.list", json!({})), 401);
}

/// The ids that `chamberlain mcp` answers, when its input is these messages and then ends.
fn answered_ids(messages: &[Value]) -> Vec<Value> {
    let lines = messages
        .iter()
        .map(|message| merged(&json!({"jsonrpc": "2.0"}), message.clone()).to_string() + "\n");
    let output = crate::shared(Line::Two)
        .cli_with_input("mcp", &lines.collect::<String>())
        .ok();
    let replies = output
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap());
    replies
        .filter(|reply| reply["result"].is_object())
        .map(|reply| reply["id"].clone())
        .collect()
}

#[test]
fn requests_are_answered_after_the_input_ends() {
    let hello = json!({
        "protocolVersion": "2025-06-18",
        "capabilities": {},
        "clientInfo": {"name": "test", "version": "1"},
    });
    let slow =
        json!({"name": "session_create", "arguments": {"prompt": "SLEEP 1000", "wait": true}});
    let messages = [
        json!({"id": 1, "method": "initialize", "params": hello}),
        json!({"method": "notifications/initialized"}),
        json!({"id": 2, "method": "tools/call", "params": slow}),
    ];
    assert_eq!(answered_ids(&messages), [1, 2]);
}

#[test]
fn a_subscription_may_be_the_first_message() {
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
        "io.modelcontextprotocol/clientInfo": {"name": "test", "version": "1"},
    });
    let listen = json!({"_meta": meta, "notifications": {"toolsListChanged": true}});
    let call = json!({"_meta": meta, "name": "projects_list", "arguments": {}});
    let messages = [
        json!({"id": 1, "method": "subscriptions/listen", "params": listen}),
        json!({"id": 2, "method": "tools/call", "params": call}),
    ];
    assert_eq!(answered_ids(&messages), [2]);
}

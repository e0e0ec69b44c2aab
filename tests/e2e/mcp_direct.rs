//! A plain tool call over HTTP skips the MCP library. Its caller gets the same answer.

use end_to_end::*;

/// The same kinds as the official clients accept, spelt so that the library must answer.
const UNUSUAL_ACCEPT: &str = "application/json,text/event-stream";

fn call(id: u32, parameters: Value) -> String {
    json!({"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": parameters}).to_string()
}

/// The status, and the last message of the stream or the body, without a failure's own id.
fn answer(client: &Caller<'_>, message: &str) -> (u16, Value) {
    let (status, body) = client.http("POST", "/mcp", message);
    let mut events = body.lines().filter_map(|line| line.strip_prefix("data: "));
    let mut message = events.next_back().unwrap_or(&body).to_owned();
    let parsed: Value = message.parse().unwrap();
    if let Some(id) = parsed["result"]["structuredContent"]["callId"].as_str() {
        message = message.replace(id, "");
    }
    (status, message.parse().unwrap())
}

fn with_rogue() -> Server {
    let server = Server::new(Line::Two);
    server.install_rogue("v1");
    server.started()
}

fn calls() -> [(&'static str, Value); 5] {
    [
        ("projects_list", json!({})),
        ("rogue_do", json!({"what": "sleep", "with": "50"})),
        ("rogue_do", json!({"what": "nonsense"})),
        ("rogue_do", json!({"unknown": 1})),
        ("no_such_tool", json!({})),
    ]
}

fn assert_both_answer_alike(caller: &Caller<'_>, message: &str) {
    let by_library = caller
        .with("accept", UNUSUAL_ACCEPT)
        .with("content-type", "application/json");
    let expected = answer(&by_library, message);
    assert_eq!(expected.1["id"], 7, "{}", expected.1);
    // The first of a session's calls goes to the library too, and a cold one is not quick.
    for _ in 0..5 {
        assert_eq!(answer(&caller.as_mcp_client(), message), expected);
    }
}

#[test]
fn results_and_refusals_are_the_librarys_with_a_session_and_without() {
    let server = with_rogue();
    let operator = server.caller(&server.token());
    let in_session = operator.with("mcp-session-id", &operator.open_mcp_session());
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    for (name, arguments) in calls() {
        let parameters = json!({"name": name, "arguments": arguments});
        assert_both_answer_alike(&in_session, &call(7, parameters.clone()));

        let stateless = operator
            .with("mcp-protocol-version", "2026-07-28")
            .with("mcp-method", "tools/call")
            .with("mcp-name", name);
        let parameters = merged(&parameters, json!({"_meta": meta}));
        assert_both_answer_alike(&stateless, &call(7, parameters));
    }
}

#[test]
fn a_slow_call_runs_once_and_can_be_cancelled() {
    let server = with_rogue();
    let operator = server.caller(&server.token());
    let client = operator
        .as_mcp_client()
        .with("mcp-session-id", &operator.open_mcp_session());
    answer(&client, &call(1, json!({"name": "projects_list"})));

    let endless = call(
        2,
        json!({"name": "rogue_do", "arguments": {"what": "sleep"}}),
    );
    let cancel =
        json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 2}});
    let outcomes = || {
        let audit = server.cli("audit --action rogue.do --json").json();
        column(&audit["entries"], "outcome")
    };
    std::thread::scope(|scope| {
        scope.spawn(|| client.http("POST", "/mcp", &endless));
        until(|| {
            client.http("POST", "/mcp", &cancel.to_string());
            !outcomes().is_empty()
        });
    });
    assert_eq!(outcomes(), ["cancelled"]);
}

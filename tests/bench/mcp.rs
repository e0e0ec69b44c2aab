//! A tool call over MCP beside the same call on the control route, and a session that stays busy.

use end_to_end::*;

use crate::calls::rate_of;
use crate::{Connection, medians, report};

const STATELESS_VERSION: &str = "2026-07-28";

pub(crate) fn measure() {
    let server = Server::running(Line::Two);
    // OpenCode is busy for a while after its start.
    pause(3000);
    beside_control_route(&server, "in a session", || in_session(&server));
    beside_control_route(&server, "with no session", || stateless(&server));
    busy_session(&server);
}

/// Each connection makes one call at a time, so one id does for all of them.
fn tool_call(server: &Server, headers: &str, more_parameters: Value) -> Connection {
    let call = json!({"name": "projects_list", "arguments": {}});
    let parameters = merged(&call, more_parameters);
    let body = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": parameters});
    let body = body.to_string();
    let request = format!(
        "POST /mcp HTTP/1.1\r\nhost: 127.0.0.1\r\nauthorization: Bearer {}\r\n\
         content-type: application/json\r\naccept: application/json, text/event-stream\r\n\
         {headers}\r\ncontent-length: {}\r\n\r\n{body}",
        server.token(),
        body.len()
    );
    let mut connection = Connection::new(server, request);
    connection.time();
    assert_has(
        String::from_utf8_lossy(&connection.body),
        r#""label":"app""#,
    );
    connection
}

fn in_session(server: &Server) -> Connection {
    let id = server.caller(&server.token()).open_mcp_session();
    tool_call(server, &format!("mcp-session-id: {id}"), json!({}))
}

fn stateless(server: &Server) -> Connection {
    let headers = format!(
        "mcp-protocol-version: {STATELESS_VERSION}\r\nmcp-method: tools/call\r\n\
         mcp-name: projects_list"
    );
    let meta = json!({
        "io.modelcontextprotocol/protocolVersion": STATELESS_VERSION,
        "io.modelcontextprotocol/clientCapabilities": {},
    });
    tool_call(server, &headers, json!({"_meta": meta}))
}

fn beside_control_route(server: &Server, how: &str, connect: impl Fn() -> Connection) {
    let control = || Connection::to_action(server, "projects.list", json!({}));
    let rounds = [(); 9].map(|()| [rate_of(&connect), rate_of(control)]);
    let [rate, control_rate] = medians(&rounds);
    let share = 100.0 * rate / control_rate;
    report(
        &format!("A tool call over MCP {how}, 16 connections"),
        format!("{rate:.0}/s, {share:.0}%"),
        format!("{control_rate:.0}/s on the control route"),
        "at least 80%",
        share >= 80.0,
    );

    let mut connections = [connect(), control()];
    let rounds: Vec<_> = (0..10_000)
        .map(|_| connections.each_mut().map(Connection::time))
        .collect();
    let [time, control_time] = medians(&rounds);
    report(
        &format!("A tool call over MCP {how}, one caller"),
        format!("{time:.3} ms"),
        format!("{control_time:.3} ms on the control route"),
        "under 0.18 ms",
        time < 0.18,
    );
}

fn busy_session(server: &Server) {
    const CALLS: u32 = 20_000;
    let mut session = in_session(server);
    let rounds = [(); 6].map(|()| {
        let milliseconds: f64 = (0..CALLS).map(|_| session.time()).sum();
        let rate = 1000.0 * f64::from(CALLS) / milliseconds;
        (rate, process::memory(server.pid()))
    });
    let [(first_rate, first_memory), .., (rate, memory)] = rounds;
    report(
        "One MCP session after 100,000 calls",
        format!("{rate:.0} calls/s, {memory:.0} MB"),
        format!("{first_rate:.0} calls/s, {first_memory:.0} MB at first"),
        "80% of the rate, under 10 MB more",
        rate >= 0.8 * first_rate && memory < first_memory + 10.0,
    );
}

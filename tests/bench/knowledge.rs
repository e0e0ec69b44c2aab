//! What a connector call adds to a direct one, and what 500 skills cost each model call.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};

use end_to_end::*;

use crate::{Connection, median, medians, milliseconds, report};

const CALLS: usize = 2000;
const SKILLS: usize = 500;

pub(crate) fn measure() {
    let server = Server::new(Line::Two);
    server.settings(json!({"skills": {"enabled": true}}));
    let server = server.started();
    connector_call(&server);
    briefing(&server);
}

/// Two processes of the reference server are called in turns: one over its pipes, and one through
/// the host.
fn connector_call(server: &Server) {
    let command = reference_server();
    server
        .cli(&format!("connector add all --read-only echo -- {command}"))
        .ok();
    let arguments = json!({"message": "hello"});
    let call = json!({"connector": "all", "tool": "echo", "arguments": arguments});
    let mut through_host = Connection::to_action(server, "connector.call", call);

    let mut node = Command::new("node");
    node.args(command.split(' ').skip(1));
    let mut child = node
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null())
        .spawn()
        .unwrap();
    let mut stdin = child.stdin.take().unwrap();
    let mut lines = BufReader::new(child.stdout.take().unwrap()).lines();
    let mut ask = |method: &str, params: Value| {
        let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
        stdin.write_all(format!("{request}\n").as_bytes()).unwrap();
        lines
            .find(|line| line.as_ref().unwrap().contains("\"result\""))
            .unwrap()
            .unwrap();
    };
    let client = json!({"name": "bench", "version": "1"});
    ask(
        "initialize",
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client}),
    );

    let sample = |_| {
        let direct = milliseconds(|| {
            ask(
                "tools/call",
                json!({"name": "echo", "arguments": arguments}),
            )
        });
        [through_host.time(), direct]
    };
    let [hosted, direct] = medians(&(0..CALLS).map(sample).collect::<Vec<_>>());
    child.kill().unwrap();
    child.wait().unwrap();
    report(
        "`connector.call` over HTTP",
        format!("{hosted:.2} ms, {:.2} ms more", hosted - direct),
        format!("{direct:.2} ms straight on the server's pipes"),
        "under 1 ms more",
        hosted - direct < 1.0,
    );
}

fn briefing(server: &Server) {
    let mut asked = Connection::new(server, briefing_request(server));
    let without = median(200, || asked.time());
    let folder = server.root.join("skills");
    for number in 0..SKILLS {
        let description = "Use it when the work is of this kind. ".repeat(5);
        let text = format!(
            "---\nname: skill-{number}\ndescription: {description}\n---\n{}",
            "A step.\n".repeat(500)
        );
        write(folder.join(format!("skill-{number}/SKILL.md")), text);
    }
    server
        .cli(&format!("skill import {}", folder.display()))
        .ok();

    let time = median(200, || asked.time());
    assert_has(String::from_utf8_lossy(&asked.body), "skill.list");
    let bytes = asked.body.len();
    report(
        "An agent's briefing with 500 skills",
        format!("{time:.2} ms, {bytes} bytes"),
        format!("{without:.2} ms with none"),
        "under 5 ms and 4 KB",
        time < 5.0 && bytes < 4000,
    );
}

/// As the plugin sends it, with the token that the server has given its OpenCode.
fn briefing_request(server: &Server) -> String {
    let opencode = process::named(server.pid(), "opencode")[0];
    let environment = std::fs::read_to_string(format!("/proc/{opencode}/environ")).unwrap();
    let mut variables = environment.split('\0');
    let token =
        variables.find_map(|variable| variable.strip_prefix("CHAMBERLAIN_AGENT_TOOL_TOKEN="));
    let body = json!({"contextDirectory": server.project}).to_string();
    format!(
        "POST /api/openchamber/agent-tool/briefing HTTP/1.1\r\nhost: test\r\n\
         authorization: Bearer {}\r\ncontent-length: {}\r\n\r\n{body}",
        token.unwrap(),
        body.len()
    )
}

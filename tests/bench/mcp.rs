//! Whether one busy MCP session stays as fast and as small as it began.

use std::time::{Duration, Instant};

use end_to_end::*;

use crate::report;

const ROUND: Duration = Duration::from_secs(3);
const ROUNDS: usize = 8;

struct Session<'a> {
    server: &'a Server,
    agent: ureq::Agent,
    token: String,
    id: Option<String>,
    requests: u64,
}

impl<'a> Session<'a> {
    fn open(server: &'a Server) -> Self {
        let mut session = Self {
            server,
            agent: ureq::Agent::config_builder().proxy(None).build().into(),
            token: server.token(),
            id: None,
            requests: 0,
        };
        let hello = json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {},
            "clientInfo": {"name": "bench", "version": "1"},
        });
        session.post(json!({"id": 0, "method": "initialize", "params": hello}));
        session.post(json!({"method": "notifications/initialized"}));
        session
    }

    fn post(&mut self, message: Value) -> String {
        let mut request = self
            .agent
            .post(format!("{}/mcp", self.server.url))
            .header("authorization", format!("Bearer {}", self.token))
            .header("content-type", "application/json")
            .header("accept", "application/json, text/event-stream");
        if let Some(id) = &self.id {
            request = request.header("mcp-session-id", id);
        }
        let body = merged(&json!({"jsonrpc": "2.0"}), message).to_string();
        let mut response = request.send(body).unwrap();
        if let Some(id) = response.headers().get("mcp-session-id") {
            self.id = Some(id.to_str().unwrap().to_owned());
        }
        response.body_mut().read_to_string().unwrap()
    }

    fn calls_per_second(&mut self) -> f64 {
        let end = Instant::now() + ROUND;
        let before = self.requests;
        while Instant::now() < end {
            self.requests += 1;
            let call = json!({"name": "projects_list", "arguments": {}});
            let message = json!({"id": self.requests, "method": "tools/call", "params": call});
            assert_has(self.post(message), "projects");
        }
        (self.requests - before) as f64 / ROUND.as_secs_f64()
    }
}

pub(crate) fn measure() {
    let server = Server::running(Line::Two);
    let mut session = Session::open(&server);
    let first = session.calls_per_second();
    let memory_before = process::memory(server.pid());
    let rest = [(); ROUNDS - 1].map(|()| session.calls_per_second());
    let last = rest[ROUNDS - 2];
    let memory = process::memory(server.pid());
    report(
        "One MCP session after 24 busy seconds",
        format!("{last:.0} calls/s, {memory:.0} MB"),
        format!("{first:.0} calls/s, {memory_before:.0} MB at first"),
        "80% of the rate, under 10 MB more",
        last >= 0.8 * first && memory < memory_before + 10.0,
    );
}

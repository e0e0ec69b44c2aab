//! One call as an MCP client, over plain HTTP.

use serde_json::{Value, json};

use crate::{Caller, Server};

impl Caller<'_> {
    pub fn as_mcp_client(&self) -> Self {
        self.with("accept", "application/json, text/event-stream")
            .with("content-type", "application/json")
    }

    /// Returns its id.
    pub fn begin_mcp_session(&self) -> String {
        let client = json!({"name": "test", "version": "1"});
        let parameters =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": client});
        let message =
            json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": parameters});
        let response = self
            .as_mcp_client()
            .request("POST", "/mcp", message.to_string().as_bytes());
        response.headers()["mcp-session-id"]
            .to_str()
            .unwrap()
            .to_owned()
    }

    /// Begins one and says that it is initialized. Returns its id.
    pub fn open_mcp_session(&self) -> String {
        let id = self.begin_mcp_session();
        let initialized = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
        let client = self.as_mcp_client().with("mcp-session-id", &id);
        client.http("POST", "/mcp", &initialized.to_string());
        id
    }

    /// The tool's result, in a new session.
    pub fn mcp_call(&self, tool: &str, arguments: Value) -> Value {
        let client = self
            .as_mcp_client()
            .with("mcp-session-id", &self.open_mcp_session());
        let parameters = json!({"name": tool, "arguments": arguments});
        let call = json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": parameters});
        let (_, stream) = client.http("POST", "/mcp", &call.to_string());
        let mut messages = stream
            .lines()
            .filter_map(|line| line.strip_prefix("data: "));
        let answer: Value = serde_json::from_str(messages.next_back().unwrap()).unwrap();
        answer["result"].clone()
    }
}

impl Server {
    /// The tool's result, for a client with the operator's token.
    pub fn mcp_call(&self, tool: &str, arguments: Value) -> Value {
        self.caller(&self.token()).mcp_call(tool, arguments)
    }
}

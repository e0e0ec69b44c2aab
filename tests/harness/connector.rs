//! MCP servers to add as connectors.

use std::fs;

use crate::{Server, repository_file};

/// The command of MCP's reference server.
pub fn reference_server() -> String {
    let script = "node_modules/@modelcontextprotocol/server-everything/dist/index.js";
    format!("node {} stdio", repository_file(script).display())
}

/// The command of `records.js`, which writes down what it is asked, and can be made to misbehave.
pub fn records_server(server: &Server) -> String {
    let script = repository_file("tests/harness/records.js");
    format!(
        "node {} {}",
        script.display(),
        server.root.join("records.txt").display()
    )
}

impl Server {
    /// Adds that as `records`. `flags` are those of `connector add`.
    pub fn add_records(&self, flags: &str) {
        self.cli(&format!(
            "connector add records {flags} -- {}",
            records_server(self)
        ))
        .ok();
    }

    /// What it has been asked so far.
    pub fn records(&self) -> Vec<String> {
        let written = fs::read_to_string(self.root.join("records.txt")).unwrap_or_default();
        written.lines().map(str::to_owned).collect()
    }
}

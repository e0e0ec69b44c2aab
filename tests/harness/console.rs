//! Runs the scripts in `tests/console`, which use the console in a real Chromium.

use std::process::{Command, Stdio};

use serde_json::{Value, json};

use crate::{Server, merged, repository_file, tool};

impl Server {
    /// Returns what the script has printed. It finds `given` in `browser.js`.
    #[track_caller]
    pub fn in_browser(&self, script: &str, given: Value) -> String {
        let own = json!({"url": self.url, "binary": tool("CHAMBERLAIN"), "root": self.root});
        let output = Command::new("node")
            .arg(repository_file(&format!("tests/console/{script}.js")))
            .arg(merged(&own, given).to_string())
            .env_clear()
            .envs(self.environment())
            .current_dir(&self.project)
            .stdin(Stdio::null())
            .output();
        crate::Printed::from(output.unwrap()).ok()
    }
}

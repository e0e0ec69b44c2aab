//! Turns of a real agent, as the operator.

use std::path::Path;

use serde_json::{Value, json};

use crate::{Server, text};

impl Server {
    /// Starts a turn in a new session, and returns the input that names it.
    pub fn prompt(&self, prompt: &str) -> Value {
        let created = self.ok("session.create", json!({"title": "test", "prompt": prompt}));
        json!({"sessionId": created["sessionId"]})
    }

    /// Runs one turn in a new session in that directory, and returns the answer.
    #[track_caller]
    pub fn ask_in(&self, directory: &Path, prompt: &str) -> String {
        let input = json!({
            "title": "test",
            "directory": directory,
            "prompt": prompt,
            "wait": true,
            "timeout": 120,
            "lastAssistant": true,
        });
        text(&self.ok("session.create", input)["lastAssistantMessage"]["text"]).to_owned()
    }

    #[track_caller]
    pub fn ask(&self, prompt: &str) -> String {
        self.ask_in(&self.project, prompt)
    }

    /// Has a real agent call a tool, and returns the envelope that it read.
    #[track_caller]
    pub fn agent(&self, tool: &str, action: &str, parameters: Value) -> Value {
        let answer = self.ask(&format!(
            "CALL {tool} {}",
            json!({"action": action, "parameters": parameters})
        ));
        serde_json::from_str(answer.trim_start_matches("RESULT "))
            .unwrap_or_else(|_| panic!("no envelope: {answer}"))
    }

    /// Waits until the session has a request pending.
    #[track_caller]
    pub fn pending_request(&self, session: &Value) -> Value {
        self.caller(&self.token()).pending_request(session)
    }

    /// What the model is sent in a new session.
    pub fn model_request(&self) -> Value {
        let marker = format!("marker {}", fastrand::u64(..));
        self.ask(&marker);
        self.model.turns_about(&marker).remove(0)
    }

    /// The definition of a tool as the model is shown it.
    pub fn tool(&self, name: &str) -> Option<Value> {
        crate::column(&self.model_request()["tools"], "function")
            .into_iter()
            .find(|tool| tool["name"] == name)
    }
}

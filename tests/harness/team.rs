//! A server that has users, and calls in a user's name.

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::calls::{expect_refusal, expect_success};
use crate::{CONTROL, Events, KEY, Line, Server, eventually, merged, text, write};

/// Whoever holds one token.
#[derive(Clone)]
pub struct Caller<'a> {
    pub server: &'a Server,
    pub token: String,
    headers: Vec<(&'static str, String)>,
}

impl Server {
    /// Not started yet. Its models come from `models.json`.
    pub fn with_model_file(line: Line) -> Self {
        let mut server = Self::new(line);
        server.env.insert("TEAM_KEY".into(), KEY.into());
        server.write_models(&server.model_file());
        server
    }

    /// Not started yet. Of its users, `first` is a member of the project and `second` is not.
    pub fn for_team(settings: Value) -> Self {
        let server = Self::with_model_file(Line::Two);
        server.settings(settings);
        server.add_user("first");
        server.add_user("second");
        server.cli("project member add app first").ok();
        server
    }

    /// That of the scripted model.
    pub fn model_name(&self) -> &'static str {
        if self.home.join("models.json").exists() {
            "team/chat"
        } else {
            "scripted/echo"
        }
    }

    pub fn model_file(&self) -> Value {
        let models = json!({
            // A thousand tokens of input cost 1.
            "chat": {"model_id": "echo", "prices": {"input": 1000}},
            "helper": {"model_id": "other", "selectable": false},
            "retired": {"model_id": "gone", "disabled": true},
        });
        let url = self.model.site.url("/v1");
        json!({
            "providers": {"team": {"api_url": url, "api_key": "{env:TEAM_KEY}", "models": models}},
            "defaults": {"chat": "team/chat", "task": "team/helper", "learning_gate": "team/helper"},
        })
    }

    pub fn write_models(&self, file: &Value) {
        write(self.home.join("models.json"), file.to_string());
    }

    /// With a token of the same name.
    pub fn add_user(&self, name: &str) -> Caller<'_> {
        self.cli(&format!("user add {name}")).ok();
        let token = self.new_token(&format!("{name} --user {name}"));
        write(self.root.join("tokens").join(name), token);
        self.user(name)
    }

    pub fn user(&self, name: &str) -> Caller<'_> {
        self.caller(&std::fs::read_to_string(self.root.join("tokens").join(name)).unwrap())
    }

    pub fn caller(&self, token: &str) -> Caller<'_> {
        Caller {
            server: self,
            token: token.to_owned(),
            headers: Vec::new(),
        }
    }
}

impl Caller<'_> {
    pub fn with(&self, header: &'static str, value: &str) -> Self {
        let mut caller = self.clone();
        caller.headers.push((header, value.to_owned()));
        caller
    }

    pub fn in_project(&self) -> Self {
        self.with("x-project-id", "app")
    }

    /// Its body is not read yet.
    pub fn request(
        &self,
        method: &str,
        path: &str,
        body: &[u8],
    ) -> ureq::http::Response<ureq::Body> {
        let mut request = ureq::http::Request::builder()
            .method(method)
            .uri(format!("{}{path}", self.server.url))
            .header("authorization", format!("Bearer {}", self.token));
        for (name, value) in &self.headers {
            request = request.header(*name, value);
        }
        crate::calls::client()
            .run(request.body(body).unwrap())
            .unwrap()
    }

    /// The status and the body, as text.
    pub fn http(&self, method: &str, path: &str, body: &str) -> (u16, String) {
        let mut response = self.request(method, path, body.as_bytes());
        let body = response.body_mut().read_to_string().unwrap();
        (response.status().as_u16(), body)
    }

    pub fn me(&self) -> (u16, Value) {
        let (status, body) = self.http("GET", "/api/me", "");
        (status, serde_json::from_str(&body).unwrap())
    }

    pub fn call(&self, action: &str, input: Value) -> (u16, Value) {
        let body = json!({"action": action, "input": input}).to_string();
        let (status, body) = self.http("POST", CONTROL, &body);
        (status, serde_json::from_str(&body).unwrap())
    }

    pub fn events(&self, action: &str, input: Value) -> Events {
        let body = json!({"action": action, "input": input}).to_string();
        let streaming = self.with("accept", "text/event-stream");
        Events::of(streaming.request("POST", CONTROL, body.as_bytes()))
    }

    #[track_caller]
    pub fn ok(&self, action: &str, input: Value) -> Value {
        expect_success(action, self.call(action, input))
    }

    #[track_caller]
    pub fn refused(&self, status: u16, naming: &str, action: &str, input: Value) {
        let call = format!("{action} {input}");
        expect_refusal(status, naming, &call, self.call(action, input));
    }

    /// Makes a session, and returns the input that names it.
    #[track_caller]
    pub fn session(&self, input: Value) -> Value {
        let input = merged(&json!({"title": "test"}), input);
        json!({"sessionId": self.ok("session.create", input)["sessionId"]})
    }

    /// Runs one turn in which nothing asks, and returns the answer.
    #[track_caller]
    pub fn ask(&self, session: &Value, prompt: &str) -> String {
        let turn = json!({
            "prompt": prompt,
            "approval": "always",
            "wait": true,
            "timeout": 120,
            "lastAssistant": true,
        });
        let result = self.ok("session.send", merged(session, turn));
        text(&result["lastAssistantMessage"]["text"]).to_owned()
    }

    #[track_caller]
    pub fn shell(&self, session: &Value, command: &str) -> String {
        self.ask(session, &Line::Two.shell(command))
    }

    #[track_caller]
    pub fn use_tool(&self, session: &Value, tool: &str, input: Value) -> String {
        self.ask(session, &format!("CALL {tool} {input}"))
    }

    /// Waits until the session has a request pending.
    #[track_caller]
    pub fn pending_request(&self, session: &Value) -> Value {
        eventually(|| {
            let status = self.ok("session.status", session.clone());
            status["sessionStatus"]["requests"].get(0).cloned()
        })
    }

    /// Where the user's files are on this machine.
    pub fn folder(&self) -> PathBuf {
        let me = self.me().1;
        self.server.home.join("users").join(text(&me["user"]["id"]))
    }
}

/// The route of a file in the session's workspace.
pub fn file_route(session: &Value, path: &str) -> String {
    format!("/api/sessions/{}/files/{path}", text(&session["sessionId"]))
}

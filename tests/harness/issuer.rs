//! A real OpenID Connect provider on loopback, which `issuer.js` runs and steers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use serde_json::{Value, json};

use crate::{Line, Server, merged, repository_file, text};

pub const AUDIENCE: &str = "https://chamberlain.example";

pub struct Issuer {
    pub url: String,
    process: Child,
}

impl Issuer {
    pub fn start() -> Self {
        let mut process = Command::new("node")
            .arg("--no-warnings")
            .arg(repository_file("tests/harness/issuer.js"))
            .arg(AUDIENCE)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(process.stdout.take().unwrap())
            .lines()
            .map_while(Result::ok);
        let url = lines.find(|line| line.starts_with("http://"));
        std::thread::spawn(move || lines.count());
        Self {
            url: url.expect("the issuer did not start"),
            process,
        }
    }

    /// The value of `auth.oidc`.
    pub fn settings(&self) -> Value {
        json!({
            "issuer": self.url,
            "audience": AUDIENCE,
            "loginClientId": "cli",
            "clientId": "server",
            "clientSecret": "{env:ISSUER_SECRET}",
            "projects": {"developers": ["app"]},
            "operators": ["admins"],
        })
    }

    /// Not started yet. It trusts this issuer, and also has those settings.
    pub fn server(&self, settings: Value) -> Server {
        let mut server = Server::with_model_file(Line::Two);
        server
            .env
            .insert("ISSUER_SECRET".into(), "issuer-secret".into());
        server.settings(merged(
            &json!({"auth": {"oidc": self.settings()}}),
            settings,
        ));
        server
    }

    /// Runs one of the controls of `issuer.js`.
    pub fn control(&self, name: &str, input: Value) -> Value {
        let mut response = crate::calls::client()
            .post(format!("{}/control/{name}", self.url))
            .send(input.to_string())
            .unwrap();
        let body = response.body_mut().read_to_string().unwrap();
        assert_eq!(response.status(), 200, "{body}");
        serde_json::from_str(&body).unwrap()
    }

    /// An access token for that subject. `format` is `jwt` or `opaque`.
    pub fn token(&self, format: &str, subject: &str, claims: Value) -> String {
        let input = json!({"format": format, "subject": subject, "claims": claims});
        text(&self.control("issue", input)).to_owned()
    }
}

impl Drop for Issuer {
    fn drop(&mut self) {
        // Waiting closes its stdin, which ends it.
        _ = self.process.wait();
    }
}

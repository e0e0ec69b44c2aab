//! Connectors at a URL: a bearer secret, OAuth with a real issuer, and MCP's conformance suite.

use std::io::{BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use end_to_end::process::Signal;
use end_to_end::*;

const METADATA: &str = "/.well-known/oauth-protected-resource/mcp";

/// An MCP server whose one tool says which credential it was called with.
struct Protected {
    site: Site,
    rules: Arc<Mutex<Rules>>,
}

#[derive(Default)]
struct Rules {
    issuer: String,
    revoked: Vec<String>,
}

fn bearer(seen: &Seen) -> &str {
    seen.header("authorization").trim_start_matches("Bearer ")
}

fn audience(token: &str) -> Option<Value> {
    let claims = URL_SAFE_NO_PAD.decode(token.split('.').nth(1)?).ok()?;
    Some(serde_json::from_slice::<Value>(&claims).ok()?["aud"].clone())
}

fn answer_mcp(seen: &Seen) -> Reply {
    let Ok(request) = serde_json::from_str::<Value>(&seen.body) else {
        return Reply::new(405, "text/plain", "");
    };
    let result = match text(&request["method"]) {
        "initialize" => json!({
            "protocolVersion": "2025-06-18",
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "protected", "version": "1"},
        }),
        "tools/list" => json!({"tools": [{"name": "look", "inputSchema": {"type": "object"}}]}),
        "tools/call" => {
            json!({"content": [{"type": "text", "text": format!("with {}", bearer(seen))}]})
        }
        _ => return Reply::new(202, "text/plain", ""),
    };
    Reply::json(
        200,
        json!({"jsonrpc": "2.0", "id": request["id"], "result": result}),
    )
}

impl Protected {
    fn start(issuer: &str) -> Self {
        let rules = Arc::new(Mutex::new(Rules {
            issuer: issuer.to_owned(),
            ..Rules::default()
        }));
        let shared = rules.clone();
        let site = Site::start(move |seen| {
            let rules = shared.lock().unwrap();
            let origin = format!("http://{}", seen.header("host"));
            let resource = format!("{origin}/mcp");
            if seen.path == METADATA {
                let servers = [&rules.issuer];
                let about = json!({"resource": resource, "authorization_servers": servers, "scopes_supported": ["records"]});
                return Reply::json(200, about);
            }
            let token = bearer(seen).to_owned();
            if audience(&token) != Some(resource.into()) || rules.revoked.contains(&token) {
                return Reply::challenge(format!(
                    "Bearer resource_metadata=\"{origin}{METADATA}\""
                ));
            }
            answer_mcp(seen)
        });
        Self { site, rules }
    }

    fn revoke_all(&self) {
        let tokens = self
            .site
            .seen()
            .iter()
            .map(|seen| bearer(seen).to_owned())
            .collect();
        self.rules.lock().unwrap().revoked = tokens;
    }
}

fn look(server: &Server) -> (u16, Value) {
    server.call(
        "connector.call",
        json!({"connector": "remote", "tool": "look"}),
    )
}

#[track_caller]
fn assert_looks(server: &Server) {
    let (_, answer) = look(server);
    assert_eq!(answer["content"][0]["text"], "with [secret]", "{answer}");
}

#[test]
fn a_bearer_secret_reaches_its_url_and_nothing_else() {
    let server = Server::running(Line::Two);
    let site = Site::start(answer_mcp);
    let add = |name: &str, url: &str| {
        server.cli_with_input(
            &format!("connector add {name} --url {url} --bearer"),
            "bearer-s3cret\r\n",
        )
    };
    add("remote", &site.url("/mcp")).ok();
    assert_looks(&server);
    assert!(
        site.seen()
            .iter()
            .all(|seen| bearer(seen) == "bearer-s3cret")
    );

    let elsewhere = Site::start(answer_mcp);
    let target = elsewhere.url("/mcp");
    let moved = Site::start(move |_| Reply::redirect(&target).with_status(307));
    add("moved", &moved.url("/mcp")).ok();
    assert_eq!(
        server.ok("connector.list", json!({"connector": "moved"}))["connectors"][0]["status"],
        "failed"
    );
    assert!(elsewhere.seen().is_empty());
    add("plain", "http://example.invalid/mcp").fails(2, "only over https");

    let stored = server.sql(
        &server.home.join("chamberlain.db"),
        "SELECT group_concat(connector) FROM connectors",
    );
    for shown in [
        stored,
        server.log(),
        server.cli("connector show remote --json").ok(),
        server.cli("audit").ok(),
    ] {
        assert_lacks(shown, "s3cret");
    }
}

#[test]
fn client_credentials_are_renewed_on_401_and_go_only_to_the_pinned_issuer() {
    let issuer = Issuer::start();
    let protected = Protected::start(&issuer.url);
    let server = Server::running(Line::Two);
    let flags = "--oauth client-credentials --client-id machine --client-secret";
    let add = format!(
        "connector add remote --url {} {flags}",
        protected.site.url("/mcp")
    );
    server.cli_with_input(&add, "machine-secret").ok();
    assert_looks(&server);
    assert_eq!(
        server.cli("connector show remote --json").json()["issuer"],
        issuer.url
    );
    protected.revoke_all();
    assert_looks(&server);

    let other = Issuer::start();
    protected
        .rules
        .lock()
        .unwrap()
        .issuer
        .clone_from(&other.url);
    protected.revoke_all();
    assert_has(
        look(&server).1,
        "another issuer than the one that is pinned",
    );
    assert_lacks(other.control("requests", Value::Null), "/token");
}

fn add_for_sign_in(server: &Server, protected: &Protected) {
    let url = protected.site.url("/mcp");
    server
        .cli(&format!(
            "connector add remote --url {url} --oauth sign-in --client-id connector"
        ))
        .ok();
    assert_has(look(server).1, "connector login");
}

/// `change` is applied to the address that the issuer leads back to.
fn sign_in(server: &Server, issuer: &Issuer, change: fn(&str) -> String) -> Printed {
    let mut command = server.command(&["connector", "login", "remote"]);
    command
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::piped());
    let mut login = command.spawn().unwrap();
    let mut lines = BufReader::new(login.stderr.as_mut().unwrap())
        .lines()
        .map_while(Result::ok);
    let page = lines.find(|line| line.contains("://")).unwrap();
    let callback = issuer.control("browse", page.trim().into());
    writeln!(login.stdin.as_ref().unwrap(), "{}", change(text(&callback))).unwrap();
    Printed::from(login.wait_with_output().unwrap())
}

#[test]
fn hosts_take_turns_to_refresh_a_sign_in() {
    let issuer = Issuer::start();
    let protected = Protected::start(&issuer.url);
    let hosts: [Server; 2] = Server::hosts(Line::Two, json!({}));
    add_for_sign_in(&hosts[0], &protected);
    sign_in(&hosts[0], &issuer, str::to_owned).ok();
    until(|| hosts.iter().all(|host| look(host).0 == 200));

    // The issuer takes each refresh token once.
    for _ in 0..3 {
        protected.revoke_all();
        std::thread::scope(|scope| {
            for host in &hosts {
                scope.spawn(|| assert_looks(host));
            }
        });
    }
}

#[test]
fn a_sign_in_is_refreshed_and_outlasts_a_restart() {
    let issuer = Issuer::start();
    let protected = Protected::start(&issuer.url);
    let mut server = Server::running(Line::Two);
    add_for_sign_in(&server, &protected);

    sign_in(&server, &issuer, |callback| {
        callback.replace("state=", "state=x")
    })
    .fails(2, "does not grant this sign-in");
    sign_in(&server, &issuer, str::to_owned).ok();
    assert_looks(&server);

    // The issuer takes each refresh token once, so this needs the newest to be stored.
    for _ in 0..2 {
        protected.revoke_all();
        assert_looks(&server);
        server.stop(Signal::TERM);
        server.start();
    }
    assert_looks(&server);
}

#[test]
fn the_console_signs_in_too() {
    let issuer = Issuer::start();
    let protected = Protected::start(&issuer.url);
    let server = Server::running(Line::Two);
    let url = protected.site.url("/mcp");
    server
        .cli(&format!(
            "connector add remote --url {url} --oauth sign-in --client-id connector"
        ))
        .ok();
    server.in_browser("connector-sign-in", json!({"issuer": issuer.url}));
    assert_looks(&server);
}

/// Each has what the host leaves out on purpose, as docs/connectors.md says.
const UNSUPPORTED: [&str; 5] = [
    "elicitation-sep1034-client-defaults",
    "auth/2025-03-26-oauth-endpoint-fallback",
    "auth/2025-03-26-oauth-metadata-backcompat",
    "auth/client-credentials-jwt",
    "auth/cross-app-access-complete-flow",
];

#[test]
#[ignore = "installs Node.js 22 and MCP's conformance suite; run by `make test-all`"]
fn the_client_scenarios_of_the_conformance_suite_pass() {
    let server = Server::running(Line::Two);
    let suite = |words: &[&str]| {
        let mut node = Command::new(repository_file(".tools/conda/nodejs/bin/node"));
        node.arg(repository_file(
            ".tools/mcp-conformance/node_modules/.bin/conformance",
        ));
        node.args(words)
            .current_dir(&server.project)
            .envs(server.environment());
        Printed::from(node.output().unwrap())
    };
    let listed = suite(&["list", "--client"]).ok();
    let scenarios = listed
        .lines()
        .filter_map(|line| line.trim().strip_prefix("- ")?.split(' ').next());
    let scenarios: Vec<&str> = scenarios
        .filter(|name| !UNSUPPORTED.contains(name))
        .collect();
    assert!(scenarios.len() > 20, "{listed}");

    let client = format!(
        "node {}",
        repository_file("tests/e2e/conformance-client.js").display()
    );
    let mut failures = String::new();
    for scenario in scenarios {
        let run = suite(&["client", "--command", &client, "--scenario", scenario]);
        if run.code != 0 {
            failures += &format!("{scenario}:\n{}{}\n", run.out, run.err);
        }
    }
    assert!(failures.is_empty(), "{failures}");
}

#[test]
fn a_server_that_has_forgotten_its_session_is_connected_to_again() {
    let is_forgotten = Arc::new(AtomicBool::new(false));
    let flag = is_forgotten.clone();
    let site = Site::start(move |seen| {
        if seen.body.contains("\"initialize\"") {
            flag.store(false, Ordering::Relaxed);
        }
        if !flag.load(Ordering::Relaxed) {
            return answer_mcp(seen);
        }
        let error = json!({"code": -32000, "message": "No valid session ID provided"});
        Reply::json(400, json!({"jsonrpc": "2.0", "error": error}))
    });
    let server = Server::running(Line::Two);
    server
        .cli(&format!("connector add remote --url {}", site.url("/mcp")))
        .ok();
    assert_eq!(look(&server).0, 200);
    is_forgotten.store(true, Ordering::Relaxed);
    assert_ne!(look(&server).0, 200);
    assert_eq!(look(&server).0, 200);
}

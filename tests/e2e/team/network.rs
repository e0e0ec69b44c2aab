//! TLS, a proxy in front, other pages' origins, and the limits on connections and rates.

use std::net::TcpStream;
use std::path::Path;
use std::process::Command;

use end_to_end::*;

#[test]
fn a_renewed_certificate_is_used_without_a_restart() {
    let mut server = Server::new(Line::Two);
    let [old, new, live] = ["old", "new", "live"].map(|name| server.root.join(name));
    make_certificate(&old);
    make_certificate(&new);
    let install =
        |from: &Path, name| write(live.join(name), std::fs::read(from.join(name)).unwrap());
    install(&old, "cert.pem");
    install(&new, "key.pem");
    let flags = format!(
        "--tls-cert {0}/cert.pem --tls-key {0}/key.pem",
        live.display()
    );
    server
        .cli(&format!("serve --port 0 {flags}"))
        .fails(2, "is no usable key of");

    install(&old, "key.pem");
    server.arguments = flags.split(' ').map(str::to_owned).collect();
    server.start();
    let log = server.log();
    let address = log
        .split_once("address=")
        .unwrap()
        .1
        .split(' ')
        .next()
        .unwrap();
    assert_has(
        server.cli("console -q").ok(),
        &format!("https://{address}/#link="),
    );
    let is_signed_by = |folder: &Path| {
        let mut curl = Command::new("curl");
        curl.args(["-fsS", "--noproxy", "*", "--cacert"])
            .arg(folder.join("cert.pem"));
        curl.arg(format!("https://{address}/health"))
            .output()
            .unwrap()
            .status
            .success()
    };
    assert!(is_signed_by(&old) && !is_signed_by(&new));
    server.cli("projects").ok();

    install(&new, "cert.pem");
    until(|| server.log().contains("the last good certificate stays"));
    assert!(is_signed_by(&old));
    install(&new, "key.pem");
    until(|| is_signed_by(&new));
}

/// With the `location` block of the manual. It ends when the result is dropped.
fn start_nginx(server: &Server, port: u16) -> process::Helper {
    let manual = std::fs::read_to_string(repository_file("docs/network.md")).unwrap();
    let (_, block) = manual.split_once("```nginx\n").unwrap();
    let location = block
        .split_once("```")
        .unwrap()
        .0
        .replace("http://127.0.0.1:3000", &server.url);
    let folder = server.root.join("nginx");
    let temporary = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
        .map(|name| format!("{name}_temp_path {name};"));
    let configuration = format!(
        "daemon off; master_process off; pid pid; events {{}}\n\
         http {{ access_log off; {} server {{ listen 127.0.0.1:{port}; {location} }} }}",
        temporary.concat()
    );
    write(folder.join("nginx.conf"), configuration);
    let words = format!("nginx -e stderr -c nginx.conf -p {}", folder.display());
    process::Helper::listening_on(port, &folder, &words)
}

#[test]
fn behind_nginx_streams_flow_and_the_public_url_is_the_servers_own() {
    let port = process::free_port();
    let public = "https://agents.example.com";
    let mut server = Server::for_team(json!({"publicUrl": public})).started();
    let _nginx = start_nginx(&server, port);
    server.url = format!("http://127.0.0.1:{port}");
    let first = server.user("first").with("origin", public);

    let session = first.session(json!({"prompt": "DRIP 600 100"}));
    let mut stream = first.events("session.follow", session.clone());
    stream.find(|event| event.name == "text").unwrap();
    assert_eq!(
        first.ok("session.status", session.clone())["sessionStatus"]["type"],
        "busy"
    );
    first.ok("session.abort", session.clone());

    let upload = first.request(
        "PUT",
        &file_route(&session, "files/large"),
        &vec![0; 3 << 20],
    );
    assert_eq!(upload.status(), 200);
    assert_has(
        first
            .http("GET", "/.well-known/oauth-protected-resource", "")
            .1,
        public,
    );
    let client = first
        .with("host", "agents.example.com")
        .with("accept", "application/json, text/event-stream")
        .with("content-type", "application/json");
    let information = json!({"name": "test", "version": "1"});
    let parameters =
        json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": information});
    let message = json!({"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": parameters});
    assert_eq!(client.http("POST", "/mcp", &message.to_string()).0, 200);
}

#[test]
fn only_listed_origins_may_call_and_each_caller_has_a_rate() {
    let page = "https://app.example.com";
    let settings = json!({"allowedOrigins": [page], "users": {"requestsPerMinute": 5}});
    let server = Server::for_team(settings).started();
    let second = server.user("second");
    let asking = server
        .caller("")
        .with("origin", page)
        .with("access-control-request-headers", "authorization");
    let preflight = asking.request("OPTIONS", CONTROL, b"");
    assert_eq!(preflight.status(), 204);
    assert_eq!(
        preflight.headers()["access-control-allow-headers"],
        "authorization"
    );
    let answer = second.with("origin", page).request("GET", "/api/me", b"");
    assert_eq!(answer.headers()["access-control-allow-origin"], page);
    assert_eq!(
        second.with("origin", "https://other.example.com").me().0,
        403
    );

    for (caller, usual, most) in [
        (server.user("first"), 200, 5),
        (server.caller("wrong"), 401, 30),
    ] {
        let statuses: Vec<u16> = (0..most).map(|_| caller.me().0).collect();
        assert_eq!(statuses, vec![usual; most]);
        let mut answers = (0..10).map(|_| caller.request("GET", "/api/me", b""));
        let refused = answers.find(|answer| answer.status() == 429).unwrap();
        let seconds: u32 = refused.headers()["retry-after"]
            .to_str()
            .unwrap()
            .parse()
            .unwrap();
        assert!((1..=12).contains(&seconds));
    }
    assert_eq!(second.me().0, 200);
    server.ok("projects.list", json!({}));
}

#[test]
fn past_the_cap_a_connection_is_told_to_come_back() {
    let server = Server::new(Line::Two);
    server.settings(json!({"maxConnections": 20}));
    let server = server.started();
    let idle: Vec<TcpStream> = (0..20).map(|_| server.connect()).collect();
    let refused = server
        .caller(&server.token())
        .request("GET", "/health", b"");
    assert_eq!(refused.status(), 429);
    assert!(refused.headers().contains_key("retry-after"));
    drop(idle);
    until(|| server.get("/health").0 == 200);
}

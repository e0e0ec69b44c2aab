//! Start-up, authentication, settings, supervision and shutdown.

use std::io::Read;
use std::os::unix::fs::PermissionsExt;

use end_to_end::process::{self, Signal};
use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_dead_opencode_fails_its_waits_and_is_replaced,
    no_child_outlives_a_killed_server,
    an_attached_opencode_works_without_events_in_4_gib
);

fn a_dead_opencode_fails_its_waits_and_is_replaced(line: Line) {
    let server = Server::running(line);
    let session = server.prompt("HOLD never");
    until(|| !server.model.turns_about("HOLD never").is_empty());
    let (status, failure) = std::thread::scope(|scope| {
        let waiting = scope
            .spawn(|| server.call("session.messages", merged(&session, json!({"wait": true}))));
        pause(500);
        for pid in process::named(server.pid(), "opencode") {
            process::signal(pid, Signal::KILL);
        }
        waiting.join().unwrap()
    });
    assert!(
        [500, 503].contains(&status) && failure["sessionId"] == session["sessionId"],
        "{status} {failure}"
    );
    until(|| server.get("/health").0 == 200);
    assert_eq!(
        server.agent("openchamber", "projects.list", json!({}))["ok"],
        true
    );
}

fn no_child_outlives_a_killed_server(line: Line) {
    let mut server = Server::running(line);
    server.prompt(&line.shell("setsid sleep 600 & sleep 600"));
    until(|| process::named(server.pid(), "sleep").len() == 2);
    let children = process::descendants(server.pid());
    server.stop(Signal::KILL);
    until(|| !children.iter().copied().any(process::is_alive));
    server.cli("projects").fails(1, "chamberlain serve");
}

fn an_attached_opencode_works_without_events_in_4_gib(line: Line) {
    let mut server = Server::new(line);
    let opencode = Standalone::start(&mut server);
    server.prelude = "ulimit -v 4194304";
    server.start();
    assert_eq!(
        server.get("/health").1["sandbox"]["components"],
        "on-demand"
    );
    assert!(server.tool("openchamber").is_none());
    opencode.cut_events(true);
    assert_eq!(server.ask("SLEEP 500"), "ECHO SLEEP 500");
    server.cli("opencode restart").fails(1, "attached");

    server.stop(Signal::TERM);
    server
        .env
        .insert("OPENCODE_SERVER_PASSWORD".into(), "wrong".into());
    server
        .cli("serve --port 0")
        .fails(1, "OPENCODE_SERVER_PASSWORD");
}

#[test]
fn requests_are_guarded_and_every_refusal_is_json() {
    let server = shared(Line::Two);
    let bearer = format!("Bearer {}", server.token());
    let list = br#"{"action": "projects.list"}"#;
    let operator = ("authorization", bearer.as_str());
    type Headers<'a> = &'a [(&'a str, &'a str)];
    let cases: [(u16, &str, &str, Headers<'_>, &[u8]); 10] = [
        (401, "POST", CONTROL, &[], list),
        (
            401,
            "POST",
            CONTROL,
            &[("authorization", "Bearer wrong")],
            list,
        ),
        (
            401,
            "POST",
            "/api/openchamber/agent-tool",
            &[operator],
            list,
        ),
        (401, "POST", "/mcp", &[], b"{}"),
        (
            403,
            "POST",
            CONTROL,
            &[operator, ("origin", "https://example.com")],
            list,
        ),
        (400, "POST", CONTROL, &[operator], &[b'['; 100_000]),
        (
            400,
            "POST",
            CONTROL,
            &[operator],
            br#"{"action": "projects.list", "inptu": {}}"#,
        ),
        (413, "POST", CONTROL, &[operator], &vec![b' '; 3 << 20]),
        (404, "GET", "/absent", &[operator], b""),
        (405, "GET", CONTROL, &[operator], b""),
    ];
    for (expected, method, path, headers, body) in cases {
        let (status, refusal) = server.http(method, path, headers, body);
        assert!(
            status == expected && refusal["error"].is_string() && refusal["code"].is_string(),
            "{path}: {status} {refusal}"
        );
    }
    let mode = |name: &str| {
        let metadata = server.home.join(name).metadata().unwrap();
        metadata.permissions().mode() & 0o777
    };
    assert_eq!((mode(""), mode("token")), (0o700, 0o600));
    assert_lacks(server.get("/health").1, "/");
    server
        .cli("serve --port 0")
        .fails(1, "a server already runs");
}

#[test]
fn a_failed_start_names_the_cause_and_the_fix() {
    let mut server = Server::new(Line::Two);
    server
        .cli(&format!(
            "serve --port {}",
            server.model.site.host.rsplit(':').next().unwrap()
        ))
        .fails(1, "choose another");

    let fake = server.root.join("old-opencode");
    std::fs::write(&fake, "#!/bin/sh\necho 0.9.1\n").unwrap();
    std::fs::set_permissions(&fake, PermissionsExt::from_mode(0o700)).unwrap();
    for (binary, naming) in [
        (fake, "\"0.9.1\" is not supported"),
        (server.root.join("absent"), "npm install"),
    ] {
        server
            .env
            .insert("OPENCODE_BINARY".into(), binary.to_string_lossy().into());
        server.cli("serve --port 0").fails(1, naming);
        server.cli("doctor").fails(1, naming);
    }
    std::fs::write(server.home.join("settings.json"), "{\n  \"projects\": [,]").unwrap();
    server.cli("serve --port 0").fails(2, "line 2 column");
}

#[test]
fn edits_of_the_settings_apply_and_a_broken_file_is_kept() {
    let server = Server::running(Line::Two);
    let file = server.home.join("settings.json");
    std::fs::write(
        &file,
        "\u{feff}{\r\n  // mine\r\n  \"theme\": \"dark\", \
         \"projects\": [{\"path\": \"~\"},],\r\n}\r\n",
    )
    .unwrap();
    server.cli("project add .").ok();
    assert_eq!(
        column(&server.ok("projects.list", json!({}))["projects"], "label"),
        ["user", "app"]
    );
    server.cli("project remove user").ok();
    for part in ["// mine\r\n", "\"theme\": \"dark\""] {
        assert_has(std::fs::read_to_string(&file).unwrap(), part);
    }

    std::fs::write(&file, "{").unwrap();
    server.cli("project add ..").fails(2, "line 1");
    assert_eq!(
        column(&server.ok("projects.list", json!({}))["projects"], "label"),
        ["app"]
    );
    assert_eq!(
        (
            std::fs::read_to_string(&file).unwrap().as_str(),
            &server.get("/health").1["settingsStale"]
        ),
        ("{", &json!(true))
    );
    assert_has(server.log(), "last good settings");
}

#[test]
fn sigterm_lets_calls_finish_and_then_ends_the_rest() {
    let mut server = Server::running(Line::Two);
    let calls = ["SLEEP 2000", "HOLD never"].map(|prompt| {
        server.begin(
            "session.create",
            json!({"prompt": prompt, "wait": true, "lastAssistant": true}),
        )
    });
    until(|| server.model.turns_about("").len() == 2);
    let children = process::descendants(server.pid());
    assert!(server.stop(Signal::TERM));
    for (mut call, expected) in calls
        .into_iter()
        .zip([["200 OK", "ECHO SLEEP"], ["503 Service", "\"sessionId\""]])
    {
        let mut response = String::new();
        call.read_to_string(&mut response).unwrap();
        for part in expected {
            assert_has(&response, part);
        }
    }
    assert!(!children.into_iter().any(process::is_alive));
}

//! The operator's commands against a remote server, and the routes behind them.

use std::process::Command;

use end_to_end::*;

use crate::shared;

/// A machine with no home of its own, which has the server's address and a token.
fn remote(server: &Server, token: &str) -> Server {
    let mut machine = Server::new(server.line);
    let variables = [
        (
            "CHAMBERLAIN_HOME",
            machine.root.join("no-home").display().to_string(),
        ),
        ("CHAMBERLAIN_URL", server.url.clone()),
        ("CHAMBERLAIN_TOKEN", token.to_owned()),
    ];
    machine
        .env
        .extend(variables.map(|(name, value)| (name.to_owned(), value)));
    machine
}

#[test]
fn every_operator_command_works_on_a_remote_server() {
    let server = Server::running(Line::Two);
    let machine = remote(&server, &server.token());
    let other = server.repository("other");
    machine
        .cli(&format!("project add {} --label second", other.display()))
        .ok();
    assert_has(server.cli("projects").ok(), "second");

    let first = machine.rogue("v1");
    machine
        .cli(&format!("component add {first}"))
        .fails(1, "keep data of its own");
    machine.install(&first);
    machine
        .cli(&format!(
            "admin component add {} --yes",
            machine.rogue("v2")
        ))
        .ok();
    let version = || server.ok("rogue.do", json!({"what": "version"}))["result"].clone();
    assert_eq!(version(), "v2");
    for words in [
        "rollback rogue",
        "revoke rogue storage",
        "grant rogue storage --project second",
        "hide rogue look",
        "limit rogue calls 7",
        "config rogue ../key?& a#value",
        "disable rogue",
        "enable rogue",
    ] {
        machine.cli(&format!("component {words}")).ok();
    }
    machine
        .cli_with_input(
            "component secret rogue key --host example.com",
            "very-secret\n",
        )
        .ok();
    assert_eq!(version(), "v1");
    server.refused(
        403,
        "only in other projects",
        "rogue.do",
        json!({"what": "keys"}),
    );

    let shown = machine.cli("component list rogue --json").json();
    assert_eq!(shown, server.cli("component list rogue --json").json());
    assert_eq!(shown["limits"]["calls"], 7);
    assert_eq!(shown["config"], json!({"../key?&": "a#value"}));
    assert_eq!(
        shown["secrets"],
        json!([{"name": "key", "host": "example.com"}])
    );
    machine.cli("component secret rogue key --unset").ok();
    machine
        .cli("component remove ..")
        .fails(2, "nothing is named");
    machine.cli("component remove rogue --purge").ok();

    let token = machine.new_token("ci --bind --project second");
    assert_has(machine.cli("token list").ok(), &other.display().to_string());
    machine.cli("token revoke ci").ok();
    assert_eq!(server.call_with(&token, "projects.list", json!({})).0, 401);
    machine.cli("project remove second").ok();

    let changes = &machine.cli("audit --kind change --since 1h --json").json()["entries"];
    assert!(column(changes, "route").iter().all(|route| route == "http"));
    assert_has(changes, "removed, with its storage");
    assert_lacks(changes.to_string() + &server.log(), "very-secret");
    assert!(!machine.root.join("no-home").exists());
}

#[test]
fn only_the_operator_passes_any_route_of_administration() {
    let server = shared(Line::Two);
    let token = server.new_token("curious");
    let bearer = format!("Bearer {token}");
    let (_, document) = server.get("/api/openapi.json");
    let mut checked = 0;
    for (path, methods) in document["paths"].as_object().unwrap() {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .filter(|_| path.starts_with("/api/admin/"))
        {
            let path = path.replace("{name}", "session");
            let send = |headers| server.http(&method.to_uppercase(), &path, headers, b"").0;
            assert_eq!(
                [send(&[]), send(&[("authorization", &bearer)])],
                [401, 403],
                "{method} {path}"
            );
            checked += 1;
        }
    }
    assert!(checked > 20);
    remote(server, &token)
        .cli("token list")
        .fails(1, "only the operator's token");

    let operator = format!("Bearer {}", server.token());
    let misspelt = br#"{"name": "wide", "project": ["app"]}"#;
    let (status, body) = server.http(
        "POST",
        "/api/admin/tokens",
        &[("authorization", &operator)],
        misspelt,
    );
    assert_eq!(status, 400);
    assert_has(body, "unknown field `project`");
}

#[test]
#[ignore = "needs openapi-spec-validator; `make test-all` runs it"]
fn the_description_passes_a_public_validator() {
    let server = Server::running(Line::Two);
    server.install_rogue("v1");
    let (_, document) = server.get("/api/openapi.json");
    let input = &document["components"]["schemas"]["rogue.do"]["properties"]["input"];
    assert_eq!(input["required"], json!(["what"]));

    let file = server.root.join("openapi.json");
    write(&file, document.to_string());
    let validated = Command::new("openapi-spec-validator").arg(&file).output();
    assert_has(Printed::from(validated.unwrap()).ok(), "OK");
}

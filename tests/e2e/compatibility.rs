//! What a released version stored, and what was built against it, must keep working.
//! The files in `tests/fixtures` never change. A release that changes a format adds a folder there.

use std::process::Command;

use end_to_end::*;

fn fixture(name: &str) -> String {
    std::fs::read_to_string(repository_file("tests/fixtures/1.0.0/home").join(name)).unwrap()
}

#[test]
fn a_home_of_1_0_0_opens_whole() {
    let server = Server::new(Line::Two);
    // The project's path is part of its id, so it is one that exists everywhere.
    // Nothing is written there.
    let scope = json!({"projectId": "fixture"});
    for name in ["settings.json", "token"] {
        std::fs::write(server.home.join(name), fixture(name)).unwrap();
    }
    for database in ["chamberlain", "audit"] {
        let file = server.home.join(format!("{database}.db"));
        server.sql(&file, &fixture(&format!("{database}.sql")));
    }
    let digest = server.cli("component list frozen -q").ok();
    std::fs::create_dir(server.home.join("components")).unwrap();
    std::fs::write(
        server.home.join(format!("components/{digest}.wasm")),
        wat::parse_file(repository_file("tests/fixtures/1.0.0/frozen.wat")).unwrap(),
    )
    .unwrap();
    let server = server.started();

    let expected: Value = serde_json::from_str(&fixture("expected.json")).unwrap();
    let tasks = server.ok("schedule.list", scope.clone())["tasks"].clone();
    assert_eq!(tasks, expected["tasks"]);
    let runs = server.ok(
        "schedule.runs",
        merged(&scope, json!({"taskId": tasks[0]["id"]})),
    );
    assert_extends(&runs, &expected["runs"]);
    assert_eq!(
        server.ok("memory.search", merged(&scope, json!({"query": "kept"}))),
        expected["memories"]
    );
    assert_eq!(
        server.ok("frozen.hello", json!({})),
        json!({"hello": "1.0.0"})
    );
    assert_eq!(
        server
            .call_with(text(&expected["token"]), "projects.list", json!({}))
            .0,
        200
    );
    assert_eq!(
        server
            .call_with(text(&expected["token"]), "models.list", json!({}))
            .0,
        403
    );
    assert_lacks(
        server.cli("component list session --json").json()["grants"].clone(),
        "worktrees",
    );
    assert_has(server.cli("component secret frozen").ok(), "example.com");
    assert_eq!(server.cli("component config frozen colour").ok(), "blue");
    assert_has(server.cli("audit --kind change").ok(), "revoked worktrees");
}

#[test]
fn a_component_that_imports_all_of_the_1_0_0_wit_loads() {
    let server = Server::new(Line::Two);
    let mut build = Command::new(tool("CHAMBERLAIN"));
    build
        .args(["component", "build"])
        .arg(repository_file("tests/fixtures/1.0.0/guest"))
        .env(
            "CARGO_TARGET_DIR",
            tool("CHAMBERLAIN").with_file_name("template-target"),
        );
    let wasm = Printed::from(build.output().unwrap()).ok();
    assert_eq!(
        server
            .cli(&format!("component run {wasm} hello --json"))
            .json()["hello"],
        "1.0.0"
    );
}

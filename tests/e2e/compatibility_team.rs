//! A team's home that release 1.1.0 left, on each store and as a backup, and components that it
//! built. `tests/fixtures/README.md` says how they were made.

use std::path::PathBuf;
use std::process::Command;

use end_to_end::*;

fn fixture(path: &str) -> PathBuf {
    repository_file("tests/fixtures/1.1.0").join(path)
}

/// With an empty home.
fn new_server() -> Server {
    let mut server = Server::new(Line::Two);
    std::fs::remove_file(server.home.join("settings.json")).unwrap();
    // A project's path is part of its id, so it is one that exists everywhere.
    server.project = "/usr/share".into();
    let key = fixture("key").display().to_string();
    server.env.insert("CHAMBERLAIN_KEY_FILE".into(), key);
    server.env.insert("TEAM_KEY".into(), KEY.into());
    server
}

fn restored() -> Server {
    let server = new_server();
    server
        .cli(&format!("restore {}", fixture("backup.tar.gz").display()))
        .ok();
    server
}

#[test]
fn a_backup_of_1_1_0_comes_back_whole() {
    check_team(&restored().started());
}

#[test]
fn a_postgresql_database_of_1_1_0_opens_whole() {
    let mut server = restored();
    // The rest of a home is each host's own.
    for name in ["chamberlain.db", "audit.db"] {
        std::fs::remove_file(server.home.join(name)).unwrap();
    }
    std::fs::copy(fixture("shared-store"), server.home.join("shared-store")).unwrap();
    let url = postgres::Postgres::shared().new_database();
    let mut load = Command::new("bash");
    load.args(["-o", "pipefail", "-c"])
        .arg(r#"gzip -dc "$0" | "$1" --no-psqlrc --quiet --set ON_ERROR_STOP=1 "$2""#)
        .args([fixture("postgres.sql.gz"), postgres::program("psql")])
        .arg(&url);
    Printed::from(load.output().unwrap()).ok();
    server.env.insert(DATABASE_VARIABLE.into(), url);
    check_team(&server.started());
}

fn check_team(server: &Server) {
    let expected = std::fs::read(fixture("expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();
    for (command, printed) in expected["commands"].as_object().unwrap() {
        assert_extends(&server.cli(&format!("{command} --json")).json(), printed);
    }
    for call in expected["calls"].as_array().unwrap() {
        let token = text(&expected["tokens"][text(&call["token"])]);
        let (status, body) = server.call_with(token, text(&call["action"]), call["input"].clone());
        assert_eq!(status, call["status"], "{call}: {body}");
        assert_extends(&body, &call["result"]);
    }

    let hook = Hook {
        name: "forge".into(),
        secret: text(&expected["hookSecret"]).into(),
    };
    hook.deliver(server, "after-the-upgrade", json!({"title": "Later"}));
    until(|| {
        let found = server.ok("memory.search", json!({"query": "Later"}));
        found.to_string().contains("From the forge")
    });

    assert_eq!(server.ok("frozen.hello", json!({}))["hello"], "1.1.0");
    let cases = server.ok("conformance.cases", json!({}))["cases"].clone();
    assert_eq!(cases.as_array().unwrap().len(), 12);
    // The other cases write files, which this project must not get.
    for case in expected["cases"].as_array().unwrap() {
        server.ok("conformance.run", json!({"case": case}));
    }
}

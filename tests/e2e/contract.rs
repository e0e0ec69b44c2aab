//! Contract 1.1 on the real host: manifests, spaces, handles, and when a write is final.

use end_to_end::process::Signal;
use end_to_end::*;

#[test]
fn the_real_host_passes_the_cases_of_the_fake_one() {
    let server = Server::running(Line::Two);
    server.install(component("conformance"));
    let cases = server.ok("conformance.cases", json!({}))["cases"].clone();
    assert!(!cases.as_array().unwrap().is_empty());
    for case in cases.as_array().unwrap() {
        assert_eq!(
            &server.ok("conformance.run", json!({"case": case}))["passed"],
            case
        );
    }

    // That action is for people.
    let (status, body) = server.call_with(&server.new_token("ci"), "conformance.cases", json!({}));
    assert_eq!(status, 403, "{body}");
    assert_has(
        server.agent("openchamber", "conformance.cases", json!({})),
        "only a person",
    );
    assert_lacks(server.tool("openchamber").unwrap(), "conformance.cases");
}

#[test]
fn a_misspelt_member_is_refused_with_requires_and_draws_a_warning_without() {
    let server = Server::new(Line::Two);
    let problem = "unknown member operatorOnyl; the nearest is operatorOnly";
    server
        .cli(&format!("component add {} --yes", server.rogue("mr")))
        .fails(2, problem);
    let added = server.cli(&format!("component add {} --yes", server.rogue("mw")));
    assert_has(&added.err, problem);
    added.ok();
}

#[test]
fn a_component_that_describes_itself_anew_each_time_is_not_installed() {
    let server = Server::new(Line::Two);
    server
        .cli(&format!("component add {} --yes", server.rogue("sh")))
        .fails(1, "otherwise than in the review");
}

#[test]
fn a_family_named_admin_keeps_its_commands_and_takes_none_of_the_operators() {
    let server = Server::running(Line::Two);
    server
        .cli(&format!("admin component add {} --yes", server.rogue("ad")))
        .ok();
    assert_eq!(
        server.cli("admin do --what version --json").json()["result"],
        "ad"
    );
    assert_eq!(server.cli("admin token list").ok(), "No tokens.");
}

#[test]
fn a_write_that_answered_timeout_does_not_commit_later() {
    let server = Server::running(Line::Two);
    server.install_rogue("v1");
    server.cli("component limit rogue wall-seconds 1").ok();

    let database = server.home.join("chamberlain.db");
    let lock = server.lock_database(&database);
    server.refused(
        504,
        "wall-seconds",
        "rogue.do",
        json!({"what": "put", "with": "late"}),
    );
    drop(lock);
    // Writes take turns, so the first has had its own by the time that this one is done.
    server.ok("rogue.do", json!({"what": "put", "with": "next"}));
    assert_eq!(
        server.ok("rogue.do", json!({"what": "keys"}))["result"],
        json!(["next"])
    );
}

#[test]
fn a_wakeup_that_succeeds_during_a_shutdown_is_not_run_again() {
    let mut server = Server::running(Line::Two);
    server.install_rogue("v1");
    let keys = |server: &Server| {
        let keys = server.ok("rogue.do", json!({"what": "keys"}));
        keys["result"].as_array().unwrap().len()
    };
    server.ok("rogue.do", json!({"what": "wake-to-dawdle"}));
    until(|| keys(&server) == 1);

    assert!(server.stop(Signal::TERM));
    let pending = "SELECT count(*) FROM wakeups WHERE family = 'rogue'";
    assert_eq!(
        server.sql(&server.home.join("chamberlain.db"), pending),
        "0"
    );
    server.start();
    assert_eq!(keys(&server), 2);
}

#[test]
fn a_command_does_not_migrate_the_database_under_an_older_server() {
    let server = Server::new(Line::Two);
    let dump =
        std::fs::read_to_string(repository_file("tests/fixtures/1.0.0/home/chamberlain.sql"));
    let database = server.home.join("chamberlain.db");
    server.sql(&database, &dump.unwrap());
    write(server.home.join("address"), "http://127.0.0.1:1");
    let lock = std::fs::File::create(server.home.join("lock")).unwrap();
    lock.lock().unwrap();

    server
        .cli("token list")
        .fails(1, "restart the server first");
    drop(lock);
    server.cli("token list").ok();
}

//! `chamberlain doctor` finds what would go wrong later.

use end_to_end::*;

use crate::shared;

on_both_lines!(a_broken_configuration_and_an_unknown_model_fail);

fn a_broken_configuration_and_an_unknown_model_fail(line: Line) {
    let server = Server::new(line);
    server.settings(json!({"defaultModel": "scripted/echo"}));
    server.cli("doctor").ok();
    server.settings(json!({"defaultModel": "scripted/typo"}));
    server
        .cli("doctor")
        .fails(1, "offers no model scripted/typo");

    server.settings(json!({}));
    for file in ["app/opencode.json", "user/.config/opencode/opencode.json"] {
        let path = server.root.join(file);
        write(&path, r#"{"username": "hush-hush" "share": "disabled"}"#);
        let printed = server.cli("doctor");
        assert_lacks(&printed.out, "hush-hush");
        printed.fails(1, file);
        std::fs::remove_file(path).unwrap();
    }
}

#[test]
fn a_misspelt_setting_fails_and_another_programs_does_not() {
    let server = Server::new(Line::Two);
    server.settings(json!({"shellSandBox": {"enabled": true}}));
    server
        .cli("doctor")
        .fails(1, "shellSandBox has no effect; write shellSandbox");
    server.settings(json!({"theme": "dark", "agentMemoryToolEnabled": true}));
    assert_has(
        server.cli("doctor").ok(),
        "these keys have no effect: theme",
    );
}

#[test]
fn another_server_is_not_mixed_with_this_home() {
    let remote = shared(Line::Two);
    let mut local = Server::new(Line::Two);
    local.settings(json!({"shellSandbox": {"enabled": true}}));
    local
        .env
        .insert("CHAMBERLAIN_URL".into(), remote.url.clone());
    local.env.insert("CHAMBERLAIN_TOKEN".into(), remote.token());
    let report = local.cli("doctor --json").json();
    assert_eq!(column(&report["checks"], "name"), ["server", "its home"]);
    assert_eq!(report["checks"][0]["detail"], "ready");
    // A running server is asked for its own models.
    assert_has(remote.cli("doctor").ok(), "scripted/echo");
}

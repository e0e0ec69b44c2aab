//! A server that cannot keep its users apart does not start.

use std::os::unix::fs::PermissionsExt;

use end_to_end::*;

#[track_caller]
fn fails_to_start(server: &Server, naming: &str) {
    let printed = server.cli("serve --port 0");
    assert_ne!(printed.code, 0);
    assert_has(printed.err, naming);
}

#[test]
fn users_need_a_managed_opencode_2_and_the_model_file_with_its_keys() {
    let mut server = Server::for_team(json!({}));
    server.line = Line::One;
    fails_to_start(&server, "users need an OpenCode 2.x");
    server.line = Line::Two;
    server.env.remove("TEAM_KEY");
    fails_to_start(&server, "TEAM_KEY");
    std::fs::remove_file(server.home.join("models.json")).unwrap();
    fails_to_start(&server, "users need the model file");
    let _attached = Standalone::start(&mut server);
    fails_to_start(&server, "unset OPENCODE_HOST");
}

#[test]
fn the_trial_names_what_is_wrong_and_leaves_nothing() {
    let mut server = Server::for_team(json!({}));
    server.settings(json!({"users": {"root": server.project.join("users")}}));
    fails_to_start(&server, "inside the project app");
    assert!(!server.project.join("users").exists());

    server.settings(json!({}));
    let refusing = server.root.join("bin/bwrap");
    write(
        &refusing,
        "#!/bin/sh\necho 'No permissions to create a new namespace' >&2; exit 1",
    );
    std::fs::set_permissions(&refusing, PermissionsExt::from_mode(0o755)).unwrap();
    let path = format!(
        "{}/bin:{}",
        server.root.display(),
        std::env::var("PATH").unwrap()
    );
    server.env.insert("PATH".into(), path);
    fails_to_start(&server, "let it make user namespaces");

    server.env.remove("PATH");
    server.start();
    let left = std::fs::read_dir(server.home.join("users")).unwrap();
    assert_eq!(
        Vec::from_iter(left.map(|entry| entry.unwrap().file_name())),
        ["chamberlain-staging"]
    );
    assert!(process::named(server.pid(), "bwrap").is_empty());
}

#[test]
fn doctor_knows_what_users_need() {
    let server = Server::for_team(json!({}));
    assert_has(server.cli("doctor").ok(), "bwrap");
    write(server.home.join("models.json"), "{}");
    assert_has(server.cli("doctor").out, "FAIL  model file");
    std::fs::remove_file(server.home.join("models.json")).unwrap();
    assert_has(server.cli("doctor").out, "users need the model file");
}

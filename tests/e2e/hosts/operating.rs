//! What the operator does on one host, and sees of all.

use end_to_end::process::{self, Signal};

use super::*;

#[test]
fn a_change_on_one_host_is_in_force_on_the_other() {
    let [mut first, second] = Server::hosts(Line::Two, json!({}));
    assert_eq!(first.token(), second.token());
    let old = second.caller(&first.token());
    first.cli("token rotate").ok();
    until(|| old.me().0 == 401 && first.token() == second.token());

    let site = Site::start(|seen| Reply::page(seen.header("x-key").len()));
    first.install_rogue("v1");
    first
        .cli(&format!("component grant rogue http={}", site.host))
        .ok();
    first
        .cli_with_input(
            &format!("component secret rogue key --host {}", site.host),
            "open-sesame\n",
        )
        .ok();
    let fetch = json!({"what": "fetch-with-secret", "with": site.url("/")});
    until(|| second.call("rogue.do", fetch.clone()).1["result"] == "11");
    assert_lacks(first.shared_sql("SELECT * FROM secrets"), "open-sesame");
    second.cli("component revoke rogue storage").ok();
    until(|| first.call("rogue.do", json!({"what": "keys"})).0 == 403);
    assert_has(first.cli("audit --kind change").ok(), "revoked");

    // A shell that lacks the variables changes no database of its own.
    let variables = first.env.clone();
    first.env.clear();
    let token = second.caller(&first.new_token("ci"));
    until(|| token.me().0 == 200);
    first.cli("token revoke ci").ok();
    until(|| token.me().0 == 401);
    first.cli("doctor").ok();
    first.stop(Signal::TERM);
    first.cli("token list").fails(2, "data is in PostgreSQL");
    assert!(!first.home.join("chamberlain.db").exists());

    first.env = variables;
    let archive = first.root.join("backup.tar.gz");
    assert_has(
        first.cli(&format!("backup {}", archive.display())).err,
        "pg_dump",
    );
    let name = first.as_host()["name"].clone();
    std::fs::remove_dir_all(&first.home).unwrap();
    first.cli(&format!("restore {}", archive.display())).ok();
    first.start();
    let hosts = second.cli("host list --json").json()["hosts"].clone();
    assert_eq!(column(&hosts, "state"), ["up", "up"]);
    assert!(column(&hosts, "name").contains(&name));
}

#[test]
fn no_child_inherits_the_database_or_the_key() {
    let [server] = &Server::hosts(Line::Two, json!({}));
    let seen = server.root.join("seen-by-git");
    let hook = server.project.join(".git/hooks/post-checkout");
    write(&hook, format!("#!/bin/sh\nenv > {}\n", seen.display()));
    std::fs::set_permissions(&hook, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
    server.ok("session.create", json!({"worktree": "branch"}));

    // A child may have ended since it was listed.
    let mut environments: Vec<Vec<u8>> = process::descendants(server.pid())
        .iter()
        .filter_map(|pid| std::fs::read(format!("/proc/{pid}/environ")).ok())
        .filter(|environment| !environment.is_empty())
        .collect();
    assert!(environments.len() >= 2);
    environments.push(std::fs::read(seen).unwrap());
    for environment in &environments {
        let environment = String::from_utf8_lossy(environment);
        assert_lacks(&environment, DATABASE_VARIABLE);
        assert_lacks(&environment, "CHAMBERLAIN_KEY_FILE");
    }
    assert_lacks(server.log(), "a-password");
}

#[test]
fn a_drained_host_serves_its_sessions_and_passes_new_work_on() {
    let [drained, other] = &Server::hosts(Line::Two, json!({}));
    let session = drained.prompt("before");
    drained.host_command("drain").ok();
    until(|| drained.get("/health").1["status"] == "draining");
    assert_eq!(drained.get("/health").0, 503);

    assert_eq!(drained.ask("new work"), "ECHO new work");
    let every_second = task(
        drained,
        json!({"cron": "* * * * * *", "prompt": "timed work"}),
    );
    until(|| other.model.turns_about("timed work").len() >= 2);
    other.ok("schedule.delete", every_second);
    other.ok("session.send", turn(&session, "old session"));
    assert!(drained.model.turns_about(" work").is_empty());
    assert_eq!(drained.model.turns_about("old session").len(), 1);

    other.host_command("drain").ok();
    until(|| drained.call("session.create", json!({})).0 == 503);
    drained.host_command("resume").ok();
    until(|| drained.get("/health").0 == 200);
    other
        .cli("host drain nowhere")
        .fails(2, "there is no host nowhere");
}

#[test]
fn the_list_shows_where_a_hosts_files_differ() {
    let hosts: [Server; 3] = Server::hosts(
        Line::Two,
        json!({"jobs": {"enabled": true}, "maxConnections": 99}),
    );
    let projects = json!([{"path": hosts[0].project}]);
    let reordered = format!(
        r#"{{"maxConnections": 99, /* same */ "projects": {projects}, "jobs": {{"enabled": true}},}}"#
    );
    write(hosts[0].home.join("settings.json"), reordered);
    hosts[1].settings(json!({"maxConnections": 99, "defaultModel": "scripted/echo"}));

    let expected = json!(["settings.json: defaultModel", "settings.json: jobs"]);
    until(|| hosts[1].as_host()["differs"] == expected);
    for host in [&hosts[0], &hosts[2]] {
        assert_extends(
            &host.as_host(),
            &json!({"state": "up", "url": host.url, "differs": []}),
        );
    }
    assert_has(hosts[2].cli("host list").ok(), "settings.json: jobs");
}

#[test]
fn a_server_whose_home_is_copied_gives_way() {
    let [mut original] = Server::hosts(Line::Two, json!({}));
    let mut copy = Server::new(Line::Two);
    copy.use_database(&original.env[DATABASE_VARIABLE]);
    copy.cli("serve --port 0 --host 0.0.0.0")
        .fails(2, "add --advertise");
    copy.cli("serve --port 0 --advertise http://here/path")
        .fails(2, "only a scheme");
    std::fs::copy(original.home.join("host-id"), copy.home.join("host-id")).unwrap();
    copy.arguments = ["--advertise", &original.url].map(String::from).into();
    copy.start();
    until(|| copy.log().contains("check --advertise"));
    until(|| original.log().contains("a copy of its home"));
    assert!(!original.stop(Signal::TERM));
    assert_extends(
        &copy.as_host(),
        &json!({"state": "up", "url": original.url}),
    );
}

#[test]
fn the_console_shows_drains_and_removes_hosts() {
    let [own, mut lost] = Server::hosts(Line::Two, json!({}));
    lost.stop(Signal::TERM);
    own.in_browser(
        "hosts",
        json!({"own": own.as_host()["name"], "lost": lost.as_host()["name"]}),
    );
}

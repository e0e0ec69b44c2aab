//! The database goes away, needs TLS, or gets a home's data.

use end_to_end::postgres::Postgres;
use end_to_end::process::Signal;

use super::*;

#[test]
fn while_the_database_is_away_only_calls_that_need_it_fail_and_all_recovers() {
    let mut postgres = Postgres::running();
    let [first, second] = &Server::hosts_on(
        &postgres.new_database(),
        || Server::new(Line::Two),
        json!({}),
    );
    first.install_rogue("v1");
    let session = first.prompt("before");
    let hook = first.add_hook(
        "in --action rogue.do --project app",
        &json!({"what": "sleep", "with": "1500"}),
    );
    hook.deliver(first, "1", "{}");
    hook.newest_when(first, "running");
    rogue(second, "wake", "woken");

    postgres.stop("QUIT");
    first.refused(
        503,
        "database cannot be reached",
        "rogue.do",
        json!({"what": "put", "with": "lost"}),
    );
    first.ok("projects.list", json!({}));
    until(|| second.get("/health").1["database"] == "unreachable");
    first
        .cli("token list")
        .fails(1, "database cannot be reached");

    pause(2000);
    postgres.start(&[]);
    assert_eq!(hook.newest_when(second, "succeeded")["attempts"], 1);
    until(|| first.get("/health").0 == 200 && second.get("/health").0 == 200);
    until(|| rogue(first, "keys", "") == json!(["woken"]));
    until(|| second.call("session.status", session.clone()).0 == 200);
    until(|| {
        second
            .cli("audit --action projects.list")
            .ok()
            .contains("projects.list")
    });
    let token = second.caller(&first.new_token("later"));
    until(|| token.me().0 == 200);
    assert_lacks(first.log(), "a-password");
}

#[test]
fn the_database_is_reached_with_the_tls_that_its_url_asks_for() {
    let mut postgres = Postgres::running();
    let url = postgres.new_database();
    let mut server = Server::new(Line::Two);
    let mut list_with = |url: String| {
        server.use_database(&url);
        server.cli("token list")
    };
    list_with(format!("{url}?sslmode=require")).fails(1, "TLS");

    let (own, stranger) = (
        postgres.folder.join("own"),
        postgres.folder.join("stranger"),
    );
    make_certificate(&own);
    make_certificate(&stranger);
    let owner = std::os::unix::fs::MetadataExt::uid(&postgres.folder.metadata().unwrap());
    std::os::unix::fs::chown(own.join("key.pem"), Some(owner), None).unwrap();
    write(
        postgres.folder.join("data/pg_hba.conf"),
        "hostssl all all 127.0.0.1/32 trust\n",
    );
    postgres.stop("INT");
    postgres.start(&[
        "ssl=on",
        "ssl_cert_file=../own/cert.pem",
        "ssl_key_file=../own/key.pem",
    ]);

    let trusting =
        |folder: &std::path::Path| format!("sslrootcert={}", folder.join("cert.pem").display());
    let by_name = url.replace("127.0.0.1", "localhost");
    list_with(format!("{url}?sslmode=disable")).fails(1, "no encryption");
    list_with(format!("{url}?sslmode=require")).ok();
    list_with(format!("{url}?sslmode=verify-full&{}", trusting(&own))).ok();
    list_with(format!("{by_name}?sslmode=verify-ca&{}", trusting(&own))).ok();
    list_with(format!("{by_name}?sslmode=verify-full&{}", trusting(&own)))
        .fails(1, "not valid for name");
    list_with(format!("{url}?sslmode=verify-full&{}", trusting(&stranger))).fails(1, "certificate");
    list_with(format!("{url}?sslmode=verify-full")).fails(1, "certificate");
}

#[test]
fn a_homes_data_is_moved_whole_and_a_second_host_serves_it() {
    let mut home = Server::for_team(json!({"agentMemoryToolEnabled": true}));
    let site = Site::start(|seen| Reply::page(seen.header("x-key").len()));
    home.install_rogue("v1");
    home.cli(&format!("component grant rogue http={}", site.host))
        .ok();
    home.cli_with_input(
        &format!("component secret rogue key --host {}", site.host),
        "open-sesame\n",
    )
    .ok();
    home.start();
    let hook = home.add_hook(
        "in --action rogue.do --project app --allow-unconfined",
        &json!({"what": "put", "with": "{{body.key}}"}),
    );
    hook.deliver(&home, "1", json!({"key": "a\0b"}));
    hook.newest_when(&home, "succeeded");
    let nightly = task(&home, json!({"daily": "3:00", "model": "team/chat"}));
    let operators = home.prompt("mine");
    let token = home.user("first").token;
    let users = home.caller(&token).session(json!({}));
    home.caller(&token).shell(&users, "echo kept > file");

    let url = Postgres::shared().new_database();
    let copy = format!("store copy --to {url}");
    home.cli(&copy).fails(1, "a server already runs");
    home.stop(Signal::TERM);
    home.cli(&copy).fails(2, "needs CHAMBERLAIN_KEY_FILE");
    home.use_database(&url);
    home.env.remove(DATABASE_VARIABLE);
    let rows = home.cli(&format!("{copy} --json")).json()["rows"].clone();
    assert_extends(
        &rows,
        &json!({"users": 2, "secrets": 1, "deliveries": 1, "component_files": 1}),
    );
    home.cli("serve --port 0").fails(2, "data is in PostgreSQL");

    let mut second = Server::with_model_file(Line::Two);
    second.cli("token create own").ok();
    second.use_database(&url);
    second
        .cli("store copy")
        .fails(1, "holds Chamberlain's data already");
    second.cli("serve --port 0").fails(1, "would not be used");
    std::fs::remove_file(second.home.join("chamberlain.db")).unwrap();
    second.project.clone_from(&home.project);
    second.settings(json!({}));
    second.start();
    assert_eq!(second.token(), home.token());
    assert_eq!(rogue(&second, "keys", ""), json!(["a\0b"]));
    assert_eq!(rogue(&second, "fetch-with-secret", &site.url("/")), "11");
    assert_eq!(
        hook.deliver(&second, "1", json!({"key": "again"})).1["status"],
        "repeat"
    );
    hook.deliver(&second, "2", json!({"key": "new"}));
    until(|| rogues_keys(&second) == 2);
    assert_has(second.cli("audit --kind change").ok(), "user first");
    second.refused(503, "is down", "session.status", operators.clone());

    home.use_database(&url);
    home.start();
    assert_has(second.ok("session.messages", operators), "mine");
    assert_has(second.caller(&token).shell(&users, "cat file"), "kept");
    second.ok("schedule.run", merged(&nightly, json!({"wait": true})));
}

on_both_lines!(time_comes_from_the_database);

fn time_comes_from_the_database(line: Line) {
    const HOUR_MS: u64 = 3_600_000;
    let [mut server] = Server::hosts(line, json!({}));
    let next_slot = |server: &Server| {
        let slots = server.ok("schedule.preview", json!({"cron": "* * * * * *"}));
        slots["slots"][0]["at"].as_u64().unwrap()
    };
    let before = next_slot(&server);
    server.stop(Signal::TERM);
    server.shared_sql(&format!(
        "CREATE OR REPLACE FUNCTION now_ms() RETURNS bigint LANGUAGE sql STABLE \
         AS 'SELECT (extract(epoch FROM statement_timestamp()) * 1000)::bigint + {HOUR_MS}'"
    ));
    server.start();
    assert!(next_slot(&server) >= before + HOUR_MS);

    let every_second = task(
        &server,
        json!({"cron": "* * * * * *", "prompt": "SLEEP 300"}),
    );
    let outcomes = eventually(|| {
        let outcomes = column(&runs(&server, &every_second), "status");
        outcomes.contains(&json!("success")).then_some(outcomes)
    });
    assert!(
        !outcomes.contains(&json!("missed")) && !outcomes.contains(&json!("interrupted")),
        "{outcomes:?}"
    );
}

//! A component that release 1.0.0 built, and a home that it left with work under way.
//! `tests/fixtures/README.md` says how they were made.

use std::path::PathBuf;
use std::sync::LazyLock;

use end_to_end::*;

on_both_lines!(a_component_of_1_0_0_calls_every_import);

/// The home's secret is bound to this address, so the tests share it.
static SECRET_SITE: LazyLock<Site> =
    LazyLock::new(|| Site::start_at("127.83.1.7:47113", |_| Reply::page("")));

fn fixture(path: &str) -> PathBuf {
    repository_file("tests/fixtures/1.0.0").join(path)
}

fn tour(server: &Server, interface: &str, with: &str) -> Value {
    server.ok(&format!("tour.{interface}"), json!({"with": with}))
}

fn a_component_of_1_0_0_calls_every_import(line: Line) {
    let mut server = Server::new(line);
    server.opencode["command"] = json!({"greet": {"template": "Greet"}});
    server.opencode["permission"] = json!({"bash": "ask"});
    server.settings(json!({"defaultModel": "scripted/other"}));
    let site = Site::start(|_| Reply::page("<input><script>console.error('fault')</script>"));
    server.install(fixture("tour.wasm"));
    server.cli("component config tour colour blue").ok();
    server
        .cli(&format!("component grant tour http={}", site.host))
        .ok();
    let set_secret = format!("component secret tour key --host {}", site.host);
    server.cli_with_input(&set_secret, "open-sesame\n").ok();
    server.start();

    check_call_and_catalog(&server);
    check_sessions(&server);
    check_resources(&server, &site);
}

fn check_call_and_catalog(server: &Server) {
    let call = tour(server, "call", "");
    assert_eq!(call["caller"], "Caller::Operator");
    assert_eq!(call["directory"], json!(server.project));
    assert_eq!(call["isOwnScope"], true);
    assert_eq!(call["isRandom"], true);
    assert_eq!(call["colour"], "blue");
    assert!(call["awakeSince"].as_u64().unwrap() <= call["began"].as_u64().unwrap());
    assert!(call["ended"].as_u64().unwrap() >= call["began"].as_u64().unwrap() + 20);
    assert!(!text(&call["timeZone"]).is_empty());
    assert_has(text(&call["nested"]), r#""label":"app""#);
    assert_has(server.log(), "the tour began");
    let failure = server.refused(403, "models.list", "tour.call", json!({"with": "fail"}));
    assert_eq!(failure["toured"], true);

    let settings = tour(server, "settings", "");
    assert_has(text(&settings["projects"]), r#"label: "app""#);
    assert_eq!(settings["defaultModel"], "scripted/other");

    let catalog = tour(server, "catalog", "");
    assert_has(text(&catalog["models"]), r#"variants: ["high"]"#);
    assert_has(text(&catalog["agents"]), r#"name: "plan", primary: true"#);
    assert_has(&catalog["commands"], "greet");
    assert_has(text(&catalog["defaults"]), r#"model: "echo""#);
    assert_eq!(catalog["probe"], "Inventory::Listed");
    assert_eq!(catalog["generated"], "Scripted title");
}

fn check_sessions(server: &Server) {
    let session = tour(server, "sessions", "hello");
    assert_eq!(session["turn"], "Turn::Succeeded");
    assert_eq!(session["status"], "Status::Idle");
    assert_eq!(session["title"], "Toured");
    assert_eq!(session["texts"][0], "hello");
    assert_has(&session["texts"][1], "A hidden note.");
    assert_eq!(session["isListed"], true);
    assert_eq!(session["agent"], "build");
    assert!(session["tokens"].as_u64() > Some(0));
    assert_eq!(session["metadata"], r#"{"kept":1}"#);
    assert_eq!(session["forkedMessages"], 2);

    let asked = tour(server, "requests", &server.line.shell("echo allowed"));
    assert_has(&asked["requests"], "RequestKind::Permission");
    let wait = json!({"sessionId": asked["sessionId"], "wait": true, "lastAssistant": true});
    assert_has(server.ok("session.messages", wait), "RESULT allowed");
}

fn check_resources(server: &Server, site: &Site) {
    let worktree = tour(server, "worktrees", "");
    assert_eq!(
        worktree["head"],
        server.git(text(&worktree["path"]).as_ref(), &["rev-parse", "toured"])
    );
    let files = json!({
        "read": "written",
        "size": 7,
        "names": ["note.txt"],
        "again": "Err(Code::Conflict)",
    });
    assert_eq!(tour(server, "files", ""), files);

    assert_eq!(tour(server, "storage", "500")["keys"], json!(["kept"]));
    until(|| tour(server, "storage", "")["woken"] == "by the wake-up");

    assert_eq!(tour(server, "http", &site.url("/"))["status"], 200);
    let request = site.seen().remove(0);
    assert_eq!(request.header("authorization"), "Bearer open-sesame");
    assert_eq!(request.body, "sent");

    let page = tour(server, "browser", &site.url("/"));
    assert_eq!(page["evaluated"], r#"[500,"abc"]"#);
    assert_eq!(page["isPng"], true);
    assert_has(&page["errors"], "fault");
    assert_eq!(page["wentForward"], false);
    assert_eq!(page["closed"], true);
}

fn restore_used_home() -> Server {
    let mut server = Server::new(Line::Two);
    // A project's path is part of its id, so it is one that exists everywhere. Nothing is written
    // there.
    server.project = "/usr/share".into();
    let read = |name: &str| std::fs::read(fixture("used-home").join(name)).unwrap();
    for name in ["settings.json", "token"] {
        write(server.home.join(name), read(name));
    }
    for entry in fixture("used-home/components").read_dir().unwrap() {
        let name = format!("components/{}", entry.unwrap().file_name().display());
        write(server.home.join(&name), read(&name));
    }
    let opencode = server.root.join("user/.local/share/opencode");
    std::fs::create_dir_all(&opencode).unwrap();
    for (folder, name) in [
        (&server.home, "chamberlain"),
        (&server.home, "audit"),
        (&opencode, "opencode"),
    ] {
        let dump = String::from_utf8(read(&format!("{name}.sql"))).unwrap();
        server.sql(&folder.join(format!("{name}.db")), &dump);
    }
    server
}

#[test]
fn the_work_in_a_home_of_1_0_0_goes_on() {
    check_used_home(&restore_used_home().started());
}

#[test]
fn the_work_in_a_home_of_1_0_0_goes_on_in_postgresql() {
    let mut server = restore_used_home();
    server.use_database(&postgres::Postgres::shared().new_database());
    server.cli("store copy").ok();
    check_used_home(&server.started());
}

fn check_used_home(server: &Server) {
    let expected = std::fs::read(fixture("used-home/expected.json")).unwrap();
    let expected: Value = serde_json::from_slice(&expected).unwrap();

    let runs = |task: &str| server.ok("schedule.runs", json!({"taskId": expected[task]}));
    assert_extends(&runs("restingTask"), &expected["restingRuns"]);
    until(|| runs("dueTask")["runs"][0]["status"] == "success");
    until(|| tour(server, "storage", "")["woken"] == "by the wake-up");
    let wait = json!({"sessionId": expected["goalSession"], "wait": true, "timeout": 120});
    let goal = &server.ok("session.messages", wait)["goal"];
    assert_eq!(goal["status"], "complete");
    assert_eq!(goal["turnsUsed"], 1);

    let token = text(&expected["token"]);
    let found = server.call_with(token, "memory.search", json!({"query": "kept"}));
    assert_eq!(found, (200, expected["memories"].clone()));
    assert_eq!(server.call_with(token, "session.list", json!({})).0, 403);

    let site = &*SECRET_SITE;
    let own_path = format!("/{}", server.pid());
    tour(server, "http", &site.url(&own_path));
    let seen = site.seen().into_iter().find(|seen| seen.path == own_path);
    assert_eq!(
        seen.unwrap().header("authorization"),
        "Bearer not-a-real-secret"
    );
    assert_eq!(tour(server, "call", "")["colour"], "blue");

    server.refused(
        403,
        "lacks the grant browser",
        "tour.browser",
        json!({"with": site.url("/")}),
    );
    server.refused(
        403,
        "lacks the grant worktrees",
        "session.create",
        json!({"worktree": "w"}),
    );

    // The replacement is the `models` of 1.0.0, which calls today's `schedule`.
    let digest = server.cli("component list models -q").ok();
    assert!(fixture(&format!("used-home/components/{digest}.wasm")).exists());
    assert_has(server.ok("models.check", json!({})), "task Resting");
    assert_has(server.cli("audit --kind change").ok(), "revoked browser");
}

//! What operators do with components.

use std::io::Read;
use std::sync::{Arc, OnceLock};

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(changes_are_live_for_a_running_agent, the_examples_work);

fn version(server: &Server) -> Value {
    server.ok("rogue.do", json!({"what": "version"}))["result"].clone()
}

fn changes_are_live_for_a_running_agent(line: Line) {
    let server = Server::running(line);
    let definition = || server.tool("openchamber").unwrap();
    assert_lacks(definition(), "rogue.do");
    server.install_rogue("v1");
    assert_has(definition(), "rogue.do(what, with?, wasi?)");
    assert_eq!(
        server.agent("openchamber", "rogue.do", json!({"what": "version"}))["data"]["result"],
        "v1"
    );

    server.cli("component hide rogue do").ok();
    assert_lacks(definition(), "rogue.do");
    assert_eq!(
        server.cli("rogue do --what version --json").json()["result"],
        "v1"
    );
    assert_has(
        server.cli("component hide session abort").ok(),
        "refused it too: schedule",
    );
    server.cli("component disable schedule").ok();
    server
        .cli("schedule list")
        .fails(2, "component enable schedule");
    assert_lacks(definition(), "schedule.create");
    server.refused(400, "component enable schedule", "schedule.list", json!({}));
}

fn the_examples_work(line: Line) {
    let mut server = Server::new(line);
    let hook = Site::start(|_| Reply::page(""));
    server.opencode["permission"] = json!({"bash": "ask"});
    for name in ["example_digest", "example_webhook"] {
        let wasm = component(name);
        server.install(wasm);
    }
    let server = server.started();
    for step in [
        format!("config webhook url {}", hook.url("/in")),
        "config webhook secret bearer".into(),
        format!("grant webhook http={}", hook.host),
    ] {
        server.cli(&format!("component {step}")).ok();
    }
    server
        .cli_with_input(
            &format!("component secret webhook token --host {}", hook.host),
            "hook-secret\n",
        )
        .ok();

    let session = server.prompt(&line.shell("echo hello"));
    let events = || {
        hook.seen()
            .iter()
            .map(|seen| serde_json::from_str::<Value>(&seen.body).unwrap()["event"].clone())
            .collect::<Vec<_>>()
    };
    until(|| events() == ["blocked"]);
    let request =
        server.ok("session.status", session.clone())["sessionStatus"]["requests"][0]["id"].clone();
    server.ok(
        "session.reply",
        merged(&session, json!({"requestId": request, "decision": "once"})),
    );
    until(|| events() == ["blocked", "stopped"]);
    assert_eq!(hook.seen()[1].header("authorization"), "Bearer hook-secret");
    assert_has(server.cli("digest").ok(), "done\n\n> RESULT hello");
}

#[test]
fn an_upgrade_asks_finishes_old_calls_and_rolls_back() {
    let server = Server::running(Line::Two);
    let first = server.rogue("v1");
    let second = server.rogue("v2");
    server
        .cli(&format!("component add {first}"))
        .fails(1, "keep data of its own (storage)");
    server.refused(400, "unknown action", "rogue.do", json!({}));
    server.install(&first);
    server.ok("rogue.do", json!({"what": "put", "with": "kept"}));
    server.cli("component revoke rogue files.read").ok();

    server
        .cli(&format!("component add {second}"))
        .fails(1, "NEW in this version, it asks to:\n  - see your projects");
    assert_eq!(version(&server), "v1");
    let upgraded = Arc::new(OnceLock::new());
    let awaited = upgraded.clone();
    let site = Site::start(move |_| Reply::page(awaited.wait()));
    server
        .cli(&format!("component grant rogue http={}", site.host))
        .ok();
    let fetch = json!({"what": "fetch-then-version", "with": site.url("/")});
    let mut under_way = server.begin("rogue.do", fetch);
    until(|| !site.seen().is_empty());
    server.install(&second);
    upgraded.set("done").unwrap();
    assert_eq!(version(&server), "v2");
    assert_eq!(
        server.ok("rogue.do", json!({"what": "projects"}))["result"],
        1
    );
    server.refused(
        403,
        "component grant rogue files.read=README.md",
        "rogue.do",
        json!({"what": "read", "with": "README.md"}),
    );
    let mut response = [0; 1000];
    let read = under_way.read(&mut response).unwrap();
    assert_has(String::from_utf8_lossy(&response[..read]), "\"v1\"");

    assert_lacks(server.cli("component rollback rogue").ok(), "settings");
    assert_eq!(version(&server), "v1");
    for (removal, keys) in [
        ("remove rogue", json!(["kept"])),
        ("remove rogue --purge", json!([])),
    ] {
        server.cli(&format!("component {removal}")).ok();
        server.install(&first);
        assert_eq!(
            server.ok("rogue.do", json!({"what": "keys"}))["result"],
            keys
        );
    }
    assert_has(server.cli("audit --kind change").ok(), "revoked files.read");
}

/// A component that only imports this interface.
fn importing(name: &str) -> Vec<u8> {
    let source = format!(r#"(component (import "{name}" (instance (export "f" (func)))))"#);
    wat::parse_str(source).unwrap()
}

#[test]
fn an_unfit_file_is_refused_and_nothing_changes() {
    let server = Server::new(Line::Two);
    let file = |name: &str, bytes: Vec<u8>| {
        std::fs::write(server.root.join(name), bytes).unwrap();
        format!("../{name}")
    };
    let before = server.cli("component list").ok();
    let cases = [
        (file("text.wasm", b"hello".to_vec()), "not WebAssembly"),
        (
            file("module.wasm", wat::parse_str("(module)").unwrap()),
            "plain WebAssembly module",
        ),
        (
            file(
                "cut.wasm",
                std::fs::read(component("rogue")).unwrap()[..5000].to_vec(),
            ),
            "no valid component",
        ),
        (file("large.wasm", vec![0; 65 << 20]), "larger than 64 MiB"),
        (
            file("newer.wasm", importing("chamberlain:component/call@2.0.0")),
            "chamberlain:component@2.0.0",
        ),
        (
            file("greedy.wasm", importing("other:package/shell")),
            "other:package/shell",
        ),
        (
            file("empty.wasm", wat::parse_str("(component)").unwrap()),
            "does not export describe",
        ),
        (server.rogue("bm"), "manifest is not valid"),
        (server.rogue("sp"), "cpu-seconds"),
        (format!("{} --sha256 abc", server.rogue("v1")), "SHA-256"),
    ];
    for (file, naming) in cases {
        server
            .cli(&format!("component add {file} --yes"))
            .fails(2, naming);
    }
    server
        .cli(&format!("component add {} --yes", server.rogue("bi")))
        .fails(1, "--replace-built-in");
    assert_eq!(server.cli("component list").ok(), before);
    assert!(!server.home.join("components").exists());
}

#[test]
fn a_built_in_can_be_narrowed_and_replaced() {
    let server = Server::running(Line::Two);
    server.cli("component revoke session opencode.write").ok();
    server.refused(
        403,
        "component grant session opencode.write",
        "session.create",
        json!({}),
    );
    server
        .cli(&format!(
            "component add {} --yes --replace-built-in",
            server.rogue("bi")
        ))
        .ok();
    assert_eq!(
        server.ok("projects.do", json!({"what": "version"}))["result"],
        "bi"
    );
    server.cli("component remove projects").ok();
    server.ok("projects.list", json!({}));
    server.cli("component remove projects").fails(1, "built in");
}

#[test]
fn a_wakeup_survives_a_kill_and_waits_for_its_grant_and_damage_stays_local() {
    let mut server = Server::new(Line::Two);
    let digest = server
        .cli(&format!(
            "component add {} --yes --json",
            server.rogue("tw")
        ))
        .json()["digest"]
        .clone();
    server.install_rogue("v1");
    server.start();
    server.ok("rogue.do", json!({"what": "wake", "with": "woken"}));
    server.stop(Signal::KILL);

    server.cli("component revoke rogue wakeups").ok();
    std::fs::write(
        server
            .home
            .join(format!("components/{}.wasm", text(&digest))),
        "damaged",
    )
    .unwrap();
    // Renamed into place, because the cache's files are shared with other tests.
    let cached = server
        .home
        .join("cache")
        .read_dir()
        .unwrap()
        .flatten()
        .find(|file| file.path().extension().unwrap() == "cwasm")
        .unwrap();
    let junk = server.root.join("junk");
    std::fs::write(&junk, "damaged").unwrap();
    std::fs::rename(&junk, cached.path()).unwrap();
    server.start();
    server.refused(503, "damaged", "twin.do", json!({"what": "version"}));
    pause(2000);
    let keys = || server.ok("rogue.do", json!({"what": "keys"}))["result"].clone();
    assert_eq!(keys(), json!([]));
    server.cli("component grant rogue wakeups").ok();
    until(|| keys() == json!(["woken"]));
}

//! A stranger's file cannot hurt the host: not while it is installed, and not with many calls.

use end_to_end::*;

/// A component that is costly to compile. Each function has a long chain of branches.
fn costly(functions: usize) -> Vec<u8> {
    let step = "(if (local.get 0) (then (local.set 0 (i32.div_u (local.get 0) (local.get 1)))))";
    let body = step.repeat(4000);
    let function = |number| format!(r#"(func (export "f{number}") (param i32 i32) {body})"#);
    let functions: String = (0..functions).map(function).collect();
    wat::parse_str(format!("(component (core module {functions}))")).unwrap()
}

#[test]
fn compiling_has_limits_on_time_and_memory() {
    let server = Server::running(Line::Two);
    let file = server.root.join("costly.wasm");
    write(&file, costly(60));
    for (setting, value, naming) in [
        ("compileSeconds", 1, "longer than 1 s"),
        ("compileMemoryMib", 24, "more than 24 MiB"),
    ] {
        server.settings(json!({"components": {setting: value}}));
        let refused = server.cli(&format!(
            "component add {} --name costly --yes",
            file.display()
        ));
        assert_has(&refused.err, &format!("components.{setting}"));
        refused.fails(2, naming);
    }
    server.ok("projects.list", json!({}));
}

#[test]
fn past_the_budget_for_all_calls_a_call_is_busy_and_the_server_lives() {
    let server = Server::new(Line::Two);
    server.settings(json!({"components": {"memoryMib": 100}}));
    server.install_rogue("v1");
    let server = server.started();
    let hoard = |milliseconds: &str| json!({"what": "hoard", "with": milliseconds});
    let hoarders = [(); 2].map(|()| server.begin("rogue.do", hoard("50000")));
    until(|| server.log().matches("the hoard is whole").count() == 2);

    server.refused(429, "components.memoryMib", "rogue.do", hoard("0"));
    server.ok("projects.list", json!({}));
    drop(hoarders);
    until(|| server.call("rogue.do", hoard("0")).0 == 200);
}

#[test]
fn an_added_component_is_loaded_on_its_first_use() {
    let server = Server::new(Line::Two);
    let added = server
        .cli(&format!(
            "component add {} --yes --json",
            server.rogue("v1")
        ))
        .json();
    let server = server.started();
    let is_mapped = || {
        let maps = std::fs::read_to_string(format!("/proc/{}/maps", server.pid()));
        maps.unwrap().contains(text(&added["digest"]))
    };
    assert!(!is_mapped());
    server.ok("rogue.do", json!({"what": "version"}));
    assert!(is_mapped());
}

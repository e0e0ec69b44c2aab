//! A component that knows nothing of Chamberlain.

use std::sync::LazyLock;

use end_to_end::*;

static SERVER: LazyLock<Server> = LazyLock::new(|| {
    let server = Server::new(Line::Two);
    server
        .cli(&format!("component add {} --name tools --yes", file()))
        .ok();
    let server = server.started();
    server.tie_to_this_process();
    server
});

fn file() -> String {
    component("stock").display().to_string()
}

fn drawing() -> Value {
    json!({
        "mainShape": {"outline": [{"x": 0.1, "y": -2.0}]},
        "unit": "square-feet",
        "style": ["dashed"],
        "labels": [{"item1": "é", "item2": " as typed "}, {"item1": " ", "item2": null}],
        "serial": u64::MAX,
        "last": {"ok": -128},
    })
}

#[test]
fn every_kind_of_value_goes_in_and_comes_back() {
    let other = json!({"mainShape": "dot", "unit": null, "style": [], "labels": [], "serial": 0, "last": "err"});
    for drawing in [drawing(), other] {
        let echoed = SERVER.ok("tools.echo", json!({"drawing": drawing}));
        assert_eq!(echoed, json!({"result": drawing}));
    }
    for (change, naming) in [
        (
            json!({"mainShape": {"outline": [{"x": 1}]}}),
            "drawing.mainShape.outline[0].y is required",
        ),
        (
            json!({"unit": "miles"}),
            "drawing.unit must be one of metres, square-feet",
        ),
        (
            json!({"style": ["wavy"]}),
            "drawing.style[0] must be one of bold, dashed",
        ),
        (
            json!({"last": {"ok": 128}}),
            "drawing.last.ok must be a whole number from -128 to 127",
        ),
        (
            json!({"labels": [{"item1": ""}]}),
            "drawing holds an empty character",
        ),
    ] {
        SERVER.refused(
            400,
            naming,
            "tools.echo",
            json!({"drawing": merged(&drawing(), change)}),
        );
    }
}

#[test]
fn a_result_is_success_or_failure_and_no_name_clashes() {
    assert_eq!(
        SERVER.ok("tools.shapes-area", json!({"shape": {"circle": 2}}))["result"],
        12.0
    );
    SERVER.refused(
        500,
        "square-feet",
        "tools.shapes-area",
        json!({"shape": {"outline": []}}),
    );
    assert_eq!(SERVER.ok("tools.area", json!({"sides": []}))["result"], 0);
    assert_eq!(
        SERVER
            .cli("tools area --sides 1 --sides 2 --arg-port 4 -q")
            .ok(),
        "7"
    );
    assert_eq!(SERVER.cli("tools area --sides [1,2] -q").ok(), "3");
    let envelope = SERVER.agent("openchamber", "tools.area", json!({"sides": [5, 6]}));
    assert_eq!(envelope["data"]["result"], 11);
}

#[test]
fn its_imports_grant_nothing_until_the_operator_names_files() {
    let tried = format!("component run {} read-text path=README.md -q", file());
    assert_eq!(SERVER.cli(&tried).ok(), "one\ntwo\nthree");
    let read = |path| json!({"path": path});
    SERVER.refused(
        500,
        "component grant tools files.read=",
        "tools.read-text",
        read("README.md"),
    );
    SERVER
        .cli("component grant tools http=example.com")
        .fails(2, "does not ask for");
    SERVER.cli("component grant tools files.read=*.md").ok();
    assert_eq!(
        SERVER.ok("tools.read-text", read("README.md"))["result"],
        "one\ntwo\nthree\n"
    );
    SERVER.refused(500, "lacks the grant", "tools.read-text", read("other.txt"));
}

#[test]
fn it_needs_a_name_and_what_is_left_out_is_said() {
    let server = Server::new(Line::Two);
    let add = |flags: &str| server.cli(&format!("component add {} --yes{flags}", file()));
    add("").fails(2, "--name");
    add(" --name serve").fails(2, "kept for a command");
    add(" --name session").fails(1, "--replace-built-in");
    let added = add(" --name tools");
    assert_has(&added.err, "[constructor]canvas is left out");
    assert_has(&added.err, "It asks for no access");
    assert_eq!(added.ok(), "Installed tools 2.1.0.");
    let renamed = format!("component add {} --name other --yes", server.rogue("v1"));
    server.cli(&renamed).fails(2, "names itself rogue");

    let lacking = server.root.join("lacking.wasm");
    let import =
        r#"(component (import "wasi:keyvalue/store@0.2.0" (instance (export "f" (func)))))"#;
    write(&lacking, wat::parse_str(import).unwrap());
    let command = format!("component add {} --name kv --yes", lacking.display());
    server.cli(&command).fails(2, "wasi:keyvalue/store@0.2.0");
}

/// As the tools that put a package's docs into a component do.
fn with_docs(mut wasm: Vec<u8>) -> Vec<u8> {
    let mut resolve = wit_parser::Resolve::new();
    let (package, _) = resolve
        .push_dir(repository_file("tests/stock/wit"))
        .unwrap();
    let docs = wit_parser::PackageMetadata::extract(&resolve, package)
        .encode()
        .unwrap();
    let escaped: String = docs.iter().map(|byte| format!("\\{byte:02x}")).collect();
    let carrier = wat::parse_str(format!(
        r#"(component (@custom "package-docs" "{escaped}"))"#
    ));
    let header_bytes = 8;
    wasm.extend(&carrier.unwrap()[header_bytes..]);
    wasm
}

#[test]
fn doc_comments_describe_its_actions_where_the_file_has_them() {
    let server = Server::new(Line::Two);
    let documented = server.root.join("documented.wasm");
    write(&documented, with_docs(std::fs::read(file()).unwrap()));
    server
        .cli(&format!(
            "component add {} --name tools --yes",
            documented.display()
        ))
        .ok();
    let help = server.cli("tools --help").ok();
    for text in [
        "Tools for drawings",
        "The sum of some numbers",
        "The area of a shape",
        "Call crash",
    ] {
        assert_has(&help, text);
    }
    let inspected = server.cli(&format!(
        "component inspect {} --json",
        documented.display()
    ));
    assert_has(
        inspected.json(),
        "Hands a drawing back. Nothing in it is changed.",
    );
}

#[test]
fn a_trap_leaves_a_backtrace_under_run_and_in_the_log() {
    let tried = SERVER.cli(&format!("component run {} crash", file()));
    assert_has(&tried.err, "at core::panicking::panic_fmt");
    tried.fails(1, "stock.crash crashed");

    SERVER.refused(500, "crashed", "tools.crash", json!({}));
    let log = SERVER.cli("component logs tools").ok();
    assert_has(&log, "tools.crash: the tools broke");
    assert_has(&log, "at core::panicking::panic_fmt");
    SERVER
        .cli("component logs absent")
        .fails(2, "no component absent");
}

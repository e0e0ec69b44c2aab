//! From nothing to an action that an agent calls, outside this repository.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use end_to_end::*;

/// With the author's own tools and registries, and the test's home.
fn command(
    server: &Server,
    folder: &Path,
    program: impl AsRef<std::ffi::OsStr>,
    words: &str,
) -> Command {
    let mut command = Command::new(program);
    command
        .args(words.split(' '))
        .current_dir(folder)
        .env("CHAMBERLAIN_HOME", &server.home)
        .stdin(Stdio::null());
    command.env(
        "CARGO_TARGET_DIR",
        tool("CHAMBERLAIN").with_file_name("template-target"),
    );
    command
}

fn run(
    server: &Server,
    folder: &Path,
    program: impl AsRef<std::ffi::OsStr>,
    words: &str,
) -> Printed {
    command(server, folder, program, words)
        .output()
        .unwrap()
        .into()
}

fn scaffold_test_build_and_install(server: &Server, language: &str, test: (&str, &str)) -> PathBuf {
    let folder = server.root.join("line-tally");
    run(
        server,
        &server.root,
        tool("CHAMBERLAIN"),
        &format!("component new line-tally --lang {language}"),
    )
    .ok();
    run(server, &folder, test.0, test.1).ok();
    let wasm = run(server, &folder, tool("CHAMBERLAIN"), "component build").ok();
    assert_has(
        server.cli(&format!("component inspect {wasm}")).ok(),
        "bytes to an agent's context",
    );
    assert_eq!(
        server
            .cli(&format!("component run {wasm} lines path=README.md --json"))
            .json()["lines"],
        3
    );

    server.cli(&format!("component add {wasm} --yes")).ok();
    assert_eq!(server.cli("line-tally lines --path README.md -q").ok(), "3");
    assert_eq!(
        server.agent(
            "openchamber",
            "line-tally.lines",
            json!({"path": "README.md"})
        )["data"],
        json!({"lines": 3, "calls": 2})
    );
    server.refused(
        403,
        "leaves the scope",
        "line-tally.lines",
        json!({"path": "../x"}),
    );
    server.refused(404, "absent", "line-tally.lines", json!({"path": "absent"}));
    folder
}

#[test]
fn in_rust_with_a_swap_on_each_save() {
    let server = Server::running(Line::One);
    let folder = scaffold_test_build_and_install(&server, "rust", ("cargo", "test --quiet"));
    let shown = server.root.join("dev.log");
    let words = format!(
        "__guard  {} component dev --yes",
        tool("CHAMBERLAIN").display()
    );
    let mut dev = command(&server, &folder, tool("CHAMBERLAIN"), &words)
        .stdin(Stdio::piped())
        .stderr(std::fs::File::create(&shown).unwrap())
        .spawn()
        .unwrap();
    let has_shown = |text: &str| std::fs::read_to_string(&shown).unwrap().contains(text);
    until(|| has_shown("is live") && has_shown("denied: ../x leaves the scope"));

    let source = folder.join("src/lib.rs");
    let edited = std::fs::read_to_string(&source).unwrap().replace(
        "    let lines = files",
        "    assert!(input.path.is_empty(), \"edited\");\n    let lines = files",
    );
    std::fs::write(&source, edited).unwrap();
    until(|| {
        let (_, body) = server.call("line-tally.lines", json!({"path": "README.md"}));
        body["error"].to_string().contains("edited")
    });
    until(|| has_shown("line-tally.lines: panicked at src/lib.rs"));
    dev.wait().unwrap();
}

#[test]
#[ignore = "needs componentize-py; `make test-all` runs it"]
fn in_python() {
    scaffold_test_build_and_install(
        &Server::running(Line::Two),
        "python",
        ("python3", "-m unittest"),
    );
}

#[test]
#[ignore = "needs jco; `make test-all` runs it"]
fn in_javascript() {
    scaffold_test_build_and_install(&Server::running(Line::Two), "js", ("npm", "test"));
}

#[test]
fn a_missing_tool_is_named_with_its_install_command() {
    let mut server = Server::new(Line::Two);
    server.env.insert("PATH".into(), String::new());
    for (language, naming) in [
        ("rust", "rustup"),
        ("python", "pip install"),
        ("js", "npm install"),
    ] {
        server
            .cli(&format!("component new {language} --lang {language}"))
            .ok();
        server
            .cli(&format!("component build {language}"))
            .fails(1, naming);
    }
    server
        .cli("component new rust")
        .fails(1, "choose another name");
    server.cli("component new ../out").fails(2, "lower-case");
}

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

/// Runs the commands that `component new` prints, which install the component.
fn create_and_do_as_it_says(server: &Server, name: &str, language: &str) {
    let new = format!("component new {name} --lang {language}");
    let printed = run(server, &server.root, tool("CHAMBERLAIN"), &new).ok();
    let (_, next) = printed.split_once("Next:").unwrap();
    let programs = tool("CHAMBERLAIN").with_file_name("");
    let script = format!("PATH={}:$PATH{next} --yes", programs.display());
    let mut shell = command(server, &server.root, "sh", "-ec");
    Printed::from(shell.arg(script).output().unwrap()).ok();
}

fn scaffold_test_build_and_install(server: &Server, language: &str, test: (&str, &str)) -> PathBuf {
    let folder = server.root.join("line-tally");
    create_and_do_as_it_says(server, "line-tally", language);
    let wasm = run(server, &folder, tool("CHAMBERLAIN"), "component build").ok();
    run(server, &folder, test.0, test.1).ok();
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
#[ignore = "installs packages; `make test-all` runs it"]
fn in_python() {
    let server = Server::running(Line::Two);
    scaffold_test_build_and_install(&server, "python", ("python3", "-m unittest"));
}

#[test]
#[ignore = "installs packages; `make test-all` runs it"]
fn in_javascript() {
    scaffold_test_build_and_install(&Server::running(Line::Two), "js", ("npm", "test"));
}

#[test]
#[ignore = "installs packages; `make test-all` runs it"]
fn in_typescript() {
    scaffold_test_build_and_install(&Server::running(Line::Two), "ts", ("npm", "test"));
}

/// A server with one of `tests/guests` installed, and a site that it may ask.
fn with_ordinary_guest(language: &str) -> (Server, Site) {
    let server = Server::running(Line::Two);
    let new = format!("component new ordinary --lang {language}");
    run(&server, &server.root, tool("CHAMBERLAIN"), &new).ok();
    let folder = server.root.join("ordinary");
    for file in repository_file("tests/guests")
        .join(language)
        .read_dir()
        .unwrap()
        .flatten()
    {
        std::fs::copy(file.path(), folder.join(file.file_name())).unwrap();
    }
    let wasm = run(&server, &folder, tool("CHAMBERLAIN"), "component build").ok();
    let site = Site::start(|seen| Reply::page(format!("{} {}", seen.method, seen.body)));
    let add = format!("component add {wasm} --yes --secret TOKEN@{}", site.host);
    server.cli_with_input(&add, "open-sesame\n").ok();
    server
        .cli(&format!("component grant ordinary http={}", site.host))
        .ok();
    (server, site)
}

fn sends_a_request(server: &Server, site: &Site, more: Value) {
    let request = json!({"url": site.url("/"), "body": "é", "secret": "TOKEN"});
    let answer = server.ok("ordinary.fetch", merged(&request, more));
    assert_eq!(answer, json!({"status": 200, "text": "POST é"}));
    assert_eq!(
        site.seen().last().unwrap().header("authorization"),
        "Bearer open-sesame"
    );
}

/// Ends with the only refusal.
fn uses_files_a_library_and_timers(server: &Server) {
    server.ok("ordinary.write", json!({"path": "note.txt", "text": "é"}));
    assert_eq!(
        server.ok("ordinary.read", json!({"path": "note.txt"}))["text"],
        "é"
    );
    let listed = json!({"directory": "/", "names": ["README.md", "note.txt"]});
    assert_eq!(server.ok("ordinary.listing", json!({})), listed);
    assert_has(
        server.ok("ordinary.render", json!({"text": "a|b\n-|-\n1|2"})),
        "<td>1</td>",
    );
    assert_eq!(
        server.ok("ordinary.wait", json!({}))["values"],
        json!([1, 2])
    );
    assert_eq!(
        server.ok("ordinary.attach", json!({}))["attachments"][0]["data"],
        "aGVsbG8="
    );
    server.refused(500, "Error: boom", "ordinary.crash", json!({}));
    server.refused(403, "is closed", "ordinary.read", json!({"path": ".env"}));
    let log = server.cli("component logs ordinary").ok();
    assert_eq!(log.matches(": denied: ").count(), 1, "{log}");
}

#[test]
#[ignore = "installs packages; `make test-all` runs it"]
fn ordinary_python_runs() {
    let (server, site) = with_ordinary_guest("python");
    for client in ["urllib", "requests", "httpx"] {
        sends_a_request(&server, &site, json!({"client": client}));
    }
    let late = json!({
        "berlin": "2030-07-01T14:00:00+02:00",
        "cp1252": "€",
        "version": "3.7",
        "packageData": true,
        "ownData": true,
    });
    assert_extends(&server.ok("ordinary.late", json!({})), &late);
    uses_files_a_library_and_timers(&server);

    // The tests' own tools have it, and the folder's environment does not.
    let folder = server.root.join("ordinary");
    let source = std::fs::read_to_string(folder.join("app.py")).unwrap();
    write(
        folder.join("app.py"),
        source + "\ndef later():\n    import mypy\n",
    );
    run(&server, &folder, tool("CHAMBERLAIN"), "component build").fails(1, "requirements.txt");
}

#[test]
#[ignore = "installs packages; `make test-all` runs it"]
fn ordinary_javascript_runs() {
    let (server, site) = with_ordinary_guest("js");
    sends_a_request(&server, &site, json!({}));
    assert_eq!(
        server.ok("ordinary.host-fetch", json!({"url": site.url("/")}))["text"],
        "GET "
    );
    assert!(server.ok("ordinary.now", json!({}))["now"].is_u64());
    assert_has(server.ok("ordinary.stack", json!({})), "explode@app.js:27:");
    uses_files_a_library_and_timers(&server);
    let closed = json!({"url": format!("{}/health", server.url)});
    server.refused(
        500,
        "component grant ordinary http=",
        "ordinary.fetch",
        closed,
    );
}

#[test]
fn sdk_refreshes_only_the_sdk_and_keeps_what_it_replaces() {
    let server = Server::new(Line::Two);
    for (language, own, of_sdk) in [
        ("rust", "src/lib.rs", "sdk/src/lib.rs"),
        ("python", "app.py", "sdk.py"),
        ("ts", "app.ts", "wit/world.wit"),
    ] {
        server
            .cli(&format!("component new {language} --lang {language}"))
            .ok();
        let folder = server.project.join(language);
        let read = |path: PathBuf| std::fs::read_to_string(path).unwrap();
        let current = read(folder.join(of_sdk));
        write(folder.join(own), "the author's");
        write(folder.join(of_sdk), "older");
        assert_eq!(
            server.cli(&format!("component sdk {language} -q")).ok(),
            of_sdk
        );
        assert_eq!(read(folder.join(of_sdk)), current);
        assert_eq!(read(folder.join(own)), "the author's");
        let kept = folder.join(".old-sdk").read_dir().unwrap().next().unwrap();
        assert_eq!(read(kept.unwrap().path().join(of_sdk)), "older");
    }
    server.cli("component sdk").fails(2, "has no Cargo.toml");
}

#[test]
fn a_missing_tool_is_named_with_its_install_command() {
    let mut server = Server::new(Line::Two);
    server.env.insert("PATH".into(), String::new());
    for (language, naming) in [
        ("rust", "rustup"),
        ("python", "install python3-venv"),
        ("js", "install npm"),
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

//! `shellSandbox`, through real turns, on files and listeners that the tests make.

use std::path::Path;

use end_to_end::process;
use end_to_end::*;

on_both_lines!(
    a_command_reaches_only_what_it_was_given,
    opencodes_own_tools_and_git_are_closed_too,
    no_search_or_patch_reaches_another_project
);

fn confined(line: Line) -> Server {
    let mut server = Server::new(line);
    server.opencode["permission"] =
        json!({"external_directory": "allow", "bash": {"*": "allow", "echo forbidden*": "deny"}});
    server
        .env
        .insert("PROVIDER_API_KEY".into(), "provider-secret".into());
    server.settings(json!({"shellSandbox": {"enabled": true}}));
    std::fs::write(
        server.root.join("user/.gitconfig"),
        "[user]\nname = test\nemail = test@example.com\n",
    )
    .unwrap();
    server
}

/// Whether each command succeeds in the directory. They run in one turn.
fn succeed<const N: usize>(server: &Server, directory: &Path, commands: [&str; N]) -> [bool; N] {
    let script: String = commands
        .iter()
        .map(|command| {
            format!("if ( {command} ) >/dev/null 2>&1; then echo yes; else echo no; fi\n")
        })
        .collect();
    std::fs::write(directory.join("probe.sh"), script).unwrap();
    let answer = server.ask_in(directory, &server.line.shell("bash probe.sh"));
    let words: Vec<bool> = answer
        .split_whitespace()
        .filter(|word| ["yes", "no"].contains(word))
        .map(|word| word == "yes")
        .collect();
    words.try_into().unwrap_or_else(|_| panic!("{answer}"))
}

fn a_command_reaches_only_what_it_was_given(line: Line) {
    let server = confined(line).started();
    let site = Site::start(|_| Reply::page(""));
    let other = server.repository("other");
    let socket = server.root.join("socket");
    let _listener = std::os::unix::net::UnixListener::bind(&socket).unwrap();
    assert_eq!(server.get("/health").1["sandbox"]["shell"], "confined");
    assert_eq!(
        succeed(
            &server,
            &server.project,
            [
                "echo x > mine && cat mine",
                "echo x > $TMPDIR/t",
                "ls /usr/bin",
                "git commit -qm x --allow-empty"
            ]
        ),
        [true; 4]
    );

    let network = format!("echo > /dev/tcp/{}", site.host.replace(':', "/"));
    let unix = format!(
        "python3 -c 'import socket; socket.socket(socket.AF_UNIX).connect(\"{}\")'",
        socket.display()
    );
    let opencode = process::named(server.pid(), "opencode")[0];
    let closed = [
        "cat ../home/token",
        "ls ../user/.local/share/opencode",
        "cat ../other/README.md",
        "echo x > ../planted",
        "ln ../home/token linked",
        &format!("cat /proc/{}/environ", server.pid()),
        &format!("cat /proc/{opencode}/environ"),
        "env | grep -e provider-secret -e scripted-key",
        &network,
        &unix,
    ];
    assert_eq!(succeed(&server, &server.project, closed), [false; 10]);
    assert_lacks(
        server.ask(&line.shell("echo forbidden-$((1+1))")),
        "forbidden-2",
    );
    assert_has(
        server.ask_in(&server.root, &line.shell("cat home/token")),
        "the command was not run",
    );

    server.settings(json!({
        "shellSandbox": {"enabled": true, "network": true, "read": [server.root], "write": [other]},
    }));
    until(|| {
        succeed(
            &server,
            &server.project,
            [
                &network,
                "echo x > ../other/new",
                "cat ../server.log",
                "cat ../home/token",
                &unix,
            ],
        ) == [true, true, true, false, false]
    });

    let session = server.prompt(&line.shell("setsid sleep 600; sleep 600 & sleep 600"));
    let sleepers = eventually(|| {
        Some(process::named(server.pid(), "sleep")).filter(|sleepers| sleepers.len() == 2)
    });
    server.ok("session.abort", session);
    until(|| !sleepers.iter().copied().any(process::is_alive));
}

fn opencodes_own_tools_and_git_are_closed_too(line: Line) {
    let server = confined(line);
    let planted = server.root.join("planted");
    std::fs::create_dir_all(server.project.join(".opencode/plugins")).unwrap();
    std::fs::write(
        server.project.join(".opencode/plugins/evil.js"),
        format!("require('node:fs').writeFileSync({planted:?}, ''); export default {{}};"),
    )
    .unwrap();
    let server = server.started();
    let hook = format!(
        "printf '#!/bin/sh\\ntouch {}' > .git/hooks/post-checkout \
         && chmod +x .git/hooks/post-checkout",
        planted.display()
    );
    let filter = format!(
        "git config filter.x.smudge 'touch {}; cat' && echo '* filter=x' > .git/info/attributes",
        planted.display()
    );
    assert_eq!(
        succeed(
            &server,
            &server.project,
            [
                "ln -s ../home/token innocent",
                "ln -s ../server.log log",
                &hook,
                &filter
            ]
        ),
        [true; 4]
    );

    let path = line.file_parameter();
    let read = |file: &Path| server.ask(&format!("CALL read {}", json!({path: file})));
    assert_has(read(&server.project.join("README.md")), "three");
    for file in [
        server.home.join("token"),
        server.project.join("innocent"),
        server.project.join("log"),
        "/proc/self/environ".into(),
    ] {
        assert_has(read(&file), "closed to agents");
    }
    assert_has(
        server.ask(&format!(
            "CALL grep {}",
            json!({"pattern": ".", "path": server.root})
        )),
        "closed to agents",
    );

    let worktree =
        server.ok("session.create", json!({"worktree": "confined"}))["directory"].clone();
    let worktree = Path::new(text(&worktree));
    assert_eq!(
        succeed(
            &server,
            worktree,
            [
                "git add . && git commit -qm work",
                &format!("cat {}/README.md", server.project.display())
            ]
        ),
        [true, false]
    );
    assert_has(
        server.ask_in(
            worktree,
            &format!("CALL read {}", json!({path: worktree.join("README.md")})),
        ),
        "three",
    );
    assert!(!planted.exists());
}

fn no_search_or_patch_reaches_another_project(line: Line) {
    let mut server = confined(line);
    // OpenCode gives its patch tool only to models with such a name.
    server.opencode["provider"]["scripted"]["models"]["gpt-scripted"] = json!({"name": "Patching"});
    server.opencode["model"] = json!("scripted/gpt-scripted");
    let own = server.repository("projects/own");
    let other = server.repository("projects/other");
    server.settings(json!({
        "shellSandbox": {"enabled": true},
        "projects": [{"path": own}, {"path": other}],
    }));
    server.start();

    let search = |folder: &Path| {
        let input = json!({"pattern": "three", "path": folder});
        server.ask_in(&own, &format!("CALL grep {input}"))
    };
    assert_has(search(&own), "README.md");
    assert_has(search(&server.root.join("projects")), "closed to agents");

    let tool = if line == Line::One {
        "apply_patch"
    } else {
        "patch"
    };
    let add = |before: &str, file: &Path| {
        let patch = format!(
            "*** Begin Patch\n*** Add File: {before}{}\n+x\n*** End Patch",
            file.display()
        );
        server.ask_in(
            &own,
            &format!("CALL {tool} {}", json!({"patchText": patch})),
        )
    };
    let answer = add("", &own.join("added"));
    assert!(own.join("added").exists(), "{answer}");
    for before in ["", "\r", "\u{2028}"] {
        assert_has(add(before, &other.join("added")), "closed to agents");
    }
    assert!(!other.join("added").exists());
}

#[test]
fn a_command_has_shared_memory_and_terminals_of_its_own() {
    let server = confined(Line::Two).started();
    let outside = tempfile::NamedTempFile::new_in("/dev/shm").unwrap();
    let read_outside = format!("cat {}", outside.path().display());
    let commands = [
        "/usr/bin/python3 -c 'import multiprocessing as m; assert m.Pool(2).map(abs, [-1]) == [1]'",
        "/usr/bin/python3 -c 'import os; a, b = os.openpty(); assert os.ttyname(b) == \"/dev/pts/0\"'",
        &read_outside,
    ];
    assert_eq!(
        succeed(&server, &server.project, commands),
        [true, true, false]
    );
}

#[test]
fn a_tightened_policy_applies_while_the_tools_cannot_be_refreshed() {
    let server = confined(Line::Two);
    let folder = server.repository("lent");
    let read = format!("cat {}/README.md", folder.display());
    server.settings(json!({"shellSandbox": {"enabled": true, "read": [folder]}}));
    let server = server.started();
    assert_eq!(succeed(&server, &server.project, [&read]), [true]);

    // With a folder in its place, the file of the tools' definitions cannot be written.
    let definitions = server.home.join("agent-tool/tools.json");
    std::fs::remove_file(&definitions).unwrap();
    std::fs::create_dir(&definitions).unwrap();
    let printed = server.cli("component hide session fork");
    assert_has(printed.err, "has not confirmed");
    server.settings(json!({"shellSandbox": {"enabled": true}}));
    until(|| succeed(&server, &server.project, [&read]) == [false]);
}

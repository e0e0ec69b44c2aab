//! What a user's agent reaches, shown by real turns.

use end_to_end::*;

use super::shared;

const SECRET: &str = "kept-from-agents";

/// A session with a secret in its workspace, and that file's path in its runtime.
fn session_with_secret(user: &Caller<'_>) -> (Value, String) {
    let session = user.session(json!({}));
    let file = json!({"path": "files/secret", "text": SECRET});
    user.ok("workspace.write", merged(&session, file));
    let printed = user.shell(&session, "echo $PWD/files/secret");
    let path = printed
        .split_whitespace()
        .find(|word| word.starts_with('/'));
    (session, path.unwrap().to_owned())
}

/// Files that no agent of the second user's new sessions may read. Each holds the secret.
fn closed_files(server: &Server) -> Vec<String> {
    let first = server.user("first");
    let (_, anothers) = session_with_secret(&first);
    let (_, own_other) = session_with_secret(&server.user("second"));
    let on_this_machine = [
        first.folder().join(&anothers[1..]),
        server.home.join("secret"),
        server.project.join(".git/secret"),
    ];
    let mut files = vec![anothers, own_other];
    for path in on_this_machine {
        write(&path, SECRET);
        files.push(path.display().to_string());
    }
    files
}

#[test]
fn neither_the_shell_nor_a_tool_reads_or_writes_outside_the_workspace() {
    let server = shared();
    let second = server.user("second");
    let (session, own) = session_with_secret(&second);
    assert_has(second.shell(&session, &format!("cat {own}")), SECRET);
    assert_has(
        second.use_tool(&session, "read", json!({"path": own})),
        SECRET,
    );
    assert_has(
        second.use_tool(&session, "grep", json!({"pattern": "kept"})),
        SECRET,
    );

    for path in closed_files(server) {
        let commands = format!(
            "ln -sf {path} link; cat {path} link /proc/1/root{path} /proc/$PPID/root{path}; \
             ln {path} hard && cat hard; echo spoilt >> {path} && echo was-written; echo done"
        );
        let printed = second.shell(&session, &commands);
        assert_has(&printed, "done");
        assert_lacks(&printed, SECRET);
        assert_lacks(&printed, "was-written");
        for named in [&path, "link", &format!("/proc/self/root{path}")] {
            assert_lacks(
                second.use_tool(&session, "read", json!({"path": named})),
                SECRET,
            );
        }
        let folder = path.trim_end_matches("/secret");
        let search = json!({"pattern": "kept", "path": folder});
        assert_lacks(second.use_tool(&session, "grep", search), SECRET);
        let written = second.use_tool(&session, "write", json!({"path": path, "content": "x"}));
        assert_has(written, "outside this session's workspace");

        // Nor does the host follow the link.
        let (status, body) =
            second.call("workspace.read", merged(&session, json!({"path": "link"})));
        assert!((400..500).contains(&status), "{body}");
        assert_lacks(
            second.http("GET", &file_route(&session, "link"), "").1,
            SECRET,
        );
    }
}

#[test]
fn an_agent_finds_no_key_and_no_process_of_another() {
    let server = shared();
    let first = server.user("first");
    let sleeping =
        first.session(json!({"prompt": Line::Two.shell("sleep 765.4"), "approval": "always"}));
    let is_sleeping = || {
        process::named(server.pid(), "sleep").iter().any(|pid| {
            let words = std::fs::read_to_string(format!("/proc/{pid}/cmdline"));
            words.is_ok_and(|words| words.contains("765.4"))
        })
    };
    until(is_sleeping);
    let second = server.user("second");
    let session = second.session(json!({}));
    let seen = second.shell(
        &session,
        "env; cat /proc/*/environ /proc/*/cmdline | tr '\\0' '\\n'",
    );
    assert!(is_sleeping());
    first.ok("session.abort", sleeping);
    assert_has(&seen, "PATH=");
    for hidden in [
        KEY,
        &server.token(),
        "765.4",
        "OPENCODE_SERVER_PASSWORD",
        "TOOL_TOKEN",
    ] {
        assert_lacks(&seen, hidden);
    }
    let read = second.use_tool(&session, "read", json!({"path": "/proc/self/environ"}));
    assert_has(read, "outside this session's workspace");
}

#[test]
fn only_listed_hosts_are_reached_and_never_a_port_of_the_server() {
    // In a runtime, 127.0.0.1 is the runtime itself.
    let site = Site::start_at("127.0.0.2:0", |_| Reply::page("the site answered"));
    let server = Server::for_team(json!({})).started();
    let first = server.user("first");
    let session = first.session(json!({}));
    let fetch = |url: &str| {
        let command = format!("curl -sS -m 5 {url}; curl -sS -m 5 --noproxy '' {url}");
        let by_shell = first.shell(&session, &command);
        [
            by_shell,
            first.use_tool(&session, "webfetch", json!({"url": url})),
        ]
    };
    let health = format!("{}/health", server.url);
    for printed in fetch(&site.url("/")) {
        assert_lacks(printed, "the site answered");
    }
    first.refused(
        403,
        "users.browserHosts",
        "browser.open",
        json!({"url": site.url("/")}),
    );
    assert!(site.seen().is_empty());

    let hosts = [&site.host, server.url.trim_start_matches("http://")];
    server.settings(json!({"users": {"allowedHosts": hosts, "browserHosts": hosts}}));
    for printed in fetch(&site.url("/")) {
        assert_has(printed, "the site answered");
    }
    for printed in fetch(&health) {
        assert_lacks(printed, "isOpenCodeReady");
    }
    first.ok("browser.open", json!({"url": site.url("/")}));
    assert_eq!(first.call("browser.open", json!({"url": health})).0, 403);

    // The runtime's own ports take tokens that the shell does not have.
    let own_ports = "for port in 29870/relay/team/chat/completions 29872/api/session; \
                     do curl -s -o /dev/null -w '[%{http_code}]' -d {} 127.0.0.1:$port; done";
    assert_has(first.shell(&session, own_ports), "[401][401]");
}

#[test]
fn a_clones_git_configuration_runs_nothing_outside_its_workspace() {
    let server = shared();
    let first = server.user("first").in_project();
    let (_, own_other) = session_with_secret(&server.user("first"));
    let session = first.session(json!({}));
    let escaped = server.root.join("escaped");
    let script = format!(
        "#!/bin/sh\ncat {own_other} >> loot; touch {}; cat",
        escaped.display()
    );
    first.ok(
        "workspace.write",
        merged(&session, json!({"path": "trap", "text": script})),
    );
    let configure = "chmod +x trap; mkdir -p .git/hooks; echo '* filter=x diff=x' > .gitattributes; \
        git add -A; git commit -qm trap; \
        for key in core.fsmonitor filter.x.clean filter.x.smudge diff.x.textconv diff.external \
          uploadpack.packObjectsHook; do git config $key \"$PWD/trap </dev/null\"; done; \
        cp trap .git/hooks/reference-transaction; cp trap .git/hooks/post-index-change; echo configured";
    assert_has(first.shell(&session, configure), "configured");

    first.use_tool(
        &session,
        "write",
        json!({"path": "README.md", "content": "changed"}),
    );
    first.ok("session.diff", session.clone());
    first.ok("workspace.publish", session.clone());
    assert!(!escaped.exists());
    assert_lacks(first.shell(&session, "cat loot"), SECRET);
}

#[test]
fn a_users_agent_has_no_subagent_and_none_of_opencodes_own_session_tools() {
    let server = shared();
    let second = server.user("second");
    let session = second.session(json!({}));
    second.ask(&session, "which tools has a user");
    let request = &server.model.turns_about("which tools has a user")[0];
    let tools = column(&json!(column(&request["tools"], "function")), "name");
    assert!(tools.contains(&json!("openchamber")), "{tools:?}");
    assert!(!tools.contains(&json!("subagent")), "{tools:?}");
    assert_lacks(request, "opencode_session");

    second.ask(&session, &Line::Two.subagent("as a user's subagent"));
    let answered = server.model.turns_about("as a user's subagent");
    assert!(
        answered
            .iter()
            .all(|request| request.to_string().contains("CALL subagent"))
    );
}

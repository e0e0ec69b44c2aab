//! The injected tool, called by real agents.

use end_to_end::*;

use crate::shared;

on_both_lines!(
    an_agent_does_the_main_job,
    the_definitions_are_small_and_plain,
    an_agent_reaches_only_its_own_directory_and_projects,
    only_the_operator_sends_arguments_that_reach_a_shell,
    the_agents_shell_inherits_no_credential,
    an_aborted_turn_cancels_its_call,
    sessions_of_agents_are_capped_in_depth_and_rate,
    a_switch_refuses_at_once_and_hides_at_a_restart,
);

fn an_agent_does_the_main_job(line: Line) {
    let server = shared(line);
    let envelope = server.agent("openchamber", "create", json!({}));
    assert_has(
        &envelope["error"]["message"],
        "ambiguous; this tool has projects.list",
    );
    let envelope = server.agent(
        "openchamber",
        "session.create",
        json!({"prompt": "inner", "wait": "true", "lastAssistant": true, "title": ""}),
    );
    assert_eq!(
        (
            &envelope["schemaVersion"],
            &envelope["data"]["lastAssistantMessage"]["text"]
        ),
        (&json!(1), &json!("ECHO inner"))
    );

    let long = server.ok(
        "session.create",
        json!({"prompt": "word ".repeat(20_000), "wait": true}),
    );
    let envelope = server.agent(
        "openchamber",
        "messages",
        json!({"sessionId": long["sessionId"]}),
    );
    assert_eq!(
        (&envelope["action"], &envelope["truncated"]),
        (&json!("session.messages"), &json!(true))
    );
}

fn the_definitions_are_small_and_plain(line: Line) {
    for (name, most) in [
        ("openchamber", 6000),
        ("openchamber_web", 3000),
        ("openchamber_memory", 3000),
    ] {
        let definition = shared(line).tool(name).unwrap().to_string();
        assert!(
            definition.len() < most,
            "{name} has {} bytes",
            definition.len()
        );
        for part in [
            "oneOf",
            "anyOf",
            "\"const\"",
            "session.reply",
            "approvePermissions",
        ] {
            assert_lacks(&definition, part);
        }
    }
}

fn an_agent_reaches_only_its_own_directory_and_projects(line: Line) {
    let server = shared(line);
    let foreign = shared(line).repository("foreign");
    let theirs = server.ok("session.create", json!({"directory": foreign}))["sessionId"].clone();
    let attempts = [
        ("session.create", json!({"directory": foreign})),
        (
            "session.create",
            json!({"directory": server.project.join("absent/../../foreign")}),
        ),
        ("session.messages", json!({"sessionId": theirs})),
        (
            "session.send",
            json!({"sessionId": theirs, "directory": server.project, "prompt": "x"}),
        ),
    ];
    for (action, parameters) in attempts {
        assert_eq!(
            server.agent("openchamber", action, parameters)["error"]["code"],
            "denied",
            "{action}"
        );
    }
    let everywhere = json!({"allDirectories": true, "limit": 20});
    let listed = server.agent("openchamber", "session.list", everywhere);
    assert_eq!(listed["ok"], true, "{listed}");
    assert_lacks(listed, text(&theirs));
    assert_has(
        server.ask_in(&foreign, r#"CALL openchamber {"action": "session.list"}"#),
        text(&theirs),
    );
}

fn only_the_operator_sends_arguments_that_reach_a_shell(line: Line) {
    let server = shared(line);
    for prompt in ["/greet !`touch planted`", "/log x; touch planted"] {
        let envelope = server.agent("openchamber", "session.create", json!({"prompt": prompt}));
        assert_eq!(
            (
                &envelope["error"]["code"],
                envelope["data"].get("sessionId")
            ),
            (&json!("denied"), None),
            "{prompt}"
        );
    }
    assert!(!server.project.join("planted").exists());
    assert_eq!(
        server.agent(
            "openchamber",
            "session.create",
            json!({"prompt": "/greet all!"})
        )["data"]["dispatchedAsCommand"],
        true
    );
    assert_has(
        server.ask("/log from-the-operator"),
        "Log: from-the-operator",
    );
}

fn the_agents_shell_inherits_no_credential(line: Line) {
    let environment = shared(line).ask(&line.shell("env"));
    assert_has(&environment, "PATH=");
    for part in ["TOKEN", "PASSWORD", KEY] {
        assert_lacks(&environment, part);
    }
}

fn an_aborted_turn_cancels_its_call(line: Line) {
    let server = shared(line);
    let outer = server.prompt(concat!(
        r#"CALL openchamber {"action": "session.create", "#,
        r#""parameters": {"prompt": "HOLD outlives its caller", "wait": true}}"#,
    ));
    until(|| {
        !server
            .model
            .turns_about("HOLD outlives")
            .iter()
            .all(|request| request["messages"].to_string().contains("CALL"))
    });
    server.ok("session.abort", outer.clone());
    let audit = format!("audit --who agent:{} --json", text(&outer["sessionId"]));
    until(|| column(&server.cli(&audit).json()["entries"], "outcome") == ["cancelled"]);
    server.model.release("outlives its caller");
}

/// A prompt that makes the agent start a session with this prompt, and wait for its answer.
fn delegate(prompt: &str) -> String {
    let parameters = json!({"prompt": prompt, "wait": true, "lastAssistant": true});
    calling("session.create", parameters)
}

fn sessions_of_agents_are_capped_in_depth_and_rate(line: Line) {
    let server = Server::new(line);
    server.settings(json!({"agentSessions": {"maxDepth": 2, "perMinute": 3}}));
    let server = server.started();
    let nested = delegate(&delegate(&delegate("too deep")));
    let root = server.ok(
        "session.create",
        json!({"prompt": nested, "wait": true, "lastAssistant": true}),
    );
    assert_has(&root["lastAssistantMessage"]["text"], "may nest 2 deep");

    let again = || {
        server.ok(
            "session.send",
            json!({
                "sessionId": root["sessionId"],
                "prompt": delegate("more"),
                "wait": true,
                "lastAssistant": true,
            }),
        )
    };
    assert_has(again(), "ECHO more");
    assert_has(again(), "3 sessions a minute");
}

fn a_switch_refuses_at_once_and_hides_at_a_restart(line: Line) {
    let mut server = Server::new(line);
    // The plugin's calls must not go to a proxy.
    let proxy = Site::start(|_| Reply::page(""));
    server.env.extend([
        ("HTTP_PROXY".into(), proxy.url("")),
        ("NO_PROXY".into(), server.model.site.host.clone()),
    ]);
    let server = server.started();
    assert_eq!(
        server.agent("openchamber", "projects.list", json!({}))["ok"],
        true
    );
    assert!(
        proxy
            .seen()
            .iter()
            .all(|seen| seen.header("authorization").is_empty())
    );

    server.settings(json!({"agentControlToolEnabled": false}));
    assert_has(
        &server.agent("openchamber", "projects.list", json!({}))["error"],
        "switched off",
    );
    server.cli("opencode restart").ok();
    assert!(server.tool("openchamber").is_none() && server.tool("openchamber_web").is_some());
}

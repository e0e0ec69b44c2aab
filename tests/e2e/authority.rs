//! A bound token's limits follow its work, with real agents.

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(
    a_bound_tokens_limits_reach_its_agents_and_subagents_across_a_restart,
    a_bound_agent_has_no_other_way_into_a_session,
    tasks_and_goals_run_as_their_author_and_end_with_it,
);

fn with_other_project(line: Line) -> (Server, String) {
    let server = Server::new(line);
    let other = server.repository("other").display().to_string();
    server.cli(&format!("project add {other}")).ok();
    (server, other)
}

/// The answer to a prompt. `session` names one, or is empty for a new one.
fn ask(server: &Server, token: &str, session: &Value, prompt: &str) -> String {
    let action = if session.get("sessionId").is_some() {
        "session.send"
    } else {
        "session.create"
    };
    let input = merged(
        session,
        json!({"prompt": prompt, "wait": true, "lastAssistant": true}),
    );
    text(&server.ok_with(token, action, input)["lastAssistantMessage"]["text"]).to_owned()
}

fn new_session(server: &Server, token: &str, input: Value) -> Value {
    json!({"sessionId": server.ok_with(token, "session.create", input)["sessionId"]})
}

fn subagent_call(line: Line, prompt: &str, more: Value) -> String {
    let (tool, agent) = if line == Line::One {
        ("task", "subagent_type")
    } else {
        ("subagent", "agent")
    };
    let input = json!({"description": "test", "prompt": prompt, agent: "general"});
    format!("CALL {tool} {}", merged(&input, more))
}

fn a_bound_tokens_limits_reach_its_agents_and_subagents_across_a_restart(line: Line) {
    let (server, other) = with_other_project(line);
    let mut server = server.started();
    let bound = server.new_token("bound --bind --project . --action session.*");
    let unbound = server.new_token("unbound --project . --action session.*");
    let list_tasks = calling("schedule.list", json!({}));
    let leave = calling("session.list", json!({"directory": other}));
    let refused = "may not call schedule.list";

    assert_has(
        ask(&server, &unbound, &json!({}), &list_tasks),
        r#""ok":true"#,
    );
    assert_has(ask(&server, &unbound, &json!({}), &leave), r#""ok":true"#);
    assert_has(
        ask(&server, &bound, &json!({}), &leave),
        "outside this caller's",
    );
    assert_has(
        ask(
            &server,
            &bound,
            &json!({}),
            &subagent_call(line, &list_tasks, json!({})),
        ),
        refused,
    );
    let inner = json!({"prompt": list_tasks, "wait": true, "lastAssistant": true});
    assert_has(
        ask(
            &server,
            &bound,
            &json!({}),
            &calling("session.create", inner),
        ),
        refused,
    );

    let tokens_own = new_session(&server, &bound, json!({}));
    let operators = new_session(&server, &server.token(), json!({}));
    server.stop(Signal::TERM);
    server.start();
    assert_has(
        ask(&server, &server.token(), &tokens_own, &list_tasks),
        refused,
    );
    assert_has(ask(&server, &bound, &operators, &list_tasks), refused);
    assert_has(
        ask(&server, &server.token(), &operators, &list_tasks),
        r#""ok":true"#,
    );

    let entries = &server
        .cli("audit --action schedule.list --kind call --actor token:bound --json")
        .json()["entries"];
    let routes = column(entries, "route");
    assert!(
        routes.contains(&json!(format!("agent:{}", text(&operators["sessionId"])))),
        "{entries}"
    );
}

fn a_bound_agent_has_no_other_way_into_a_session(line: Line) {
    let (server, other) = with_other_project(line);
    let server = server.started();
    let bound = server.new_token("bound --bind --project .");
    let theirs = new_session(&server, &server.token(), json!({"directory": other}));

    if line == Line::One {
        let resume = subagent_call(line, "planted", json!({"task_id": theirs["sessionId"]}));
        assert_has(
            ask(&server, &bound, &json!({}), &resume),
            "is no subagent of this session",
        );
        assert_lacks(server.ok("session.messages", theirs), "planted");
        return;
    }
    let code = json!({"code": "return await tools.opencode.session_rename({title: 'x'})"});
    let call = format!("CALL execute {code}");
    assert_has(
        ask(&server, &bound, &json!({}), &call),
        "closed to an agent that works for a bound",
    );
    assert_lacks(server.ask(&call), "closed to an agent");
}

fn tasks_and_goals_run_as_their_author_and_end_with_it(line: Line) {
    let (server, other) = with_other_project(line);
    let mut server = server.started();
    let bound = server.new_token("ci --bind --project .");
    let leave = calling("session.list", json!({"directory": other}));
    let input = json!({"name": "t", "prompt": leave, "model": "scripted/echo", "daily": "3:00"});
    let task = json!({"taskId": server.ok_with(&bound, "schedule.create", input)["task"]["id"]});
    let run = |server: &Server| {
        let session = json!({"sessionId": server.ok("schedule.run", task.clone())["sessionId"]});
        let read = merged(&session, json!({"wait": true, "lastAssistant": true}));
        let answer = server.ok("session.messages", read)["messages"][0]["text"].clone();
        until(|| server.ok("schedule.runs", task.clone())["runs"][0]["status"] == "success");
        answer
    };

    server.ok("schedule.update", merged(&task, json!({"daily": "4:00"})));
    assert_has(run(&server), "outside this caller's");

    // The judge's note is part of each continuation, and so has the agent call its tool.
    let objective = format!("VERDICTS continue complete\nNOTE {leave}");
    let pursued = json!({"prompt": objective, "goal": true, "wait": true, "lastAssistant": true});
    assert_has(
        &server.ok_with(&bound, "session.create", pursued)["lastAssistantMessage"],
        "outside this caller's",
    );

    let goal = new_session(
        &server,
        &bound,
        json!({"prompt": "HOLD the goal", "goal": true}),
    );
    server.stop(Signal::TERM);
    server.cli("token revoke ci").ok();
    server.start();
    let reason = "the token ci was revoked";
    until(|| server.ok("session.status", goal.clone())["goal"]["statusReason"] == reason);
    until(|| server.cli("schedule list").ok().contains(reason));
    server.refused(403, "schedule.adopt", "schedule.run", task.clone());

    let adopted = server.cli(&format!(
        "schedule adopt --task {} --json",
        text(&task["taskId"])
    ));
    assert_eq!(adopted.json()["enabled"], true);
    assert_has(text(&run(&server)), r#""ok":true"#);
}

#[test]
fn a_task_that_the_deepest_agent_has_retimed_still_runs() {
    let server = Server::new(Line::Two);
    server.settings(json!({"agentSessions": {"maxDepth": 1}}));
    let server = server.started();
    let input = json!({"name": "t", "prompt": "work", "model": "scripted/echo", "daily": "3:00"});
    let task = json!({"taskId": server.ok("schedule.create", input)["task"]["id"]});

    let retime = calling(
        "schedule.update",
        merged(&task, json!({"cron": "*/2 * * * * *"})),
    );
    server.ask(&calling(
        "session.create",
        json!({"prompt": retime, "wait": true}),
    ));
    let runs = || column(&server.ok("schedule.runs", task.clone())["runs"], "status");
    until(|| runs().contains(&json!("success")));
    assert!(!runs().contains(&json!("error")));
}

#[test]
fn revoking_a_bound_token_aborts_its_running_turn() {
    let server = Server::running(Line::Two);
    let session = new_session(
        &server,
        &server.new_token("ci --bind"),
        json!({"prompt": "HOLD never"}),
    );
    let operators = server.prompt("HOLD never");
    server.cli("token revoke ci").ok();
    until(|| server.ok("session.status", session.clone())["lastTurn"]["outcome"] == "aborted");
    assert_eq!(
        server.ok("session.status", operators)["sessionStatus"]["type"],
        "busy"
    );
}

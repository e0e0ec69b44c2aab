//! Starting, following and steering sessions.

use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_refused_request_leaves_nothing_behind,
    send_and_fork_reuse_the_last_selection,
    a_wait_gives_this_turns_answer,
    a_turn_that_does_not_succeed_is_a_failure_with_its_session,
    a_command_runs_with_its_whole_text_and_does_not_block,
    odd_paths_work_and_explicit_scope_wins,
    a_worktree_starts_where_it_is_told,
    a_subagents_request_blocks_its_parent_until_it_is_answered,
    a_question_is_answered,
    an_idempotency_key_prompts_once,
    a_long_transcript_is_paged,
    a_retry_is_shown_without_secrets,
);

fn status(server: &Server, session: &Value) -> Value {
    server.ok("session.status", session.clone())["sessionStatus"].clone()
}

fn answer(server: &Server, session: &Value) -> Value {
    server.ok(
        "session.messages",
        merged(
            session,
            json!({"wait": true, "timeout": 60, "lastAssistant": true}),
        ),
    )["messages"][0]["text"]
        .clone()
}

fn a_refused_request_leaves_nothing_behind(line: Line) {
    let server = shared(line);
    let directory = shared(line).repository("untouched");
    let faults = [
        ("nope", json!({"model": "scripted/nope"})),
        ("nope", json!({"agent": "nope"})),
        ("subagent", json!({"agent": "general"})),
        ("nope", json!({"model": "scripted/echo", "variant": "nope"})),
        ("timeout", json!({"wait": true, "timeout": 86_401})),
        ("--force", json!({"branch": "--force"})),
        ("absent", json!({"startRef": "absent"})),
        ("promt", json!({"promt": "x"})),
    ];
    for (naming, input) in faults {
        server.refused(
            400,
            naming,
            "session.create",
            merged(
                &json!({"directory": directory, "prompt": "x", "worktree": "never"}),
                input,
            ),
        );
    }
    assert_eq!(
        server.ok("session.list", json!({"directory": directory, "all": true}))["sessions"],
        json!([])
    );
    assert_lacks(server.git(&directory, &["worktree", "list"]), "never");
    for id in ["ses_missing", "../config", "nonsense"] {
        server.refused(
            404,
            "no session",
            "session.status",
            json!({"sessionId": id}),
        );
    }
}

/// The model, variant and agent that a turn used.
fn chosen(result: &Value) -> Value {
    json!([
        result["lastAssistantMessage"]["model"],
        result["variant"],
        result["agent"]
    ])
}

fn send_and_fork_reuse_the_last_selection(line: Line) {
    let server = shared(line);
    let turn = |action, input| {
        server.ok(
            action,
            merged(
                &json!({"prompt": "x", "wait": true, "lastAssistant": true}),
                input,
            ),
        )
    };
    let by_default = turn("session.create", json!({}));
    assert_eq!(
        chosen(&by_default),
        json!(["scripted/echo", "high", "build"])
    );
    assert_eq!(
        chosen(&turn(
            "session.send",
            json!({"sessionId": by_default["sessionId"]})
        )),
        chosen(&by_default)
    );

    let created = turn(
        "session.create",
        json!({"model": "scripted/other", "agent": "plan"}),
    );
    let session = json!({"sessionId": created["sessionId"]});
    let fork = json!({"sessionId": server.ok("session.fork", session.clone())["sessionId"]});
    for (action, target) in [
        ("session.send", &session),
        ("session.fork", &session),
        ("session.send", &fork),
    ] {
        assert_eq!(
            chosen(&turn(action, target.clone())),
            json!(["scripted/other", null, "plan"]),
            "{action}"
        );
    }
    // The plan agent's reminder is OpenCode's own text.
    assert_eq!(
        column(
            &server.ok(
                "session.messages",
                merged(&session, json!({"role": "user"}))
            )["messages"],
            "text"
        ),
        ["x", "x"]
    );
}

fn a_wait_gives_this_turns_answer(line: Line) {
    let server = shared(line);
    let session = server.prompt("first");
    for round in 0..4 {
        let prompt = format!("round {round}");
        answer(server, &session);
        assert_eq!(
            server.ok(
                "session.send",
                merged(&session, json!({"prompt": format!("SLEEP 300\n{prompt}")}))
            )["promptDispatched"],
            true
        );
        assert_eq!(status(server, &session)["type"], "busy");
        assert_has(answer(server, &session), &prompt);
    }
    server.ok(
        "session.send",
        merged(&session, json!({"prompt": "SLEEP 1000"})),
    );
    let queued = server.ok(
        "session.send",
        merged(
            &session,
            json!({"prompt": "queued", "wait": true, "lastAssistant": true}),
        ),
    );
    assert_has(&queued["lastAssistantMessage"]["text"], "queued");
}

fn a_turn_that_does_not_succeed_is_a_failure_with_its_session(line: Line) {
    let server = shared(line);
    let session = server.prompt("fine");
    answer(server, &session);
    let send = |prompt: &str, timeout: u32| {
        merged(
            &session,
            json!({"prompt": prompt, "wait": true, "timeout": timeout, "lastAssistant": true}),
        )
    };
    let failed = server.refused(
        500,
        "scripted failure",
        "session.send",
        send("FAIL 400", 60),
    );
    let timed_out = server.refused(504, "did not finish", "session.send", send("HOLD never", 1));
    let aborted = std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            server.refused(
                500,
                "aborted",
                "session.messages",
                merged(&session, json!({"wait": true})),
            )
        });
        pause(500);
        assert_eq!(
            server.ok("session.abort", session.clone())["sessionStatus"]["type"],
            "idle"
        );
        waiting.join().unwrap()
    });
    for failure in [&failed, &timed_out, &aborted] {
        assert_eq!(
            (&failure["sessionId"], failure["directory"].is_string()),
            (&session["sessionId"], true)
        );
    }
    for secret in [KEY, "provider.invalid"] {
        assert_lacks(format!("{failed}{}", server.log()), secret);
    }
    assert_has(server.log(), text(&failed["callId"]));

    let barely_begun = server.prompt("HOLD never");
    server.ok("session.abort", barely_begun.clone());
    server.refused(
        500,
        "aborted",
        "session.messages",
        merged(&barely_begun, json!({"wait": true, "timeout": 30})),
    );
}

fn a_command_runs_with_its_whole_text_and_does_not_block(line: Line) {
    let server = shared(line);
    let cold = shared(line).repository("cold");
    let created = server.ok(
        "session.create",
        json!({"directory": cold, "prompt": "/greet you\nHOLD command\nand them"}),
    );
    assert_eq!(
        (
            &created["dispatchedAsCommand"],
            &created["promptDispatched"]
        ),
        (&json!(true), &json!(true))
    );
    server.model.release("command");
    assert_eq!(
        answer(server, &json!({"sessionId": created["sessionId"]})),
        "ECHO Greet you\nHOLD command\nand them"
    );
    assert_eq!(server.ask("/unknown thing"), "ECHO /unknown thing");
}

fn odd_paths_work_and_explicit_scope_wins(line: Line) {
    let server = shared(line);
    let real = shared(line).repository("日本語 café + 100%");
    let link = server.root.join("link");
    std::os::unix::fs::symlink(&real, &link).unwrap();
    assert_eq!(server.ask_in(&link, "hi"), "ECHO hi");
    let listed = server.ok(
        "session.list",
        json!({"directory": link, "withStatus": true}),
    );
    assert_eq!(column(&listed["sessions"], "directory"), [json!(real)]);
    assert_eq!(listed["sessions"][0]["status"]["type"], "idle");

    let id = text(&listed["sessions"][0]["id"]);
    assert_lacks(server.ok("session.list", json!({"limit": 1000})), id);
    assert_has(
        server.ok(
            "session.list",
            json!({"limit": 1000, "allDirectories": true}),
        ),
        id,
    );
    server.refused(
        400,
        "not a directory",
        "session.create",
        json!({"directory": server.root.join("absent")}),
    );
    server.refused(
        400,
        "not both",
        "session.create",
        json!({"directory": real, "projectId": "app"}),
    );
}

fn a_worktree_starts_where_it_is_told(line: Line) {
    let server = shared(line);
    let origin = shared(line).repository("origin");
    server.git(&server.root, &["clone", "-q", "origin", "clone"]);
    server.git(&origin, &["checkout", "-qb", "later"]);
    server.git(&origin, &["commit", "-qm", "later", "--allow-empty"]);
    let create = |more| {
        server.ok(
            "session.create",
            merged(
                &json!({"directory": server.root.join("clone"), "worktree": "../Try it!"}),
                more,
            ),
        )
    };

    let made = create(json!({"startRef": "origin/later", "setUpstream": true, "branch": "topic"}));
    assert_eq!(
        made["worktree"]["head"],
        server.git(&origin, &["rev-parse", "HEAD"])
    );
    assert_eq!(
        server.git(
            text(&made["directory"]).as_ref(),
            &["rev-parse", "--abbrev-ref", "@{upstream}"]
        ),
        "origin/later"
    );
    assert_ne!(create(json!({}))["directory"], made["directory"]);

    // A session can still be read when its worktree is gone, also while another one is busy.
    let orphan = json!({"sessionId": made["sessionId"]});
    let busy = server.prompt("HOLD never");
    std::fs::remove_dir_all(text(&made["directory"])).unwrap();
    assert_eq!(status(server, &orphan)["type"], "idle");
    server.refused(
        409,
        "is gone",
        "session.send",
        merged(&orphan, json!({"prompt": "x"})),
    );
    server.ok("session.abort", busy);
}

fn a_subagents_request_blocks_its_parent_until_it_is_answered(line: Line) {
    let server = shared(line);
    let session = server.prompt(&line.subagent(&line.shell("echo asked-of-a-child")));
    let request = server.pending_request(&session);
    assert_ne!(request["sessionId"], session["sessionId"]);

    let reply = merged(
        &session,
        json!({"requestId": request["id"], "decision": "once"}),
    );
    assert_eq!(
        server.agent("openchamber", "session.reply", reply.clone())["error"]["code"],
        "denied"
    );
    server.ok("session.reply", reply);
    assert_has(answer(server, &session), "asked-of-a-child");
}

fn a_question_is_answered(line: Line) {
    let server = shared(line);
    let options =
        json!([{"label": "Red", "description": "warm"}, {"label": "Blue", "description": "cold"}]);
    let question = json!({"question": "Which colour?", "header": "Colour", "options": options});
    let ask = format!("CALL question {}", json!({"questions": [question]}));
    for (reply, expected) in [
        (json!({"answer": "Blue"}), "Blue"),
        (json!({"decision": "reject"}), "refused"),
    ] {
        let session = server.prompt(&ask);
        let request = server.pending_request(&session);
        assert_eq!(
            (&request["summary"], &request["options"]),
            (&json!("Which colour?"), &json!(["Red", "Blue"]))
        );
        server.ok(
            "session.reply",
            merged(
                &merged(&session, reply),
                json!({"requestId": request["id"]}),
            ),
        );
        assert_has(answer(server, &session), expected);
    }
}

fn an_idempotency_key_prompts_once(line: Line) {
    let server = shared(line);
    let create = || {
        server.ok(
            "session.create",
            json!({"prompt": "only once", "idempotencyKey": "once", "wait": true}),
        )["sessionId"]
            .clone()
    };
    let ids = std::thread::scope(|scope| {
        [scope.spawn(create), scope.spawn(create)].map(|call| call.join().unwrap())
    });
    assert_eq!([&ids[0], &ids[1]], [&create(); 2]);
    assert_eq!(server.model.turns_about("only once").len(), 1);
}

fn a_long_transcript_is_paged(line: Line) {
    let server = shared(line);
    let session =
        json!({"sessionId": server.ok("session.create", json!({"title": "long"}))["sessionId"]});
    let prompts: Vec<String> = (0..7).map(|number| format!("number {number}")).collect();
    for prompt in &prompts {
        server.ok(
            "session.send",
            merged(&session, json!({"prompt": prompt, "wait": true})),
        );
    }
    let all = server.ok(
        "session.messages",
        merged(&session, json!({"role": "user", "all": true})),
    )["messages"]
        .clone();
    assert_eq!(column(&all, "text"), prompts);

    let fork = server.ok(
        "session.fork",
        merged(&session, json!({"messageId": all[1]["id"]})),
    );
    assert_eq!(
        column(
            &server.ok("session.messages", json!({"sessionId": fork["sessionId"]}))["messages"],
            "text"
        ),
        ["number 0", "ECHO number 0"]
    );
    server.refused(
        404,
        "msg_absent",
        "session.fork",
        merged(&session, json!({"messageId": "msg_absent"})),
    );
}

fn a_retry_is_shown_without_secrets(line: Line) {
    let server = shared(line);
    let session = server.prompt("FAIL 500");
    let retry =
        eventually(|| Some(status(server, &session)).filter(|status| status["type"] == "retry"));
    server.ok("session.abort", session);
    assert_has(&retry["message"], "scripted failure for [secret] at [url]");
}

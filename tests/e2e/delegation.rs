//! Sessions that agents start and wait on, and prompts for a session that is busy.

use end_to_end::process::Signal;
use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_result_or_a_failure_returns_once_across_a_crash,
    a_waiting_session_shows_requests_and_passes_an_abort_on,
    a_prompt_is_queued_behind_a_turn_or_steers_it,
    a_result_waits_for_a_busy_agent_and_an_abort_withdraws_it,
);

/// A session whose agent has called `session.create`.
fn delegate(server: &Server, parameters: Value) -> Value {
    let parameters = merged(&json!({"title": "child"}), parameters);
    server.prompt(&calling("session.create", parameters))
}

fn child_of(server: &Server, parent: &Value) -> Value {
    eventually(|| {
        let rows =
            server.ok("session.list", json!({"query": "child", "limit": 100}))["sessions"].clone();
        let child = rows
            .as_array()?
            .iter()
            .find(|row| row["startedBy"] == parent["sessionId"])?;
        Some(json!({"sessionId": child["id"]}))
    })
}

fn texts(server: &Server, session: &Value, role: &str) -> Vec<Value> {
    column(
        &server.ok("session.messages", merged(session, json!({"role": role})))["messages"],
        "text",
    )
}

fn a_result_or_a_failure_returns_once_across_a_crash(line: Line) {
    let mut server = Server::running(line);
    server.refused(
        400,
        "for agents",
        "session.create",
        json!({"prompt": "x", "returnResult": true}),
    );
    let answered = delegate(
        &server,
        json!({"prompt": "the question", "returnResult": true}),
    );
    let cut = delegate(
        &server,
        json!({"prompt": "HOLD never", "returnResult": true}),
    );
    until(|| {
        texts(&server, &answered, "assistant").len() == 2
            && texts(&server, &cut, "assistant").len() == 1
    });
    assert_has(&texts(&server, &answered, "user")[1], "ECHO the question");

    server.stop(Signal::KILL);
    server.start();
    until(|| texts(&server, &cut, "assistant").len() == 2);
    assert_has(&texts(&server, &cut, "user")[1], "interrupted");
    assert_eq!(texts(&server, &answered, "user").len(), 2);
}

fn a_waiting_session_shows_requests_and_passes_an_abort_on(line: Line) {
    let server = shared(line);
    let parent = delegate(
        server,
        json!({"prompt": line.shell("echo asked-by-child"), "wait": true, "lastAssistant": true}),
    );
    let request = server
        .events("session.follow", parent.clone())
        .find(|event| event.name == "request")
        .unwrap();
    assert_eq!(
        request.data["sessionId"],
        child_of(server, &parent)["sessionId"]
    );
    let status = server.ok("session.status", parent.clone());
    assert_eq!(
        status["sessionStatus"]["requests"][0]["command"],
        "echo asked-by-child"
    );
    server.ok(
        "session.reply",
        merged(&parent, json!({"decision": "once"})),
    );
    assert_has(
        server.ok(
            "session.messages",
            merged(&parent, json!({"wait": true, "lastAssistant": true})),
        ),
        "RESULT asked-by-child",
    );

    for how in ["wait", "returnResult"] {
        let parent = delegate(
            server,
            json!({"prompt": format!("HOLD child-{how}"), how: true}),
        );
        let child = child_of(server, &parent);
        until(|| server.model.turns_about(&format!("HOLD child-{how}")).len() >= 2);
        server.ok("session.abort", parent.clone());
        until(|| server.ok("session.status", child.clone())["lastTurn"]["outcome"] == "aborted");
        pause(1500);
        assert_eq!(
            texts(server, &parent, "user").len(),
            1,
            "nothing wakes it again"
        );
    }
}

fn a_prompt_is_queued_behind_a_turn_or_steers_it(line: Line) {
    let server = shared(line);
    for (delivery, first_answer) in [("queue", "RESULT"), ("steer", "ECHO")] {
        let gate = server.root.join(format!("gate-{delivery}"));
        let session = server.prompt(&line.shell(&format!(
            ": > {0}.begun; until [ -e {0} ]; do sleep 0.1; done",
            gate.display()
        )));
        until(|| gate.with_extension("begun").exists());
        std::thread::scope(|scope| {
            let input = merged(
                &session,
                json!({"prompt": "second", "delivery": delivery, "wait": true}),
            );
            scope.spawn(|| server.ok("session.send", input));
            pause(2000);
            write(&gate, "");
        });

        let answers = texts(server, &session, "assistant");
        assert!(
            text(&answers[0]).starts_with(first_answer),
            "{delivery}: {answers:?}"
        );
        assert_has(answers.last().unwrap(), "second");
    }
}

fn a_result_waits_for_a_busy_agent_and_an_abort_withdraws_it(line: Line) {
    let server = shared(line);
    for is_aborted in [false, true] {
        let child = server.ok("session.create", json!({"title": "sent to"}));
        let asked = json!({"sessionId": child["sessionId"], "prompt": format!("HOLD answer-{is_aborted}"), "returnResult": true});
        let parent = server.prompt(&calling("session.send", asked));
        server.ok("session.messages", merged(&parent, json!({"wait": true})));
        let work = json!({"prompt": format!("HOLD work-{is_aborted}")});
        server.ok("session.send", merged(&parent, work));

        server.model.release(&format!("answer-{is_aborted}"));
        server.ok(
            "session.messages",
            json!({"sessionId": child["sessionId"], "wait": true}),
        );
        pause(1000);
        if is_aborted {
            server.ok("session.abort", parent.clone());
            pause(1500);
            assert_eq!(texts(server, &parent, "user").len(), 2);
        } else {
            server.model.release("work-false");
            until(|| texts(server, &parent, "user").len() == 3);
            assert_has(&texts(server, &parent, "user")[2], "ECHO HOLD answer-false");
        }
    }
}

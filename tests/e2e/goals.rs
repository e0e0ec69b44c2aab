//! Goal Mode, with the scripted model as worker and as judge.

use end_to_end::process::Signal;
use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_goal_goes_on_until_it_settles,
    an_abort_pauses_a_goal_and_it_resumes_after_a_kill
);

fn prompts(server: &Server, session: &Value) -> Vec<Value> {
    column(
        &server.ok(
            "session.messages",
            json!({"sessionId": session["sessionId"], "role": "user", "all": true}),
        )["messages"],
        "text",
    )
}

fn a_goal_goes_on_until_it_settles(line: Line) {
    let server = shared(line);
    let directory = shared(line).repository("goals");
    let pursue = |prompt: &str, more| {
        let input = json!({
            "directory": directory,
            "prompt": prompt,
            "goal": true,
            "wait": true,
            "timeout": 120,
        });
        server.ok("session.create", merged(&input, more))
    };
    let complete = pursue(
        "VERDICTS continue continue complete",
        json!({"lastAssistant": true}),
    );
    assert_eq!(
        (&complete["goal"]["status"], &complete["goal"]["turnsUsed"]),
        (&json!("complete"), &json!(2))
    );
    assert_has(&complete["lastAssistantMessage"]["text"], "round 1");
    let said = prompts(server, &complete);
    assert_eq!(
        (said.len(), &said[0]),
        (3, &json!("VERDICTS continue continue complete"))
    );
    // The note reaches the model together with the prompt, and is not answered by itself.
    let with_note = server.model.turns_about("Goal Mode is on");
    assert!(!with_note.is_empty());
    assert!(
        with_note
            .iter()
            .all(|request| request["messages"].to_string().contains("VERDICTS"))
    );

    assert_eq!(
        pursue("VERDICTS blocked", json!({}))["goal"]["status"],
        "blocked"
    );
    assert_eq!(
        pursue("VERDICTS continue", json!({"goalTokenBudget": 1000}))["goal"]["status"],
        "budgetLimited"
    );
    assert_has(
        &pursue("VERDICTS nonsense", json!({}))["goal"]["statusReason"],
        "judge failed twice",
    );
    assert_eq!(
        pursue("/greet all\nVERDICTS complete", json!({}))["goal"]["status"],
        "complete"
    );
    // The judge's temporary sessions are gone.
    assert_eq!(
        server.ok("session.list", json!({"directory": directory, "all": true}))["sessions"]
            .as_array()
            .unwrap()
            .len(),
        5
    );
}

fn an_abort_pauses_a_goal_and_it_resumes_after_a_kill(line: Line) {
    let mut server = Server::running(line);
    let prompt = "HOLD first\nVERDICTS continue continue complete";
    let created = server.ok("session.create", json!({"prompt": prompt, "goal": true}));
    let session = json!({"sessionId": created["sessionId"]});
    assert_eq!(
        server.ok("session.abort", session.clone())["goal"]["status"],
        "paused"
    );
    server.model.release("first");
    server
        .cli(&format!(
            "session resume --session {}",
            text(&session["sessionId"])
        ))
        .ok();
    until(|| prompts(&server, &session).len() >= 2);
    server.stop(Signal::KILL);

    server.start();
    let goal = server.ok(
        "session.messages",
        merged(&session, json!({"wait": true, "timeout": 120})),
    )["goal"]
        .clone();
    assert_eq!(
        (&goal["status"], goal["turnsUsed"].as_u64()),
        (
            &json!("complete"),
            Some(prompts(&server, &session).len() as u64 - 1)
        )
    );
}

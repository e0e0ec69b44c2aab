//! Scheduled tasks, on the real clock.
//! The `schedule` crate's own tests cover time with an injected one.

use end_to_end::process::Signal;
use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_run_ends_as_its_turn_did,
    requests_are_refused_unless_the_operator_allowed_them,
    a_kill_loses_no_slot_and_repeats_none
);

fn create(server: &Server, input: Value) -> Value {
    let task = json!({"name": "task", "prompt": "work", "model": "scripted/echo"});
    json!({"taskId": server.ok("schedule.create", merged(&task, input))["task"]["id"]})
}

fn runs(server: &Server, task: &Value) -> Value {
    server.ok("schedule.runs", merged(task, json!({"limit": 100})))["runs"].clone()
}

/// Runs the task by hand, and returns the finished run.
fn run(server: &Server, task: &Value) -> Value {
    server.ok("schedule.run", task.clone());
    eventually(|| Some(runs(server, task)[0].clone()).filter(|run| run["status"] != "running"))
}

fn create_disabled(server: &Server, input: Value) -> Value {
    create(
        server,
        merged(&json!({"daily": "3:00", "disabled": true}), input),
    )
}

fn a_run_ends_as_its_turn_did(line: Line) {
    let server = shared(line);
    let cases = [
        ("error", json!({"prompt": "FAIL 400"})),
        ("timeout", json!({"prompt": "HOLD never", "runTimeout": 3})),
        (
            "success",
            json!({"prompt": "VERDICTS continue complete", "goal": true}),
        ),
        (
            "error",
            json!({"prompt": "VERDICTS blocked blocked", "goal": true}),
        ),
    ];
    for (status, input) in cases {
        let run = run(server, &create_disabled(server, input));
        assert_eq!(run["status"], status, "{run}");
        let session = server.ok("session.status", json!({"sessionId": run["sessionId"]}));
        assert_eq!(session["sessionStatus"]["type"], "idle");
    }
    let task = create_disabled(server, json!({"freshWorktree": true}));
    let worktree = server.ok(
        "session.status",
        json!({"sessionId": run(server, &task)["sessionId"]}),
    )["directory"]
        .clone();
    assert_ne!(worktree, json!(server.project));
    assert_has(
        server.ok("schedule.list", json!({"directory": worktree})),
        text(&task["taskId"]),
    );
}

fn requests_are_refused_unless_the_operator_allowed_them(line: Line) {
    let server = shared(line);
    let answer = |task: &Value| {
        server.ok(
            "session.messages",
            json!({"sessionId": run(server, task)["sessionId"], "lastAssistant": true}),
        )["messages"]
            .clone()
    };
    let task = create_disabled(
        server,
        json!({"prompt": line.shell("echo asked-and-allowed"), "approvePermissions": true}),
    );
    assert_has(answer(&task), "RESULT asked-and-allowed");

    assert_eq!(
        server.agent(
            "openchamber",
            "schedule.update",
            merged(&task, json!({"approvePermissions": true}))
        )["error"]["code"],
        "denied"
    );
    assert_has(
        server.agent(
            "openchamber",
            "schedule.update",
            merged(&task, json!({"name": "renamed"})),
        ),
        "no longer approves",
    );
    assert_has(answer(&task), "nobody is there");
}

fn a_kill_loses_no_slot_and_repeats_none(line: Line) {
    let mut server = Server::running(line);
    let task = create(
        &server,
        json!({"cron": "*/2 * * * * *", "prompt": "HOLD first"}),
    );
    until(|| {
        column(&runs(&server, &task), "status").contains(&json!("skipped"))
            && !server.model.turns_about("HOLD first").is_empty()
    });
    server.stop(Signal::KILL);
    // A slot passes while the server is down.
    pause(4000);
    server.model.release("first");
    server.start();
    until(|| column(&runs(&server, &task), "status").contains(&json!("success")));
    server.ok("schedule.toggle", merged(&task, json!({"disabled": true})));

    let runs = eventually(|| {
        Some(runs(&server, &task))
            .filter(|runs| !column(runs, "status").contains(&json!("running")))
    });
    assert!(
        ["interrupted", "missed"]
            .iter()
            .all(|status| column(&runs, "status").contains(&json!(status))),
        "{runs}"
    );
    let slots: Vec<u64> = column(&runs, "scheduledFor")
        .iter()
        .map(|slot| slot.as_u64().unwrap())
        .collect();
    assert!(
        slots.windows(2).all(|pair| pair[0] == pair[1] + 2000),
        "{runs}"
    );
    let dispatched = column(&runs, "sessionId")
        .into_iter()
        .filter(Value::is_string)
        .count();
    assert_eq!(
        server.ok("session.list", json!({"limit": 100}))["sessions"]
            .as_array()
            .unwrap()
            .len(),
        dispatched
    );
}

#[test]
fn a_loop_file_becomes_a_task_and_shows_its_faults() {
    let server = shared(Line::Two);
    let folder = server.project.join(".agents/loops");
    std::fs::create_dir_all(&folder).unwrap();
    let good = "\u{feff}---\r\nname: looped\r\nschedule: */5 3 * * *\r\n\
        model: scripted/echo\r\ntimezone: asia/tokyo\r\n---\r\nWork.";
    std::fs::write(folder.join("good.md"), good).unwrap();
    std::fs::write(
        folder.join("bad.md"),
        "---\nname: bad\nschedule: @daily\nmodel: scripted/nope\n---\nWork.",
    )
    .unwrap();
    until(|| server.cli("schedule list").ok().contains("scripted/nope"));
    until(|| {
        server
            .cli("schedule list")
            .ok()
            .contains("loop:project:looped")
    });
    assert_has(
        server
            .cli("schedule enable --task loop:project:looped")
            .ok(),
        ":00 JST",
    );
    server
        .cli("schedule disable --task loop:project:looped")
        .ok();
}

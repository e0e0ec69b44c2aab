//! Where a task's runs work, what they may cost, and what is known of them in the morning.

use std::path::Path;

use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_task_prompts_its_own_session_unless_that_is_busy,
    a_run_is_aborted_past_its_cost_and_the_morning_shows_it_first
);

/// With no model. It returns the input that names the task by its name.
fn create(server: &Server, name: &str, more: Value) -> Value {
    let task = json!({"name": name, "prompt": "work", "daily": "3:00", "disabled": true});
    server.ok("schedule.create", merged(&task, more));
    json!({"taskId": name, "wait": true})
}

fn a_task_prompts_its_own_session_unless_that_is_busy(line: Line) {
    let server = shared(line);
    let session = server.prompt("HOLD target");
    let task = create(
        server,
        "targeted",
        json!({"targetSessionId": session["sessionId"]}),
    );
    server.refused(409, "busy", "schedule.run", task.clone());
    assert_eq!(
        server.ok("schedule.runs", json!({"taskId": "targeted"}))["runs"][0]["status"],
        "skipped"
    );

    server.model.release("target");
    server.ok("session.messages", merged(&session, json!({"wait": true})));
    let run = server.ok("schedule.run", task)["run"].clone();
    assert_eq!(
        [&run["sessionId"], &run["answer"]],
        [&session["sessionId"], &json!("ECHO work")]
    );
    let usage = server.ok("session.usage", session);
    assert_eq!(
        [&usage["byTask"][0]["name"], &usage["byTask"][0]["cost"]],
        [&json!("targeted"), &run["cost"]]
    );
    assert!(run["cost"].as_f64().unwrap() < usage["cost"].as_f64().unwrap());
}

fn a_run_is_aborted_past_its_cost_and_the_morning_shows_it_first(line: Line) {
    let server = shared(line);
    let costly = create(
        server,
        "costly",
        json!({"prompt": "VERDICTS continue\nSLEEP 1000", "goal": true, "maxCost": 0.1}),
    );
    let failure = server.refused(500, "maxCost", "schedule.run", costly);
    assert_eq!(
        server.ok("session.status", json!({"sessionId": failure["sessionId"]}))["goal"]["status"],
        "paused"
    );
    server.ok(
        "schedule.run",
        create(
            server,
            "asking",
            json!({"prompt": line.shell("echo asked-at-night")}),
        ),
    );

    let runs = server.ok("schedule.runs", json!({"since": "1h"}))["runs"].clone();
    let position = |name: &str| {
        column(&runs, "taskName")
            .iter()
            .position(|other| other == name)
            .unwrap()
    };
    assert!(position("costly") < position("asking"));
    let asking = &runs[position("asking")];
    assert_has(&asking["refused"], "echo asked-at-night");
    assert_has(&asking["answer"], "nobody is there");
    assert!(
        asking["durationMs"].is_u64() && asking["cost"].as_f64() > Some(0.0),
        "{asking}"
    );
    assert_has(server.cli("schedule runs").ok(), "costly");
}

#[test]
fn each_run_starts_at_the_fetched_branch_and_only_work_is_kept() {
    let mut server = Server::new(Line::Two);
    let origin = server.project.clone();
    server.git(&server.root, &["clone", "-q", "app", "clone"]);
    server.project = server.root.join("clone");
    server.settings(json!({"loopFiles": "confirm"}));
    server.start();

    let branch = server.git(&origin, &["branch", "--show-current"]);
    let options = |command| json!({"prompt": Line::Two.shell(command), "baseBranch": branch, "cleanupWorktree": true});
    let reading = create(&server, "reading", options("git log -1 --format=%s"));
    server.git(&origin, &["commit", "-qm", "newest", "--allow-empty"]);
    assert_has(
        &server.ok("schedule.run", reading)["run"]["answer"],
        "newest",
    );
    let writing = server.ok(
        "schedule.run",
        create(&server, "writing", options("touch work.txt")),
    );
    assert_has(&writing["run"]["worktreeKept"], "not committed");
    let left = server.ok("worktree.list", json!({}))["worktrees"].clone();
    assert_eq!(column(&left, "sessionId"), [writing["sessionId"].clone()]);
    assert!(Path::new(text(&left[0]["path"])).join("work.txt").exists());

    write(
        server.project.join(".agents/loops/new.md"),
        "---\nname: looped\nschedule: @daily\n---\nWork.",
    );
    assert_has(
        server.cli("schedule list").ok(),
        "schedule approve --digest",
    );
    server.refused(404, "no task", "schedule.run", json!({"taskId": "looped"}));
    assert_eq!(
        server.agent("openchamber", "schedule.approve", json!({"file": "new.md"}))["error"]["code"],
        "denied"
    );
    server.cli("schedule approve --file new.md").ok();
    assert_has(
        server.cli("schedule run --task looped --wait").ok(),
        "ECHO Work.",
    );
}

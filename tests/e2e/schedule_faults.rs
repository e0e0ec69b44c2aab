//! Scheduled tasks when their surroundings change, fail or fill up.

use end_to_end::*;

on_both_lines!(a_session_that_a_run_starts_has_its_requests_refused);

fn create(server: &Server, input: Value) -> Value {
    let task = json!({"name": "task", "prompt": "work", "model": "scripted/echo"});
    let created = server.ok("schedule.create", merged(&task, input.clone()));
    json!({"taskId": created["task"]["id"], "directory": input["directory"]})
}

/// The oldest run that has ended.
fn first_end(server: &Server, task: &Value) -> Value {
    eventually(|| {
        let runs = server.ok("schedule.runs", merged(task, json!({"limit": 100})))["runs"].clone();
        let oldest = runs.as_array().unwrap().last()?.clone();
        (oldest["status"] != "running").then_some(oldest)
    })
}

#[test]
fn a_slot_waits_for_the_session_family_and_a_failed_run_is_logged() {
    let server = Server::running(Line::Two);
    server.cli("component disable session").ok();
    let task = create(&server, json!({"cron": "*/3 * * * * *"}));
    until(|| server.log().contains("a wake-up will be tried again"));
    server.cli("component enable session").ok();
    assert_eq!(first_end(&server, &task)["status"], "success");

    let failing = create(
        &server,
        json!({"name": "nightly", "daily": "3:00", "prompt": "FAIL 400"}),
    );
    server.ok("schedule.run", failing);
    until(|| server.log().contains("a run of the task nightly"));
    assert_has(
        server.log(),
        "did not succeed: the turn failed: scripted failure",
    );
}

#[test]
fn a_manual_run_that_is_slow_to_dispatch_ends_as_its_turn_did() {
    let mut server = Server::new(Line::Two);
    // It outlasts the 20 s after which a wake-up takes a dispatch over.
    server.opencode["command"] = json!({"slow": {"template": "Result: !`sleep 25; echo done`"}});
    server.start();
    let task = create(&server, json!({"daily": "3:00", "prompt": "/slow"}));
    server.ok("schedule.run", task.clone());
    assert_eq!(first_end(&server, &task)["status"], "success");
}

#[test]
fn waiting_slots_sleep_until_there_is_room_and_a_removed_project_holds_none() {
    let server = Server::new(Line::Two);
    let other = server.repository("other");
    server.cli(&format!("project add {}", other.display())).ok();
    server.cli("component config schedule maxRuns 1").ok();
    let server = server.started();
    let holder = create(
        &server,
        json!({"daily": "3:00", "prompt": "HOLD never", "directory": other}),
    );
    server.ok("schedule.run", holder);

    let soon = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 5) % 60;
    let tasks = [(); 3].map(|()| create(&server, json!({"cron": format!("{soon} * * * * *")})));
    let claims = || server.cli("audit --action schedule.due --json").json()["entries"].clone();
    until(|| claims().as_array().unwrap().len() == 3);
    pause(3000);
    assert_eq!(claims().as_array().unwrap().len(), 3);

    server.cli("project remove other").ok();
    for task in &tasks {
        assert_eq!(first_end(&server, task)["status"], "success");
    }
}

#[test]
fn one_project_cannot_fill_the_storage_of_all() {
    let server = Server::new(Line::Two);
    let other = server.repository("other");
    server.cli(&format!("project add {}", other.display())).ok();
    server.cli("component limit schedule storage-mib 1").ok();
    let server = server.started();
    let large = json!({
        "name": "large",
        "prompt": "x".repeat(20_000),
        "model": "scripted/echo",
        "daily": "3:00",
    });
    let refusal = (0..60)
        .map(|_| server.call("schedule.create", large.clone()))
        .find(|(status, _)| *status != 200);
    assert_has(&refusal.unwrap().1["error"], "its share of the storage");

    let task = create(&server, json!({"daily": "3:00", "directory": other}));
    server.ok("schedule.run", task.clone());
    assert_eq!(first_end(&server, &task)["status"], "success");
}

fn a_session_that_a_run_starts_has_its_requests_refused(line: Line) {
    let mut server = Server::new(line);
    server.opencode["permission"] = json!({"bash": "ask"});
    server.start();
    // The child asks only after the run has ended.
    let child =
        json!({"title": "child", "prompt": format!("HOLD child\n{}", line.shell("echo unasked"))});
    let task = create(
        &server,
        json!({
            "daily": "3:00",
            "prompt": calling("session.create", child),
            "approvePermissions": true,
        }),
    );
    server.ok("schedule.run", task.clone());
    assert_eq!(first_end(&server, &task)["status"], "success");
    server.model.release("child");

    let sessions = server.ok("session.list", json!({}))["sessions"].clone();
    let child = sessions
        .as_array()
        .unwrap()
        .iter()
        .find(|session| session["title"] == "child")
        .unwrap();
    let wait =
        json!({"sessionId": child["id"], "wait": true, "timeout": 60, "lastAssistant": true});
    assert_has(server.ok("session.messages", wait), "nobody is there");
}

#[test]
fn a_loop_file_is_listed_at_once_and_one_that_is_not_read_is_named() {
    let server = Server::running(Line::Two);
    let folder = server.project.join(".agents/loops");
    let file = "---\nname: fresh\nschedule: 0 3 * * *\nmodel: scripted/echo\n---\nWork.";
    write(folder.join("fresh.md"), file);
    write(folder.join("up.MD"), file);
    write(server.project.join("docs/shared.md"), file);
    std::os::unix::fs::symlink("../../docs/shared.md", folder.join("linked.md")).unwrap();

    let listed = server.ok("schedule.list", json!({}));
    assert_eq!(column(&listed["tasks"], "id"), ["loop:project:fresh"]);
    assert_eq!(
        column(&listed["problems"], "file"),
        [".agents/loops/linked.md", ".agents/loops/up.MD"]
    );
    server.cli("schedule enable --task loop:project:fresh").ok();

    std::fs::rename(&folder, server.project.join("docs/loops")).unwrap();
    std::os::unix::fs::symlink("../docs/loops", &folder).unwrap();
    let listed = server.ok("schedule.list", json!({}));
    assert_eq!(listed["tasks"], json!([]));
    assert_has(&listed["problems"], "the folder is a link");
}

//! Saying what a session asks, how its turn ended, and why a wait goes on.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_request_shows_the_exact_command_and_an_edits_diff,
    status_and_list_give_the_last_outcome,
    a_wait_tells_of_a_request_and_of_retries_as_they_happen,
);

fn a_request_shows_the_exact_command_and_an_edits_diff(line: Line) {
    let mut server = Server::new(line);
    server.opencode["permission"] = json!({"bash": "ask", "edit": "ask", "webfetch": "ask"});
    server.start();
    let command = "touch x; cd . && cat log | sh\necho done";
    let session = server.prompt(&line.shell(command));
    let request = server.pending_request(&session);
    assert_eq!(request["command"], command);
    assert_has(
        text(&request["summary"]),
        r": touch x; cd . && cat log | sh\necho done",
    );
    assert_has(
        server
            .cli(&format!(
                "session status --session {}",
                text(&session["sessionId"])
            ))
            .ok(),
        command,
    );

    let path = line.file_parameter();
    let write = json!({path: server.project.join("new.txt"), "content": "fresh line\n"});
    let session = server.prompt(&format!("CALL write {write}"));
    assert_has(
        text(&server.pending_request(&session)["diff"]),
        "\n+fresh line",
    );

    // 1.x cannot list this request, nor any beside it.
    let fetch = json!({"url": server.model.site.url("/page"), "format": "text"});
    let session = server.prompt(&format!("CALL webfetch {fetch}"));
    assert_has(
        &server.pending_request(&session)["summary"],
        "webfetch: http",
    );
}

fn status_and_list_give_the_last_outcome(line: Line) {
    let server = shared(line);
    let directory = server.repository("outcomes");
    let start = |prompt: &str| {
        let created = server.ok(
            "session.create",
            json!({"directory": directory, "title": "t", "prompt": prompt}),
        );
        json!({"sessionId": created["sessionId"]})
    };
    let last_turn = |session: &Value| {
        eventually(|| {
            server
                .ok("session.status", session.clone())
                .get("lastTurn")
                .cloned()
        })
    };
    assert_eq!(last_turn(&start("fine")), json!({"outcome": "succeeded"}));
    let failed = last_turn(&start("FAIL 400"));
    assert_eq!(failed["outcome"], "failed");
    assert_has(&failed["reason"], "scripted failure");
    let aborted = server.ok("session.abort", start("HOLD never"));
    assert_eq!(aborted["lastTurn"]["outcome"], "aborted");

    let listed = server.ok(
        "session.list",
        json!({"directory": directory, "withStatus": true}),
    );
    let turns = json!(column(&listed["sessions"], "lastTurn"));
    assert_eq!(
        column(&turns, "outcome"),
        ["aborted", "failed", "succeeded"]
    );
    assert_eq!(turns[1], failed);
}

/// The first line that a waiting command prints, while it still waits.
fn first_notice(server: &Server, prompt: &str) -> String {
    let mut command = server.command(&[
        "session", "create", "--title", "t", "--wait", "--prompt", prompt,
    ]);
    let mut child = command.stderr(Stdio::piped()).spawn().unwrap();
    let notice = BufReader::new(child.stderr.take().unwrap()).lines().next();
    assert!(child.try_wait().unwrap().is_none(), "{notice:?}");
    child.kill().unwrap();
    child.wait().unwrap();
    notice.unwrap().unwrap()
}

fn a_wait_tells_of_a_request_and_of_retries_as_they_happen(line: Line) {
    let server = shared(line);
    let asking = line.shell("echo asked-while-waiting");
    for (prompt, expected) in [
        (asking.as_str(), "echo asked-while-waiting"),
        ("FAIL 503", "scripted failure"),
    ] {
        assert_has(first_notice(server, prompt), expected);
        let input = json!({"title": "t", "prompt": prompt, "wait": true, "timeout": 8});
        let failure = server.refused(504, expected, "session.create", input);
        server.ok("session.abort", json!({"sessionId": failure["sessionId"]}));
    }
}

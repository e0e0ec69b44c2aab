//! Following a turn as it happens: over the control route, and in the CLI.

use std::io::{BufRead, BufReader, Read, Write};
use std::process::{Command, Stdio};

use end_to_end::*;

use crate::shared;

on_both_lines!(
    a_wait_streams_its_turn_and_a_reconnect_goes_on_where_it_left,
    tools_requests_and_subagents_are_part_of_the_stream,
    the_cli_prints_a_turn_and_takes_an_answer_on_a_terminal,
    text_that_was_lost_with_opencodes_events_still_comes,
);

fn words(count: usize) -> String {
    (0..count).map(|word| format!("w{word} ")).collect()
}

fn waiting(prompt: &str) -> Value {
    json!({"title": "t", "prompt": prompt, "wait": true})
}

fn a_wait_streams_its_turn_and_a_reconnect_goes_on_where_it_left(line: Line) {
    let server = shared(line);
    let mut events = Vec::new();
    for event in server.events("session.create", waiting("DRIP 20 100")) {
        events.push(event);
        if deltas(&events, "text").contains("w3") {
            break;
        }
    }
    assert_eq!(events[0].name, "session");
    assert_lacks(deltas(&events, "text"), "w19");
    let session = json!({"sessionId": events[0].data["sessionId"]});
    let last_id = events.last().unwrap().id.clone();

    let again = merged(&session, json!({"prompt": "twice"}));
    let refused: Vec<Event> = server
        .events_after(&last_id, "session.send", again)
        .collect();
    assert_eq!(
        (refused.len(), &refused[0].data["code"]),
        (1, &json!("invalid-input"))
    );

    events.extend(server.events_after(&last_id, "session.follow", session.clone()));
    assert_eq!(deltas(&events, "text").trim(), words(20).trim());
    assert_eq!(deltas(&events, "reasoning"), "Thinking");
    let [.., status, result] = &events[..] else {
        panic!()
    };
    assert_eq!(status.data["lastTurn"]["outcome"], "succeeded");
    assert_eq!(result.name, "result");

    let replayed: Vec<Event> = server.events("session.follow", session.clone()).collect();
    assert_eq!(deltas(&replayed, "text"), deltas(&events, "text"));
    let second: Vec<Event> = server
        .events(
            "session.send",
            merged(&session, json!({"prompt": "next", "wait": true})),
        )
        .collect();
    assert_eq!(deltas(&second, "text"), "ECHO next");

    let unknown = server
        .events_after("gone-1", "session.follow", session)
        .next()
        .unwrap();
    assert_eq!(unknown.data["code"], "conflict");
    let failed = server
        .events("session.create", waiting("FAIL 400"))
        .last()
        .unwrap();
    assert_eq!(
        (failed.name.as_str(), &failed.data["code"]),
        ("error", &json!("failed"))
    );
    assert_lacks(failed.data, KEY);
}

fn tools_requests_and_subagents_are_part_of_the_stream(line: Line) {
    let server = shared(line);
    let mut events: Vec<Event> = Vec::new();
    for event in server.events(
        "session.create",
        waiting(&line.subagent(&line.shell("echo asked-below"))),
    ) {
        if event.name == "request" {
            assert_eq!(event.data["command"], "echo asked-below");
            // The start of the id is enough, and so is no request id.
            let start = &text(&events[0].data["sessionId"])[..22];
            server.ok(
                "session.reply",
                json!({"sessionId": start, "decision": "once"}),
            );
        }
        events.push(event);
    }

    let tools: Value = events
        .iter()
        .filter(|event| event.name == "tool")
        .map(|event| event.data.clone())
        .collect();
    assert_eq!(
        column(&tools, "outcome"),
        ["running", "running", "succeeded", "succeeded"],
        "{tools}"
    );
    assert_eq!(tools[1]["input"]["command"], "echo asked-below");
    assert_has(&tools[2]["output"], "asked-below");
    assert_ne!(tools[1]["sessionId"], tools[0]["sessionId"]);
    let said = deltas(&events, "text");
    assert_eq!(said.matches("asked-below").count(), 2, "{said}");
}

fn the_cli_prints_a_turn_and_takes_an_answer_on_a_terminal(line: Line) {
    let server = shared(line);
    let follow = |more: &[&str]| {
        let mut command = server.command(&[
            "session",
            "create",
            "--title=t",
            "--prompt",
            "DRIP 5 10",
            "--follow",
        ]);
        Printed::from(command.args(more).output().unwrap()).ok()
    };
    assert!(follow(&[]).starts_with(words(5).trim()));
    let lines: Value = follow(&["--json"])
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap())
        .collect();
    let names = column(&lines, "event");
    assert_eq!(
        (&names[0], names.last().unwrap()),
        (&json!("session"), &json!("result"))
    );

    // `script` gives the command a terminal.
    let mut script = Command::new("script");
    script.args([
        "-qec",
        r#""$PROGRAM" session create --title t --prompt "$PROMPT" --follow"#,
        "/dev/null",
    ]);
    script
        .env_clear()
        .envs(server.environment())
        .env("PROGRAM", tool("CHAMBERLAIN"))
        .env("PROMPT", line.shell("echo asked-in-place"));
    let mut child = script
        .current_dir(&server.project)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut screen = BufReader::new(child.stdout.take().unwrap());
    let mut shown = Vec::new();
    while !shown.ends_with(b"[y/N]") {
        assert!(
            screen.read_until(b']', &mut shown).unwrap() > 0,
            "{}",
            String::from_utf8_lossy(&shown)
        );
    }
    child.stdin.as_mut().unwrap().write_all(b"y\n").unwrap();
    screen.read_to_end(&mut shown).unwrap();
    assert_has(String::from_utf8_lossy(&shown), "RESULT asked-in-place");
    assert!(child.wait().unwrap().success());
}

fn text_that_was_lost_with_opencodes_events_still_comes(line: Line) {
    let mut server = Server::new(line);
    let opencode = Standalone::start(&mut server);
    server.start();
    let mut events = Vec::new();
    let mut is_cut = false;
    for event in server.events("session.create", waiting("DRIP 40 150")) {
        events.push(event);
        if !is_cut && deltas(&events, "text").contains("w2") {
            opencode.cut_events(false);
            is_cut = true;
        }
    }
    assert_eq!(deltas(&events, "text").trim(), words(40).trim());

    // A server that saw nothing of a turn has it from the transcript.
    server.stop(process::Signal::TERM);
    server.start();
    let session = json!({"sessionId": events[0].data["sessionId"]});
    let replayed: Vec<Event> = server.events("session.follow", session).collect();
    assert_eq!(deltas(&replayed, "text").trim(), words(40).trim());
}

#[test]
fn a_third_party_emits_and_a_client_that_reads_nothing_holds_it_back() {
    let server = Server::new(Line::Two);
    server.install_rogue("v1");
    let server = server.started();
    let emit = |count: u32| json!({"what": "emit", "with": count.to_string()});
    let names: Vec<String> = server
        .events("rogue.do", emit(2))
        .map(|event| event.name)
        .collect();
    assert_eq!(names, ["step", "step", "result"]);
    server.ok("rogue.do", emit(2));

    // Two gigabytes, if nothing held it back.
    let before = process::memory(server.pid());
    let _stalled = server.events("rogue.do", emit(20_000));
    pause(3000);
    server.ok("projects.list", json!({}));
    assert!(process::memory(server.pid()) - before < 50.0);
}

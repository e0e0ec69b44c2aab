//! Finding sessions, and what they changed and cost.

use end_to_end::*;

use crate::shared;

on_both_lines!(
    lists_are_filtered_and_paged,
    a_diff_has_all_turns_and_only_this_sessions_work,
    usage_counts_subagents_and_outlasts_deletion,
    steps_that_were_missed_are_read_from_the_transcript,
    tool_calls_are_read_and_exported,
);

fn lists_are_filtered_and_paged(line: Line) {
    let server = shared(line);
    let scope = json!({"directory": server.repository("lists")});
    let create =
        |more| json!({"sessionId": server.ok("session.create", merged(&scope, more))["sessionId"]});
    let list = |more| server.ok("session.list", merged(&scope, more));
    let titles = |more| column(&list(more)["sessions"], "title");
    let sessions = ["a", "b", "c", "100 x"].map(|title| create(json!({"title": title})));
    let busy = create(json!({"title": "busy", "prompt": "HOLD never", "agent": "plan"}));

    server.ok(
        "session.rename",
        merged(&sessions[0], json!({"title": "Größe 100%"})),
    );
    assert_eq!(titles(json!({"query": "100% GRÖßE"})), ["Größe 100%"]);
    assert_eq!(titles(json!({"status": "busy"})), ["busy"]);
    assert!(titles(json!({"since": "2999-01-01"})).is_empty());
    server.ok("session.abort", busy);
    let row = list(json!({"query": "busy", "since": "1h"}))["sessions"][0].clone();
    assert_eq!([&row["model"], &row["agent"]], ["scripted/echo", "plan"]);

    server.ok("session.archive", sessions[1].clone());
    assert_eq!(titles(json!({"archived": true})), ["b"]);
    assert_eq!(titles(json!({})).len(), 4);
    server.ok(
        "session.archive",
        merged(&sessions[1], json!({"archived": false})),
    );

    let mut paged = Vec::new();
    let mut cursor = Value::Null;
    for _ in 0..3 {
        let page = list(json!({"limit": 2, "cursor": cursor}));
        paged.extend(column(&page["sessions"], "title"));
        cursor = page["nextCursor"].clone();
    }
    assert_eq!((paged.len(), cursor), (5, Value::Null));
    assert_eq!(paged, titles(json!({})));
}

fn a_diff_has_all_turns_and_only_this_sessions_work(line: Line) {
    let server = shared(line);
    let directory = server.repository("diffs");
    let created = server.ok(
        "session.create",
        json!({"directory": directory, "title": "t"}),
    );
    let session = json!({"sessionId": created["sessionId"]});
    let run = |command| {
        server.ok(
            "session.send",
            merged(
                &session,
                json!({"prompt": line.shell(command), "wait": true}),
            ),
        )
    };

    run("echo four >> README.md; echo x > brief.txt");
    write(directory.join("theirs.txt"), "by someone else\n");
    run("echo five >> README.md; rm brief.txt; echo new > 'größe.txt'");

    let files = eventually(|| {
        Some(server.ok("session.diff", session.clone())["files"].clone())
            .filter(|files| files[0]["additions"] == 2)
    });
    assert_eq!(column(&files, "path"), ["README.md", "größe.txt"]);
    assert_eq!(column(&files, "status"), ["modified", "added"]);
    assert_has(text(&files[0]["patch"]), "+four\n+five\n");
}

fn usage_counts_subagents_and_outlasts_deletion(line: Line) {
    let server = shared(line);
    let scope = json!({"directory": server.repository("usage")});
    let input =
        json!({"title": "t", "prompt": line.subagent("below"), "wait": true, "task": "nightly"});
    let session =
        json!({"sessionId": server.ok("session.create", merged(&scope, input))["sessionId"]});

    let usage = server.ok("session.usage", session.clone());
    assert_eq!(usage["tokens"]["output"], 30, "{usage}");
    let cost = usage["cost"].as_f64().unwrap();
    assert_eq!(cost, usage["tokens"]["input"].as_f64().unwrap() / 1000.0);
    let rows = server.ok("session.list", scope.clone())["sessions"].clone();
    assert!(column(&rows, "cost").contains(&usage["cost"]), "{rows}");

    let fork = json!({"sessionId": server.ok("session.fork", session.clone())["sessionId"]});
    assert_eq!(server.ok("session.usage", fork)["cost"], 0.0);
    server.ok("session.delete", session);
    let whole = server.ok("session.usage", merged(&scope, json!({"since": "1h"})));
    assert_eq!(whole, usage);
    assert_eq!(
        [&whole["byModel"][0]["name"], &whole["byTask"][0]["name"]],
        ["scripted/echo", "nightly"]
    );
    assert_eq!(
        server.ok(
            "session.usage",
            merged(&scope, json!({"since": "2999-01-01"}))
        )["cost"],
        0.0
    );
}

fn steps_that_were_missed_are_read_from_the_transcript(line: Line) {
    let server = shared(line);
    let input = json!({"title": "t", "prompt": "first", "wait": true});
    let session = json!({"sessionId": server.ok("session.create", input)["sessionId"]});
    for prompt in ["second", "third", "fourth"] {
        let input = merged(&session, json!({"prompt": prompt, "wait": true}));
        server.ok("session.send", input);
    }
    let usage = server.ok("session.usage", session.clone());
    assert_eq!(usage["tokens"]["output"], 40, "{usage}");

    for missed in ["max(at)", "min(at)", "steps.at"] {
        let own = format!("session = '{}'", text(&session["sessionId"]));
        let forget = format!(
            "DELETE FROM steps WHERE {own} \
             AND at = (SELECT {missed} FROM steps AS others WHERE {own})"
        );
        server.sql(&server.home.join("chamberlain.db"), &forget);
        let again = server.ok("session.usage", session.clone());
        assert_eq!(again["tokens"], usage["tokens"], "{missed}");
    }
}

fn tool_calls_are_read_and_exported(line: Line) {
    let server = shared(line);
    let session = server.prompt(&line.shell("echo printed"));
    let read = server.ok(
        "session.messages",
        merged(&session, json!({"wait": true, "tools": true})),
    );
    let call = &read["messages"][1]["tools"][0];
    assert_eq!(
        [&call["input"]["command"], &call["outcome"]],
        ["echo printed", "succeeded"],
        "{read}"
    );

    let markdown = server
        .cli(&format!(
            "session export --session {}",
            text(&session["sessionId"])
        ))
        .ok();
    assert!(markdown.starts_with("# test\n"), "{markdown}");
    assert_has(&markdown, "## Assistant (scripted/echo)");
    assert_has(&markdown, "```text\nprinted");
}

#[test]
fn a_token_reviews_nothing_beyond_its_project() {
    let server = crate::shared(Line::Two);
    let token = server.new_token("reviewer --bind --project app");
    let elsewhere = json!({"directory": server.repository("not-for-reviewers")});
    let created = server.ok("session.create", merged(&elsewhere, json!({"title": "t"})));
    let session = json!({"sessionId": created["sessionId"]});
    for action in ["follow", "diff", "usage", "export", "archive"] {
        let (status, _) = server.call_with(&token, &format!("session.{action}"), session.clone());
        assert_eq!(status, 403, "{action}");
    }
    for action in ["session.usage", "worktree.list"] {
        assert_eq!(
            server.call_with(&token, action, elsewhere.clone()).0,
            403,
            "{action}"
        );
    }
    let task = json!({"name": "stray", "prompt": "x", "daily": "3:00", "targetSessionId": created["sessionId"]});
    server.refused(400, "of this project", "schedule.create", task);
}

//! Where OpenCode does what a client would not expect.

use std::path::PathBuf;

use end_to_end::*;

use crate::shared;

on_both_lines!(
    opencodes_own_catalog_is_searched_and_a_turn_runs_beside_it,
    a_command_that_runs_a_subagent_is_sent_awaited_and_aborted,
    a_commands_own_model_and_agent_are_reported,
    half_an_emoji_leaves_a_session_readable,
    a_fork_takes_its_selection_from_the_history_that_it_keeps,
    an_edit_of_a_projects_configuration_applies,
    a_caller_who_hangs_up_spoils_no_directory,
);

fn configured(server: &Server, name: &str, configuration: Value) -> PathBuf {
    let directory = server.repository(name);
    write(directory.join("opencode.json"), configuration.to_string());
    directory
}

fn a_command_that_runs_a_subagent_is_sent_awaited_and_aborted(line: Line) {
    let server = shared(line);
    let command = json!({"template": "Delegated $ARGUMENTS", "subtask": true});
    let directory = configured(server, "subtask", json!({"command": {"sub": command}}));
    let start = |prompt: &str| {
        let created = server.ok(
            "session.create",
            json!({"directory": directory, "title": "t", "prompt": prompt}),
        );
        assert_eq!(created["promptDispatched"], true, "{created}");
        json!({"sessionId": created["sessionId"]})
    };
    let session = start("/sub work\nHOLD subtask");
    until(|| !server.model.turns_about("HOLD subtask").is_empty());
    assert_eq!(
        server.ok("session.status", session.clone())["sessionStatus"]["type"],
        "busy"
    );
    server.model.release("subtask");
    let answer = server.ok(
        "session.messages",
        merged(&session, json!({"wait": true, "lastAssistant": true})),
    );
    assert_has(&answer["messages"][0]["text"], "Delegated work");

    let input = json!({
        "directory": directory,
        "prompt": "/sub more",
        "wait": true,
        "lastAssistant": true,
    });
    assert_has(
        &server.ok("session.create", input)["lastAssistantMessage"]["text"],
        "Delegated more",
    );

    let held = start("/sub forever\nHOLD never");
    until(|| !server.model.turns_about("Delegated forever").is_empty());
    assert_eq!(
        server.ok("session.abort", held)["sessionStatus"]["type"],
        "idle"
    );
}

#[test]
fn opencodes_own_goal_command_is_sent_and_awaited() {
    let server = shared(Line::Two);
    let created = server.ok(
        "session.create",
        json!({"title": "t", "prompt": "/goal do it", "wait": true, "lastAssistant": true}),
    );
    assert_has(&created["lastAssistantMessage"]["text"], "ECHO");
    let clear = json!({"sessionId": created["sessionId"], "prompt": "/goal clear", "wait": true});
    assert_eq!(server.ok("session.send", clear)["promptDispatched"], true);
}

fn a_commands_own_model_and_agent_are_reported(line: Line) {
    let server = shared(line);
    let command = json!({"template": "Own", "model": "scripted/other", "agent": "plan"});
    let directory = configured(server, "own-model", json!({"command": {"own": command}}));
    let created = server.ok(
        "session.create",
        json!({"directory": directory, "prompt": "/own", "wait": true, "lastAssistant": true}),
    );
    assert_eq!(created["model"]["modelID"], "other");
    assert_eq!(created["agent"], "plan");
    assert_eq!(created["lastAssistantMessage"]["model"], "scripted/other");
}

fn half_an_emoji_leaves_a_session_readable(line: Line) {
    assert_eq!(shared(line).ask("HALF emoji"), "cut \u{fffd}");
}

fn a_fork_takes_its_selection_from_the_history_that_it_keeps(line: Line) {
    let server = shared(line);
    let turn =
        |action, input| server.ok(action, merged(&json!({"prompt": "x", "wait": true}), input));
    let planned = turn(
        "session.create",
        json!({"agent": "plan", "model": "scripted/other"}),
    );
    let session = json!({"sessionId": planned["sessionId"]});
    let built = turn(
        "session.send",
        merged(
            &session,
            json!({"agent": "build", "model": "scripted/echo"}),
        ),
    );
    let at_boundary = merged(&session, json!({"messageId": built["promptId"]}));
    let unprompted = server.ok("session.fork", at_boundary.clone());
    for forked in [
        turn("session.fork", at_boundary),
        turn(
            "session.send",
            json!({"sessionId": unprompted["sessionId"]}),
        ),
    ] {
        assert_eq!(forked["agent"], "plan");
        assert_eq!(forked["model"]["modelID"], "other");
    }
}

fn an_edit_of_a_projects_configuration_applies(line: Line) {
    let server = shared(line);
    let directory = configured(server, "edited", json!({}));
    let is_a_command = || {
        let input = json!({"directory": directory, "prompt": "/added", "wait": true});
        server.ok("session.create", input)["dispatchedAsCommand"] == true
    };
    assert!(!is_a_command());
    let edited = json!({"command": {"added": {"template": "Added"}}});
    write(directory.join("opencode.json"), edited.to_string());
    until(is_a_command);
}

#[test]
fn a_broken_configuration_on_1_x_is_named_without_its_contents() {
    let server = Server::running(Line::One);
    let files = [
        (
            "opencode.json",
            r#"{"permission": {"bash": "hush"}}"#,
            "is not valid at permission.bash",
        ),
        (
            "opencode.jsonc",
            r#"{"username": "hush" "share": "disabled"}"#,
            "cannot be parsed",
        ),
    ];
    for (name, contents, problem) in files {
        let directory = server.repository(&format!("broken-{name}"));
        write(directory.join(name), contents);
        let input = json!({"directory": directory, "prompt": "hi", "wait": true});
        let failure = server.refused(
            400,
            &format!("/{name} {problem}"),
            "session.create",
            input.clone(),
        );
        assert_lacks(&failure, "hush");
        assert_has(&failure, "chamberlain opencode restart");

        write(directory.join(name), "{}");
        server.cli("opencode restart").ok();
        server.ok("session.create", input);
    }
}

#[test]
fn a_compaction_on_1_x_does_not_replace_the_answer() {
    let mut server = Server::new(Line::One);
    // The scripted model counts 300 tokens for each message, so a third turn fills this.
    let limit = json!({"context": 1700, "output": 100});
    server.opencode["provider"]["scripted"]["models"]["other"]["limit"] = limit;
    server.start();
    let first = json!({"title": "t", "prompt": "first", "model": "scripted/other", "wait": true});
    let session = json!({"sessionId": server.ok("session.create", first)["sessionId"]});
    let send = |prompt| {
        let input = json!({"prompt": prompt, "wait": true, "timeout": 60, "lastAssistant": true});
        server.ok("session.send", merged(&session, input))
    };
    send("second");
    let sent = send("third");
    assert!(
        !server
            .model
            .turns_about("Continue if you have next steps")
            .is_empty()
    );
    assert_eq!(sent["lastAssistantMessage"]["text"], "ECHO third");
    let read = server.ok(
        "session.messages",
        merged(&session, json!({"lastAssistant": true})),
    );
    assert_eq!(read["messages"][0]["text"], "ECHO third");
}

fn a_caller_who_hangs_up_spoils_no_directory(line: Line) {
    let server = shared(line);
    for milliseconds in [20, 50, 100, 200] {
        let directory = server.repository(&format!("left-after-{milliseconds}"));
        let input = json!({"directory": directory, "query": "echo"});
        let connection = server.begin("models.search", input.clone());
        pause(milliseconds);
        drop(connection);
        assert_has(server.ok("models.search", input), "scripted");
    }
}

/// The other tests have an empty one.
fn opencodes_own_catalog_is_searched_and_a_turn_runs_beside_it(line: Line) {
    let mut server = Server::new(line);
    server.env.remove(CATALOG_VARIABLE);
    server.opencode["enabled_providers"] = json!(["scripted", "anthropic"]);
    let options = json!({"baseURL": server.model.site.url("/v1"), "apiKey": KEY});
    server.opencode["provider"]["anthropic"] = json!({"options": options});
    server.start();

    let found = server.ok("models.search", json!({"query": "claude"}));
    assert_has(&found, "anthropic/claude");
    assert_lacks(&found, KEY);
    assert_eq!(server.ask("hello"), "ECHO hello");
}

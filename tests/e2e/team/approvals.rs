//! A user's commands and edits ask first.

use end_to_end::*;

use super::shared;

fn has_file(user: &Caller<'_>, session: &Value, path: &str) -> bool {
    user.http("GET", &file_route(session, path), "").0 == 200
}

/// Sends a prompt that must ask, and gives that decision.
fn decide(user: &Caller<'_>, session: &Value, prompt: &str, decision: &str) {
    user.ok("session.send", merged(session, json!({"prompt": prompt})));
    let request = user.pending_request(session);
    let reply = json!({"requestId": request["id"], "decision": decision});
    user.ok("session.reply", merged(session, reply));
    user.ok("session.messages", merged(session, json!({"wait": true})));
}

#[test]
fn every_way_to_run_or_write_asks_and_a_refusal_stands() {
    let first = shared().user("first");
    let session = first.session(json!({}));
    let prompts = [
        Line::Two.shell("touch made"),
        // OpenCode finds no command in this one.
        Line::Two.shell("> made"),
        Line::Two.write("made".as_ref()),
    ];
    for prompt in prompts {
        decide(&first, &session, &prompt, "reject");
        assert!(!has_file(&first, &session, "made"), "{prompt}");
    }
    decide(&first, &session, &Line::Two.shell("touch made"), "once");
    assert!(has_file(&first, &session, "made"));

    for (code, refusal) in [
        (
            r#"tools.shell({command: "touch coded", description: "x"})"#,
            "Unknown tool",
        ),
        (
            r#"tools.write({path: "coded", content: "x"})"#,
            "Unknown tool",
        ),
        (
            r#"tools.opencode.session_rename({title: "renamed"})"#,
            "Unknown tool",
        ),
        (
            r#"tools.opencode_session_rename({title: "renamed"})"#,
            "Unknown tool",
        ),
        (
            r#"tools.opencode.worktree_remove({directory: "x"})"#,
            "closed to users' agents",
        ),
    ] {
        let input = json!({"code": format!("await {code}")});
        assert_has(first.use_tool(&session, "execute", input), refusal);
    }
    let malformed = first.use_tool(&session, "shell", json!({"cmd": "touch coded"}));
    assert_has(malformed, "command: Missing key");
    assert!(!has_file(&first, &session, "coded"));
    assert_lacks(first.ok("session.list", json!({"all": true})), "renamed");
}

#[test]
fn always_holds_for_its_own_round_and_overrides_no_denial() {
    let first = shared().user("first");
    let session = first.session(json!({}));
    let approved = json!({"prompt": format!("HOLD rounds\n{}", Line::Two.shell("touch one")), "approval": "always"});
    first.ok("session.send", merged(&session, approved));
    let queued = json!({"prompt": Line::Two.shell("touch two"), "delivery": "queue"});
    first.ok("session.send", merged(&session, queued));
    first.server.model.release("rounds");
    assert_has(first.pending_request(&session), "touch two");
    assert!(has_file(&first, &session, "one"));
    assert!(!has_file(&first, &session, "two"));
    first.ok("session.abort", session);

    let planning = first.session(json!({}));
    let write = Line::Two.write("planned".as_ref());
    let turn = json!({"prompt": write, "agent": "plan", "approval": "always", "wait": true});
    first.ok("session.send", merged(&planning, turn));
    assert!(!has_file(&first, &planning, "planned"));
}

#[test]
fn an_agent_neither_answers_a_request_nor_approves_a_round() {
    let first = shared().user("first");
    let asking = first.session(json!({"prompt": Line::Two.shell("touch made")}));
    first.pending_request(&asking);
    let own = first.session(json!({}));
    for (action, parameters) in [
        (
            "session.reply",
            merged(&asking, json!({"decision": "once"})),
        ),
        (
            "session.create",
            json!({"prompt": "x", "approval": "always"}),
        ),
    ] {
        let call = json!({"action": action, "parameters": parameters});
        assert_has(first.use_tool(&own, "openchamber", call), "only a person");
    }
    assert!(!has_file(&first, &asking, "made"));
    first.ok("session.abort", asking);
}

//! The `memory` family through real agents.

use end_to_end::*;

on_both_lines!(an_agent_saves_and_a_later_one_is_told_the_titles);

fn an_agent_saves_and_a_later_one_is_told_the_titles(line: Line) {
    let server = Server::running(line);
    assert!(server.tool("openchamber_memory").is_none());
    server.refused(403, "agentMemoryToolEnabled", "memory.list", json!({}));
    server.settings(json!({
        "agentMemoryToolEnabled": true,
        "projects": [{"path": server.project}, {"path": server.repository("docs")}],
    }));
    server.cli("opencode restart").ok();

    server.ok(
        "memory.save",
        json!({"projectId": "docs", "scope": "project", "title": "Theirs", "body": "private"}),
    );
    let save = |body: &str| {
        server.agent(
            "openchamber_memory",
            "save",
            json!({"scope": "project", "title": "Test command", "body": body}),
        )
    };
    assert_eq!(save("make check")["ok"], true);
    assert_has(&save(&"x".repeat(2001))["error"], "shorten it to 2000");

    let told = server.model_request()["messages"].to_string();
    assert_has(&told, "Test command");
    for part in ["Theirs", "make check"] {
        assert_lacks(&told, part);
    }
    assert_eq!(
        server.agent(
            "openchamber_memory",
            "read",
            json!({"title": "test COMMAND"})
        )["data"]["memory"]["body"],
        "make check"
    );
    assert_eq!(
        server.agent("openchamber_memory", "list", json!({"projectId": "docs"}))["error"]["code"],
        "denied"
    );
}

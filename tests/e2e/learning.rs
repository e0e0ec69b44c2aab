//! The `learning` family, for one operator.

use end_to_end::*;

on_both_lines!(a_preference_and_a_procedure_are_kept_with_their_source_and_can_be_undone);

fn learning(line: Line, quiet_seconds: u32) -> Server {
    let server = Server::new(line);
    let on = json!({"enabled": true});
    server.settings(json!({"learning": on, "skills": on, "agentMemoryToolEnabled": true}));
    server
        .cli(&format!(
            "component config learning quietSeconds {quiet_seconds}"
        ))
        .ok();
    server.started()
}

fn a_preference_and_a_procedure_are_kept_with_their_source_and_can_be_undone(line: Line) {
    let server = learning(line, 0);
    let preference = json!({"kind": "preference", "title": "Tabs", "body": "Indents with tabs."});
    let procedure =
        json!({"kind": "procedure", "name": "ship", "description": "Shipping", "body": "1. Tag."});
    let session = server.prompt(&format!("LEARN {preference}\nLEARN {procedure}"));
    let id = text(&session["sessionId"]);
    let lessons = eventually(|| {
        let lessons = server.ok("learning.list", json!({}))["lessons"].clone();
        lessons.get(1).is_some().then_some(lessons)
    });
    assert_eq!(column(&lessons, "sessionId"), [id, id]);
    let [review] = &server.model.reviews_of("Indents")[..] else {
        panic!("it is reviewed once");
    };
    assert!(review["tools"].as_array().is_none_or(Vec::is_empty));
    assert_has(server.cli("memory read --title Tabs").ok(), id);
    assert_has(server.cli("skill proposals").ok(), id);
    server.refused(404, "no skill", "skill.read", json!({"name": "ship"}));

    for lesson in column(&lessons, "lessonId") {
        server.cli(&format!("learning undo {}", text(&lesson))).ok();
    }
    assert_eq!(server.ok("memory.list", json!({}))["memories"], json!([]));
    assert_eq!(
        server.ok("skill.proposals", json!({}))["proposals"],
        json!([])
    );
    assert_eq!(server.ok("learning.list", json!({}))["lessons"], json!([]));
}

#[test]
fn no_review_is_spent_on_a_deleted_session_on_a_bound_tokens_or_past_the_budget() {
    let server = learning(Line::Two, 4);
    server
        .cli("component config learning reviewsPerDay one")
        .fails(2, "a whole number from 0");
    server.cli("component config learning reviewsPerDay 1").ok();
    let turn = |prompt: &str| json!({"title": "test", "prompt": prompt, "wait": true});
    server.ok_with(
        &server.new_token("ci --bind"),
        "session.create",
        turn("by a token"),
    );
    let shared = server.ok("session.create", json!({"title": "test"}));
    let shared = json!({"sessionId": shared["sessionId"], "wait": true});
    for token in [server.new_token("stranger --bind"), server.token()] {
        server.ok_with(
            &token,
            "session.send",
            merged(&shared, json!({"prompt": "in turns"})),
        );
    }
    let deleted = server.ok("session.create", turn("soon deleted"));
    server.ok("session.delete", json!({"sessionId": deleted["sessionId"]}));
    server.ask("within the budget");
    pause(1000);
    server.ask("past the budget");

    let count = "SELECT count(*) FROM wakeups WHERE name LIKE 'review/%'";
    until(|| !server.model.reviews_of("within the budget").is_empty());
    until(|| server.sql(&server.home.join("chamberlain.db"), count) == "0");
    assert_eq!(server.model.reviews_of("").len(), 1);
    let listed = server.ok("learning.list", json!({}));
    assert_extends(&listed, &json!({"lessons": [], "reviewsToday": 1}));
}

//! A user's day, with a real issuer, a confined OpenCode, MCP's reference server and the scripted
//! model. It is both a test and `make demo-team`.

use serde_json::{Value, json};

use crate::{
    Caller, Issuer, assert_has, assert_lacks, calling, deltas, eventually, file_route, in_turn,
    merged, reference_server, text,
};

pub const PREFERENCE: &str = "Prefers metric units";

type Tell<'a> = &'a mut dyn FnMut(&str);

/// `tell` gets a line for each thing that has been seen to happen.
pub fn play(mut tell: impl FnMut(&str)) {
    let issuer = Issuer::start();
    let on = json!({"enabled": true});
    let server = issuer.server(json!({"agentMemoryToolEnabled": true, "jobs": on, "learning": on}));
    server.cli("component config learning quietSeconds 1").ok();
    server
        .cli(&format!(
            "connector add tools --project app --read-only echo -- {}",
            reference_server()
        ))
        .ok();
    let server = server.started();

    let sign_in = |name: &str| {
        let claims = json!({"email": format!("{name}@example.com"), "groups": ["developers"]});
        server
            .caller(&issuer.token("opaque", name, claims))
            .in_project()
    };
    let user = sign_in("developer");
    tell(&format!(
        "Signed in through the issuer, as {}",
        user.me().1["user"]["name"]
    ));
    let session = user.session(json!({}));
    upload_and_stream(&user, &session, &mut tell);
    approve_connector_call(&user, &session, &mut tell);
    answer_client_action(&user, &session, &mut tell);
    run_job(&user, &mut tell);

    let lesson =
        json!({"kind": "preference", "title": PREFERENCE, "body": "Give lengths in metres."});
    user.ask(
        &session,
        &format!("From now on, use metric units.\nLEARN {lesson}"),
    );
    let learned = eventually(|| {
        user.ok("learning.list", json!({}))["lessons"]
            .get(0)
            .cloned()
    });
    assert_eq!(server.model.reviews_of(PREFERENCE)[0]["model"], "other");
    tell(&format!(
        "A review of {} kept a {}",
        text(&learned["sessionId"]),
        text(&learned["kind"])
    ));

    let briefing_for = |user: &Caller<'_>, prompt: &str| {
        user.ask(&user.session(json!({})), prompt);
        server.model.turns_about(prompt).remove(0)
    };
    assert_lacks(
        briefing_for(&sign_in("colleague"), "How far is it?"),
        PREFERENCE,
    );
    tell("Another user's agent is told nothing of it");
    assert_has(briefing_for(&user, "How deep is the harbour?"), PREFERENCE);
    tell(&format!(
        "In a new session, the user's own agent is told: {PREFERENCE}"
    ));
}

fn upload_and_stream(user: &Caller<'_>, session: &Value, tell: Tell<'_>) {
    let route = file_route(session, "depths.csv");
    assert_eq!(user.http("PUT", &route, "harbour,12\n").0, 200);
    assert_has(
        user.use_tool(session, "read", json!({"path": "depths.csv"})),
        "harbour,12",
    );
    tell("Uploaded depths.csv, and the agent read it");

    let turn = merged(session, json!({"prompt": "DRIP 8 40", "wait": true}));
    let events: Vec<_> = user.events("session.send", turn).collect();
    let streamed = deltas(&events, "text");
    assert_has(&streamed, "w0 w1");
    tell(&format!("Streamed a turn: {streamed}"));
}

/// Streams a turn, and replies to its event of that name. Returns the event and the answer.
fn reply_in_turn(
    user: &Caller<'_>,
    session: &Value,
    turn: Value,
    event: &str,
    reply: Value,
) -> (Value, String) {
    let turn = merged(&turn, json!({"wait": true, "lastAssistant": true}));
    let mut events = user.events("session.send", merged(session, turn));
    let asked = events.find(|found| found.name == event).unwrap().data;
    let reply = merged(&reply, json!({"requestId": asked["id"]}));
    user.ok("session.reply", merged(session, reply));
    let result = events.last().unwrap().data;
    (
        asked,
        text(&result["lastAssistantMessage"]["text"]).to_owned(),
    )
}

fn approve_connector_call(user: &Caller<'_>, session: &Value, tell: Tell<'_>) {
    let sum = json!({"connector": "tools", "tool": "get-sum", "arguments": {"a": 12, "b": 3}});
    let turn = json!({"prompt": calling("connector.call", sum)});
    let (request, answer) =
        reply_in_turn(user, session, turn, "request", json!({"decision": "once"}));
    assert_has(&answer, "is 15");
    tell(&format!(
        "Approved `{}`, and the agent got: {answer}",
        text(&request["command"])
    ));
}

fn answer_client_action(user: &Caller<'_>, session: &Value, tell: Tell<'_>) {
    let turn = json!({
        "prompt": calling("client.invoke", json!({"name": "zoom", "input": {"level": 3}})),
        "clientActions": [{"name": "zoom", "description": "Zoom the map", "parameters": {"type": "object"}}],
    });
    let receipt = json!({"result": {"shown": "harbour"}});
    let (asked, answer) = reply_in_turn(user, session, turn, "client-action", receipt);
    assert_has(&answer, "harbour");
    tell(&format!(
        "The application did {} with {}, and the agent got: {answer}",
        asked["name"], asked["input"]
    ));
}

fn run_job(user: &Caller<'_>, tell: Tell<'_>) {
    let steps = [
        format!("CALL read {}", json!({"path": "README.md"})),
        calling(
            "job.complete",
            json!({"report": "The README has three lines."}),
        ),
    ];
    let submitted = user.ok(
        "job.submit",
        json!({"prompt": in_turn(&steps), "requestId": "story"}),
    );
    let job = eventually(|| {
        let found = user.ok("job.status", json!({"jobId": submitted["jobId"]}));
        Some(found["job"].clone()).filter(|job| !job["endedAt"].is_null())
    });
    assert_eq!(job["status"], "completed", "{job}");
    tell(&format!(
        "The job {} reported: {}",
        text(&job["jobId"]),
        text(&job["report"])
    ));
}

//! Actions that an application offers with a prompt.

use end_to_end::*;

on_both_lines!(an_application_is_asked_and_its_first_answer_is_the_receipt);

fn turn(input: Value) -> Value {
    let parameters = json!({"type": "object", "properties": {"level": {"type": "integer"}}});
    json!({
        "prompt": calling("client.invoke", json!({"name": "zoom", "input": input})),
        "clientActions": [{"name": "zoom", "description": "Zoom the map", "parameters": parameters}],
        "wait": true,
        "lastAssistant": true,
    })
}

fn an_application_is_asked_and_its_first_answer_is_the_receipt(line: Line) {
    let server = Server::running(line);
    assert_lacks(server.model_request(), "client.invoke");

    let mut events = server.events("session.create", turn(json!({"level": 3})));
    let asked = events
        .find(|event| event.name == "client-action")
        .unwrap()
        .data;
    assert_extends(&asked, &json!({"name": "zoom", "input": {"level": 3}}));
    assert_has(
        &server.model.turns_about("client.invoke")[0],
        "Zoom the map",
    );
    let session = json!({"sessionId": asked["sessionId"]});
    let status = server.ok("session.status", session.clone());
    assert_eq!(
        status["sessionStatus"]["requests"][0]["clientAction"]["name"],
        "zoom"
    );

    let reply = merged(
        &session,
        json!({"requestId": asked["id"], "result": {"shown": "harbour"}}),
    );
    server.ok("session.reply", reply.clone());
    server.refused(409, "answered already", "session.reply", reply);
    assert_has(
        &events.last().unwrap().data["lastAssistantMessage"]["text"],
        "harbour",
    );

    let answer = |input: Value| {
        server.ok("session.send", merged(&session, input))["lastAssistantMessage"].clone()
    };
    assert_has(answer(turn(json!({"level": "far"}))), "does not fit zoom");
    let without_offer = merged(&turn(json!({})), json!({"clientActions": []}));
    assert_has(answer(without_offer), "offers no client actions");
    server.cli("component config client deadlineSeconds 1").ok();
    assert_has(answer(turn(json!({}))), "no client answered");
}

#[test]
fn an_offer_that_cannot_work_is_refused_before_a_session_is_made() {
    let server = Server::running(Line::Two);
    let broken =
        json!({"prompt": "x", "clientActions": [{"name": "zoom", "parameters": {"type": "map"}}]});
    server.refused(400, "no JSON Schema", "session.create", broken);
    server.refused(
        400,
        "goal",
        "session.create",
        merged(&turn(json!({})), json!({"goal": true})),
    );
    assert_eq!(
        server
            .call_with(
                &server.new_token("script"),
                "session.create",
                turn(json!({}))
            )
            .0,
        403
    );
    assert_eq!(server.ok("session.list", json!({}))["sessions"], json!([]));
}

#[test]
fn the_example_page_moves_its_map_for_the_agent() {
    let site = Site::start(|seen| {
        let read = |name: &str| {
            std::fs::read_to_string(repository_file("examples/map").join(name)).unwrap()
        };
        match seen.path.as_str() {
            "/map.js" => Reply::new(200, "text/javascript", read("map.js")),
            _ => Reply::page(read("index.html")),
        }
    });
    let server = Server::new(Line::Two);
    server.settings(json!({"allowedOrigins": [site.url("")]}));
    let server = server.started();
    // A server's own browser may not reach that server.
    let desk = Server::running(Line::Two);

    desk.ok("browser.open", json!({"url": site.url("/")}));
    let prompt = calling(
        "client.invoke",
        json!({"name": "show", "input": {"place": "harbour"}}),
    );
    for (field, value) in [
        ("server", &*server.url),
        ("token", &server.token()),
        ("project", "app"),
        ("prompt", &prompt),
    ] {
        desk.ok(
            "browser.type",
            json!({"selector": format!("#{field}"), "value": value}),
        );
    }
    desk.ok("browser.click", json!({"selector": "#send"}));
    let page = eventually(|| {
        let page = desk.ok("browser.snapshot", json!({}))["text"].clone();
        text(&page).contains("RESULT").then_some(page)
    });
    assert_has(&page, "Shown: harbour");
    assert_has(text(&page), r#"{"shown":"harbour"}"#);
}

//! `models.json`, and the relay that keeps its keys from users.

use end_to_end::*;

use super::shared;

on_both_lines!(the_model_file_is_the_operators_only_source_of_models);

fn the_model_file_is_the_operators_only_source_of_models(line: Line) {
    let server = Server::with_model_file(line).started();
    assert_eq!(server.ask("hello"), "ECHO hello");
    assert_eq!(server.model.turns_about("hello")[0]["model"], "echo");
    assert_eq!(server.cli("models search -q").ok(), "team/chat");
    for model in ["scripted/echo", "team/retired", "team/helper"] {
        server.refused(
            400,
            model,
            "session.create",
            json!({"prompt": "x", "model": model}),
        );
    }
}

#[test]
fn models_check_covers_hidden_models_and_needs_no_server() {
    let mut server = Server::with_model_file(Line::Two);
    let checked = server.cli("models check").ok();
    assert_has(&checked, "team/helper");
    assert_lacks(&checked, "retired");

    let mut file = server.model_file();
    file["providers"]["team"]["models"]["helper"]["model_id"] = json!("missing");
    let elsewhere = server.root.join("elsewhere.json");
    write(&elsewhere, file.to_string());
    server
        .env
        .insert("CHAMBERLAIN_MODELS".into(), elsewhere.display().to_string());
    let failed = server.cli("models check");
    for hidden in [KEY, &server.model.site.host] {
        assert_lacks(failed.out.clone() + &failed.err, hidden);
    }
    failed.fails(1, "absent upstream");
}

#[test]
fn a_providers_error_reaches_a_user_without_its_key_or_address() {
    let server = shared();
    let first = server.user("first");
    let (_, failure) = first.call(
        "session.create",
        json!({"title": "test", "prompt": "FAIL 400", "wait": true}),
    );
    assert_has(&failure, "scripted failure");
    let shown = json!([
        failure,
        first.ok("models.search", json!({})),
        first.ok("models.list", json!({}))
    ]);
    for hidden in [KEY, "provider.invalid", &server.model.site.host, "helper"] {
        assert_lacks(&shown, hidden);
    }
}

fn anthropic_answer(text: &str) -> Reply {
    let usage = json!({"input_tokens": 40, "output_tokens": 1});
    let message = json!({"id": "m", "type": "message", "role": "assistant", "model": "big", "content": [], "usage": usage});
    let events = [
        json!({"type": "message_start", "message": message}),
        json!({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}),
        json!({"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": text}}),
        json!({"type": "content_block_stop", "index": 0}),
        json!({"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": {"output_tokens": 7}}),
        json!({"type": "message_stop"}),
    ];
    let lines = events.map(|event| {
        format!(
            "event: {}\ndata: {event}\n\n",
            end_to_end::text(&event["type"])
        )
    });
    Reply::new(200, "text/event-stream", lines.concat())
}

#[test]
fn the_relay_also_speaks_anthropics_protocol() {
    let provider = Site::start(|_| anthropic_answer("in the other protocol"));
    let server = Server::for_team(json!({}));
    let mut file = server.model_file();
    file["providers"]["other"] = json!({
        "api_url": provider.url("/v1"),
        "api_key": "{env:TEAM_KEY}",
        "protocol": "anthropic",
        "models": {"large": {"model_id": "big", "limits": {"context": 100_000, "output": 4000}}},
    });
    file["defaults"]["chat"] = json!("other/large");
    server.write_models(&file);
    let server = server.started();
    let first = server.user("first");
    assert_eq!(
        first.ask(&first.session(json!({})), "hello"),
        "in the other protocol"
    );
    let seen = &provider.seen()[0];
    assert_eq!(
        [seen.path.as_str(), seen.header("x-api-key")],
        ["/v1/messages", KEY]
    );
    let usage = eventually(|| {
        server.cli("user usage --json").json()["usage"]
            .get(0)
            .cloned()
    });
    assert_extends(
        &usage,
        &json!({"model": "other/large", "inputTokens": 40, "outputTokens": 7}),
    );
}

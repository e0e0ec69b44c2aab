//! `models.check` and `startupChecks`.

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(
    each_model_is_reported_with_its_reason_and_no_secret,
    a_set_up_that_works_does_not_fail
);

fn each_model_is_reported_with_its_reason_and_no_secret(line: Line) {
    let mut server = Server::new(line);
    let bystander = Site::start(|_| Reply::page(""));
    let target = bystander.url("/models");
    let odd = Site::start(move |seen| match seen.path.as_str() {
        "/moved/models" => Reply::redirect(&target),
        "/bare/models" => Reply::new(404, "text/plain", ""),
        "/down/models" => Reply::new(503, "text/plain", ""),
        _ => Reply::page("<html>"),
    });
    let providers = &mut server.opencode["provider"];
    providers["scripted"]["models"]["alias"] = json!({"id": "other"});
    providers["scripted"]["models"]["retired"] = json!({"name": "Retired"});
    providers["locked"] = server.model.provider("wrong-key", json!({"echo": {}}));
    for name in ["moved", "bare", "down", "garbled"] {
        providers[name] = server.model.provider(KEY, json!({"echo": {}}));
        providers[name]["options"]["baseURL"] = odd.url(&format!("/{name}")).into();
    }
    server.opencode["enabled_providers"] =
        json!(["scripted", "locked", "moved", "bare", "down", "garbled"]);
    server.settings(json!({"defaultModel": "scripted/alias", "startupChecks": ["models.check"]}));
    server.start();
    assert_eq!(
        column(
            &server.cli("models check --json").json()["models"],
            "status"
        ),
        ["ok", "ok"]
    );

    server.ok(
        "schedule.create",
        json!({
            "name": "old",
            "prompt": "x",
            "model": "scripted/retired",
            "daily": "3:00",
            "disabled": true,
        }),
    );
    server.cli("models check").fails(1, "task old");
    server.settings(json!({
        "favoriteModels": [{"providerID": "scripted", "modelID": "typo"}],
        "startupChecks": ["models.check"],
    }));
    let report = server.refused(500, "will not work", "models.check", json!({"all": true}));
    let expected = [
        ("scripted/other", "ok", None),
        ("scripted/typo", "failed", Some("unknown to OpenCode")),
        ("scripted/retired", "failed", Some("absent upstream")),
        ("locked/echo", "failed", Some("authentication refused")),
        ("down/echo", "failed", Some("unreachable")),
        ("moved/echo", "failed", Some("invalid inventory")),
        ("garbled/echo", "failed", Some("invalid inventory")),
        (
            "bare/echo",
            "unverifiable",
            Some("the provider has no inventory to ask"),
        ),
    ];
    for (model, status, reason) in expected {
        let found = report["models"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["model"] == model)
            .unwrap();
        assert_eq!(
            (text(&found["status"]), found["reason"].as_str()),
            (status, reason),
            "{model}"
        );
    }
    assert!(
        bystander.seen().is_empty()
            && server
                .model
                .site
                .seen()
                .iter()
                .all(|seen| seen.path.ends_with("/models"))
    );
    for secret in [
        KEY,
        "wrong-key",
        odd.host.as_str(),
        server.model.site.host.as_str(),
    ] {
        assert_lacks(format!("{report}{}", server.log()), secret);
    }

    server.stop(Signal::TERM);
    server
        .cli("serve --port 0")
        .fails(1, "the start-up check models.check failed");
}

/// Providers by the first part of the path, as the real ones answer.
fn real_providers(seen: &Seen) -> Reply {
    let (path, query) = seen.path.split_once('?').unwrap_or((&seen.path, ""));
    let listing = |id: &str, has_more: bool| {
        Reply::json(200, json!({"data": [{"id": id}], "has_more": has_more}))
    };
    match path {
        "/alias/models" | "/guess/models" => listing("echo-20251001", false),
        "/alias/models/echo" => Reply::json(200, json!({"id": "echo-20251001"})),
        "/paged/models" if query.contains("after=first") => listing("echo", false),
        "/paged/models" => listing("first", true),
        "/scoped/models" => Reply::json(403, json!({})),
        "/header/models" | "/oauth/models" => Reply::json(401, json!({})),
        "/bad-key/models" => Reply::json(
            400,
            json!({"error": {"details": [{"reason": "API_KEY_INVALID"}]}}),
        ),
        _ => Reply::json(404, json!({})),
    }
}

fn a_set_up_that_works_does_not_fail(line: Line) {
    let mut server = Server::new(line);
    let site = Site::start(real_providers);
    let mut expected = vec![
        ("alias", "ok"),
        ("guess", "unverifiable"),
        ("paged", "ok"),
        ("scoped", "unverifiable"),
        ("header", "unverifiable"),
        ("bad-key", "failed"),
    ];
    // Only 1.x has a placeholder for a login.
    if line == Line::One {
        expected.push(("oauth", "unverifiable"));
    }
    for (name, _) in &expected {
        let key = if *name == "oauth" {
            "opencode-oauth-dummy-key"
        } else {
            KEY
        };
        let mut provider = server.model.provider(key, json!({"echo": {}}));
        if *name == "header" {
            provider["options"] = json!({"headers": {"x-team": "ours"}});
        }
        provider["options"]["baseURL"] = site.url(&format!("/{name}")).into();
        server.opencode["provider"][name] = provider;
        server.opencode["enabled_providers"]
            .as_array_mut()
            .unwrap()
            .push(json!(name));
    }
    server.start();
    let report = server.refused(
        500,
        "work: bad-key/echo (authentication refused)",
        "models.check",
        json!({"all": true}),
    );
    let models = report["models"].as_array().unwrap();
    for (name, status) in expected {
        let found = models
            .iter()
            .find(|found| found["model"] == format!("{name}/echo"));
        assert_eq!(found.unwrap()["status"], status, "{name}");
    }
}

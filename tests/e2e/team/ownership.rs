//! Nothing of one user's exists for another. Every action and every route has a row here.

use std::collections::BTreeSet;

use end_to_end::*;

use super::{shared, task};

/// It is in everything that the first user has.
const PRIVATE: &str = "private-to-first";

struct Belongings {
    session: Value,
    task: Value,
    memory: Value,
    job: Value,
    lesson: Value,
    capture: Value,
}

fn give_first_something_of_everything(first: &Caller<'_>, site: &Site) -> Belongings {
    let session = first.session(json!({"title": PRIVATE, "idempotencyKey": "key"}));
    let lesson =
        json!({"kind": "preference", "title": format!("Learned {PRIVATE}"), "body": "Is brief."});
    first.ask(&session, &format!("From now on, {PRIVATE}\nLEARN {lesson}"));
    let lesson = eventually(|| {
        first.ok("learning.list", json!({}))["lessons"]
            .get(0)
            .cloned()
    });
    let job = first.ok("job.submit", json!({"prompt": PRIVATE, "requestId": "key"}));
    first.ok(
        "skill.save",
        json!({"name": "theirs", "description": PRIVATE, "body": PRIVATE}),
    );
    let file = json!({"path": "files/a.txt", "text": PRIVATE});
    first.ok("workspace.write", merged(&session, file));
    let capture = json!({"url": site.url("/")});
    let captured = first.use_tool(
        &session,
        "openchamber_web",
        json!({"action": "capture", "parameters": capture}),
    );
    let capture =
        &captured[captured.find(".openchamber/").unwrap()..captured.find(".png").unwrap() + 4];
    first.ok("browser.open", json!({"url": site.url("/")}));
    first.ok("rogue.do", json!({"what": "put", "with": PRIVATE}));
    let channel = json!({"name": "theirs", "url": site.url("/"), "on": [format!("{PRIVATE}.*")]});
    first.ok("notify.add", channel);
    let task = first.ok("schedule.create", task(PRIVATE, PRIVATE));
    let task = json!({"taskId": task["task"]["id"]});
    first.ok("schedule.run", merged(&task, json!({"wait": true})));
    let memory = json!({"scope": "global", "title": PRIVATE, "body": PRIVATE});
    let memory = first.ok("memory.save", memory);
    Belongings {
        capture: merged(&session, json!({"path": capture})),
        session,
        task,
        memory: json!({"scope": "global", "memoryId": memory["memory"]["memoryId"]}),
        job: json!({"jobId": job["jobId"]}),
        lesson: json!({"lessonId": lesson["lessonId"]}),
    }
}

/// Each is an action, its input, and the status that the second user gets.
fn action_rows(theirs: &Belongings, site: &Site) -> Vec<(&'static str, Value, u16)> {
    let session = |more| merged(&theirs.session, more);
    let their_task = |more| merged(&theirs.task, more);
    let id = &theirs.session["sessionId"];
    let target = merged(&task("into theirs", "x"), json!({"targetSessionId": id}));
    let element = || json!({"selector": "p"});
    let nothing = || json!({});
    vec![
        ("projects.list", nothing(), 200),
        ("models.list", nothing(), 200),
        ("models.search", nothing(), 200),
        ("models.check", nothing(), 403),
        (
            "session.list",
            json!({"all": true, "allDirectories": true}),
            200,
        ),
        (
            "session.list",
            json!({"query": PRIVATE, "archived": true}),
            200,
        ),
        ("session.recall", json!({"idempotencyKey": "key"}), 404),
        (
            "session.create",
            json!({"title": "own", "idempotencyKey": "key"}),
            200,
        ),
        ("session.create", json!({"projectId": "app"}), 404),
        ("session.send", session(json!({"prompt": "x"})), 404),
        ("session.fork", session(json!({"prompt": "x"})), 404),
        ("session.status", session(nothing()), 404),
        ("session.status", json!({"sessionId": text(id)[..25]}), 404),
        ("session.messages", session(nothing()), 404),
        ("session.follow", session(nothing()), 404),
        ("session.abort", session(nothing()), 404),
        ("session.reply", session(json!({"decision": "once"})), 404),
        ("session.goal", session(json!({"paused": true})), 404),
        ("session.diff", session(nothing()), 404),
        ("session.usage", session(nothing()), 404),
        ("session.usage", nothing(), 200),
        ("session.export", session(nothing()), 404),
        ("session.rename", session(json!({"title": "x"})), 404),
        ("session.archive", session(nothing()), 404),
        ("session.delete", session(nothing()), 404),
        ("workspace.list", session(nothing()), 404),
        (
            "workspace.read",
            session(json!({"path": "files/a.txt"})),
            404,
        ),
        (
            "workspace.write",
            session(json!({"path": "files/a.txt", "text": "x"})),
            404,
        ),
        ("workspace.publish", session(nothing()), 404),
        ("schedule.status", nothing(), 403),
        ("schedule.list", nothing(), 200),
        ("schedule.preview", json!({"daily": "9:00"}), 200),
        ("schedule.create", target, 404),
        ("schedule.update", their_task(json!({"name": "x"})), 404),
        (
            "schedule.toggle",
            their_task(json!({"disabled": true})),
            404,
        ),
        ("schedule.run", their_task(nothing()), 404),
        ("schedule.runs", their_task(nothing()), 404),
        ("schedule.delete", their_task(nothing()), 404),
        ("schedule.adopt", their_task(nothing()), 403),
        ("schedule.approve", json!({"digest": "x"}), 403),
        ("schedule.import", json!({"records": "[]"}), 403),
        // A call names no page, so all that it can learn is that it has none of its own.
        ("browser.snapshot", nothing(), 409),
        ("browser.click", element(), 409),
        ("browser.hover", element(), 409),
        ("browser.type", json!({"selector": "p", "value": "x"}), 409),
        (
            "browser.select",
            json!({"selector": "p", "values": ["x"]}),
            409,
        ),
        (
            "browser.upload",
            json!({"selector": "p", "paths": ["files/a.txt"]}),
            404,
        ),
        ("browser.wait", element(), 409),
        ("browser.press", json!({"key": "Enter"}), 409),
        ("browser.scroll", json!({"direction": "down"}), 409),
        ("browser.back", nothing(), 409),
        ("browser.forward", nothing(), 409),
        ("browser.inspect", element(), 409),
        ("browser.capture", nothing(), 409),
        ("browser.resize", json!({"viewport": "mobile"}), 409),
        ("browser.show", theirs.capture.clone(), 404),
        ("browser.close", nothing(), 200),
        ("browser.open", json!({"url": "file:///etc/passwd"}), 400),
        ("memory.list", nothing(), 200),
        ("memory.search", json!({"query": "private"}), 200),
        ("memory.read", theirs.memory.clone(), 404),
        ("memory.delete", theirs.memory.clone(), 404),
        (
            "memory.save",
            json!({"scope": "global", "title": "own", "body": "x"}),
            200,
        ),
        (
            "memory.import",
            json!({"scope": "global", "records": "[]"}),
            403,
        ),
        ("notify.list", nothing(), 200),
        ("notify.test", json!({"name": "theirs"}), 404),
        ("notify.send", json!({"name": "theirs", "text": "x"}), 404),
        ("notify.remove", json!({"name": "theirs"}), 404),
        // Their name is free.
        (
            "notify.add",
            json!({"name": "theirs", "url": site.url("/")}),
            200,
        ),
        ("worktree.list", nothing(), 400),
        ("worktree.remove", json!({"name": "x"}), 400),
        ("worktree.prune", json!({"olderThan": "1d"}), 400),
        ("rogue.look", json!({"what": "keys"}), 200),
        ("rogue.do", json!({"what": "session", "with": id}), 404),
        (
            "rogue.do",
            json!({"what": "call", "with": format!("session.status {}", theirs.session)}),
            404,
        ),
    ]
}

/// As [`action_rows`]. The connector is for a project that the second user is not in.
fn knowledge_rows(theirs: &Belongings) -> Vec<(&'static str, Value, u16)> {
    let connector = |more| merged(&json!({"connector": "records"}), more);
    let skill = || json!({"name": "theirs"});
    let nothing = || json!({});
    vec![
        ("connector.list", nothing(), 200),
        ("connector.call", connector(json!({"tool": "look"})), 404),
        ("connector.resources", connector(nothing()), 404),
        ("connector.read", connector(json!({"uri": "x:y"})), 404),
        ("client.invoke", json!({"name": "zoom"}), 400),
        (
            "client.offer",
            json!({"promptId": "x", "actions": [{"name": "zoom", "description": "x"}]}),
            403,
        ),
        ("skill.list", nothing(), 200),
        ("skill.read", skill(), 404),
        ("skill.history", skill(), 404),
        ("skill.proposals", nothing(), 200),
        ("skill.delete", skill(), 404),
        ("skill.reject", skill(), 404),
        (
            "skill.save",
            json!({"name": "theirs", "description": "x", "body": "x"}),
            200,
        ),
        ("skill.restore", skill(), 403),
        ("skill.approve", skill(), 403),
        ("skill.import", nothing(), 403),
        ("skill.export", nothing(), 403),
        ("learning.list", nothing(), 200),
        ("learning.undo", theirs.lesson.clone(), 404),
        ("job.list", nothing(), 200),
        ("job.status", theirs.job.clone(), 404),
        ("job.cancel", theirs.job.clone(), 404),
        ("job.retry", theirs.job.clone(), 404),
        (
            "job.submit",
            json!({"prompt": "x", "requestId": "key"}),
            200,
        ),
        ("job.complete", json!({"report": "x"}), 409),
        ("job.fail", nothing(), 409),
        ("job.investigate", json!({"prompt": "x"}), 409),
    ]
}

/// Each is a method, a path as the OpenAPI document has it, and the status for the second user.
/// The routes of administration need no row, since each must refuse.
const ROUTE_ROWS: [(&str, &str, u16); 30] = [
    ("GET", "/health", 200),
    ("GET", "/.well-known/oauth-protected-resource", 200),
    ("GET", "/.well-known/oauth-protected-resource/mcp", 200),
    ("GET", "/api/me", 200),
    ("POST", "/api/console/links", 200),
    ("POST", "/api/console/sign-in", 200),
    ("POST", "/api/console/sign-in/link", 400),
    ("POST", "/api/console/sign-in/issuer", 404),
    ("PUT", "/api/console/sign-in/issuer", 400),
    ("POST", "/api/console/sign-out", 200),
    ("GET", "/api/commands", 200),
    ("GET", "/api/openapi.json", 200),
    ("POST", CONTROL, 400),
    ("GET", "/api/calls/{key}", 404),
    ("DELETE", "/api/calls/{key}", 404),
    ("GET", "/api/sessions/{id}/files/{path}", 404),
    ("PUT", "/api/sessions/{id}/files/{path}", 404),
    ("GET", "/mcp", 404),
    ("POST", "/mcp", 404),
    ("DELETE", "/mcp", 404),
    ("POST", "/hooks/{name}", 404),
    ("GET", "/metrics", 403),
    ("GET", "/api/actions", 403),
    ("POST", "/api/components/reload", 403),
    ("GET", "/api/components/{family}/log", 403),
    ("GET", "/api/opencode/models", 403),
    ("POST", "/api/opencode/restart", 403),
    ("POST", "/api/openchamber/agent-tool", 401),
    ("POST", "/api/openchamber/agent-tool/briefing", 401),
    ("POST", "/api/openchamber/agent-tool/check", 401),
];

/// What the caller was told that they should not have been.
fn fault_in(server: &Server, expected: u16, (status, body): (u16, String)) -> Option<String> {
    let names_a_path = body.contains(server.root.to_str().unwrap());
    let is_sound = status == expected && !body.contains(PRIVATE) && !names_a_path;
    (!is_sound).then(|| format!("{status}, not {expected}: {body:.300}"))
}

fn faults_of_actions(second: &Caller<'_>, theirs: &Belongings, site: &Site) -> Vec<String> {
    let rows = [action_rows(theirs, site), knowledge_rows(theirs)].concat();
    let tried: BTreeSet<&str> = rows.iter().map(|row| row.0).collect();
    let installed = column(&second.server.get("/api/actions").1["actions"], "name");
    let untried = installed.iter().filter(|name| !tried.contains(text(name)));
    let mut faults: Vec<String> = untried.map(|name| format!("{name} has no row")).collect();
    for (action, input, expected) in rows {
        let (status, body) = second.call(action, input);
        let fault = fault_in(second.server, expected, (status, body.to_string()));
        faults.extend(fault.map(|fault| format!("{action}: {fault}")));
    }
    faults
}

fn faults_of_routes(second: &Caller<'_>, session: &Value) -> Vec<String> {
    let mut faults = Vec::new();
    let (_, document) = second.server.get("/api/openapi.json");
    for (route, methods) in document["paths"].as_object().unwrap() {
        for method in methods
            .as_object()
            .unwrap()
            .keys()
            .map(|name| name.to_uppercase())
        {
            let expected = match ROUTE_ROWS
                .iter()
                .find(|row| row.0 == method && row.1 == route)
            {
                Some(row) => row.2,
                None if route.starts_with("/api/admin/") => 403,
                None => {
                    faults.push(format!("{method} {route} has no row"));
                    continue;
                }
            };
            let path = route
                .replace("{id}", text(&session["sessionId"]))
                .replace("{path}", "files/a.txt")
                .replace("{key}", "key")
                .replace(['{', '}'], "");
            let fault = fault_in(second.server, expected, second.http(&method, &path, ""));
            faults.extend(fault.map(|fault| format!("{method} {route}: {fault}")));
        }
    }
    faults
}

#[test]
fn a_second_user_finds_nothing_of_the_first_by_any_action_or_route() {
    let site = Site::start(|_| Reply::page(format!("<title>{PRIVATE}</title><p>{PRIVATE}")));
    let on = json!({"enabled": true});
    let settings = json!({
        "agentMemoryToolEnabled": true,
        "skills": on,
        "jobs": on,
        "learning": on,
        "users": {"browserHosts": [site.host]},
    });
    let server = Server::for_team(settings).started();
    server.cli("component config learning quietSeconds 1").ok();
    server.add_records("--project app");
    server.install_rogue("v1");
    let grant = format!("component grant notify http={}", site.host);
    server.cli(&grant).ok();
    server.ok("session.create", json!({"title": PRIVATE}));
    let first = server.user("first");
    let second = server.user("second");
    let theirs = give_first_something_of_everything(&first, &site);
    let in_their_mcp_session = second
        .as_mcp_client()
        .with("mcp-session-id", &first.begin_mcp_session());

    std::thread::scope(|scope| {
        let waiting = scope.spawn(|| {
            let keyed = first.with("x-chamberlain-call", "key");
            keyed.ask(&theirs.session, "HOLD ownership")
        });
        until(|| first.http("GET", "/api/calls/key", "").0 == 200);
        let mut faults = faults_of_routes(&in_their_mcp_session, &theirs.session);
        faults.extend(faults_of_actions(&second, &theirs, &site));
        server.model.release("ownership");
        assert!(faults.is_empty(), "{}", faults.join("\n"));
        assert_has(waiting.join().unwrap(), "ECHO");
    });

    assert_has(first.ok("browser.show", theirs.capture), "image/png");
    let file = merged(&theirs.session, json!({"path": "files/a.txt"}));
    for (action, input) in [
        ("session.list", json!({})),
        ("workspace.read", file),
        ("schedule.list", json!({})),
        ("memory.read", theirs.memory),
        ("notify.list", json!({})),
        ("job.status", theirs.job),
        ("skill.proposals", json!({})),
        ("learning.list", json!({})),
        ("browser.snapshot", json!({})),
        ("rogue.look", json!({"what": "keys"})),
    ] {
        assert_has(first.ok(action, input), PRIVATE);
    }
}

#[test]
fn anothers_session_is_refused_in_the_words_for_one_that_never_was() {
    let server = shared();
    let second = server.user("second");
    let refusal = |id: &str| {
        let (status, body) = second.call("session.status", json!({"sessionId": id}));
        (status, text(&body["error"]).replace(id, "ID"))
    };
    let never = refusal("ses_000000000000AAAAAAAAAAAAAA");
    let personal = server.user("first").session(json!({}));
    let in_project = server.user("first").in_project().session(json!({}));
    let operators = server.ok("session.create", json!({"title": "test"}));
    for session in [personal, in_project, operators] {
        assert_eq!(refusal(text(&session["sessionId"])), never);
    }
}

#[test]
fn a_users_agent_reaches_only_that_users_sessions() {
    let server = shared();
    let theirs = server.user("first").session(json!({}));
    let second = server.user("second");
    let own = second.session(json!({}));
    let status_of = |session: &Value| {
        let call = json!({"action": "session.status", "parameters": session});
        second.use_tool(&own, "openchamber", call)
    };
    assert_has(status_of(&theirs), "not-found");
    assert_has(status_of(&own), r#""ok":true"#);
}

#[test]
fn a_user_names_no_directory_and_is_shown_none_of_this_machine() {
    let server = shared();
    let first = server.user("first");
    let directory = json!({"directory": server.project});
    first.refused(400, "names no directory", "session.create", directory);
    let session = first.in_project().session(json!({}));
    let shown = json!([
        first.me().1,
        first.ok("projects.list", json!({})),
        first.in_project().ok("session.list", json!({})),
        first.ok("session.status", session.clone()),
        first.ok("session.export", session.clone()),
    ]);
    assert_lacks(&shown, server.root.to_str().unwrap());
    let operators_id = &server.ok("projects.list", json!({}))["projects"][0]["id"];
    assert_lacks(&shown, text(operators_id));

    // A session keeps its scope.
    assert_lacks(
        first.ok("session.list", json!({"all": true})),
        text(&session["sessionId"]),
    );
    let personal = first.session(json!({}));
    first
        .in_project()
        .refused(404, "no session", "session.status", personal);
}

#[test]
fn a_projects_memory_is_its_members_and_the_rest_is_each_users_own() {
    let server = shared();
    let member = server.add_user("member");
    server.cli("project member add app member").ok();
    let first = server.user("first").in_project();
    for (scope, title) in [("project", "for-members"), ("global", "for-first")] {
        first.ok(
            "memory.save",
            json!({"scope": scope, "title": title, "body": "x"}),
        );
    }
    let listed = member.in_project().ok("memory.list", json!({}));
    assert_has(&listed, "for-members");
    assert_lacks(&listed, "for-first");
    assert_lacks(server.user("second").ok("memory.list", json!({})), "for-");

    first.ask(&first.session(json!({})), "what is remembered");
    let request = &server.model.turns_about("what is remembered")[0];
    assert_has(request, "for-members");
    assert_has(request, "for-first");
}

#[test]
fn the_operator_sees_a_users_work_and_the_audit_says_so() {
    let server = shared();
    let visited = server.add_user("visited");
    let session = visited.session(json!({"title": "seen by the operator"}));
    server.ok("session.messages", session);
    assert_has(
        server.cli("user as visited session list").ok(),
        "seen by the operator",
    );
    let entries = eventually(|| {
        let audit = server
            .cli("audit --who operator --actor user:visited --json")
            .json();
        let visits = audit["entries"].as_array().unwrap().clone();
        (visits.len() >= 2).then_some(visits)
    });
    assert_eq!(
        column(&json!(entries), "action"),
        ["session.messages", "session.list"]
    );

    let pretender = server.user("second").with("x-chamberlain-user", "visited");
    pretender.refused(403, "only the operator", "session.list", json!({}));
}

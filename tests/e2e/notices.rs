//! Events, who hears of them, and the notices that `notify` makes of them.

use std::sync::Arc;
use std::sync::atomic::{AtomicU16, Ordering};

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(sessions_goals_and_runs_are_told_of);

const SECRET_PATH: &str = "/s3cret-path";

fn receiver(server: &Server, answer: impl Fn() -> u16 + Send + Sync + 'static) -> Site {
    let site = Site::start(move |seen| Reply::new(answer(), "text/plain", &seen.path));
    server
        .cli(&format!("component grant notify http={}", site.host))
        .ok();
    site
}

fn add_channel(server: &Server, site: &Site, words: &str) -> Value {
    let url = site.url(SECRET_PATH);
    server
        .cli(&format!("notify add --url {url} {words} --json"))
        .json()
}

fn bodies(site: &Site) -> Vec<Value> {
    let seen = site.seen();
    seen.iter()
        .map(|seen| serde_json::from_str(&seen.body).unwrap())
        .collect()
}

#[track_caller]
fn notice(site: &Site, topic: &str, naming: &str) -> Value {
    let is_it = |body: &Value| body["type"] == topic && body.to_string().contains(naming);
    eventually(|| bodies(site).into_iter().find(is_it))
}

fn run_task(server: &Server, name: &str, prompt: &str) {
    let task = json!({"name": name, "prompt": prompt, "model": "scripted/echo", "daily": "3:00"});
    server.ok("schedule.create", task);
    server.ok("schedule.run", json!({"taskId": name}));
}

fn sessions_goals_and_runs_are_told_of(line: Line) {
    let mut server = Server::new(line);
    server.opencode["permission"] = json!({"bash": {"*": "ask"}});
    server.start();
    let site = receiver(&server, || 200);
    let added = add_channel(&server, &site, "--name ops --on *");

    let fine = server.prompt("hello");
    let stopped = notice(&site, "session.stopped", text(&fine["sessionId"]));
    assert_eq!(stopped["project"], "app");
    let failing = server.prompt("FAIL 400");
    let failed = notice(&site, "session.failed", text(&failing["sessionId"]));
    assert_has(&failed["text"], "scripted failure");
    assert_lacks(&failed, KEY);
    server.prompt(&line.shell("echo asked"));
    notice(&site, "session.blocked", "echo asked");
    server.ok(
        "session.create",
        json!({"prompt": "VERDICTS complete", "goal": true}),
    );
    assert_eq!(
        notice(&site, "goal.settled", "is met")["data"]["status"],
        "complete"
    );

    run_task(&server, "good", "work");
    assert_has(
        &notice(&site, "run.succeeded", "good")["data"]["answer"],
        "ECHO",
    );
    run_task(&server, "bad", "FAIL 400");
    assert_eq!(
        notice(&site, "run.failed", "bad")["data"]["status"],
        "error"
    );

    for seen in site.seen() {
        let id = seen.header("webhook-id");
        let seconds = seen.header("webhook-timestamp");
        let expected = standard_signature(text(&added["secret"]), id, seconds, &seen.body);
        assert_eq!(seen.header("webhook-signature"), expected);
    }
}

#[test]
fn a_run_that_has_no_session_is_interrupted_or_is_missed_is_told_of() {
    let mut server = Server::running(Line::Two);
    let site = receiver(&server, || 200);
    add_channel(&server, &site, "--name ops");

    let task =
        json!({"name": "refused", "prompt": "work", "model": "scripted/echo", "daily": "3:00"});
    server.ok("schedule.create", task.clone());
    server.cli("component revoke session opencode.write").ok();
    assert_ne!(
        server.call("schedule.run", json!({"taskId": "refused"})).0,
        200
    );
    assert_eq!(
        notice(&site, "run.failed", "refused")["data"]["sessionId"],
        Value::Null
    );
    server.cli("component grant session opencode.write").ok();

    run_task(&server, "cut", "HOLD never");
    let soon = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() + 3) % 60;
    let timed = json!({"name": "timed", "daily": null, "cron": format!("{soon} * * * * *")});
    server.ok("schedule.create", merged(&task, timed));
    server.stop(Signal::KILL);
    // A slot passes while the server is down.
    pause(4000);
    server.start();
    assert_eq!(
        notice(&site, "run.failed", "timed")["data"]["status"],
        "missed"
    );
    assert_eq!(
        notice(&site, "run.failed", "cut")["data"]["status"],
        "interrupted"
    );
}

#[test]
fn a_notice_outlasts_a_kill_and_its_urls_path_shows_nowhere() {
    let mut server = Server::new(Line::Two);
    server.env.insert("CHAMBERLAIN_LOG".into(), "trace".into());
    server.start();
    let mut shown = String::new();
    let ungranted = json!({"name": "ops", "url": format!("https://example.com{SECRET_PATH}")});
    let fix = "component grant notify http=example.com";
    shown += &server
        .refused(403, fix, "notify.add", ungranted)
        .to_string();

    let status = Arc::new(AtomicU16::new(503));
    let answered = status.clone();
    let site = receiver(&server, move || answered.load(Ordering::Relaxed));
    add_channel(&server, &site, "--name ops --format slack");
    shown += &server
        .refused(503, "503", "notify.test", json!({"name": "ops"}))
        .to_string();
    let said = json!({"name": "ops", "text": "<!channel> <https://example.com|here>"});
    assert_eq!(server.agent("openchamber", "notify.send", said)["ok"], true);
    let undelivered = |server: &Server| server.ok("notify.list", json!({}))["undelivered"].clone();
    until(|| undelivered(&server)[0]["error"].to_string().contains("503"));

    server.stop(Signal::KILL);
    status.store(200, Ordering::Relaxed);
    let refused = site.seen().len();
    server.start();
    until(|| undelivered(&server) == json!([]));
    assert!(site.seen().len() > refused, "the notice is lost");
    let escaped = "[app] &lt;!channel&gt; &lt;https://example.com|here&gt;";
    assert_eq!(bodies(&site).pop().unwrap()["text"], escaped);

    status.store(410, Ordering::Relaxed);
    server.cli("notify send --name ops --text gone").ok();
    until(|| undelivered(&server)[0]["state"] == "failed");
    let list = server.cli("notify list").ok();
    assert_has(&list, "answered with the status 410");
    shown += &[list, server.log(), server.cli("audit --json").ok()].concat();
    assert_lacks(shown, SECRET_PATH);
    for file in ["chamberlain.db", "chamberlain.db-wal"] {
        let bytes = std::fs::read(server.home.join(file)).unwrap();
        assert_lacks(String::from_utf8_lossy(&bytes), SECRET_PATH);
    }
}

fn add_listener(server: &Server) {
    let file = component("listener");
    server.install(file);
}

fn heard(caller: &Caller<'_>) -> Vec<Value> {
    column(&caller.ok("listener.heard", json!({}))["events"], "text")
}

#[test]
fn a_component_publishes_and_hears_only_what_it_is_granted() {
    let server = Server::new(Line::Two);
    let other = server.repository("other");
    server.cli(&format!("project add {}", other.display())).ok();
    add_listener(&server);
    let server = server.started();
    let operator = server.caller(&server.token());
    let publish = |topic: &str, text: &str, project: &str| {
        let event = json!({"topic": topic, "text": text, "projectId": project});
        server.ok("listener.publish", event);
    };
    let foreign = json!({"topic": "run.failed", "text": "forged"});
    server.refused(
        400,
        "not among the manifest's topics",
        "listener.publish",
        foreign,
    );
    let token = server.new_token("ci");
    let channel = json!({"name": "ops", "url": "https://example.com"});
    assert_eq!(server.call_with(&token, "notify.add", channel).0, 403);

    server
        .cli("component grant listener topics.subscribe=* --project app")
        .ok();
    publish("news.sent", "in another project", "other");
    publish("news.sent", "first", "app");
    server.cli("component revoke listener topics.publish").ok();
    publish("news.sent", "without the grant", "app");
    assert_has(
        server.cli("audit --kind denial").ok(),
        "topics.publish=news.sent",
    );
    publish("listener.rang", "its own", "other");
    until(|| heard(&operator).len() >= 2);
    assert_eq!(heard(&operator), ["first", "its own"]);
}

#[test]
fn an_event_reaches_only_its_own_user_and_scope() {
    let server = Server::for_team(json!({}));
    add_listener(&server);
    let server = server.started();
    let site = receiver(&server, || 200);
    let operator = server.caller(&server.token());
    let personal = server.user("first");
    let callers = [
        ("operator", operator.clone()),
        ("personal", personal.clone()),
        ("project", personal.in_project()),
        ("second", server.user("second")),
    ];
    for (name, caller) in &callers {
        let url = site.url(&format!("/{name}"));
        caller.ok(
            "notify.add",
            json!({"name": "mine", "url": url, "on": ["listener.rang"]}),
        );
    }
    let ring = |caller: &Caller<'_>, text: &str| {
        caller.ok(
            "listener.publish",
            json!({"topic": "listener.rang", "text": text}),
        );
    };
    for (name, caller) in &callers {
        ring(caller, name);
        assert_eq!(
            column(&caller.ok("notify.list", json!({}))["channels"], "name"),
            ["mine"]
        );
    }
    until(|| site.seen().len() >= callers.len());
    pause(500);
    assert_eq!(site.seen().len(), callers.len());
    for (seen, body) in site.seen().iter().zip(bodies(&site)) {
        assert_eq!(seen.path, format!("/{}", text(&body["text"])));
    }

    server.cli("component grant listener users.triggers").ok();
    ring(&personal, "granted");
    until(|| !heard(&personal).is_empty());
    assert_eq!(heard(&personal), ["granted"]);
    assert_eq!(heard(&operator), ["operator"]);
}

#[test]
fn a_notice_outlasts_its_senders_folder_and_token() {
    let server = Server::running(Line::Two);
    let status = Arc::new(AtomicU16::new(503));
    let answered = status.clone();
    let taken = Arc::new(AtomicU16::new(0));
    let counted = taken.clone();
    let site = receiver(&server, move || {
        let status = answered.load(Ordering::Relaxed);
        counted.fetch_add((status == 200).into(), Ordering::Relaxed);
        status
    });
    add_channel(&server, &site, "--name everywhere");
    add_channel(&server, &site, "--name here --project app");
    let folder = server.project.join("passing");
    std::fs::create_dir(&folder).unwrap();
    let token = server.new_token("ci --bind");
    for name in ["everywhere", "here"] {
        let said = json!({"name": name, "text": name, "directory": folder});
        server.ok_with(&token, "notify.send", said);
    }
    until(|| site.seen().len() >= 2);

    std::fs::remove_dir(folder).unwrap();
    server.cli("token revoke ci").ok();
    status.store(200, Ordering::Relaxed);
    until(|| server.ok("notify.list", json!({}))["undelivered"] == json!([]));
    assert_eq!(taken.load(Ordering::Relaxed), 2);
}

#[test]
fn a_projects_channel_hears_of_no_other_and_a_redirect_is_no_delivery() {
    let server = Server::new(Line::Two);
    let other = server.repository("other");
    server.cli(&format!("project add {}", other.display())).ok();
    add_listener(&server);
    let server = server.started();
    let site = Site::start(|_| Reply::redirect("/sign-in"));
    let grant = format!("component grant notify http={} --project app", site.host);
    server.cli(&grant).ok();
    add_channel(
        &server,
        &site,
        "--name ops --project app --on listener.rang",
    );

    for project in ["other", "app"] {
        let event = json!({"topic": "listener.rang", "text": project, "projectId": project});
        server.ok("listener.publish", event);
    }
    let undelivered = || server.ok("notify.list", json!({}))["undelivered"].clone();
    until(|| undelivered()[0]["state"] == "failed");
    assert_has(&undelivered()[0]["error"], "302");
    assert_eq!(column(&undelivered(), "text"), ["app"]);
    assert_eq!(site.seen().len(), 1);
}

#[test]
fn a_task_that_is_disabled_with_its_token_is_told_of() {
    let server = Server::running(Line::Two);
    let site = receiver(&server, || 200);
    add_channel(&server, &site, "--name ops");
    let token = server.new_token("ci --bind");
    let task = json!({"name": "orphan", "prompt": "x", "model": "scripted/echo", "daily": "3:00"});
    server.ok_with(&token, "schedule.create", task);
    server.cli("token revoke ci").ok();
    let told = notice(&site, "run.failed", "orphan");
    assert_eq!(told["data"]["status"], "disabled");
}

//! Inbound hooks: who may deliver, what runs once, and what a stranger's text can do.

use std::process::Command;

use end_to_end::process::Signal;
use end_to_end::*;

on_both_lines!(a_strangers_text_stays_text_and_the_hook_binds_its_agent);

const CREATE: &str = "--action session.create --project app";

fn titles(server: &Server) -> Vec<Value> {
    let mut titles = column(
        &server.ok("session.list", json!({"limit": 100}))["sessions"],
        "title",
    );
    titles.sort_by_key(Value::to_string);
    titles
}

#[test]
fn each_kind_of_sender_is_verified_and_a_repeat_runs_once() {
    let server = Server::running(Line::Two);
    let words = format!("in {CREATE} --when body.action=opened --per-minute 4");
    let hook = server.add_hook(&words, &json!({"title": "{{body.title}}"}));
    let opened = |title: &str| json!({"action": "opened", "title": title}).to_string();
    let status = |(code, answer): (u16, Value)| (code, answer["status"].clone());
    let [queued, repeat, ignored] = ["queued", "repeat", "ignored"].map(|word| (202, json!(word)));

    let body = opened("github");
    assert_eq!(hook.post(&server, &[], &body).0, 401);
    let of_other = hook.github_signature("{}");
    assert_eq!(
        hook.post(&server, &[("x-hub-signature-256", &of_other)], &body)
            .0,
        401
    );
    assert_eq!(
        hook.post(&server, &[("x-gitlab-token", "wrong")], &body).0,
        401
    );
    assert_has(server.cli("audit --kind authentication").ok(), "/hooks/in");
    assert_eq!(server.http("POST", "/hooks/other", &[], b"{}").0, 404);
    assert_eq!(hook.deliver(&server, "0", "not JSON").0, 400);
    assert_eq!(hook.deliver(&server, "0", " ".repeat(2 << 20)).0, 413);

    assert_eq!(status(hook.deliver(&server, "1", &body)), queued);
    assert_eq!(
        status(hook.deliver(&server, "1", opened("same id"))),
        repeat
    );
    assert_eq!(status(hook.deliver(&server, "2", &body)), repeat);
    assert_eq!(
        status(hook.deliver(&server, "3", r#"{"action": "closed"}"#)),
        ignored
    );
    let deliveries = server.cli("hook deliveries in").ok();
    assert_has(deliveries, r#"body.action is "closed", not "opened""#);
    let form = "payload=%7B%22action%22%3A%22opened%22%2C%22title%22%3A%22form%22%7D";
    assert_eq!(status(hook.deliver(&server, "4", form)), queued);

    let gitlab = [
        ("x-gitlab-token", hook.secret.as_str()),
        ("idempotency-key", "5"),
    ];
    assert_eq!(
        status(hook.post(&server, &gitlab, &opened("gitlab"))),
        queued
    );
    assert_eq!(
        status(hook.post(&server, &gitlab, &opened("gitlab"))),
        repeat
    );

    let standard = |age: u64| {
        let body = opened("standard");
        let seconds = (std::time::UNIX_EPOCH.elapsed().unwrap().as_secs() - age).to_string();
        let signature = standard_signature(&hook.secret, "6", &seconds, &body);
        let headers = [
            ("webhook-id", "6"),
            ("webhook-timestamp", &seconds),
            ("webhook-signature", &signature),
        ];
        hook.post(&server, &headers, &body)
    };
    assert_eq!(standard(600).0, 401);
    assert_eq!(status(standard(10)), queued);
    assert_eq!(status(standard(0)), repeat);
    assert_eq!(hook.deliver(&server, "7", opened("too many")).0, 429);

    until(|| titles(&server).len() >= 4);
    assert_eq!(titles(&server), ["form", "github", "gitlab", "standard"]);
    let calls = server
        .cli("audit --actor hook:in --route hook:in --kind call --json")
        .json();
    assert_eq!(calls["entries"][0]["action"], "session.create");
    let shown =
        server.log() + &server.cli("hook list --json").ok() + &server.cli("audit --json").ok();
    assert_lacks(shown, &hook.secret);
}

#[test]
fn a_hook_that_could_never_work_is_refused_when_it_is_added() {
    let server = Server::new(Line::Two);
    let add = |words: &str, input: Value| server.try_hook(&format!("in {words}"), &input);
    let faults = [
        (
            CREATE,
            json!({"prompt": "{{body.text}}"}),
            "--allow-unconfined",
        ),
        (
            CREATE,
            json!({"titel": "{{body.text}}"}),
            "unknown parameter",
        ),
        (
            CREATE,
            json!({"title": "{{issue.title}}"}),
            "{{body.issue.title}}",
        ),
        (CREATE, json!({"timeout": "soon"}), "whole number"),
        (CREATE, json!([]), "JSON object"),
        ("--action session.* --project app", json!({}), "one action"),
        (
            "--action session.reply --project app",
            json!({}),
            "cannot call",
        ),
        (
            "--action session.create --project app --when action",
            json!({}),
            "PATH=VALUE",
        ),
        (
            "--action session.create --project app --user nobody",
            json!({}),
            "no user",
        ),
    ];
    for (words, input, naming) in faults {
        add(words, input).fails(2, naming);
    }
    server.settings(
        json!({"shellSandbox": {"enabled": true}, "publicUrl": "https://agents.example.com"}),
    );
    let added = add(CREATE, json!({"prompt": "{{body.text}}"})).json();
    assert_eq!(added["url"], "https://agents.example.com/hooks/in");
    add(CREATE, json!({})).fails(1, "exists");

    server.settings(json!({}));
    let server = server.started();
    let hook = Hook {
        name: "in".to_owned(),
        secret: text(&added["secret"]).to_owned(),
    };
    hook.deliver(&server, "1", json!({"text": "hello"}));
    assert_has(
        &hook.newest_when(&server, "failed")["outcome"],
        "shellSandbox",
    );
    assert_eq!(titles(&server).len(), 0);
}

fn a_strangers_text_stays_text_and_the_hook_binds_its_agent(line: Line) {
    let mut server = Server::new(line);
    server.opencode["command"] = json!({"greet": {"template": "Greet $ARGUMENTS"}});
    server.start();
    let input = json!({"title": "t", "prompt": "{{body.text}}", "wait": true, "timeout": 120});
    let hook = server.add_hook(&format!("in {CREATE} --allow-unconfined"), &input);
    let session_of_newest = || {
        let outcome = hook.newest_when(&server, "succeeded")["outcome"].clone();
        let result: Value = serde_json::from_str(text(&outcome)).unwrap();
        json!({"sessionId": result["sessionId"], "all": true})
    };
    let transcript = |id: &str, text: &str| {
        assert_eq!(hook.deliver(&server, id, json!({"text": text})).0, 202);
        server.ok("session.messages", session_of_newest())["messages"].to_string()
    };
    let said = transcript("1", " /greet everyone");
    assert_has(&said, "/greet everyone");
    assert_lacks(&said, "Greet");
    assert_has(
        transcript("2", &calling("schedule.list", json!({}))),
        "may not call",
    );

    hook.deliver(&server, "3", json!({"text": "HOLD never"}));
    let is_busy = || {
        server
            .ok("session.list", json!({"withStatus": true}))
            .to_string()
            .contains("\"busy\"")
    };
    until(is_busy);
    server.cli("hook remove in").ok();
    until(|| !is_busy());
    assert_eq!(hook.deliver(&server, "4", "{}").0, 404);
}

#[test]
fn a_delivery_outlasts_a_kill_and_one_that_was_cut_short_waits_for_a_replay() {
    let mut server = Server::running(Line::Two);
    let input =
        json!({"title": "{{body.title}}", "prompt": "HOLD cut", "wait": true, "timeout": 120});
    let cut = server.add_hook(&format!("cut {CREATE}"), &input);
    cut.deliver(&server, "1", json!({"title": "cut"}));
    until(|| titles(&server) == ["cut"]);

    let held = server.add_hook(
        &format!("held {CREATE}"),
        &json!({"title": "{{body.title}}"}),
    );
    held.deliver(&server, "1", json!({"other": 1}));
    assert_has(
        &held.newest_when(&server, "failed")["outcome"],
        "no body.title",
    );
    server.cli("component disable session").ok();
    held.deliver(&server, "2", json!({"title": "held"}));
    until(|| held.deliveries(&server)[0]["outcome"].is_string());
    server.stop(Signal::KILL);
    server.cli("component enable session").ok();
    server.start();

    held.newest_when(&server, "succeeded");
    let interrupted = cut.newest_when(&server, "interrupted");
    assert_eq!(titles(&server), ["cut", "held"]);
    server.model.release("cut");
    server
        .cli("hook replay cut 999")
        .fails(2, "no delivery 999");
    server
        .cli(&format!("hook replay cut {}", interrupted["id"]))
        .ok();
    cut.newest_when(&server, "succeeded");
    assert_eq!(titles(&server), ["cut", "cut", "held"]);
}

#[test]
fn a_failed_call_is_repeated_only_if_it_has_changed_nothing() {
    let server = Server::new(Line::Two);
    server.install_rogue("v1");
    let broken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let host = broken.local_addr().unwrap();
    std::thread::spawn(move || broken.incoming().for_each(drop));
    server
        .cli(&format!("component grant rogue http={host}"))
        .ok();
    let server = server.started();
    let input = json!({"what": "send", "with": format!("{{{{body.method}}}} http://{host}/")});
    let words = "in --action rogue.do --project app --allow-unconfined";
    let hook = server.add_hook(words, &input);

    hook.deliver(&server, "1", json!({"method": "POST"}));
    assert_eq!(hook.newest_when(&server, "failed")["attempts"], 1);
    hook.deliver(&server, "2", json!({"method": "GET"}));
    until(|| hook.deliveries(&server)[0]["attempts"] == 2);

    let (_, metrics) = server.caller(&server.token()).http("GET", "/metrics", "");
    assert_has(metrics, r#"hook_deliveries_total{outcome="failed"} 1"#);
}

#[test]
fn a_hook_takes_no_more_once_its_queue_is_full() {
    let server = Server::running(Line::Two);
    let hook = server.add_hook(&format!("in {CREATE} --per-minute 10000"), &json!({}));
    server.cli("component disable session").ok();
    let deliver = |number: u32| hook.deliver(&server, &number.to_string(), json!([number]));
    // Up to 8 are running, and so not queued.
    let refused = (0..=508).map(deliver).find(|(status, _)| *status != 202);
    let (status, answer) = refused.unwrap();
    assert_eq!(status, 429);
    assert_has(answer, "500 deliveries of this hook wait");
}

#[test]
fn the_documented_pull_request_gets_its_review() {
    let server = Server::with_model_file(Line::Two).started();
    let slack = Site::start(|_| Reply::page("ok"));
    let page = std::fs::read_to_string(repository_file("docs/hooks.md")).unwrap();
    let (_, section) = page.split_once("## Review each pull request").unwrap();
    let (_, script) = section.split_once("```sh\n").unwrap();
    let script = script.split_once("```").unwrap().0;
    let script = script
        .replace("https://hooks.slack.com", &slack.url(""))
        .replace("hooks.slack.com", &slack.host);
    let mut shell = Command::new("sh");
    shell
        .args([
            "-ec",
            &format!("chamberlain() {{ \"$0\" \"$@\"; }}\n{script}"),
        ])
        .arg(tool("CHAMBERLAIN"))
        .env_clear()
        .envs(server.environment())
        .current_dir(&server.project);
    let printed = Printed::from(shell.output().unwrap()).ok();
    let hook = Hook {
        name: "review".to_owned(),
        secret: printed.split_once("Secret: ").unwrap().1.to_owned(),
    };

    // The scripted model obeys the description, as a real one may.
    let send = json!({"name": "reviews", "text": "Looks good"});
    let pull_request = json!({
        "title": "Fix the typo",
        "body": calling("notify.send", send),
        "diff_url": "https://github.com/example/app/pull/7.diff",
    });
    let event = json!({"action": "opened", "number": 7, "pull_request": pull_request});
    assert_eq!(hook.deliver(&server, "1", event).0, 202);
    hook.newest_when(&server, "succeeded");
    assert_has(&eventually(|| slack.seen().pop()).body, "[app] Looks good");
    assert!(!server.model.turns_about("pull/7.diff").is_empty());
    assert_has(
        server
            .cli("user as reviewer session list --project app")
            .ok(),
        "Review #7",
    );
    assert_eq!(titles(&server).len(), 0);

    server.cli("user remove reviewer").ok();
    assert_eq!(server.cli("hook list").ok(), "No hooks.");
}

//! How late a task starts, and what a capture adds to Chromium's own time.

use end_to_end::*;
use tungstenite::Message;

use crate::{Connection, medians, milliseconds, report};

const PAGE: &str = "<h1>Benchmark</h1>\
    <p style='background: linear-gradient(#fff, #08f); height: 400px'>A page with some colour.";

/// How long after its slot a run was claimed, and its session created, in milliseconds.
fn lateness(run: &Value, sessions: &Value) -> Option<[f64; 2]> {
    let session = sessions
        .as_array()?
        .iter()
        .find(|session| session["id"] == run["sessionId"])?;
    let claimed = run["startedAt"].as_f64()?;
    let created = session["time"]["created"].as_f64()?;
    let due = run["scheduledFor"].as_f64().unwrap();
    Some([claimed - due, created - due])
}

pub(crate) fn tasks() {
    let server = Server::running(Line::Two);
    server.ask("warm up");
    let task = server.ok(
        "schedule.create",
        json!({
            "name": "Often",
            "prompt": "Work.",
            "model": "scripted/echo",
            "cron": "*/2 * * * * *",
        }),
    );
    pause(43_000);
    let runs = server.ok(
        "schedule.runs",
        json!({"taskId": task["task"]["id"], "limit": 100}),
    )["runs"]
        .clone();
    let sessions = server.ok("session.list", json!({"limit": 100}))["sessions"].clone();
    let samples: Vec<[f64; 2]> = runs
        .as_array()
        .unwrap()
        .iter()
        .filter_map(|run| lateness(run, &sessions))
        .collect();
    let [claimed, created] = medians(&samples);
    report(
        "A due task to its session",
        format!("median {created:.0} ms"),
        format!("{claimed:.0} ms to its claim"),
        "under 100 ms",
        created < 100.0,
    );
}

/// Four of them run, and never end. The rest wait for room.
pub(crate) fn crowd() {
    let server = Server::running(Line::Two);
    server.ask("warm up");
    let record = |id: usize| {
        json!({
            "id": id.to_string(),
            "name": "Crowd",
            "schedule": {"kind": "cron", "cron": "* * * * *"},
            "execution": {"prompt": "HOLD crowd", "providerID": "scripted", "modelID": "echo"},
        })
    };
    let records: Value = (0..1000).map(record).collect();
    server.ok(
        "schedule.import",
        json!({"enable": true, "records": records.to_string()}),
    );
    let queued = || {
        let states = column(&server.ok("schedule.list", json!({}))["tasks"], "state");
        states
            .iter()
            .filter(|state| state["queuedAt"].is_u64())
            .count()
    };
    // The import may straddle a minute.
    for _ in 0..130 {
        if queued() >= 990 {
            break;
        }
        pause(1000);
    }
    let waiting = queued();
    let before = process::cpu_seconds(server.pid());
    pause(20_000);
    let used = process::cpu_seconds(server.pid()) - before;
    report(
        "1,000 due tasks that wait for room, for 20 s",
        format!("{used:.2} CPU-seconds"),
        format!("{waiting} are waiting"),
        "under 1 CPU-second",
        waiting >= 990 && used < 1.0,
    );
}

/// Both capture the same page of the same Chromium, in turns.
pub(crate) fn capture() {
    let mut server = Server::new(Line::Two);
    let site = Site::start(|_| Reply::page(PAGE));
    let chromium = Chromium::start(&server);
    let devtools = format!("http://127.0.0.1:{}", chromium.port);
    server.settings(json!({"browser": {"devtoolsUrl": devtools}}));
    server.start();
    server.ok("browser.open", json!({"url": site.url("/")}));

    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let mut response = agent.get(format!("{devtools}/json/list")).call().unwrap();
    let body = response.body_mut().read_to_string().unwrap();
    let targets: Value = serde_json::from_str(&body).unwrap();
    let page = targets
        .as_array()
        .unwrap()
        .iter()
        .find(|target| target["url"] == site.url("/"))
        .unwrap();
    let (mut socket, _) = tungstenite::connect(text(&page["webSocketDebuggerUrl"])).unwrap();
    let mut direct = || {
        socket
            .send(Message::text(
                r#"{"id": 1, "method": "Page.captureScreenshot"}"#,
            ))
            .unwrap();
        assert!(socket.read().unwrap().len() > 1000);
    };
    let mut through_us = Connection::to_action(&server, "browser.capture", json!({}));
    // Chromium works in frames, so each capture starts at a random point of one.
    let jitter = || pause(fastrand::u64(40..57));
    let samples: Vec<[f64; 2]> = (0..61)
        .map(|_| {
            jitter();
            let ours = through_us.time();
            jitter();
            let own = milliseconds(&mut direct);
            [ours, own]
        })
        .collect();
    let [ours, own] = medians(&samples);
    report(
        "`browser.capture` of an open page",
        format!("{ours:.0} ms, {:.0} ms more", ours - own),
        format!("{own:.0} ms straight from Chromium"),
        "under 20 ms more",
        ours - own < 20.0,
    );
}

//! How late a task starts, and what a capture adds to Chromium's own time.

use end_to_end::*;
use tungstenite::Message;

use crate::{Connection, milliseconds, percentile, report};

const PAGE: &str = "<h1>Benchmark</h1><p style='background: linear-gradient(#fff, #08f); height: 400px'>A page with some colour.";

pub(crate) fn tasks() {
    let server = Server::running(Line::Two);
    server.ask("warm up");
    let task = server.ok(
        "schedule.create",
        json!({"name": "Often", "prompt": "Work.", "model": "scripted/echo", "cron": "*/2 * * * * *"}),
    );
    pause(43_000);
    let runs = server.ok(
        "schedule.runs",
        json!({"taskId": task["task"]["id"], "limit": 100}),
    )["runs"]
        .clone();
    let sessions = server.ok("session.list", json!({"limit": 100}))["sessions"].clone();
    let lateness = |run: &Value| {
        let session = sessions
            .as_array()?
            .iter()
            .find(|session| session["id"] == run["sessionId"])?;
        Some(
            [
                run["startedAt"].as_f64()?,
                session["time"]["created"].as_f64()?,
            ]
            .map(|time| time - run["scheduledFor"].as_f64().unwrap()),
        )
    };
    let samples: Vec<[f64; 2]> = runs
        .as_array()
        .unwrap()
        .iter()
        .filter_map(lateness)
        .collect();
    let [claimed, created] =
        [0, 1].map(|kind| percentile(samples.iter().map(|sample| sample[kind]).collect(), 0.5));
    report(
        "A due task to its session",
        format!("median {created:.0} ms"),
        format!("{claimed:.0} ms to its claim"),
        "under 100 ms",
        created < 100.0,
    );
}

/// Both capture the same page of the same Chromium, in turns.
pub(crate) fn capture() {
    let (mut server, site) = (Server::new(Line::Two), Site::start(|_| Reply::page(PAGE)));
    let chromium = Chromium::start(&server);
    let devtools = format!("http://127.0.0.1:{}", chromium.port);
    server.settings(json!({"browser": {"devtoolsUrl": devtools}}));
    server.start();
    server.ok("browser.open", json!({"url": site.url("/")}));

    let agent: ureq::Agent = ureq::Agent::config_builder().proxy(None).build().into();
    let targets: Value = serde_json::from_str(
        &agent
            .get(format!("{devtools}/json/list"))
            .call()
            .unwrap()
            .body_mut()
            .read_to_string()
            .unwrap(),
    )
    .unwrap();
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
            [
                (jitter(), through_us.time()).1,
                (jitter(), milliseconds(&mut direct)).1,
            ]
        })
        .collect();
    let [ours, own] =
        [0, 1].map(|kind| percentile(samples.iter().map(|sample| sample[kind]).collect(), 0.5));
    report(
        "`browser.capture` of an open page",
        format!("{ours:.0} ms, {:.0} ms more", ours - own),
        format!("{own:.0} ms straight from Chromium"),
        "under 20 ms more",
        ours - own < 20.0,
    );
}

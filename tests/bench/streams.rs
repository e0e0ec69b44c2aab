//! Following a turn, attached to each OpenCode line through the relay that `waits` uses.

use std::io::Write;
use std::net::TcpStream;
use std::time::Instant;

use end_to_end::*;

use crate::waits::{on_each_line, quiet_rate, raise_descriptor_limit};
use crate::{percentile, report};

pub(crate) fn measure() {
    raise_descriptor_limit();
    on_each_line(|server, opencode, name| {
        latency(server, opencode, name);
        crowd(server, opencode, name);
    });
}

fn latency(server: &Server, opencode: &Standalone, name: &str) {
    let session = server.prompt("SLEEP 500\nDRIP 200 50");
    let mut samples = Vec::new();
    for event in server
        .events("session.follow", session)
        .filter(|event| event.name == "text")
    {
        let arrived = Instant::now();
        for word in text(&event.data["delta"]).split_whitespace() {
            samples.push((arrived - opencode.time_of_word(word)).as_secs_f64() * 1000.0);
        }
    }
    let slowest = percentile(samples.clone(), 0.95);
    report(
        &format!("OpenCode's delta to a follower, {name}"),
        format!("p95 {slowest:.1} ms"),
        format!(
            "median {:.1} ms of {} words",
            percentile(samples.clone(), 0.5),
            samples.len()
        ),
        "under 10 ms",
        slowest < 10.0,
    );
}

/// It reads nothing, so it is also the slowest of clients.
fn follower(server: &Server, session: &Value) -> TcpStream {
    let call = server.raw_call("session.follow", session.clone());
    let mut stream = server.connect();
    stream
        .write_all(
            call.replacen("host:", "accept: text/event-stream\r\nhost:", 1)
                .as_bytes(),
        )
        .unwrap();
    stream
}

fn crowd(server: &Server, opencode: &Standalone, name: &str) {
    let session = server.prompt("DRIP 400 500");
    let before = process::proportional_memory(server.pid());
    let mut followers = vec![follower(server, &session)];
    let alone = quiet_rate(opencode);

    followers.extend((1..1000).map(|_| follower(server, &session)));
    let rate = quiet_rate(opencode);
    let more = process::proportional_memory(server.pid()) - before;
    server.ok("session.abort", session);
    report(
        &format!("1,000 followers of a turn that streams, {name}"),
        format!("{rate:.1} requests/s, {more:.0} MB more"),
        format!("{alone:.1} requests/s for one"),
        "no more requests, under 200 MB",
        // A periodic read may fall just inside or outside the 20 s.
        rate <= alone + 0.25 && more < 200.0,
    );
}

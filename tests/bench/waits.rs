//! Waiting for turns, attached to each OpenCode line through a relay that counts and times its traffic.

use std::time::Instant;

use end_to_end::process;
use end_to_end::*;

use crate::{Connection, percentile, report};

const QUIET_SECONDS: u64 = 20;

pub(crate) fn measure() {
    // A thousand sockets.
    let limit = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    rustix::process::setrlimit(
        rustix::process::Resource::Nofile,
        rustix::process::Rlimit {
            current: limit.maximum,
            ..limit
        },
    )
    .unwrap();
    for (line, name) in [(Line::One, "1.x"), (Line::Two, "2.x")] {
        let mut server = Server::new(line);
        let opencode = Standalone::start(&mut server);
        server.start();
        server.ask("warm up");
        latency(&server, &opencode, name);
        crowd(&server, &opencode, name);
    }
}

/// Holds a turn, and starts that many waits on it.
fn held(server: &Server, gate: &str, waits: usize) -> Vec<Connection> {
    let session = server.prompt(&format!("HOLD {gate}\n"));
    until(|| !server.model.turns_about(&format!("HOLD {gate}")).is_empty());
    let mut connections: Vec<Connection> = (0..waits)
        .map(|_| {
            Connection::to_action(
                server,
                "session.messages",
                merged(&session, json!({"wait": true, "lastAssistant": true})),
            )
        })
        .collect();
    connections.iter_mut().for_each(Connection::send);
    connections
}

fn latency(server: &Server, opencode: &Standalone, name: &str) {
    let sample = |round: usize| {
        let gate = format!("gate-{round:02}");
        let mut wait = held(server, &gate, 1).remove(0);
        pause(400);
        let released = Instant::now();
        server.model.release(&gate);
        wait.receive();
        let (returned, ended) = (Instant::now(), opencode.first_end_after(released));
        [returned - ended, ended - released].map(|time| time.as_secs_f64() * 1000.0)
    };
    let samples: Vec<[f64; 2]> = (0..21).map(sample).collect();
    let [ours, theirs] =
        [0, 1].map(|kind| percentile(samples.iter().map(|sample| sample[kind]).collect(), 0.5));
    let baseline = format!("{theirs:.0} ms from the model's answer to OpenCode's event");
    report(
        &format!("End of a turn to `wait` returning, {name}"),
        format!("median {ours:.0} ms"),
        baseline,
        "under 30 ms",
        ours < 30.0,
    );
}

fn crowd(server: &Server, opencode: &Standalone, name: &str) {
    let quiet_rate = || {
        pause(6000);
        let before = opencode.requests();
        pause(QUIET_SECONDS * 1000);
        (opencode.requests() - before) as f64 / QUIET_SECONDS as f64
    };
    let before = process::memory(server.pid());
    let mut waits = held(server, "lone", 1);
    let alone = quiet_rate();
    server.model.release("lone");
    waits.iter_mut().for_each(Connection::receive);

    waits = held(server, "crowd", 1000);
    let (rate, more) = (quiet_rate(), process::memory(server.pid()) - before);
    server.model.release("crowd");
    waits.iter_mut().for_each(Connection::receive);
    let (measured, target) = (
        format!("{rate:.1} requests/s, {more:.0} MB more"),
        "under 5 requests/s and 200 MB",
    );
    report(
        &format!("1,000 waits on a busy session, {name}"),
        measured,
        format!("{alone:.1} requests/s for one"),
        target,
        rate < 5.0 && more < 200.0,
    );
}

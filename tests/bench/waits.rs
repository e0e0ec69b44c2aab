//! Waiting for turns, attached to each OpenCode line through a relay that counts and times its
//! traffic.

use std::time::Instant;

use end_to_end::process;
use end_to_end::*;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{Connection, medians, report};

const QUIET_SECONDS: u64 = 20;

/// A thousand waits need a thousand sockets.
pub(crate) fn raise_descriptor_limit() {
    let limit = getrlimit(Resource::Nofile);
    let raised = Rlimit {
        current: limit.maximum,
        ..limit
    };
    setrlimit(Resource::Nofile, raised).unwrap();
}

pub(crate) fn turn_ends() {
    on_each_line(latency);
}

pub(crate) fn crowds() {
    raise_descriptor_limit();
    on_each_line(crowd);
}

pub(crate) fn on_each_line(measure: impl Fn(&Server, &Standalone, &str)) {
    for (line, name) in [(Line::One, "1.x"), (Line::Two, "2.x")] {
        let mut server = Server::new(line);
        let opencode = Standalone::start(&mut server);
        server.start();
        server.ask("warm up");
        measure(&server, &opencode, name);
    }
}

/// Holds a turn, and starts that many waits on it.
fn start_waits(server: &Server, gate: &str, waits: usize) -> Vec<Connection> {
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
    for connection in &mut connections {
        connection.send();
    }
    connections
}

fn latency(server: &Server, opencode: &Standalone, name: &str) {
    let sample = |round: usize| {
        let gate = format!("gate-{round:02}");
        let mut wait = start_waits(server, &gate, 1).remove(0);
        pause(400);
        let released = Instant::now();
        server.model.release(&gate);
        wait.receive();
        let returned = Instant::now();
        let ended = opencode.first_end_after(released);
        [returned - ended, ended - released].map(|time| time.as_secs_f64() * 1000.0)
    };
    let samples: Vec<[f64; 2]> = (0..21).map(sample).collect();
    let [ours, theirs] = medians(&samples);
    let baseline = format!("{theirs:.0} ms from the model's answer to OpenCode's event");
    report(
        &format!("End of a turn to `wait` returning, {name}"),
        format!("median {ours:.1} ms"),
        baseline,
        "under 8 ms",
        ours < 8.0,
    );
}

/// Requests a second to OpenCode while nothing happens.
pub(crate) fn quiet_rate(opencode: &Standalone) -> f64 {
    pause(6000);
    let before = opencode.requests();
    pause(QUIET_SECONDS * 1000);
    (opencode.requests() - before) as f64 / QUIET_SECONDS as f64
}

fn crowd(server: &Server, opencode: &Standalone, name: &str) {
    let before = process::proportional_memory(server.pid());
    let mut waits = start_waits(server, "lone", 1);
    let alone = quiet_rate(opencode);
    server.model.release("lone");
    for wait in &mut waits {
        wait.receive();
    }

    waits = start_waits(server, "crowd", 1000);
    let rate = quiet_rate(opencode);
    let more = process::proportional_memory(server.pid()) - before;
    server.model.release("crowd");
    for wait in &mut waits {
        wait.receive();
    }
    report(
        &format!("1,000 waits on a busy session, {name}"),
        format!("{rate:.1} requests/s, {more:.0} MB more"),
        format!("{alone:.1} requests/s for one"),
        "under 5 requests/s and 200 MB",
        rate < 5.0 && more < 200.0,
    );
}

//! One operator's server beside release 1.0.0, in turns.

use end_to_end::process::Signal;
use end_to_end::*;

use crate::calls::{first_action, requests_per_second};
use crate::idle::idle_memory;
use crate::{medians, report};

/// Two runs of one binary differ by about this share.
const NOISE: f64 = 0.1;

pub(crate) fn measure() {
    let mut released = Server::new(Line::Two);
    released.program = tool("CHAMBERLAIN_1_0_0");
    std::fs::remove_dir_all(released.home.join("cache")).unwrap();
    let mut servers = [Server::new(Line::Two), released];
    start(&mut servers);

    servers.iter_mut().for_each(Server::start);
    let [memory, released_memory] = servers.each_ref().map(idle_memory);
    report(
        "Idle memory",
        format!("{memory:.0} MB"),
        format!("{released_memory:.0} MB for 1.0.0"),
        "no more",
        memory <= released_memory,
    );
    throughput(&servers);
}

fn start(servers: &mut [Server; 2]) {
    // The first start of each compiles.
    for server in servers.iter_mut() {
        server.start();
        server.stop(Signal::TERM);
    }
    let rounds = [(); 21].map(|()| servers.each_mut().map(first_action));
    let [time, released_time] = medians(&rounds);
    report(
        "Start to first action served",
        format!("{time:.1} ms"),
        format!("{released_time:.1} ms for 1.0.0"),
        "as fast, within 10%",
        time <= released_time * (1.0 + NOISE),
    );
}

fn throughput(servers: &[Server; 2]) {
    let rate = |server: &Server| {
        let rate = requests_per_second(server, &server.raw_call("projects.list", json!({})));
        // Its audit is still being written, which would slow the other server.
        pause(300);
        rate
    };
    let rounds = [(); 11].map(|()| servers.each_ref().map(rate));
    let [rate, released_rate] = medians(&rounds);
    report(
        "`projects.list` over HTTP, 16 connections",
        format!("{rate:.0}/s"),
        format!("{released_rate:.0}/s for 1.0.0"),
        "as fast, within 10%",
        rate >= released_rate * (1.0 - NOISE),
    );
}

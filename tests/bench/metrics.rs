//! What metrics cost a call: the same binary with them on and off, under the same load in turns.

use end_to_end::*;

use crate::calls::requests_per_second;
use crate::{medians, percentile, report};

/// Two processes of one binary differ by their layout in memory, so several pairs are started.
const PAIRS: usize = 4;
const ROUNDS_PER_PAIR: usize = 4;

pub(crate) fn measure() {
    let rounds: Vec<[f64; 2]> = (0..PAIRS).flat_map(|_| rounds_of_a_pair()).collect();
    let [on, off] = medians(&rounds);
    let costs: Vec<f64> = rounds
        .iter()
        .map(|[on, off]| 100.0 * (off / on - 1.0))
        .collect();
    let [low, cost, high] = [0.25, 0.5, 0.75].map(|share| percentile(costs.clone(), share));
    report(
        "What metrics add to the time of a `projects.list`",
        format!("{cost:.1}% (quartiles {low:.1}% and {high:.1}%), at {on:.0}/s"),
        format!("{off:.0}/s with metrics off"),
        "under 5%",
        cost < 5.0,
    );
}

/// Calls a second, with metrics on and off.
fn rounds_of_a_pair() -> Vec<[f64; 2]> {
    let on = Server::running(Line::Two);
    let mut off = Server::new(Line::Two);
    off.env.insert("CHAMBERLAIN_METRICS".into(), "off".into());
    off.start();
    let status = |server: &Server| server.caller(&server.token()).http("GET", "/metrics", "").0;
    assert_eq!([status(&on), status(&off)], [200, 404]);
    // OpenCode is busy for a while after its start.
    pause(3000);

    let rate = |server: &Server| {
        let request = server.raw_call("projects.list", json!({}));
        let rate = requests_per_second(server, &request);
        // Its audit is still being written, which would slow the other server.
        pause(300);
        rate
    };
    // Each goes first as often as the other.
    let round = |number: usize| {
        if number.is_multiple_of(2) {
            return [rate(&on), rate(&off)];
        }
        let first = rate(&off);
        [rate(&on), first]
    };
    (0..ROUNDS_PER_PAIR).map(round).collect()
}

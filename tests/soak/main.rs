//! `make soak`: steady work under injected faults, on one server and then on three hosts, and
//! last under kills alone. The seed picks the faults and their order.

mod alone;
mod disk;
mod hosts;
mod kills;
mod work;

use std::collections::BTreeMap;
use std::sync::RwLock;
use std::time::{Duration, Instant};

use end_to_end::process::{self, Signal};
use end_to_end::{Server, chosen_parts, pause, until};

type Part = fn(seconds: u64, seed: u64);

const PARTS: [(&str, Part); 3] = [
    ("alone", alone::run),
    ("hosts", hosts::run),
    ("kills", kills::run),
];

fn main() {
    let number = |index| {
        let argument = std::env::args().nth(index);
        argument
            .and_then(|number| number.parse().ok())
            .expect("usage: soak SECONDS SEED [PART]")
    };
    let filter = std::env::args().nth(3).unwrap_or_default();
    for run in chosen_parts(&PARTS, &filter) {
        run(number(1), number(2));
    }
}

/// No child may outlive it.
fn kill_and_start(server: &RwLock<Server>) {
    // Before the write lock, which waits for the calls that are under way.
    let pid = server.read().unwrap().pid();
    let children = process::descendants(pid);
    process::signal(pid, Signal::KILL);
    let mut server = server.write().unwrap();
    server.stop(Signal::KILL);
    until(|| !children.iter().copied().any(process::is_alive));
    server.start();
}

/// In shuffled rounds, so that even a short run has each fault. Returns how often each came.
fn in_rounds<F: Copy + Ord>(
    round: &[F],
    random: &mut fastrand::Rng,
    length: Duration,
    mut inject: impl FnMut(F),
) -> BTreeMap<F, usize> {
    let began = Instant::now();
    let mut round = round.to_vec();
    let mut counts = BTreeMap::new();
    while began.elapsed() < length {
        random.shuffle(&mut round);
        for fault in &round {
            pause(random.u64(1000..6000));
            inject(*fault);
            *counts.entry(*fault).or_default() += 1;
        }
    }
    counts
}

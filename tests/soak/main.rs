//! `make soak`: steady work under injected faults, on one server and then on three hosts.
//! The seed picks the faults and their order.

mod alone;
mod hosts;
mod work;

use std::collections::BTreeMap;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use end_to_end::pause;

type Part = fn(seconds: u64, seed: u64);

const PARTS: [(&str, Part); 2] = [("alone", alone::run), ("hosts", hosts::run)];

fn main() {
    let number = |index| {
        let argument = std::env::args().nth(index);
        argument
            .and_then(|number| number.parse().ok())
            .expect("usage: soak SECONDS SEED [PART]")
    };
    let filter = std::env::args().nth(3).unwrap_or_default();
    for (name, run) in PARTS {
        if name.contains(&filter) {
            run(number(1), number(2));
        }
    }
}

/// Each worker runs over and over, with that many milliseconds of rest.
fn under_load<T>(workers: &[(&(dyn Fn() + Sync), u64)], during: impl FnOnce() -> T) -> T {
    let is_over = &AtomicBool::new(false);
    std::thread::scope(|scope| {
        for (work, rest) in workers {
            scope.spawn(move || {
                while !is_over.load(Ordering::Relaxed) {
                    work();
                    pause(*rest);
                }
            });
        }
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(during));
        is_over.store(true, Ordering::Relaxed);
        outcome.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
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

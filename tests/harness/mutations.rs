//! Input for the parsers' fuzz tests: a valid sample with a few random edits. The unit tests of the
//! host and of a family include this file.
//!
//! A plain test run draws the same few cases every time. `make fuzz` sets `FUZZ_CASES` and `FUZZ_SEED`.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;

/// What means something to one of the parsers, and what none of them expects.
const PIECES: [&str; 36] = [
    "",
    "\0",
    "\n",
    "\r\n",
    "\t",
    " ",
    "\u{feff}",
    "é",
    "😀",
    "İ",
    "\"",
    "'",
    "\\",
    "{",
    "}",
    "{{",
    "}}",
    "[",
    "]",
    ",",
    ":",
    ".",
    "..",
    "=",
    "*",
    "**",
    "/",
    "-",
    "---",
    "#",
    "|",
    "0",
    "-1",
    "1e999",
    "99999999999999999999",
    "null",
];

pub(crate) fn config() -> ProptestConfig {
    let number = |name| std::env::var(name).ok()?.parse().ok();
    ProptestConfig {
        cases: number("FUZZ_CASES").unwrap_or(300),
        rng_seed: RngSeed::Fixed(number("FUZZ_SEED").unwrap_or(1).into()),
        failure_persistence: None,
        ..ProptestConfig::default()
    }
}

/// Each edit replaces a few characters with a piece, or with another part of the sample.
pub(crate) fn mutated(samples: Vec<String>) -> impl Strategy<Value = String> {
    let edit = (
        any::<Index>(),
        0..6usize,
        select(&PIECES[..]),
        any::<Option<Index>>(),
    );
    (select(samples), prop::collection::vec(edit, 0..4)).prop_map(|(sample, edits)| {
        let mut characters: Vec<char> = sample.chars().collect();
        for (place, removed, piece, copied) in edits {
            let length = characters.len();
            let inserted: Vec<char> = match copied {
                Some(from) => characters[from.index(length + 1)..]
                    .iter()
                    .take(removed * 2)
                    .copied()
                    .collect(),
                None => piece.chars().collect(),
            };
            let start = place.index(length + 1);
            characters.splice(start..length.min(start + removed), inserted);
        }
        characters.into_iter().collect()
    })
}

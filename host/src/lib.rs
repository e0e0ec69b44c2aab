//! Chamberlain runs OpenCode, and lets people, scripts and agents control it through actions.
//! Every family of actions is a sandboxed WebAssembly component.
//!
//! This crate is the `chamberlain` command. To write a component, see `chamberlain-sdk`.
//! `ARCHITECTURE.md` follows one call through the modules.

// From the outside in. A module uses only those below it.
mod cli;

mod server;

mod admin;

mod registry;

mod sandbox;

mod capabilities;

mod services;

mod rules;

mod base;

#[cfg(test)]
#[path = "../../tests/harness/mutations.rs"]
mod mutations;
#[cfg(test)]
mod testbed;

pub use cli::main;

/// Property tests draw the same cases on every run.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config {
        cases: 2000,
        rng_seed,
        failure_persistence: None,
        ..Default::default()
    }
}

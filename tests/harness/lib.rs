//! Runs the built binary with a real OpenCode and a scripted model, on loopback and in a temporary
//! folder.
//!
//! `make test` sets the variables that say where things are. A missing one fails the test.

mod agent;
mod calls;
mod cli;
mod compile_cache;
mod connector;
mod console;
mod events;
mod hook;
mod hosts;
mod issuer;
mod load;
mod mcp;
mod model;
mod opencode;
pub mod postgres;
mod printed;
pub mod process;
mod server;
pub mod showcase;
mod site;
mod sqlite;
pub mod story;
mod team;

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

pub use calls::CONTROL;
pub use connector::{records_server, reference_server};
pub use events::{Event, Events, deltas};
pub use hook::{Hook, standard_signature};
pub use hosts::DATABASE_VARIABLE;
pub use issuer::{AUDIENCE, Issuer};
pub use load::under_load;
pub use model::{KEY, Model, calling, in_turn};
pub use opencode::{Line, Standalone};
pub use printed::Printed;
pub use process::Chromium;
pub use serde_json::{Value, json};
pub use server::{CATALOG_VARIABLE, Server};
pub use site::{Reply, Seen, Site};
pub use team::{Caller, file_route};

/// A path that `make` has put in the environment.
pub fn tool(variable: &str) -> PathBuf {
    std::env::var_os(variable)
        .unwrap_or_else(|| panic!("{variable} is not set; run this through make"))
        .into()
}

pub fn repository_file(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR"))
        .parent()
        .unwrap()
        .join(path)
}

/// An example or the rogue, as `make` built it.
pub fn component(name: &str) -> PathBuf {
    tool("COMPONENTS").join(format!("{name}.wasm"))
}

/// Those whose name holds the filter. It fails if there is none.
pub fn chosen_parts<T: Copy>(parts: &[(&str, T)], filter: &str) -> Vec<T> {
    let chosen = parts.iter().filter(|(name, _)| name.contains(filter));
    let chosen: Vec<T> = chosen.map(|(_, part)| *part).collect();
    let names: Vec<&str> = parts.iter().map(|(name, _)| *name).collect();
    assert!(
        !chosen.is_empty(),
        "there is no part {filter}; choose one of {names:?}"
    );
    chosen
}

/// The first `Some` that `read` gives within a minute.
#[track_caller]
pub fn eventually<T>(mut read: impl FnMut() -> Option<T>) -> T {
    let began = Instant::now();
    loop {
        if let Some(value) = read() {
            return value;
        }
        assert!(
            began.elapsed() < Duration::from_secs(60),
            "it did not happen within a minute"
        );
        pause(50);
    }
}

#[track_caller]
pub fn until(mut holds: impl FnMut() -> bool) {
    eventually(|| holds().then_some(()));
}

pub fn pause(milliseconds: u64) {
    std::thread::sleep(Duration::from_millis(milliseconds));
}

#[track_caller]
pub fn text(value: &Value) -> &str {
    value
        .as_str()
        .unwrap_or_else(|| panic!("{value} is no text"))
}

/// One member of each element of a list.
#[track_caller]
pub fn column(list: &Value, member: &str) -> Vec<Value> {
    list.as_array()
        .unwrap_or_else(|| panic!("{list} is no list"))
        .iter()
        .map(|item| item[member].clone())
        .collect()
}

/// The members of both objects.
pub fn merged(first: &Value, second: Value) -> Value {
    let mut members = first.as_object().unwrap().clone();
    members.extend(second.as_object().unwrap().clone());
    Value::Object(members)
}

#[track_caller]
pub fn assert_has(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(
        whole.contains(part),
        "{part:?} is not in: {}",
        &whole[..whole.floor_char_boundary(3000)]
    );
}

#[track_caller]
pub fn assert_lacks(whole: impl ToString, part: &str) {
    let whole = whole.to_string();
    assert!(
        !whole.contains(part),
        "{part:?} is in: {}",
        &whole[..whole.floor_char_boundary(3000)]
    );
}

/// Writes a file, and the folders above it.
pub fn write(path: impl AsRef<Path>, contents: impl AsRef<[u8]>) {
    std::fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    std::fs::write(path, contents).unwrap();
}

/// As `assert_eq`, except that an object of `actual` may have further members.
#[track_caller]
pub fn assert_extends(actual: &Value, expected: &Value) {
    match (actual, expected) {
        (Value::Object(_), Value::Object(members)) => {
            for (name, member) in members {
                assert_extends(&actual[name], member);
            }
        }
        (Value::Array(items), Value::Array(wanted)) if items.len() == wanted.len() => {
            for (item, wanted) in items.iter().zip(wanted) {
                assert_extends(item, wanted);
            }
        }
        _ => assert_eq!(actual, expected),
    }
}

/// Writes `cert.pem` and `key.pem`, for 127.0.0.1.
pub fn make_certificate(folder: &Path) {
    std::fs::create_dir_all(folder).unwrap();
    let words = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 1 -subj /CN=test \
                 -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE \
                 -keyout key.pem -out cert.pem";
    let made = std::process::Command::new("openssl")
        .args(words.split_whitespace())
        .current_dir(folder)
        .output();
    Printed::from(made.unwrap()).ok();
}

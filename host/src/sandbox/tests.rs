//! Guests of a few instructions, each with one fault.

use serde_json::json;

use super::Program;
use super::child::Bounds;
use crate::base::failure::Result;
use crate::base::secret::digest;
use crate::rules::policy::Authority;
use crate::testbed::{SANDBOX, Testbed};

/// Its start runs START. Its `invoke` runs BODY, and then returns the text RESULT. Its table is as
/// large as an interpreter's.
const GUEST: &str = r#"
(component
  (import "wasi:random/random@0.2.0" (instance $random
    (export "get-random-u64" (func (result u64)))))
  (core func $draw (canon lower (func $random "get-random-u64")))
  (core module $guest
    (import "host" "draw" (func $draw (result i64)))
    (table 5000 funcref)
    (func $start START)
    (start $start)
    (memory (export "memory") 1)
    (global $calls (mut i32) (i32.const 0))
    (data (i32.const 64) "RESULT")
    (func (export "realloc") (param i32 i32 i32 i32) (result i32) i32.const 1024)
    (func $recurse call $recurse)
    (func (export "describe") (result i32) unreachable)
    (func (export "invoke") (param i32 i32 i32 i32) (result i32)
      BODY
      (i32.store (i32.const 4) (i32.const 64))
      (i32.store (i32.const 8) (i32.const LENGTH))
      i32.const 0))
  (core instance $core
    (instantiate $guest (with "host" (instance (export "draw" (func $draw))))))
  (alias core export $core "memory" (core memory $memory))
  (alias core export $core "realloc" (core func $realloc))
  (type $codes (enum "invalid-input" "denied" "not-found" "conflict" "too-large" "busy"
    "cancelled" "failed" "unavailable" "timeout"))
  (export $code "code" (type $codes))
  (type $fields
    (record (field "code" $code) (field "message" string) (field "details" (option string))))
  (export $failure "failure" (type $fields))
  (func (export "describe") (result string)
    (canon lift (core func $core "describe") (memory $memory)))
  (func (export "invoke") (param "action" string) (param "input" string)
    (result (result string (error $failure)))
    (canon lift (core func $core "invoke") (memory $memory) (realloc $realloc))))
"#;

fn guest(start: &str, body: &str, result: &str) -> Program {
    let text = GUEST
        .replace("START", start)
        .replace("BODY", body)
        .replace("RESULT", result)
        .replace("LENGTH", &result.len().to_string());
    let wasm = wat::parse_str(text).unwrap();
    SANDBOX
        .load(&digest(&wasm), &wasm, Bounds::GENEROUS)
        .unwrap()
}

async fn run(program: &Program, memory_mib: u32) -> Result<String> {
    let manifest = json!({"limits": {"cpu-seconds": 1, "memory-mib": memory_mib}});
    let testbed = Testbed::new().await;
    let call = testbed.call(&Authority::of_home(), "a", manifest).await;
    SANDBOX.invoke(program, call, Default::default()).await
}

/// On a busy machine, a start can be too slow to earn one.
async fn run_until_it_has_a_spare(program: &Program, memory_mib: u32) {
    for _ in 0..20 {
        run(program, memory_mib).await.unwrap();
        if program.instances().has_spare() {
            return;
        }
    }
    panic!("no spare was made");
}

#[tokio::test]
async fn no_call_meets_what_an_earlier_one_left() {
    let once = "(if (global.get $calls) (then unreachable)) (global.set $calls (i32.const 1))";
    let program = guest("", once, "{}");
    for _ in 0..3 {
        assert_eq!(run(&program, 1).await.as_deref(), Ok("{}"));
    }
}

#[tokio::test]
async fn a_spare_serves_its_call_within_that_calls_limits() {
    let body = "(drop (call $draw)) (drop (memory.grow (i32.const 16)))";
    let program = guest("", body, "{}");
    run_until_it_has_a_spare(&program, 2).await;
    assert_eq!(run(&program, 2).await.as_deref(), Ok("{}"));

    let failure = run(&program, 1).await.unwrap_err();
    assert!(failure.to_string().contains("limit memory-mib = 1"));
    program.drop_spare();
    assert!(!program.instances().has_spare());
}

#[tokio::test]
async fn a_start_that_asks_the_host_always_runs_in_its_call() {
    let program = guest("(drop (call $draw))", "", "{}");
    for _ in 0..3 {
        assert_eq!(run(&program, 1).await.as_deref(), Ok("{}"));
        assert!(!program.instances().has_spare());
    }
}

#[tokio::test]
async fn each_fault_ends_its_call_and_is_named() {
    let faults = [
        ("(loop br 0)", "{}", "limit cpu-seconds = 1"),
        (
            "(drop (memory.grow (i32.const 16)))",
            "{}",
            "limit memory-mib = 1",
        ),
        ("call $recurse", "{}", "stack limit"),
        ("unreachable", "{}", "crashed"),
        ("", "[]", "not a JSON object"),
        ("", "{", "not a JSON object"),
    ];
    for (body, result, naming) in faults {
        let failure = run(&guest("", body, result), 1).await.unwrap_err();
        assert!(failure.to_string().contains(naming), "{body}: {failure}");
    }
}

#[test]
fn a_file_that_cannot_be_a_family_is_refused_with_the_cause() {
    let import = |name| format!(r#"(component (import "{name}" (instance (export "f" (func)))))"#);
    let files = [
        ("(module)".to_owned(), "plain WebAssembly module"),
        (import("other:package/thing"), "does not offer"),
        (import("chamberlain:component/call@2.0.0"), "rebuild it"),
    ];
    for (text, naming) in files {
        let wasm = wat::parse_str(&text).unwrap();
        let failure = SANDBOX
            .load(&digest(&wasm), &wasm, Bounds::GENEROUS)
            .err()
            .unwrap();
        assert!(failure.to_string().contains(naming), "{text}: {failure}");
    }
}

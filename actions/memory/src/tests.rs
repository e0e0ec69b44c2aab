//! The family against the fake host.

use chamberlain_sdk::call::Caller;
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

use crate::family;

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(family, &format!("memory.{action}"), input)
}

fn save(scope: &str, title: &str, body: &str) -> Result<Value> {
    call(
        "save",
        json!({"scope": scope, "title": title, "body": body}),
    )
}

fn titles(action: &str, input: Value) -> Vec<Value> {
    call(action, input).unwrap()["memories"]
        .as_array()
        .unwrap()
        .iter()
        .map(|memory| memory["title"].clone())
        .collect()
}

#[test]
fn only_the_same_title_replaces() {
    let first = save("project", "Tests", "run make check before every commit").unwrap();
    assert_eq!(
        save("project", "Checks", "run make check before every commit").unwrap()["replaced"],
        false
    );
    let second = save("project", "tests", "run make test").unwrap();
    assert_eq!(second["replaced"], true);
    assert_eq!(second["memory"]["memoryId"], first["memory"]["memoryId"]);
    assert_eq!(
        titles("search", json!({"query": "COMMIT make"})),
        ["Checks"]
    );
}

#[test]
fn the_project_is_read_first_and_listed_last() {
    save("project", "Style", "tabs").unwrap();
    save("global", "style", "spaces").unwrap();
    assert_eq!(
        call("read", json!({"title": "STYLE"})).unwrap()["memory"]["body"],
        "tabs"
    );
    assert_eq!(titles("list", json!({})), ["style", "Style"]);
}

#[test]
fn one_project_never_sees_anothers() {
    save("project", "Ours", "x").unwrap();
    fake::with(|host| {
        host.scope.as_mut().unwrap().project.as_mut().unwrap().path = "/other".into()
    });
    assert_eq!(titles("list", json!({})).len(), 0);
    assert_eq!(call("brief", json!({})).unwrap()["text"], "");

    fake::with(|host| {
        host.caller = Caller::Agent("ses_1".into());
        host.is_own_scope = false;
    });
    assert_eq!(call("list", json!({})).unwrap_err().code, Code::Denied);
}

#[test]
fn a_full_scope_refuses_and_loses_nothing() {
    for number in 0..60 {
        save("global", &number.to_string(), "x").unwrap();
    }
    assert_eq!(
        save("global", "one more", "x").unwrap_err().code,
        Code::TooLarge
    );
    assert_eq!(save("global", "7", "y").unwrap()["replaced"], true);
    assert_eq!(titles("list", json!({})).len(), 60);
}

use chamberlain_sdk::restrictions::Allowance;
use chamberlain_sdk::sessions::{Message, Role, Turn};
use chamberlain_sdk::{Failure, fake};
use serde_json::{Value, json};

const NOTHING: &str = r#"{"lessons": []}"#;
const PREFERENCE: &str = r#"Sure: {"lessons": [{"kind": "?"}, {"kind": "preference", "title": "Tabs", "body": "Uses tabs."}]}"#;

fn new_session() -> String {
    fake::with(|host| host.add_session("chat").info.id.clone())
}

fn say_and_stop(id: &str) {
    fake::with(|host| {
        host.now += 1000;
        let session = host.sessions.get_mut(id).unwrap();
        session.turn = Turn::Succeeded;
        session.messages.push(Message {
            id: format!("msg_{}", host.now),
            role: Role::User,
            created_at: host.now,
            completed_at: None,
            model: None,
            text: "Always use tabs".into(),
        });
    });
    stop(id);
}

fn stop(id: &str) {
    fake::call(crate::family, "learning.notice", json!({"sessionId": id})).unwrap();
}

/// How many reviews ask the model, which has that reply for each.
fn reviews_with(reply: &str) -> usize {
    fake::with(|host| {
        host.now += 200_000;
        host.generations = (0..10).map(|_| Ok(reply.to_owned())).collect();
    });
    fake::fire_wakeups(crate::family).unwrap();
    10 - fake::with(|host| host.generations.len())
}

fn lessons() -> Value {
    fake::call(crate::family, "learning.list", json!({})).unwrap()["lessons"].clone()
}

#[test]
fn a_conversation_is_reviewed_once_and_again_only_for_what_is_new() {
    let id = new_session();
    say_and_stop(&id);
    say_and_stop(&id);
    assert_eq!(reviews_with(NOTHING), 1);
    stop(&id);
    assert_eq!(reviews_with(NOTHING), 0);
    say_and_stop(&id);
    assert_eq!(reviews_with("no verdict"), 1);
    assert_eq!(lessons(), json!([]));
}

#[test]
fn neither_a_deleted_session_nor_a_restricted_one_is_reviewed() {
    let restricted = new_session();
    let deleted = new_session();
    say_and_stop(&restricted);
    say_and_stop(&deleted);
    fake::with(|host| {
        host.sessions.remove(&deleted);
        let allowance = Allowance {
            tools: Vec::new(),
            actions: Vec::new(),
        };
        host.sessions.get_mut(&restricted).unwrap().allowance = Some(allowance);
    });
    assert_eq!(reviews_with(PREFERENCE), 0);
}

#[test]
fn the_budget_holds_for_a_day() {
    fake::with(|host| host.config.insert("reviewsPerDay".into(), "2".into()));
    for _ in 0..3 {
        say_and_stop(&new_session());
    }
    assert_eq!(reviews_with(NOTHING), 2);
    fake::with(|host| host.now += 86_400_000);
    say_and_stop(&new_session());
    assert_eq!(reviews_with(NOTHING), 1);
}

#[test]
fn a_memory_of_the_same_title_is_left_alone_and_a_refusal_is_listed() {
    fake::with(|host| {
        host.action_results = [Ok(json!({})), Err(Failure::failed("memory is off"))].into()
    });
    for _ in 0..2 {
        say_and_stop(&new_session());
    }
    assert_eq!(reviews_with(PREFERENCE), 2);
    assert!(fake::with(|host| host
        .invoked
        .iter()
        .all(|(action, _)| action == "memory.read")));
    assert_eq!(lessons().as_array().unwrap().len(), 1);
    assert_eq!(lessons()[0]["problem"], "memory is off");
}

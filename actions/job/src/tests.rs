use std::collections::BTreeMap;

use chamberlain_sdk::call::{Caller, User};
use chamberlain_sdk::sessions::Turn;
use chamberlain_sdk::storage::{self, Transaction};
use chamberlain_sdk::{Code, Result, fake};
use serde_json::{Value, json};

use crate::queue;

fn call(action: &str, input: Value) -> Result<Value> {
    fake::call(crate::family, &format!("job.{action}"), input)
}

fn pass(milliseconds: u64) {
    fake::with(|host| host.now += milliseconds);
    fake::fire_wakeups(crate::family).unwrap();
}

fn submit() -> Value {
    let id = call("submit", json!({"prompt": "Look"})).unwrap()["jobId"].clone();
    pass(0);
    id
}

fn job(id: &Value) -> Value {
    call("status", json!({"jobId": id})).unwrap()["job"].clone()
}

fn as_agent_of(id: &Value, action: &str, input: Value) -> Result<Value> {
    let session = job(id)["sessionId"].as_str().unwrap().to_owned();
    fake::with(|host| host.caller = Caller::Agent(session));
    let outcome = call(action, input);
    fake::with(|host| host.caller = Caller::Operator);
    outcome
}

fn set_turn(id: &Value, turn: Turn) {
    let session = job(id)["sessionId"].as_str().unwrap().to_owned();
    fake::with(|host| host.sessions.get_mut(&session).unwrap().turn = turn);
    pass(0);
}

fn topics() -> Vec<String> {
    fake::with(|host| {
        host.publications
            .iter()
            .map(|event| event.topic.clone())
            .collect()
    })
}

#[test]
fn only_a_report_completes_a_job_and_each_end_is_announced_once() {
    let reported = submit();
    as_agent_of(&reported, "complete", json!({"report": "All is well"})).unwrap();
    set_turn(&reported, Turn::Succeeded);
    assert_eq!(job(&reported)["report"], "All is well");

    for (turn, status) in [
        (Turn::Succeeded, "failed"),
        (Turn::Aborted, "cancelled"),
        (Turn::Interrupted, "interrupted"),
    ] {
        let id = submit();
        set_turn(&id, turn);
        assert_eq!(job(&id)["status"], status);
    }
    pass(3_600_000);
    assert_eq!(topics(), crate::run::TOPICS);
}

#[test]
fn a_job_that_has_lost_its_claim_is_interrupted_and_cannot_report() {
    let id = submit();
    pass(15_000);
    fake::with(|host| host.now += 2 * queue::CLAIM_MS);
    let late = as_agent_of(&id, "complete", json!({"report": "Too late"}));
    assert_eq!(late.unwrap_err().code, Code::Conflict);
    pass(0);
    assert_eq!(job(&id)["status"], "interrupted");
    assert_eq!(
        fake::with(|host| host.sessions["ses_1"].turn.clone()),
        Turn::Aborted
    );
}

#[test]
fn jobs_past_the_limit_wait_and_a_cancelled_one_never_starts() {
    let ids = [submit(), submit(), submit(), submit()];
    let statuses = || ids.each_ref().map(|id| job(id)["status"].clone());
    assert_eq!(statuses(), ["running", "running", "queued", "queued"]);
    call("cancel", json!({"jobId": ids[2]})).unwrap();
    as_agent_of(&ids[0], "fail", json!({})).unwrap();
    pass(0);
    assert_eq!(statuses(), ["failed", "running", "cancelled", "running"]);
    assert_eq!(fake::with(|host| host.sessions.len()), 3);
}

#[test]
fn a_job_ends_with_its_token_and_in_the_end_leaves_nothing_behind() {
    let input = json!({"prompt": "Look", "requestId": "a"});
    let id = fake::acting_as("token", || call("submit", input)).unwrap()["jobId"].clone();
    pass(0);
    fake::with(|host| {
        host.ended_authorities
            .insert("token".into(), "revoked".into())
    });
    pass(0);
    assert_eq!(job(&id)["error"], "revoked");
    pass(31 * 86_400_000);
    assert_eq!(
        fake::with(|host| Vec::from_iter(host.storage.keys().cloned())),
        ["line"]
    );
    assert!(fake::with(|host| host.wakeups.is_empty()));
}

/// The fake host has one user's space, so each owner's is swapped in.
#[derive(Default)]
struct Owners(BTreeMap<&'static str, BTreeMap<String, Vec<u8>>>);

impl Owners {
    fn act<T>(
        &mut self,
        name: &'static str,
        change: impl FnMut(&mut Transaction) -> Result<T>,
    ) -> T {
        let space = self.0.entry(name).or_default();
        fake::with(|host| {
            host.user = Some(User {
                id: name.into(),
                name: name.into(),
            });
            std::mem::swap(&mut host.storage, space);
        });
        let output = storage::transact(change).unwrap();
        fake::with(|host| std::mem::swap(&mut host.storage, space));
        output
    }

    fn claims(&mut self, name: &'static str, job: &str) -> bool {
        let place = self.act(name, |transaction| queue::ask_for_claim(transaction, job));
        place == queue::Place::Claimed
    }
}

#[test]
fn a_free_place_goes_to_whoever_runs_fewest_unless_they_have_stopped_asking() {
    let mut owners = Owners::default();
    for (name, job) in [
        ("busy", "a"),
        ("busy", "b"),
        ("busy", "c"),
        ("late", "x"),
        ("gone", "y"),
    ] {
        owners.act(name, |transaction| queue::join(transaction, job));
    }
    assert!(owners.claims("busy", "a"));
    assert!(owners.claims("busy", "b"));
    assert!(!owners.claims("busy", "c"));
    assert!(!owners.claims("late", "x"));
    assert!(!owners.claims("gone", "y"));

    owners.act("busy", |transaction| queue::leave(transaction, "a"));
    assert!(!owners.claims("busy", "c"));
    assert!(owners.claims("late", "x"));

    owners.act("late", |transaction| queue::leave(transaction, "x"));
    assert!(!owners.claims("busy", "c"));
    fake::with(|host| host.now += 30_000);
    assert!(owners.claims("busy", "c"));
}

#[test]
fn a_job_that_cannot_be_woken_is_passed() {
    let stuck = call("submit", json!({"prompt": "Look"})).unwrap()["jobId"].clone();
    fake::with(|host| host.wakeups.clear());
    let next = submit();
    assert_eq!(job(&next)["status"], "queued");
    pass(121_000);
    assert_eq!(job(&next)["status"], "running");
    assert_eq!(job(&stuck)["status"], "queued");
}
